#include "module/symbols.h"

#include "module/go.h"

#include <libsym/kit/text.h>

#define MAX_NESTING 32
#define TABLE_DATAREL_SDATA4 0x3b

GElf_Sym symbol_decode(const uint8_t *entry, size_t entry_size)
{
    GElf_Sym wide;
    Elf32_Sym narrow;
    if (entry_size == sizeof wide) {
        memcpy(&wide, entry, sizeof wide);
        return wide;
    }
    memcpy(&narrow, entry, sizeof narrow);
    return (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                      narrow.st_shndx, narrow.st_value, narrow.st_size};
}

const char *symbol_table_entry(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
    *symbol = (GElf_Sym){0};
    if (index >= table->count)
        return "";
    *symbol = symbol_decode(table->entries + index * table->entry_size, table->entry_size);
    return symbol->st_name < table->strings_size ? (char *)table->strings + symbol->st_name : "";
}

static int read_table(struct spill *spill, struct elf_file *elf, uint32_t type,
                      struct symbol_table *table)
{
    GElf_Shdr own_entries, own_strings;
    const GElf_Shdr *entries = elf_section_of_type(elf, type), *strings = &own_strings;
    if (entries) {
        if (entries->sh_link >= elf->section_count)
            return SYM_EFORMAT;
        strings = &elf->sections[entries->sh_link];
    } else {
        int error = elf && type == SHT_DYNSYM && !elf->section_count
                        ? dynamic_sections(elf, &own_entries, &own_strings)
                        : SYM_ENOENT;
        if (error)
            return only_fatal(error);
        entries = &own_entries;
    }
    size_t size = 0;
    table->spill = spill;
    int error = section_keep(spill, elf, strings, &table->strings, &table->strings_size);
    if (!error)
        error = section_keep(spill, elf, entries, &table->entries, &size);
    table->entry_size = symbol_entry_size(elf);
    table->count = size / table->entry_size;
    if (elf->header.e_type == ET_REL)
        relocation_move_symbols(elf, table);
    return error;
}

/* Of aliases, the one that a caller would write: sized, public, with the fewest underscores. */
static uint16_t rank_of(const GElf_Sym *symbol, const char *name)
{
    unsigned underscores = name[0] != '_' ? 0 : name[1] != '_' ? 1 : 2;
    const char *version = strchr(name, '@');
    size_t length = version ? (size_t)(version - name) : strlen(name);
    bool outdated = version && version[1] != '@';
    return (uint16_t)((symbol->st_size ? 0 : 1U << 15) |
                      (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? 1U << 14 : 0) |
                      (outdated ? 1U << 13 : 0) | underscores << 11 | SYM_MIN(length, 2047));
}

static uint16_t flags_of(const GElf_Sym *symbol)
{
    return (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? SYMBOL_IFUNC : 0) |
           (GELF_ST_BIND(symbol->st_info) == STB_WEAK ? SYMBOL_WEAK : 0) |
           (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? SYMBOL_LOCAL : 0);
}

/* The end of the code section that holds the symbol, or 0 if it isn't a function. */
static uint64_t function_limit(const struct elf_file *elf, const GElf_Sym *symbol, const char *name)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    bool typed = type == STT_FUNC || type == STT_GNU_IFUNC;
    /* Arm marks code and data with "$x" and "$d", and mold labels its PLT with "name$plt". */
    if ((!typed && type != STT_NOTYPE) || symbol->st_shndx == SHN_UNDEF || !name[0] ||
        (!symbol->st_size && (strchr(name, '$') || sym_starts_with(name, ".L"))))
        return 0;
    if (symbol->st_shndx >= elf->section_count)
        return typed && symbol->st_size ? UINT64_MAX : 0;
    const GElf_Shdr *section = &elf->sections[symbol->st_shndx];
    if (!elf_is_code(section) || symbol->st_value - section->sh_addr >= section->sh_size)
        return 0;
    return section->sh_addr + section->sh_size;
}

static bool has_local_functions(const struct symbol_table *table)
{
    for (size_t i = 1; i < table->count; i++) {
        GElf_Sym symbol;
        symbol_table_entry(table, i, &symbol);
        if (symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC))
            return true;
    }
    return false;
}

