/* From a mapping to the file behind it, and to its code. */
#include "arch/analysis.h"
#include "arch/machine.h"
#include "process/proc_status.h"
#include "process/space.h"

#include <elf.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_VDSO_SIZE (1U << 20)
#define RETRY_PAUSE_NS (100 * SYM_MILLISECOND_NS)

/* Keeps the descriptor if its file is the mapped one. A stacked file system (overlayfs) may show
 * the mapping under the numbers of the layer below: there the kernel's `link` has to do. */
static int keep_if_mapped(int fd, const struct mapping *mapping, const char *link)
{
    struct stat status;
    if (fd < 0 || !mapping->inode)
        return fd;
    if (!file_status(fd, &status)) {
        if (status.st_ino == mapping->inode)
            return fd;
        char target[PATH_MAX] = "";
        if (link && status.st_dev != mapping->device &&
            readlink(link, target, sizeof target - 1) > 0 && sym_ends_with(target, mapping->path))
            return fd;
    }
    close(fd);
    return SYM_EMISMATCH;
}

static int open_through_proc(const struct space *space, const struct mapping *mapping)
{
    if (!space_is_live(space) || !mapping->inode)
        return SYM_ENOENT;
    char name[64], path[PROC_PATH_SIZE];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    proc_path(path, space->view_tid, name);
    int fd = keep_if_mapped(guard_open(space->memory.guard, NULL, path), mapping, path);
    if (fd >= 0 || fd == GUARD_STALLED)
        return fd;
    /* map_files needs privilege, but the program's own file has a link that doesn't. */
    proc_path(path, space->view_tid, "exe");
    size_t stalls = guard_stalls(space->memory.guard);
    fd = keep_if_mapped(guard_open(space->memory.guard, NULL, path), mapping, path);
    guard_forgive(space->memory.guard, stalls); /* that may have been some other file */
    return fd == GUARD_STALLED ? SYM_ENOENT : fd;
}

int space_open_mapped(const struct space *space, const struct mapping *mapping)
{
    if (!mapping->path)
        return SYM_ENOENT;
    const char *held = mapping->inode ? space->held_file : NULL;
    int fd = held ? keep_if_mapped(guard_open(space->memory.guard, NULL, held), mapping, held)
                  : SYM_ENOENT;
    if (fd < 0 && fd != GUARD_STALLED)
        fd = open_through_proc(space, mapping);
    if (fd >= 0 || fd == GUARD_STALLED || mapping->path[0] == '[')
        return fd;
    return keep_if_mapped(guard_open(space->memory.guard, space->root, mapping->path), mapping,
                          NULL);
}

/* For a mapping whose file can't be opened: whether its name shows that it is no ELF file. */
static bool named_as_other_code(const char *path)
{
    static const char *const prefixes[] = {"[", "/memfd:", "/dev/", "/SYSV", "/anon_hugepage"};
    for (size_t i = 0; i < SYM_COUNT(prefixes); i++)
        if (sym_starts_with(path, prefixes[i]) && !sym_starts_with(path, "/dev/shm/"))
            return true;
    return sym_ends_with(path, ".dll") || sym_ends_with(path, ".exe");
}

/* Reads the vDSO. Ours stands in for that of a live process that has gone, and for one whose build
 * ID the module's check will compare. */
static bool read_vdso(const struct space *space, const struct mapping *mapping, bool has_build_id,
                      void *image, size_t size)
{
    if (memory_read_now(&space->memory, mapping->start, image, size) == size)
        return true;
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    bool same = has_build_id || (space_is_live(space) && mapping->start > UINT32_MAX);
    if (own && same && space->arch == SYM_ARCH_NATIVE) {
        size_t own_size = own->e_shoff + (size_t)own->e_shnum * own->e_shentsize;
        if (own_size <= size)
            return memcpy(image, own, own_size);
    }
    return false;
}

/* A mapping is reported a while after it was made. By then its process may have gone, and the next
 * build may have been written over its file. Deleting a file changes it too. */
static bool changed_since_mapped(const struct space *space, const struct mapping *mapping, int fd)
{
    struct stat status;
    if (!space_is_live(space) || !mapping->from_ns || file_status(fd, &status) || !status.st_nlink)
        return false;
    uint64_t now_ns = sym_clock_ns(CLOCK_REALTIME), changed_ns = sym_nanoseconds(status.st_ctim);
    return changed_ns <= now_ns && now_ns - changed_ns + mapping->from_ns < sym_now_ns();
}

