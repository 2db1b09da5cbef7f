/* An ELF file's tables, and the cache of their index. */
#include "targets/library.h"

#include "module/cache.h"
#include "module/jit_object.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>
#include <xxhash.h>

#define LOOK_UPS 160

struct store {
    struct objects objects;
    struct module_store *modules;
};

static struct module *open_module(struct store *store, const char *cache_dir,
                                  const struct module_source *source)
{
    struct sym_context_options options = {.cache_dir = cache_dir};
    struct module *module;
    REQUIRE(!objects_init(&store->objects));
    REQUIRE(!module_store_create(&options, &store->objects, &store->modules));
    module_open(store->modules, source, &module);
    REQUIRE(module);
    return module;
}

static void close_store(struct store *store)
{
    module_store_destroy(store->modules);
    objects_deinit(&store->objects);
}

static struct sym_symbol code_of(struct module *module)
{
    struct sym_symbol text;
    const struct module_info *info = module_info(module);
    if (module_find_section(module, ".text", &text))
        text = (struct sym_symbol){info->start, info->end - info->start};
    return text;
}

/* Whether any address had both a name and a line. */
static bool look_up(struct module *module)
{
    struct sym_symbol code = code_of(module), symbol;
    struct sym_location locations[LOOK_UPS + 2] = {{0}, {UINT64_MAX}};
    for (size_t i = 0; i < LOOK_UPS; i++)
        locations[i + 2].value = code.address + code.length * i / LOOK_UPS;
    for (size_t i = 0; i < SYM_COUNT(locations); i++) {
        struct go_frame go;
        locations[i].object = module_id(module);
        if (i % 8 == 0 && !module_symbol_at(module, locations[i].value, &symbol))
            fuzz_touch(symbol.name);
        if (i % 8 == 0 && !module_go_frame(module, locations[i].value, &go))
            fuzz_touch(go.name);
    }
    frame_vector frames = {0};
    /* A cached index answers a first, single address without reading its tables. */
    module_resolve(module, &locations[LOOK_UPS / 2], 1, 0, &frames);
    int error = module_resolve(module, locations, SYM_COUNT(locations), 0, &frames);
    REQUIRE(error || frames.count >= SYM_COUNT(locations));
    bool placed = false;
    for (size_t i = 0; i < frames.count; i++)
        placed |= touch_frame(&frames.items[i]) && frames.items[i].line;
    sym_vector_free(&frames);
    return placed;
}

static int touch_source(void *user, const struct sym_source *source)
{
    const char *texts[] = {source->name,           source->linkage_name, source->file.build_folder,
                           source->file.folder,    source->file.name,    source->start_file.folder,
                           source->start_file.name};
    (void)user;
    for (size_t i = 0; i < SYM_COUNT(texts); i++)
        fuzz_touch(texts[i]);
    return 0;
}

static void look_up_details(struct module *module)
{
    struct sym_symbol code = code_of(module), data = {0};
    module_find_section(module, ".bss", &data);
    for (size_t i = 0; i < LOOK_UPS / 4; i++) {
        uint64_t address =
            i % 8 == 1 ? data.address + i - 1 : code.address + code.length * i / (LOOK_UPS / 4);
        struct sym_object_symbol symbol;
        struct sym_source variable;
        module_sources(module, address, touch_source, NULL);
        if (!module_any_symbol_at(module, address, &symbol)) {
            fuzz_touch(symbol.name);
            fuzz_touch(symbol.file);
        }
        if (!module_variable(module, address, &variable))
            touch_source(NULL, &variable);
    }
}

bool run_jit_object(const uint8_t *data, size_t size)
{
    uint8_t *copy = malloc(size);
    bool placed = copy && jit_object_link(memcpy(copy, data, size), size) && run_elf(copy, size);
    free(copy);
    return placed;
}

bool run_elf(const uint8_t *data, size_t size)
{
    struct store store;
    struct module_source source = {"[image]", .fd = -1, .image = data, .image_size = size};
    struct module *module = open_module(&store, NULL, &source);
    struct sym_symbol symbol;
    struct sym_module description = {0};
    module_find_export(module, "second_total", &symbol);
    module_find_symbol(module, "first_local", &symbol);
    module_describe(module, &description);
    bool placed = look_up(module);
    look_up_details(module);
    close_store(&store);
    return placed;
}

