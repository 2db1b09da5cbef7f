/* The table begins with a header that points to five others: function names, the files of each
 * unit, file names, value tables and functions. A value table maps a function's addresses to a
 * number, such as the line or the stack height, as pairs of varint differences.
 *
 * Inlined calls are in a tree beside the table. Since Go 1.18 that is found through the runtime's
 * `moduledata`, which in turn is found by its first field, a pointer to the table. */
#include "module/go_table.h"

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define MODULEDATA_TEXT 22 /* in words */
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2

static const struct go_layout layouts[] = {
    {0xfffffffa, false, 33, 20, 12, 16, 0}, /* Go 1.16 */
    {0xfffffff0, true, 33, 20, 12, 16, 37}, /* Go 1.18 */
    {0xfffffff1, true, 37, 16, 4, 8, 39},   /* Go 1.20 */
};

static const GElf_Shdr *table_section(const struct elf_file *binary)
{
    const GElf_Shdr *section = elf_section(binary, ".gopclntab");
    return section ? section : elf_section(binary, ".data.rel.ro.gopclntab");
}

/* An external linker merges the table of a position-independent program into .data.rel.ro. */
static const GElf_Shdr *merged_section(const struct elf_file *binary)
{
    return elf_section(binary, ".go.buildinfo") ? elf_section(binary, ".data.rel.ro") : NULL;
}

bool go_is_present(const struct elf_file *binary)
{
    return table_section(binary) || merged_section(binary);
}

static size_t entry_width(const struct go_table *table)
{
    return table->layout->has_offsets ? 4 : table->word;
}

static uint64_t function_start(const struct go_table *table, size_t index)
{
    size_t width = entry_width(table);
    return table->text + number_at(table->functions, 2 * index * width, width);
}

bool go_read_function(const struct go_table *table, size_t index, struct go_function *function)
{
    size_t width = entry_width(table);
    struct sym_cursor fields = table->functions;
    uint64_t base = number_at(fields, (2 * index + 1) * width, width) + width;
    *function =
        (struct go_function){function_start(table, index), function_start(table, index + 1)};
    sym_cursor_seek(&fields, base);
    function->name = string_at(table->names, sym_cursor_u32(&fields));
    sym_cursor_take(&fields, 8);
    function->sp_table = sym_cursor_u32(&fields);
    function->file_table = sym_cursor_u32(&fields);
    function->line_table = sym_cursor_u32(&fields);
    uint64_t pcdata_count = sym_cursor_u32(&fields);
    function->unit = sym_cursor_u32(&fields);
    sym_cursor_seek(&fields, base + table->layout->flag);
    function->flags = sym_cursor_u8(&fields);
    uint8_t funcdata_count = (uint8_t)(sym_cursor_u16(&fields) >> 8);
    uint64_t pcdata = fields.position;
    if (pcdata_count > PCDATA_INLINE_INDEX && funcdata_count > FUNCDATA_INLINE_TREE) {
        uint64_t funcdata = (pcdata + 4 * pcdata_count + width - 1) / width * width;
        uint64_t tree = number_at(fields, funcdata + FUNCDATA_INLINE_TREE * width, width);
        function->inline_table = (uint32_t)number_at(fields, pcdata + 4 * PCDATA_INLINE_INDEX, 4);
        if (!table->layout->has_offsets)
            function->inline_tree = tree;
        else if (table->gofunc && tree != UINT32_MAX)
            function->inline_tree = table->gofunc + tree;
    }
    return !fields.failed && function->name[0] && function->start < function->end;
}

/* ---- Loading ---- */