/* A symbol without a size names one byte, unless the table is known to list what follows it. */
static bool add_functions(struct symbols *symbols, const struct elf_file *elf,
                          const struct symbol_table *table, bool is_complete)
{
    symbol_vector *functions = &symbols->functions;
    struct spill_scan scan = {symbols->spill};
    if (!sym_vector_reserve(functions, table->count))
        return false;
    for (size_t i = 1; i < table->count; i++, spill_scan_step(&scan)) {
        GElf_Sym symbol;
        const char *name = symbol_table_entry(table, i, &symbol);
        uint64_t limit = function_limit(elf, &symbol, name), start = symbol.st_value;
        if (elf->header.e_machine == EM_ARM)
            start &= ~(uint64_t)1; /* the Thumb bit */
        if (limit <= start)
            continue;
        uint64_t size = symbol.st_size ? symbol.st_size : is_complete ? UINT64_MAX : 1;
        functions->items[functions->count++] = (struct symbol){start,
                                                               start + SYM_MIN(size, limit - start),
                                                               name,
                                                               NO_SYMBOL,
                                                               rank_of(&symbol, name),
                                                               flags_of(&symbol)};
    }
    return true;
}

static bool is_sizeless(const struct symbol *symbol)
{
    return symbol->rank >> 15;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->rank != b->rank ? a->rank - b->rank : strcmp(a->name, b->name);
}

/* A radix sort by address, several times faster than qsort(), which is left only the aliases. */
static bool sort_symbols(struct symbols *symbols)
{
    symbol_vector *functions = &symbols->functions;
    enum { BITS = 8, DIGITS = 1 << BITS };
    size_t count = functions->count;
    struct symbol *from = functions->items, *to = malloc(count * sizeof *to + 1);
    if (!to)
        return false;
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= from[i].start ^ from[0].start;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += BITS) {
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
        struct symbol *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != functions->items)
        *functions = (symbol_vector){.items = from, .count = count, .capacity = count};
    free(to);
    struct spill_scan scan = {symbols->spill};
    for (size_t first = 0, end; first < count; first = end, spill_scan_step(&scan)) {
        for (end = first + 1; end < count && from[end].start == from[first].start;)
            end++;
        if (end - first > 1)
            qsort(from + first, end - first, sizeof *from, compare_symbols);
    }
    return true;
}

uint32_t symbols_holding(const struct symbols *symbols, size_t started, uint64_t address)
{
    const struct symbol *functions = symbols->functions.items;
    uint32_t index = started ? (uint32_t)started - 1 : NO_SYMBOL;
    for (size_t depth = 0; index != NO_SYMBOL && depth < MAX_NESTING; depth++) {
        if (address < functions[index].end)
            return index;
        index = functions[index].enclosing;
    }
    return NO_SYMBOL;
}

/* Before arrange(). A symbol that both tables list is no alias of itself. */
static bool keep_aliases(struct symbols *symbols)
{
    const struct symbol *functions = symbols->functions.items;
    struct spill_scan scan = {symbols->spill};
    for (size_t i = 1; i < symbols->functions.count; i++, spill_scan_step(&scan)) {
        const struct symbol *symbol = &functions[i], *previous = symbol - 1;
        if (symbol->start == previous->start && !is_sizeless(symbol) &&
            !((symbol->flags | previous->flags) & (SYMBOL_GO | SYMBOL_IFUNC)) &&
            ((symbol->flags & SYMBOL_LOCAL) || strcmp(symbol->name, previous->name)) &&
            !sym_vector_push(&symbols->aliases, *symbol))
            return false;
    }
    return true;
}

/* Keeps one of each set of aliases, and drops mere labels inside a function. */
static void arrange(struct symbols *symbols)
{
    struct symbol *functions = symbols->functions.items;
    size_t kept = 0;
    for (size_t i = 0; i < symbols->functions.count; i++) {
        struct symbol symbol = functions[i], *previous = kept ? &functions[kept - 1] : NULL;
        if (previous && previous->start == symbol.start) {
            if (!is_sizeless(&symbol))
                previous->end = SYM_MAX(previous->end, symbol.end);
            if ((symbol.flags & SYMBOL_IFUNC) && !(previous->flags & SYMBOL_IFUNC))
                previous->name = symbol.name;
            previous->flags |= symbol.flags & (SYMBOL_GO | SYMBOL_IFUNC);
            continue;
        }
        if (previous && is_sizeless(previous))
            previous->end = SYM_MIN(previous->end, symbol.start);
        symbol.enclosing = symbols_holding(symbols, kept, symbol.start);
        if (symbol.enclosing == NO_SYMBOL || !is_sizeless(&symbol))
            functions[kept++] = symbol;
    }
    symbols->functions.count = kept;
}

