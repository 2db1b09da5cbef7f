/* A copy of /proc/kallsyms. */
#include "fuzz.h"

#include "kallsyms.h"

static const struct kernel_symbol *search(const struct kallsyms *table, uint64_t address)
{
    const struct kernel_symbol *last = NULL;
    for (size_t i = 0; i < table->symbols.count; i++)
        if (table->symbols.items[i].start <= address)
            last = &table->symbols.items[i];
    return last && address < last->end ? last : NULL;
}

static bool run_kallsyms(const uint8_t *data, size_t size)
{
    struct kallsyms table = {0};
    bool named = false;
    kallsyms_read(&table, fuzz_file(data, size));
    for (size_t i = 0; i < SYM_MIN(table.symbols.count, 64); i++) {
        const struct kernel_symbol *symbol = &table.symbols.items[i];
        uint64_t edges[] = {symbol->start - 1, symbol->start, symbol->end - 1, symbol->end};
        for (size_t j = 0; j < SYM_COUNT(edges); j++)
            REQUIRE(kallsyms_at(&table, edges[j]) == search(&table, edges[j]));
        fuzz_touch(symbol->module);
        named |= kallsyms_named(&table, symbol->name) != NULL;
    }
    kallsyms_free(&table);
    return named;
}

const struct fuzz_target fuzz_targets[] = {{"kallsyms", run_kallsyms}, {0}};
