#include "assemblies.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_ASSEMBLIES (1U << 16)
#define IMAGE_IS_MAPPED 1
#define START_SLACK_NS 20000000 /* a start time counts in clock ticks */

/* .NET 8 keeps a path in an SString, whose flags lie 8 bytes before its pointer. */
#define SSTRING_IS_UTF16 4

static void assembly_destroy(void *pointer)
{
    struct assembly *assembly = pointer;
    pager_deinit(&assembly->pager);
    sym_arena_free(&assembly->strings);
    free(assembly->pdb_bytes);
    free(assembly);
}

void assemblies_forget(struct runtime *runtime)
{
    sym_map_free_with(&runtime->assemblies, assembly_destroy);
}

static bool read_image(const struct runtime *runtime, uint64_t module, uint64_t *image)
{
    uint64_t file;
    return read_pointer(&runtime->target, module + runtime->layout.module.file, &file) &&
           read_pointer(&runtime->target, file + runtime->layout.file.image, image);
}

/* Where the metadata of an emitted module is. The runtime writes it anew for each type. */
static bool find_emitted(const struct runtime *runtime, uint64_t module, uint64_t *address,
                         uint64_t *size)
{
    const struct target *target = &runtime->target;
    const struct layout *layout = &runtime->layout;
    uint64_t buffer;
    if (!read_pointer(target, module + layout->module.emitted, &buffer) ||
        !read_number(target, buffer + layout->emitted.size, 4, size))
        return false;
    if (layout->emitted.bytes == ABSENT)
        return read_pointer(target, buffer + layout->emitted.bytes_pointer, address);
    *address = buffer + layout->emitted.bytes;
    return true;
}

static int load_emitted(struct runtime *runtime, struct assembly *assembly, struct span *metadata)
{
    uint64_t address, size;
    assembly->emitted = true;
    if (!find_emitted(runtime, assembly->module, &address, &size))
        return SYM_EFAULT;
    int error = target_page_image(&runtime->target, address, size, &assembly->pager);
    *metadata = span_of_pager(&assembly->pager);
    /* All at once, since it may soon be freed. */
    return error ? error : span_read(*metadata, 0, size).failed ? SYM_EFAULT : 0;
}

static uint64_t time_of(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* A mapping shows what its file holds now, and the runtime keeps nothing to check that against. So
 * a file is in doubt if it is older than the process and has been written since the process began.
 */
static bool may_be_another_build(const struct target *target, uint64_t address)
{
    const struct sym_host *host = target->host;
    struct sym_mapping mapping = {.size = sizeof mapping};
    if (target->offline)
        return !host->mapping_at(target->process, address, &mapping) &&
               (mapping.flags & SYM_MAPPING_UNVERIFIED);
    struct sym_process_info process = {.size = sizeof process};
    host->process_info(target->process, &process);
    int fd = host->open_mapped(target->process, address);
    if (fd < 0)
        return false;
    struct statx status;
    bool known = !statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status);
    close(fd);
    return known && status.stx_nlink && (status.stx_mask & STATX_BTIME) &&
           time_of(status.stx_btime) <= process.started_ns + START_SLACK_NS &&
           time_of(status.stx_ctime) > process.started_ns + START_SLACK_NS &&
           time_of(status.stx_ctime) <= (uint64_t)(time(NULL) + 1) * 1000000000;
}

static int load_image(struct runtime *runtime, struct assembly *assembly, uint64_t image,
                      struct span *metadata)
{
    struct target *target = &runtime->target;
    const struct layout *layout = &runtime->layout;
    uint64_t loaded, base, size, flags;
    if (!read_pointer(target, image + layout->file.loaded, &loaded) ||
        !read_pointer(target, loaded + layout->file.base, &base) ||
        !read_number(target, loaded + layout->file.size, 4, &size) ||
        !read_number(target, loaded + layout->file.flags, 4, &flags))
        return SYM_EFAULT;
    int error = target_page_image(target, base, size, &assembly->pager);
    if (error)
        return error;
    if (!pe_parse(&assembly->pe, span_of_pager(&assembly->pager), flags & IMAGE_IS_MAPPED))
        return SYM_EFORMAT;
    *metadata = pe_metadata(&assembly->pe);
    assembly->unverified = may_be_another_build(target, base);
    return 0;
}

static bool read_path(const struct runtime *runtime, uint64_t module, uint64_t image,
                      struct sym_text *path)
{
    const struct target *target = &runtime->target;
    const struct layout *layout = &runtime->layout;
    uint64_t chars, flags;
    if (layout->module.path != ABSENT)
        return read_pointer(target, module + layout->module.path, &chars) &&
               read_string(target, chars, 2, path);
    return read_pointer(target, image + layout->file.path, &chars) &&
           read_number(target, image + layout->file.path - 8, 4, &flags) &&
           read_string(target, chars, flags & SSTRING_IS_UTF16 ? 2 : 1, path);
}

/* The runtime's pointer to the name leads into the metadata as it was when it was loaded. If the
 * two disagree, the file has been overwritten in place, and its rows no longer mean what they did.
 */
