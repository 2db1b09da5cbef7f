/* Opening an address space, and keeping its mappings current. */
#include "process/space.h"

#include "arch/machine.h"
#include "process/proc_status.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/maps.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <unistd.h>
#include <xxhash.h>

#define DELETED " (deleted)"
#define REFRESH_PAUSE (20 * SYM_MILLISECOND_NS)
#define MAX_KNOWN_TIDS 65536

/* Picks a thread whose folder in /proc shows the address space. */
static int find_view(struct space *space, struct proc_status *status)
{
    int error = proc_read_status(space->pid, status);
    space->view_tid = space->pid;
    if (error || status->has_memory)
        return error;
    id_list tids = {0};
    error = proc_list_threads(space->pid, &tids);
    for (size_t i = 0; !error && i < tids.count && !status->has_memory; i++) {
        if (proc_read_status(tids.items[i], status) == SYM_ENOMEM)
            error = SYM_ENOMEM;
        else if (status->has_memory)
            space->view_tid = tids.items[i];
    }
    sym_vector_free(&tids);
    return error ? error : status->has_memory ? 0 : SYM_ESRCH;
}

static int open_own_root(struct space *space)
{
    char path[PROC_PATH_SIZE], prefix[PATH_MAX];
    struct root *root;
    int error = root_open(proc_path(path, space->view_tid, "root"), &root);
    if (error)
        return error == SYM_ENOENT ? SYM_ESRCH : error;
    if (root_equal(root, space->root)) {
        root_unref(root);
    } else {
        root_unref(space->root);
        space->root = root;
    }
    free(space->chroot_prefix);
    space->chroot_prefix = NULL;
    ssize_t length = root ? readlink(path, prefix, sizeof prefix) : 0;
    if (length > 1 && !(space->chroot_prefix = strndup(prefix, (size_t)length)))
        return SYM_ENOMEM;
    return 0;
}

static int open_live(struct space *space)
{
    struct proc_status status;
    int error = space->pid > 0 ? find_view(space, &status) : SYM_ESRCH;
    if (error)
        return error;
    space->pid = status.pid;
    space->inner_pid = status.inner_pid;
    space->nested = status.nested;
    space->owner = status.owner;
    space->started_ns = procfs_start_time(space->pid);
    if (!space->memory.read && !space->memory.is_own) {
        char path[PROC_PATH_SIZE];
        space->memory.fd = open(proc_path(path, space->view_tid, "mem"), O_RDONLY | O_CLOEXEC);
        if (space->memory.fd < 0)
            return errno == ENOENT ? SYM_ESRCH : error_from_errno(errno);
    }
    return space->root_given ? 0 : open_own_root(space);
}

/* Reported mappings and the samples' windows give native frames without the process. */
static int open_if_live(struct space *space)
{
    int error = space_is_live(space) ? module_store_note(space->store, open_live(space)) : 0;
    if (!error || error == SYM_ENOMEM || space_is_polled(space))
        return error;
    if (!space->started_ns)
        space->started_ns = sym_clock_ns(CLOCK_REALTIME) - 2 * SYM_SECOND_NS;
    return 0;
}

int space_init(struct space *space, struct module_store *store, const struct logger *logger,
               const struct sym_process_options *options)
{
    *space = (struct space){
        .store = store,
        .logger = logger,
        .pid = options->pid,
        .inner_pid = options->pid,
        .view_tid = options->pid,
        .arch = options->arch == SYM_ARCH_HOST ? SYM_ARCH_NATIVE : options->arch,
        .flags = options->flags,
        .owner = geteuid(),
        .root_given = options->root != NULL,
        .memory = {.fd = -1,
                   .read = options->read,
                   .user = options->user,
                   .guard = module_store_guard(store)},
    };
    int error = options->root ? root_open(options->root, &space->root) : 0;
    if (!error && options->perf_map)
        error = jit_names_use_file(&space->jit_names, options->perf_map);
    return error ?: open_if_live(space);
}

/* /proc may be that of an outer PID namespace, while samples have the IDs of the caller's own. */
static int open_own(struct space *space)
{
    char link[16] = "";
    if (readlink("/proc/self", link, sizeof link - 1) < 0)
        return error_from_errno(errno);
    space->pid = (int32_t)strtol(link, NULL, 10);
    int error = module_store_note(space->store, open_live(space));
    space->nested = false;
    return error;
}

int space_init_own(struct space *space, struct module_store *store, const struct logger *logger)
{
    int error = space_init(space, store, logger,
                           &(struct sym_process_options){.flags = SYM_PROCESS_OFFLINE});
    space->flags = 0;
    space->memory.is_own = true;
    char byte;
    if (!error && !memory_read_now(&space->memory, (uintptr_t)&error, &byte, 1))
        error = errno == ENOSYS ? SYM_EUNSUPPORTED : error_from_errno(errno);
    return error ?: open_own(space);
}

int space_follow_fork(struct space *space)
{
    jit_names_deinit(&space->jit_names);
    space->jit_names = (struct jit_names){0};
    space->modules_added++; /* so that the plan is made again */
    int error = open_own(space);
    *space->is_unforked = !error;
    return error;
}