static bool read_header(struct go_table *table, size_t offset)
{
    struct sym_cursor whole = sym_cursor_of(table->bytes + offset, table->size - offset);
    struct sym_cursor header = whole;
    uint32_t magic = sym_cursor_u32(&header);
    table->layout = NULL;
    for (size_t i = 0; i < SYM_COUNT(layouts); i++)
        if (layouts[i].magic == magic)
            table->layout = &layouts[i];
    if (!table->layout || sym_cursor_u16(&header))
        return false;
    table->quantum = sym_cursor_u8(&header);
    table->word = sym_cursor_u8(&header);
    if (table->word != elf_word_size(table->elf) || !table->quantum || table->quantum > 4)
        return false;
    table->count = sym_cursor_uint(&header, table->word);
    sym_cursor_take(&header, table->word);
    table->text = table->layout->has_offsets ? sym_cursor_uint(&header, table->word) : 0;
    struct sym_cursor *parts[] = {&table->names, &table->unit_files, &table->files, &table->values,
                                  &table->functions};
    for (size_t i = 0; i < SYM_COUNT(parts); i++) {
        uint64_t start = sym_cursor_uint(&header, table->word);
        *parts[i] = sym_cursor_slice(&whole, start, whole.length - start);
        header.failed |= parts[i]->failed || !start;
    }
    return !header.failed && table->count &&
           table->count < table->functions.length / (2 * entry_width(table));
}

/* Some linkers leave the pointers of a position-independent program to its relocations. */
static int relocate(struct go_table *table, uint64_t address, uint8_t *bytes, size_t size)
{
    struct elf_file *elf = table->elf;
    uint32_t relative = elf->header.e_machine == EM_X86_64 ? R_X86_64_RELATIVE : R_AARCH64_RELATIVE;
    const GElf_Shdr *section = elf_section(elf, ".rela.dyn");
    uint8_t *entries;
    size_t entries_size;
    int error =
        section_load(elf, section ? section : elf_section(elf, ".rela"), &entries, &entries_size);
    for (size_t i = 0; elf_word_size(elf) == 8 && i < entries_size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        memcpy(&entry, entries + i * sizeof entry, sizeof entry);
        if (entry.r_info == relative && size >= 8 && entry.r_offset - address <= size - 8)
            memcpy(bytes + (entry.r_offset - address), &entry.r_addend, 8);
    }
    free(entries);
    return only_fatal(error);
}

static void read_moduledata(struct go_table *table, struct sym_cursor data, size_t offset)
{
    size_t word = table->word;
    if (!table->text)
        table->text = number_at(data, offset + MODULEDATA_TEXT * word, word);
    uint64_t field = offset + table->layout->rodata * word;
    uint64_t rodata = number_at(data, field, word), gofunc = number_at(data, field + word, word);
    /* A release that adds fields must cost the inlined calls, not invent them. */
    const GElf_Shdr *section = elf_section(table->elf, ".rodata");
    uint64_t ignored;
    if (section && rodata - section->sh_addr < section->sh_size && gofunc >= rodata &&
        elf_locate(table->elf, gofunc, &ignored))
        table->gofunc = gofunc;
}

static int find_moduledata(struct go_table *table)
{
    const GElf_Shdr *section = elf_section(table->elf, ".go.module");
    if (!section)
        section = elf_section(table->elf, ".noptrdata");
    uint8_t *bytes;
    size_t size;
    int error = section_load(table->elf, section, &bytes, &size);
    if (error)
        return only_fatal(error);
    error = relocate(table, section->sh_addr, bytes, size);
    struct sym_cursor data = sym_cursor_of(bytes, size);
    uint64_t names = table->address + (uint64_t)(table->names.bytes - table->bytes);
    for (size_t offset = 0; offset < size && !table->gofunc; offset += table->word)
        if (number_at(data, offset, table->word) == table->address &&
            number_at(data, offset + table->word, table->word) == names)
            read_moduledata(table, data, offset);
    free(bytes);
    return error;
}

static int read_table(struct go_table *table)
{
    const GElf_Shdr *own = table_section(table->elf);
    const GElf_Shdr *section = own ? own : merged_section(table->elf);
    int error = section_load(table->elf, section, &table->bytes, &table->size);
    if (!error)
        error = relocate(table, section->sh_addr, table->bytes, table->size);
    if (error)
        return error;
    size_t offset = 0;
    while (!read_header(table, offset))
        if (own || (offset += 8) >= table->size)
            return SYM_EUNSUPPORTED;
    /* What precedes the header is dropped, so that the table begins with it. */
    table->address = section->sh_addr + offset;
    table->size -= offset;
    memmove(table->bytes, table->bytes + offset, table->size);
    if (!read_header(table, 0))
        return SYM_EFORMAT;
    if (!table->layout->has_offsets)
        return 0;
    error = find_moduledata(table);
    return error || table->text ? error : SYM_EFORMAT;
}