/* False for a file that can be read, and holds something else. Its first bytes go into `magic`. */
static bool may_be_elf(const struct space *space, int fd, char magic[SELFMAG])
{
    struct guard *guard = space->memory.guard;
    return fd < 0 || guard_read(guard, guard_device(guard, fd), fd, 0, magic, SELFMAG) ||
           !memcmp(magic, ELFMAG, SELFMAG);
}

int space_load_file(struct space *space, struct mapping *mapping)
{
    char magic[SELFMAG];
    struct module_source source = {
        .path = mapping->path, .root = space->root, .fd = space_open_mapped(space, mapping)};
    mapping->module = NULL;
    if (source.fd < 0)
        return 0;
    if (may_be_elf(space, source.fd, magic))
        return module_open(space->store, &source, &mapping->module) == SYM_ENOMEM ? SYM_ENOMEM : 0;
    close(source.fd);
    return 0;
}

/* Takes over `fd`. A member is shown as "ARCHIVE!/NAME", or else by its offset. */
static int load_member(struct space *space, struct mapping *mapping, int fd)
{
    char name[NAME_MAX + 1], path[PATH_MAX];
    struct module_source source = {.path = path, .root = space->root, .fd = fd};
    struct guard *guard = space->memory.guard;
    size_t stalls = guard_stalls(guard);
    bool is_found =
        archive_find_member(guard, fd, mapping->offset, &source.member, name, sizeof name);
    if (!is_found || stalls != guard_stalls(guard)) {
        guard_close(guard, guard_device(guard, fd), fd);
        if (stalls == guard_stalls(guard))
            return 0;
        source = (struct module_source){
            .path = mapping->path, .root = space->root, .fd = -1, .is_stalled = true};
        return module_open(space->store, &source, &mapping->module) == SYM_ENOMEM ? SYM_ENOMEM : 0;
    }
    if (*name)
        snprintf(path, sizeof path, "%s!/%s", mapping->path, name);
    else
        snprintf(path, sizeof path, "%s!%#" PRIx64, mapping->path, source.member.start);
    if (changed_since_mapped(space, mapping, fd))
        mapping->flags |= SYM_MAPPING_UNVERIFIED;
    int error = module_open(space->store, &source, &mapping->module);
    if (!mapping->module)
        return error;
    mapping->has_bias = module_bias(mapping->module, mapping->start, mapping->end,
                                    mapping->offset - source.member.start, &mapping->bias);
    return 0;
}

static int load_module(struct space *space, struct mapping *mapping, const char *build_id,
                       uint64_t *remote)
{
    struct guard *guard = space->memory.guard;
    size_t stalls = guard_stalls(guard);
    struct module_source source = {
        .path = mapping->path,
        .root = space->root,
        .fd = -1,
        .build_id = build_id,
        .inode = mapping->inode,
    };
    const char *name = sym_base_name(mapping->path);
    if (sym_starts_with(name, "jit-") && sym_ends_with(name, ".dump")) {
        /* A JIT maps its dump to announce it. */
        int fd = module_store_note(space->store, space_open_mapped(space, mapping));
        if (fd >= 0 && !space->jit_names.dump)
            space->jit_names.dump_file = jit_file_of(space, fd);
        return jit_names_use_dump(&space->jit_names, fd);
    }
    void *vdso = NULL;
    if (!strcmp(mapping->path, "[vdso]")) {
        source.image_size = mapping->end - mapping->start;
        if (source.image_size <= MAX_VDSO_SIZE && !(vdso = calloc(1, source.image_size)))
            return SYM_ENOMEM;
        if (vdso && read_vdso(space, mapping, build_id != NULL, vdso, source.image_size))
            source.image = vdso;
        mapping->offset = 0;
    } else {
        int fd = space_open_mapped(space, mapping);
        char magic[SELFMAG];
        *remote = fd < 0 ? 0 : guard_device(guard, fd);
        if (!may_be_elf(space, fd, magic)) {
            if (memcmp(magic, "MZ", 2) && !named_as_other_code(mapping->path))
                return load_member(space, mapping, fd);
            guard_close(guard, *remote, fd);
            return 0;
        }
        source.is_stalled = stalls != guard_stalls(guard);
        if (fd >= 0 && source.is_stalled) {
            guard_close(guard, *remote, fd);
            fd = -1;
        }
        if (source.is_stalled)
            *remote = *remote ?: mapping->device;
        if (fd < 0 && named_as_other_code(mapping->path))
            return 0;
        if (fd >= 0 && !build_id && changed_since_mapped(space, mapping, fd))
            mapping->flags |= SYM_MAPPING_UNVERIFIED;
        source.fd = fd < 0 ? -1 : fd;
    }
    int error = module_open(space->store, &source, &mapping->module);
    free(vdso);
    if (!mapping->module)
        return error;
    mapping->has_bias =
        module_bias(mapping->module, mapping->start, mapping->end, mapping->offset, &mapping->bias);
    /* Code that was appended to an ELF file, as in a single-file bundle, is a runtime's. */
    if (!mapping->has_bias && module_info(mapping->module)->end) {
        module_unref(mapping->module);
        mapping->module = NULL;
    }
    return 0;
}