/* Code whose own symbols were discarded may follow a sizeless one, but it has unwinding entries,
 * and .eh_frame_hdr lists where those start. */
static int bound_sizeless(struct symbols *symbols, struct elf_file *binary)
{
    const GElf_Shdr *section = elf_section(binary, ".eh_frame_hdr");
    uint8_t *bytes;
    size_t size;
    int error = section_load(binary, section, &bytes, &size);
    if (error)
        return only_fatal(error);
    struct sym_cursor table = sym_cursor_of(bytes, size);
    bool usable = sym_cursor_u32(&table) >> 24 == TABLE_DATAREL_SDATA4;
    sym_cursor_take(&table, 8);
    uint64_t entry = 0;
    for (size_t i = 0; usable && i < symbols->functions.count; i++) {
        struct symbol *symbol = &symbols->functions.items[i];
        while (is_sizeless(symbol) && entry <= symbol->start && sym_cursor_left(&table) >= 8)
            entry = section->sh_addr + (uint64_t)(int64_t)(int32_t)sym_cursor_u64(&table);
        if (is_sizeless(symbol) && entry > symbol->start)
            symbol->end = SYM_MIN(symbol->end, entry);
    }
    free(bytes);
    return 0;
}

static int add_plt(struct symbols *symbols, struct elf_file *binary)
{
    symbol_vector slots = {0}, *functions = &symbols->functions;
    int error = plt_symbols(binary, symbols, &slots);
    if (!error && !sym_vector_reserve(functions, slots.count))
        error = SYM_ENOMEM;
    if (!error && slots.count) {
        sym_vector_sort(&slots, compare_symbols);
        size_t old = functions->count, left = slots.count;
        functions->count += slots.count;
        for (size_t at = functions->count; left; at--) {
            bool old_is_later =
                old && compare_symbols(&functions->items[old - 1], &slots.items[left - 1]) > 0;
            functions->items[at - 1] = old_is_later ? functions->items[--old] : slots.items[--left];
        }
        arrange(symbols);
    }
    sym_vector_free(&slots);
    return error;
}

static int add_table(struct symbols *symbols, struct elf_file *elf, uint32_t type)
{
    struct symbol_table *table = type == SHT_SYMTAB ? &symbols->full : &symbols->exported;
    int error = read_table(symbols->spill, elf, type, table);
    if (error) {
        bool is_gone = error == SYM_ENOENT || error == SYM_EMISMATCH;
        symbols->reason = error == SYM_EMFILE ? SYM_REASON_TOO_MANY_FILES
                          : is_gone           ? SYM_REASON_NO_FILE
                                              : SYM_REASON_BAD_FILE;
        return only_fatal(error);
    }
    bool is_complete = type == SHT_SYMTAB && has_local_functions(table);
    return !elf || add_functions(symbols, elf, table, is_complete) ? 0 : SYM_ENOMEM;
}

static int add_full_table(struct symbols *symbols, struct module *module)
{
    /* What a binary keeps beside a debug file may be only part of the table. */
    int error = search_debug_file(module);
    if (error)
        return error;
    if (elf_section_of_type(module->debug, SHT_SYMTAB))
        return add_table(symbols, module->debug, SHT_SYMTAB);
    if (elf_section_of_type(module->binary, SHT_SYMTAB))
        return add_table(symbols, module->binary, SHT_SYMTAB);
    struct elf_file *embedded;
    error = section_open_embedded(module->binary, &embedded);
    error = error ? only_fatal(error) : add_table(symbols, embedded, SHT_SYMTAB);
    elf_file_close(embedded);
    return error;
}

static int build(struct symbols *symbols, struct module *module)
{
    symbols->spill = module_spill(module);
    int error = add_full_table(symbols, module);
    if (!error)
        error = add_table(symbols, module->binary, SHT_DYNSYM);
    if (!error)
        error = go_load(module);
    if (!error && module->go)
        error = go_symbols(module->go, &symbols->functions);
    if (error)
        return error;
    if (!sort_symbols(symbols) || !keep_aliases(symbols) ||
        (symbols->aliases.count && symbols_note_linker(symbols, module)))
        return SYM_ENOMEM;
    arrange(symbols);
    error = bound_sizeless(symbols, module->binary);
    return error || !module->binary ? error : add_plt(symbols, module->binary);
}