static bool parse(struct assembly *assembly, struct span bytes)
{
    uint32_t cells[MAX_COLUMNS];
    if (!metadata_parse(&assembly->metadata, bytes) ||
        !metadata_row(&assembly->metadata, TABLE_ASSEMBLY, 1, cells))
        return false;
    const char *name = metadata_string(&assembly->metadata, cells[ASSEMBLY_NAME]);
    const uint8_t *id = metadata_module_id(&assembly->metadata);
    if (!name || !id || !*name || strcmp(name, assembly->name))
        return false;
    memcpy(assembly->id, id, GUID_SIZE);
    assembly->id_address = assembly->pager.address + (uint64_t)(id - assembly->pager.bytes);
    return true;
}

static int load(struct runtime *runtime, struct assembly *assembly)
{
    const struct target *target = &runtime->target;
    if (!read_pointer(target, assembly->module + runtime->layout.module.name,
                      &assembly->name_address))
        return SYM_EFAULT;
    char buffer[PATH_MAX];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    read_string(target, assembly->name_address, 1, &text);
    if (!(assembly->name = sym_arena_string(&assembly->strings, buffer)))
        return SYM_ENOMEM;

    uint64_t image;
    struct span metadata = {0};
    bool has_image = read_image(runtime, assembly->module, &image);
    text = sym_text_in(buffer, sizeof buffer);
    if (has_image && read_path(runtime, assembly->module, image, &text) && buffer[0] == '/' &&
        !(assembly->path = sym_arena_string(&assembly->strings, buffer)))
        return SYM_ENOMEM;
    int error = has_image ? load_image(runtime, assembly, image, &metadata)
                          : load_emitted(runtime, assembly, &metadata);
    if (error == SYM_ENOMEM)
        return error;
    if (error || !parse(assembly, metadata))
        assembly->reason = SYM_REASON_BAD_METADATA;
    return 0;
}

/* Pages are fetched as they are needed, so those of two builds must not be mixed. */
static bool is_overwritten(const struct runtime *runtime, const struct assembly *assembly)
{
    uint8_t id[GUID_SIZE];
    return !assembly->reason && !assembly->emitted && !runtime->target.offline &&
           read_bytes(&runtime->target, assembly->id_address, id, sizeof id) &&
           memcmp(id, assembly->id, sizeof id);
}

/* Another assembly may have been loaded where this one was. */
static bool is_current(const struct runtime *runtime, const struct assembly *assembly)
{
    uint64_t address, size;
    uint8_t id[GUID_SIZE];
    if (assembly->overwritten)
        return true;
    if (assembly->reason)
        return false;
    if (assembly->emitted && (!find_emitted(runtime, assembly->module, &address, &size) ||
                              address != assembly->pager.address || size != assembly->pager.length))
        return false;
    return assembly->permanent ||
           (read_pointer(&runtime->target, assembly->module + runtime->layout.module.name,
                         &address) &&
            address == assembly->name_address &&
            read_mapped(&runtime->target, assembly->id_address, id, sizeof id) &&
            !memcmp(id, assembly->id, sizeof id));
}

int assembly_find(struct runtime *runtime, uint64_t module, bool collectible,
                  struct assembly **found)
{
    struct assembly *assembly = sym_map_get_pointer(&runtime->assemblies, module);
    if (assembly && assembly->permanent && is_overwritten(runtime, assembly)) {
        assembly->overwritten = true;
        assembly->reason = SYM_REASON_BAD_METADATA;
    }
    if (assembly && !is_current(runtime, assembly)) {
        sym_map_remove(&runtime->assemblies, module);
        assembly_destroy(assembly);
        assembly = NULL;
    }
    if (!assembly) {
        if (!(assembly = calloc(1, sizeof *assembly)))
            return SYM_ENOMEM;
        assembly->module = module;
        runtime->target.held_bytes += sizeof *assembly;
        int error = load(runtime, assembly);
        if (error || !sym_map_put_pointer(&runtime->assemblies, module, assembly)) {
            assembly_destroy(assembly);
            return error ? error : SYM_ENOMEM;
        }
    }
    assembly->permanent |= !collectible;
    *found = assembly;
    return 0;
}

/* The list is a chain of blocks of DomainAssembly pointers, null where one was unloaded. Each of
 * those begins with a pointer to its Assembly. */
int assemblies_visit(struct runtime *runtime, int (*visit)(void *user, uint64_t module), void *user)
{
    const struct target *target = &runtime->target;
    const struct layout *layout = &runtime->layout;
    uint64_t domain, left, size, entry, assembly, module;
    if (!read_pointer(target, runtime->globals[GLOBAL_APP_DOMAIN], &domain) ||
        !read_number(target, domain + layout->assemblies.list + layout->assemblies.count, 4, &left))
        return 0;
    left = SYM_MIN(left, MAX_ASSEMBLIES);
    uint64_t block = domain + layout->assemblies.list + layout->assemblies.first_block;
    int result = 0;
    while (read_number(target, block + layout->assemblies.block_size, 4, &size) && size) {
        for (uint64_t i = 0; !result && i < size && left; i++, left--) {
            if (!read_number(target, block + layout->assemblies.items + i * 8, 8, &entry))
                return 0;
            if (!entry)
                result = visit(user, 0);
            else if (read_pointer(target, entry, &assembly) &&
                     read_pointer(target, assembly + layout->assemblies.module, &module))
                result = visit(user, module);
        }
        if (result || !left || !read_pointer(target, block + layout->assemblies.next_block, &block))
            break;
    }
    return result;
}