int space_load_module(struct space *space, struct mapping *mapping, const char *build_id)
{
    size_t stalls = guard_stalls(space->memory.guard);
    struct remote_range range = {mapping->start, mapping->end};
    int error = load_module(space, mapping, build_id, &range.device);
    guard_forgive(space->memory.guard, stalls);
    const struct module_info *info = mapping->module ? module_info(mapping->module) : NULL;
    space->has_stalled_files |= info && info->reason == SYM_REASON_FILE_STALLED;
    if (info && mapping->has_bias) {
        range.start = mapping->bias + info->start;
        range.end = mapping->bias + info->end;
    }
    if (error || !range.device || memory_add_remote(&space->memory, range))
        return error;
    module_unref(mapping->module);
    return SYM_ENOMEM;
}

static const struct mapping *find_stalled(const struct space *space, uint64_t from)
{
    FOR_EACH_MAPPED_MODULE (mapping, &space->mappings)
        if (mapping->start >= from &&
            module_info(mapping->module)->reason == SYM_REASON_FILE_STALLED)
            return mapping;
    return NULL;
}

int space_retry_stalled(struct space *space)
{
    if (sym_now_ns() < space->retry_at_ns)
        return 0;
    space->has_stalled_files = false;
    int error = 0;
    uint64_t from = 0;
    for (const struct mapping *old; !error && (old = find_stalled(space, from));) {
        from = old->end;
        error = space_map(space, &(struct sym_mapping){
                                     sizeof(struct sym_mapping), old->start, old->end, old->offset,
                                     old->from_ns, old->device, old->inode, old->path,
                                     module_info(old->module)->build_id, old->flags});
    }
    space->has_stalled_files |= error != 0;
    space->retry_at_ns = sym_now_ns() + RETRY_PAUSE_NS;
    return error;
}

size_t space_read_code(struct space *space, uint64_t address, void *buffer, size_t length)
{
    const struct sym_sample *sample = space->memory.sample;
    const struct mapping *mapping =
        mappings_find(&space->mappings, address, sample ? sample->time_ns : 0);
    size_t done = 0;
    if (mapping && mapping->has_bias)
        done = module_read(mapping->module, address - mapping->bias, buffer, length);
    if (done)
        return done;
    while (done < length) {
        size_t part = SYM_MIN(length - done, MEMORY_PAGE - (address + done) % MEMORY_PAGE);
        if (memory_read(&space->memory, address + done, (char *)buffer + done, part,
                        SYM_READ_STABLE))
            break;
        done += part;
    }
    return done;
}

bool space_follows_call(struct space *space, uint64_t address)
{
    uint8_t bytes[MAX_CALL_LENGTH];
    size_t length = sizeof bytes;
    if (address < length)
        return false;
    if (space_read_code(space, address - length, bytes, length) != length) {
        length = address % MEMORY_PAGE; /* the call may open its mapping */
        if (length >= sizeof bytes ||
            space_read_code(space, address - length, bytes, length) != length)
            return false;
    }
    return ends_in_call(space->arch, bytes, length);
}
