/* A profiler either replaces a method's IL before it is compiled, or asks for the method to be
 * compiled again (ReJIT), which gives it a record of its versions. */
#include "rewrites.h"

#define METHOD_TOKEN 0x06000000U
#define MAX_ENTRIES (1U << 18)
#define MAX_MAP_BLOCKS 64

/* These are the same in every version. */
enum { TABLE_ITEMS = 0, TABLE_SIZE = 8 };             /* an open-addressed SHash */
enum { MAP_NEXT = 0, MAP_ITEMS = 8, MAP_COUNT = 16 }; /* a LookupMap, by row */
enum { VERSIONS_MODULE = 32, VERSIONS_TOKEN = 40 };   /* an ILCodeVersioningState */
enum { REPLACEMENT_SIZE = 16 };                       /* a token, and the address of its IL */

static uint32_t read_table(struct sym_reader *reader, uint64_t table, uint64_t *items)
{
    *items = sym_read_pointer(reader, table + TABLE_ITEMS);
    uint32_t size = sym_read_u32(reader, table + TABLE_SIZE);
    return sym_reader_require(reader, size <= MAX_ENTRIES) ? size : 0;
}

static bool is_replaced(struct sym_reader *reader, uint64_t table, uint32_t token)
{
    uint64_t items = 0, size = table ? read_table(reader, table, &items) : 0;
    for (uint64_t i = 0; i < size && !reader->failed; i++)
        if (sym_read_u32(reader, items + i * REPLACEMENT_SIZE) == token)
            return true;
    return false;
}

static bool has_versions_in_domain(struct sym_reader *reader, uint64_t table, uint64_t module,
                                   uint32_t token)
{
    uint64_t items, size = read_table(reader, table, &items);
    for (uint64_t i = 0; i < size && !reader->failed; i++) {
        uint64_t versions = sym_read_pointer(reader, items + i * 8);
        if (versions && versions != UINT64_MAX && /* which marks a deleted entry */
            sym_read_u32(reader, versions + VERSIONS_TOKEN) == token &&
            sym_read_pointer(reader, versions + VERSIONS_MODULE) == module)
            return true;
    }
    return false;
}

static bool has_versions_in_module(struct sym_reader *reader, uint64_t map, uint64_t row)
{
    for (unsigned i = 0; map && i < MAX_MAP_BLOCKS; i++) {
        uint32_t count = sym_read_u32(reader, map + MAP_COUNT);
        if (row < count)
            return sym_read_pointer(reader, sym_read_pointer(reader, map + MAP_ITEMS) + row * 8);
        row -= count;
        map = sym_read_pointer(reader, map + MAP_NEXT);
    }
    return false;
}

bool il_may_be_rewritten(const struct runtime *runtime, uint64_t module, uint32_t row)
{
    const struct layout *layout = &runtime->layout;
    struct sym_reader reader = runtime_reader(runtime);
    uint32_t token = METHOD_TOKEN | row;
    if (is_replaced(&reader, sym_read_pointer(&reader, module + layout->module.replaced_il), token))
        return true;
    if (layout->module.il_versions != ABSENT)
        return has_versions_in_module(&reader, module + layout->module.il_versions, row) ||
               reader.failed;
    uint64_t domain = sym_read_nonnull(&reader, runtime->globals[GLOBAL_APP_DOMAIN]);
    return has_versions_in_domain(&reader, domain + layout->domain_il_versions, module, token) ||
           reader.failed;
}