static void offer_to_spill(const struct symbols *symbols)
{
    const struct symbol_table *tables[] = {&symbols->full, &symbols->exported};
    const symbol_vector *vectors[] = {&symbols->functions, &symbols->aliases};
    for (size_t i = 0; i < SYM_COUNT(tables); i++) {
        spill_offer(symbols->spill, tables[i]->entries, tables[i]->count * tables[i]->entry_size);
        spill_offer(symbols->spill, tables[i]->strings, tables[i]->strings_size);
    }
    for (size_t i = 0; i < SYM_COUNT(vectors); i++)
        spill_offer(symbols->spill, vectors[i]->items, vectors[i]->count * sizeof(struct symbol));
}

static const struct symbols *load_locked(struct module *module)
{
    if (!module->symbols) {
        struct symbols *symbols = calloc(1, sizeof *symbols);
        if (symbols && !build(symbols, module)) {
            offer_to_spill(symbols);
            module->symbols = symbols;
        } else {
            symbols_destroy(symbols);
        }
    }
    return module->symbols;
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    void *blocks[] = {symbols->full.entries,     symbols->full.strings,
                      symbols->exported.entries, symbols->exported.strings,
                      symbols->functions.items,  symbols->aliases.items};
    for (size_t i = 0; i < SYM_COUNT(blocks); i++)
        spill_free(symbols->spill, blocks[i]);
    sym_arena_free(&symbols->names);
    free(symbols);
}

static size_t table_bytes(const struct symbol_table *table)
{
    return table->count * table->entry_size + table->strings_size;
}

size_t symbols_bytes(const struct symbols *symbols)
{
    if (!symbols)
        return 0;
    return sizeof *symbols + table_bytes(&symbols->full) + table_bytes(&symbols->exported) +
           (symbols->functions.count + symbols->aliases.count) * sizeof(struct symbol) +
           symbols->names.bytes;
}

const struct symbols *symbols_of(struct module *module)
{
    const struct symbols *symbols = module->symbols;
    if (!symbols) {
        module_lock(module);
        symbols = load_locked(module);
        module_unlock(module);
    }
    return symbols;
}

static int describe(const struct symbol *function, struct sym_symbol *symbol)
{
    *symbol = (struct sym_symbol){function->start, function->end - function->start, function->name};
    return 0;
}

int module_symbol_at(struct module *module, uint64_t address, struct sym_symbol *symbol)
{
    const struct symbols *symbols = symbols_of(module);
    if (!symbols)
        return SYM_ENOMEM;
    const symbol_vector *functions = &symbols->functions;
    size_t started =
        sym_count_up_to(functions->items, functions->count, sizeof(struct symbol), address);
    uint32_t index = symbols_holding(symbols, started, address);
    return index == NO_SYMBOL ? SYM_ENOENT : describe(&functions->items[index], symbol);
}

/* Backwards, because global symbols follow the local ones. */
size_t symbol_table_find(const struct symbol_table *table, size_t below, const char *name,
                         GElf_Sym *symbol)
{
    size_t length = strlen(name);
    struct spill_scan scan = {table->spill};
    for (size_t i = below; i-- > 1; spill_scan_step(&scan)) {
        const char *own = symbol_table_entry(table, i, symbol);
        if (own[0] == name[0] && !strncmp(own, name, length) &&
            (!own[length] || sym_starts_with(own + length, "@@")) &&
            symbol->st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol->st_info) != STT_FILE)
            return i;
    }
    return 0;
}

static bool find_in_table(const struct symbol_table *table, const char *name,
                          struct sym_symbol *found)
{
    GElf_Sym symbol;
    size_t index = symbol_table_find(table, table->count, name, &symbol);
    if (!index)
        return false;
    const char *own = symbol_table_entry(table, index, &symbol);
    *found = (struct sym_symbol){symbol.st_value, symbol.st_size, own};
    return true;
}

int module_find_symbol(struct module *module, const char *name, struct sym_symbol *symbol)
{
    const struct symbols *symbols = symbols_of(module);
    if (!symbols)
        return SYM_ENOMEM;
    struct spill_scan scan = {symbols->spill};
    if (name[0] && (find_in_table(&symbols->full, name, symbol) ||
                    find_in_table(&symbols->exported, name, symbol)))
        return 0;
    for (size_t i = 0; i < symbols->functions.count; i++, spill_scan_step(&scan))
        if (!strcmp(symbols->functions.items[i].name, name))
            return describe(&symbols->functions.items[i], symbol);
    return SYM_ENOENT;
}