int space_init_fork(struct space *space, const struct space *parent, int32_t pid)
{
    *space = (struct space){
        .store = parent->store,
        .logger = parent->logger,
        .pid = pid,
        .inner_pid = pid,
        .view_tid = pid,
        .arch = parent->arch,
        .flags = parent->flags,
        .owner = parent->owner,
        .root = root_ref(parent->root),
        .root_given = parent->root_given,
        .memory = {.fd = -1, .guard = parent->memory.guard},
        .has_stalled_files = parent->has_stalled_files,
        .modules_added = 1,
    };
    int error = mappings_copy(&space->mappings, &parent->mappings);
    for (size_t i = 0; i < parent->memory.remote.count && !error; i++)
        error =
            sym_vector_push(&space->memory.remote, parent->memory.remote.items[i]) ? 0 : SYM_ENOMEM;
    return error ? error : open_if_live(space);
}

void space_deinit(struct space *space)
{
    jit_names_deinit(&space->jit_names);
    gdb_jit_destroy(space->gdb_jit);
    mappings_deinit(&space->mappings);
    memory_deinit(&space->memory);
    sym_map_free(&space->inner_tids);
    root_unref(space->root);
    free(space->chroot_prefix);
}

size_t space_bytes(const struct space *space)
{
    return mappings_bytes(&space->mappings) + space->memory.recording.bytes.bytes +
           sym_map_bytes(&space->inner_tids) + gdb_jit_bytes(space->gdb_jit);
}

int space_borrow_mappings(struct space *space, const struct space *relative)
{
    space->borrows_mappings = true;
    return mappings_copy(&space->mappings, &relative->mappings);
}

/* The first page holds the ELF headers and the build ID. Two builds without an ID may share it. */
static uint64_t fingerprint(const struct space *space, const struct mapping *mapping)
{
    uint8_t page[MEMORY_PAGE];
    const struct module_info *info = module_info(mapping->module);
    size_t length = memory_read_now(&space->memory, mapping->bias + info->start, page, sizeof page);
    return XXH3_64bits(page, length) + (!info->build_id && module_is_overwritten(mapping->module));
}

int space_map(struct space *space, const struct sym_mapping *event)
{
    if (event->start >= event->end)
        return SYM_EINVAL;
    if (event->flags & SYM_MAPPING_REMOVED)
        return mappings_remove(&space->mappings, event->start, event->end, event->time_ns);
    struct mapping mapping = {
        .start = event->start,
        .end = event->end,
        .offset = event->offset,
        .from_ns = event->time_ns,
        .device = event->device,
        .inode = event->inode,
        .flags = event->flags,
    };
    if (event->path && *event->path && strcmp(event->path, "//anon") != 0) {
        size_t cut = sym_ends_with(event->path, DELETED) ? strlen(DELETED) : 0;
        mapping.path = strndup(event->path, strlen(event->path) - cut);
        if (!mapping.path)
            return SYM_ENOMEM;
    }
    int error = 0;
    if (mapping.path && (mapping.flags & SYM_MAPPING_EXECUTABLE))
        error = space_load_module(space, &mapping, event->build_id);
    if (error || (error = space_adopt_moved_code(space, &mapping))) {
        module_unref(mapping.module);
        free(mapping.path);
        return error;
    }
    if (mapping.has_bias && space_is_polled(space))
        mapping.fingerprint = fingerprint(space, &mapping);
    space->modules_added += mapping.module != NULL;
    bool is_file = mapping.path != NULL;
    error = mappings_add(&space->mappings, &mapping);
    return error || !is_file ? error : space_revisit_neighbours(space, event->start, event->end);
}

int space_map_text(struct space *space, const char *text, size_t length)
{
    int error = SYM_EFORMAT;
    for (const char *end = text + length; text < end && (!error || error == SYM_EFORMAT);) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        size_t size = (size_t)((newline ? newline : end) - text);
        char line[PATH_MAX + 128];
        struct sym_mapping mapping;
        if (size < sizeof line) {
            memcpy(line, text, size);
            while (size && isspace((unsigned char)line[size - 1]))
                size--;
            line[size] = '\0';
            if (sym_parse_mapping(line, &mapping)) {
                if (!space_is_live(space)) /* a copy of the file has another inode */
                    mapping.inode = mapping.device = 0;
                error = space_map(space, &mapping);
            }
        }
        text = newline ? newline + 1 : end;
    }
    return error;
}

static bool is_known(const struct space *space, const struct sym_mapping *now)
{
    const struct mapping *old = mappings_find(&space->mappings, now->start, 0);
    if (!old || old->start != now->start || old->end != now->end || old->offset != now->offset ||
        old->inode != now->inode || old->device != now->device ||
        (old->flags & ~(uint32_t)SYM_MAPPING_UNVERIFIED) != now->flags)
        return false;
    /* The relative may have had another file with this inode. Data is known by its path alone. */
    if (space->borrows_mappings)
        return !(now->flags & SYM_MAPPING_EXECUTABLE) && !strcmp(old->path ?: "", now->path ?: "");
    /* A file that was deleted and written again may get its old inode. */
    return !old->fingerprint || old->fingerprint == fingerprint(space, old);
}

