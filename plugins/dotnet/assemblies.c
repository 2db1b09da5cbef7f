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

/* 0 if the module has no image, as an emitted one hasn't. */
static uint64_t read_image(const struct runtime *runtime, uint64_t module)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t file = sym_read_nonnull(&reader, module + runtime->layout.module.file);
    return sym_read_pointer(&reader, file + runtime->layout.file.image);
}

/* Where the metadata of an emitted module is. The runtime writes it anew for each type. */
static bool find_emitted(const struct runtime *runtime, uint64_t module, uint64_t *address,
                         uint64_t *size)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    uint64_t buffer = sym_read_nonnull(&reader, module + layout->module.emitted);
    *size = sym_read_u32(&reader, buffer + layout->emitted.size);
    *address = layout->emitted.bytes == ABSENT
                   ? sym_read_nonnull(&reader, buffer + layout->emitted.bytes_pointer)
                   : buffer + layout->emitted.bytes;
    return !reader.failed;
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
    bool known = !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_BTIME,
                        &status);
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
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t loaded = sym_read_nonnull(&reader, image + layout->file.loaded);
    uint64_t base = sym_read_nonnull(&reader, loaded + layout->file.base);
    uint32_t size = sym_read_u32(&reader, loaded + layout->file.size);
    uint32_t flags = sym_read_u32(&reader, loaded + layout->file.flags);
    if (reader.failed)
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
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    if (layout->module.path != ABSENT)
        return sym_read_text(&reader, sym_read_pointer(&reader, module + layout->module.path), 2,
                             path);
    uint64_t chars = sym_read_pointer(&reader, image + layout->file.path);
    uint32_t flags = sym_read_u32(&reader, image + layout->file.path - 8);
    return sym_read_text(&reader, chars, flags & SSTRING_IS_UTF16 ? 2 : 1, path);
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
    struct sym_reader reader = runtime_reader(runtime);
    assembly->name_address =
        sym_read_nonnull(&reader, assembly->module + runtime->layout.module.name);
    if (reader.failed)
        return SYM_EFAULT;
    char buffer[PATH_MAX];
    sym_read_string(&reader, assembly->name_address, buffer, sizeof buffer);
    if (!(assembly->name = sym_arena_string(&assembly->strings, buffer)))
        return SYM_ENOMEM;

    uint64_t image = read_image(runtime, assembly->module);
    struct span metadata = {0};
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    if (image && read_path(runtime, assembly->module, image, &text) && buffer[0] == '/' &&
        !(assembly->path = sym_arena_string(&assembly->strings, buffer)))
        return SYM_ENOMEM;
    int error = image ? load_image(runtime, assembly, image, &metadata)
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
    struct sym_reader reader = runtime_reader(runtime);
    return !assembly->reason && !assembly->emitted && !runtime->target.offline &&
           sym_read_bytes(&reader, assembly->id_address, id, sizeof id) &&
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
    struct sym_reader reader = runtime_reader(runtime);
    return assembly->permanent ||
           (sym_read_pointer(&reader, assembly->module + runtime->layout.module.name) ==
                assembly->name_address &&
            sym_read_constant(&reader, assembly->id_address, id, sizeof id) &&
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
 * those points to its Assembly. */
int assemblies_visit(struct runtime *runtime, int (*visit)(void *user, uint64_t module), void *user)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    uint64_t list =
        sym_read_nonnull(&reader, runtime->globals[GLOBAL_APP_DOMAIN]) + layout->assemblies.list;
    uint32_t left = sym_read_u32(&reader, list + layout->assemblies.count);
    left = SYM_MIN(left, MAX_ASSEMBLIES);
    int result = 0;
    for (uint64_t block = list + layout->assemblies.first_block; !result && left && !reader.failed;
         block = sym_read_nonnull(&reader, block + layout->assemblies.next_block)) {
        uint32_t size = sym_read_u32(&reader, block + layout->assemblies.block_size);
        for (uint64_t i = 0; sym_reader_require(&reader, size) && !result && i < size && left;
             i++, left--) {
            uint64_t entry = sym_read_pointer(&reader, block + layout->assemblies.items + i * 8);
            struct sym_reader inner = reader;
            uint64_t module =
                entry ? sym_read_nonnull(
                            &inner, sym_read_nonnull(&inner, entry + layout->assemblies.assembly) +
                                        layout->assemblies.module)
                      : 0;
            if (!inner.failed)
                result = visit(user, module);
        }
    }
    return result;
}