/* Each section is as likely to change as any other, and so are the tables of headers. */
size_t mutate_elf(uint8_t *data, size_t size, size_t capacity, uint64_t random)
{
    Elf64_Ehdr file;
    Elf64_Shdr section = {0};
    if (size < sizeof file || !fuzz_below(&random, 64))
        return fuzz_mutate(data, size, capacity);
    memcpy(&file, data, sizeof file);
    struct sym_cursor whole = sym_cursor_of(data, size);
    struct sym_cursor table = sym_cursor_slice(&whole, file.e_shoff, file.e_shnum * sizeof section);
    uint64_t pick = fuzz_below(&random, file.e_shnum + 3U);
    if (pick && sym_cursor_seek(&table, pick * sizeof section) && sym_cursor_left(&table))
        memcpy(&section, table.bytes + table.position, sizeof section);
    struct sym_cursor part = !pick ? sym_cursor_slice(&whole, 0, SYM_MIN(size, 512))
                             : pick >= file.e_shnum
                                 ? table
                                 : sym_cursor_slice(&whole, section.sh_offset, section.sh_size);
    if (!part.length)
        part = whole;
    fuzz_mutate_in_place(data + (part.bytes - data), part.length, &random);
    return size;
}

/* ---- The cache ---- */

static struct {
    char folder[PATH_MAX], path[PATH_MAX];
    uint8_t *bytes;
    size_t size, pool_size;
} genuine;

static struct module *open_sample(struct store *store)
{
    return open_module(store, genuine.folder,
                       &(struct module_source){fuzz_path(SAMPLE_PATH), .fd = -1});
}

static void make_genuine_cache(void)
{
    struct store store;
    snprintf(genuine.folder, sizeof genuine.folder, "%s/cache-XXXXXX", fuzz_root);
    REQUIRE(mkdtemp(genuine.folder));
    struct module *module = open_sample(&store);
    REQUIRE(look_up(module) && !cache_save(module->index));
    close_store(&store);
    module = open_sample(&store);
    REQUIRE(look_up(module) && module->index->cached);
    snprintf(genuine.path, sizeof genuine.path, "%s/%s", genuine.folder,
             module->index->cached->name);
    genuine.pool_size = module->index->cached->pool_size;
    close_store(&store);
    genuine.bytes = fuzz_load(genuine.path, &genuine.size);
}

/* The pool is followed by its blocks' checksums, and by a trailer that ends with its own. If this
 * were wrong, the intact seed would not be understood. */
static void seal_cache(uint8_t *bytes)
{
    uint64_t *checksums = (uint64_t *)(bytes + genuine.pool_size), *trailer = checksums;
    for (size_t at = 0; at < genuine.pool_size; at += CACHE_BLOCK)
        *trailer++ = XXH3_64bits(bytes + at, SYM_MIN(CACHE_BLOCK, genuine.pool_size - at));
    uint64_t *last = (uint64_t *)(bytes + genuine.size) - 1;
    *last = XXH3_64bits_withSeed(checksums, 8 * (size_t)(trailer - checksums),
                                 XXH3_64bits(trailer, 8 * (size_t)(last - trailer)));
}

/* A cached index is bound to its module's inode, so the input is a list of changes to a fresh one:
 * a 16-bit offset and a byte each. */
bool run_cache(const uint8_t *data, size_t size)
{
    if (!genuine.bytes)
        make_genuine_cache();
    uint8_t *bytes = malloc(genuine.size);
    REQUIRE(bytes);
    memcpy(bytes, genuine.bytes, genuine.size);
    for (struct sym_cursor changes = sym_cursor_of(data, size); sym_cursor_left(&changes) >= 3;) {
        size_t offset = sym_cursor_u16(&changes) % genuine.size;
        bytes[offset] = sym_cursor_u8(&changes);
    }
    seal_cache(bytes);
    unlink(genuine.path);
    int fd = open(genuine.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write(fd, bytes, genuine.size) == (ssize_t)genuine.size && !close(fd));
    free(bytes);

    struct store store;
    struct module *module = open_sample(&store);
    bool used = look_up(module) && module->index->cached;
    close_store(&store);
    return used;
}