int go_load(struct module *module)
{
    if (!module->go_sought && go_is_present(module->binary)) {
        struct go_table *table = calloc(1, sizeof *table);
        if (!table)
            return SYM_ENOMEM;
        table->elf = module->binary;
        int error = read_table(table);
        if (error) {
            go_destroy(table);
        } else {
            spill_offer(table->spill = module_spill(module), table->bytes, table->size);
            module->go = table;
        }
        if (only_fatal(error))
            return error;
    }
    module->go_sought = true;
    return 0;
}

void go_destroy(struct go_table *table)
{
    if (table)
        spill_free(table->spill, table->bytes);
    free(table);
}

size_t go_bytes(const struct go_table *table)
{
    return table ? sizeof *table + table->size : 0;
}

/* ---- Look-ups ---- */

/* Padding, or even C code, lies before the next function. The value tables end with the code. */
static bool read_exact_function(const struct go_table *table, size_t index,
                                struct go_function *function)
{
    if (!go_read_function(table, index, function))
        return false;
    struct go_values heights = values_of(table, function, function->sp_table);
    uint64_t end = function->start;
    while (end < function->end && next_value(table, &heights))
        end = heights.end;
    function->end = SYM_MIN(function->end, end);
    return function->start < function->end;
}

int go_symbols(const struct go_table *table, symbol_vector *symbols)
{
    if (!sym_vector_reserve(symbols, table->count))
        return SYM_ENOMEM;
    struct go_function function;
    for (size_t i = 0; i < table->count; i++)
        if (read_exact_function(table, i, &function))
            symbols->items[symbols->count++] = (struct symbol){
                function.start, function.end, function.name, NO_SYMBOL, 0, SYMBOL_GO};
    return 0;
}

void go_displace_dwarf(struct module *module, unit_range_vector *ranges)
{
    const struct go_table *table = module->go;
    if (table->layout->has_offsets && !table->gofunc) /* then only DWARF has the inlined calls */
        return;
    size_t kept = 0;
    struct go_frame frame;
    for (size_t i = 0; i < ranges->count; i++)
        if (module_go_frame(module, ranges->items[i].start, &frame))
            ranges->items[kept++] = ranges->items[i];
    ranges->count = kept;
}

int go_units(const struct go_table *table, unit_range_vector *ranges, size_t *unit_count)
{
    if (!sym_vector_reserve(ranges, table->count))
        return SYM_ENOMEM;
    struct go_function function;
    for (size_t i = 0; i < table->count; i++)
        if (read_exact_function(table, i, &function))
            ranges->items[ranges->count++] =
                (struct unit_range){function.start, function.end, (uint32_t)(*unit_count + i)};
    *unit_count += table->count;
    return 0;
}

int module_go_frame(struct module *module, uint64_t address, struct go_frame *frame)
{
    if (!module->go_sought) {
        module_lock(module);
        int error = go_load(module);
        module_unlock(module);
        if (error)
            return error;
    }
    const struct go_table *table = module->go;
    size_t low = 0, high = table ? table->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (function_start(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct go_function function;
    if (!low || !go_read_function(table, low - 1, &function) || address >= function.end)
        return SYM_ENOENT;
    struct go_values heights = values_of(table, &function, function.sp_table);
    int32_t height = value_at(table, &heights, address);
    if (height < 0)
        return SYM_ENOENT;
    *frame = (struct go_frame){function.start,
                               function.end,
                               (uint64_t)height,
                               function.name,
                               function.flags & FLAG_TOP_FRAME,
                               function.flags & FLAG_WRITES_SP};
    return 0;
}
