#include "profile/intern.h"

#include <xxhash.h>

uint32_t intern(struct intern_table *table, const void *bytes, size_t length)
{
    uint64_t key = XXH3_64bits(bytes, length);
    /* Different bytes with the same hash take the next key. */
    for (uint64_t found; (found = sym_map_get(&table->ids, key)); key++) {
        const struct interned *entry = &table->entries.items[found - 1];
        if (entry->length == length && (!length || !memcmp(entry->bytes, bytes, length)))
            return (uint32_t)(found - 1);
    }
    size_t id = table->entries.count;
    const char *copy = sym_arena_copy(&table->arena, bytes, length);
    if (!copy || id == NO_ID || !sym_vector_reserve(&table->entries, 1) ||
        !sym_map_put(&table->ids, key, id + 1))
        return NO_ID;
    table->entries.items[table->entries.count++] = (struct interned){copy, length};
    return (uint32_t)id;
}

void intern_table_free(struct intern_table *table)
{
    sym_vector_free(&table->entries);
    sym_map_free(&table->ids);
    sym_arena_free(&table->arena);
}