static int apply_maps(struct space *space, char *text)
{
    /* Between two polls there is no telling when a mapping changed, so they keep no history. */
    uint64_t changed_ns =
        space_is_polled(space) || space->borrows_mappings ? 0 : space->refreshed_ns;
    size_t prefix = space->chroot_prefix ? strlen(space->chroot_prefix) : 0;
    uint64_t done = 0;
    int error = 0;
    for (char *line; !error && (line = strsep(&text, "\n"));) {
        struct sym_mapping mapping;
        if (!sym_parse_mapping(line, &mapping))
            continue;
        if (prefix && mapping.path && sym_starts_with(mapping.path, space->chroot_prefix) &&
            mapping.path[prefix] == '/')
            mapping.path += prefix;
        error = mappings_remove(&space->mappings, done, mapping.start, changed_ns);
        done = mapping.end;
        if (error || is_known(space, &mapping))
            continue;
        if (mappings_overlap(&space->mappings, mapping.start, mapping.end))
            mapping.time_ns = changed_ns;
        error = space_map(space, &mapping);
    }
    return error ? error : mappings_remove(&space->mappings, done, UINT64_MAX, changed_ns);
}

int space_refresh(struct space *space)
{
    if (!space_is_live(space))
        return 0;
    space->refreshed_ns = sym_now_ns();
    sym_map_free(&space->inner_tids);
    char *text = NULL;
    size_t length = 0;
    int error = proc_read(space->view_tid, "maps", &text, &length);
    if (error == SYM_ESRCH || (!error && !length)) {
        struct proc_status status;
        free(text);
        text = NULL;
        error = find_view(space, &status);
        if (!error)
            error = proc_read(space->view_tid, "maps", &text, &length);
    }
    /* Checked after the read, so that the text can't be that of a later exec or a reused PID. */
    if (!error && (!length || !memory_is_there(&space->memory)))
        error = SYM_ESRCH;
    if (!error && !space->root_given &&
        module_store_note(space->store, open_own_root(space)) == SYM_ENOMEM)
        error = SYM_ENOMEM;
    if (!error)
        error = apply_maps(space, text);
    free(text);
    if (error && space->borrows_mappings)
        mappings_deinit(&space->mappings);
    space->borrows_mappings = false;
    return module_store_note(space->store, error);
}

void space_try_refresh(struct space *space)
{
    if (space_refresh(space) != SYM_ENOMEM)
        return;
    space->starved = true;
    space->refreshed_ns = space->checked_ns = 0;
}

const struct mapping *space_find(struct space *space, uint64_t address, uint64_t time_ns)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address, time_ns);
    if ((mapping && (mapping->flags & SYM_MAPPING_EXECUTABLE)) || !space_is_polled(space))
        return mapping;
    /* An interrupted instruction is surely mapped. Any other address may be a wild guess. */
    const struct sym_sample *sample = space->memory.sample;
    bool surely = sample && sample->registers.value[SYM_REGISTER_PC] == address &&
                  (!time_ns || time_ns > space->refreshed_ns);
    if (!surely && sym_now_ns() - space->refreshed_ns < REFRESH_PAUSE)
        return mapping;
    space_try_refresh(space);
    return mappings_find(&space->mappings, address, time_ns);
}

void space_check_modules(struct space *space, const struct sym_location *locations, size_t count)
{
    uint64_t wanted = 0; /* by number modulo 64: checking a module too many does no harm */
    for (size_t i = 0; i < count; i++)
        if (!(locations[i].flags & (SYM_LOCATION_LINE | SYM_LOCATION_GAP)))
            wanted |= UINT64_C(1) << locations[i].object % 64;
    space->checked_ns = sym_now_ns();
    FOR_EACH_MAPPED_MODULE (mapping, &space->mappings) {
        if (mapping->fingerprint && (wanted >> module_id(mapping->module) % 64 & 1) &&
            mapping->fingerprint != fingerprint(space, mapping)) {
            space_try_refresh(space);
            return;
        }
    }
}

uint64_t space_main_stack_end(const struct space *space, uint64_t address)
{
    /* The stack may have grown down since the mappings were read. */
    const struct mapping *mapping = mappings_next_above(&space->mappings, address);
    return mapping && mapping->path && !strcmp(mapping->path, "[stack]") ? mapping->end : 0;
}

int32_t space_inner_tid(struct space *space, int32_t tid)
{
    if (!space->nested)
        return tid;
    if (tid == space->pid)
        return space->inner_pid;
    int32_t inner = (int32_t)sym_map_get(&space->inner_tids, (uint64_t)tid);
    if (inner)
        return inner;
    struct proc_status status;
    int error = proc_read_status(tid, &status);
    space->starved |= error == SYM_ENOMEM;
    if (error || status.pid != space->pid)
        return 0;
    if (space->inner_tids.count >= MAX_KNOWN_TIDS)
        sym_map_free(&space->inner_tids);
    sym_map_put(&space->inner_tids, (uint64_t)tid, (uint64_t)status.inner_tid);
    return status.inner_tid;
}
