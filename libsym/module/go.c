/* The table begins with a header that points to five others: function names, the files of each
 * unit, file names, value tables and functions. A value table maps a function's addresses to a
 * number, such as the line or the stack height, as pairs of varint differences.
 *
 * Inlined calls are in a tree beside the table. Since Go 1.18 that is found through the runtime's
 * `moduledata`, which in turn is found by its first field, a pointer to the table. */
#include "module/go.h"

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define MODULEDATA_TEXT 22 /* in words */
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define MAX_INLINED_CALLS 65536

struct go_layout {
    uint32_t magic;
    bool has_offsets;  /* 32-bit offsets from the text and from `gofunc`, not pointers */
    uint8_t flag;      /* where it is in a function, counted from after the entry */
    uint8_t call_size; /* of an inlined call, and where its fields are */
    uint8_t call_name, call_site;
    uint8_t rodata; /* in words of `moduledata`; `gofunc` follows it */
};

static const struct go_layout layouts[] = {
    {0xfffffffa, false, 33, 20, 12, 16, 0}, /* Go 1.16 */
    {0xfffffff0, true, 33, 20, 12, 16, 37}, /* Go 1.18 */
    {0xfffffff1, true, 37, 16, 4, 8, 39},   /* Go 1.20 */
};

struct go_table {
    struct elf_file *elf;
    const struct go_layout *layout;
    uint8_t *bytes;
    size_t size, count, word, quantum;
    uint64_t address, text, gofunc;
    struct sym_cursor names, unit_files, files, values, functions;
};

struct go_function {
    uint64_t start, end;
    const char *name;
    uint32_t sp_table, file_table, line_table, inline_table, unit;
    uint64_t inline_tree; /* its address, or 0 if that isn't known */
    uint8_t flags;
};

/* The value holds from `start` to `end`. */
struct go_values {
    struct sym_cursor bytes;
    uint64_t start, end;
    int32_t value;
    bool begun;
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

static uint64_t number_at(struct sym_cursor table, uint64_t offset, size_t width)
{
    sym_cursor_seek(&table, offset);
    return sym_cursor_uint(&table, width);
}

static const char *string_at(struct sym_cursor table, uint64_t offset)
{
    sym_cursor_seek(&table, offset);
    const char *string = sym_cursor_string(&table);
    return string ? string : "";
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

static bool read_function(const struct go_table *table, size_t index, struct go_function *function)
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

static struct go_values values_of(const struct go_table *table, const struct go_function *function,
                                  uint32_t offset)
{
    struct go_values values = {table->values, function->start, function->start, -1};
    sym_cursor_seek(&values.bytes, offset ? offset : UINT64_MAX);
    return values;
}

static bool next_value(const struct go_table *table, struct go_values *values)
{
    uint32_t change = (uint32_t)sym_cursor_uleb(&values->bytes);
    if (!change && values->begun)
        values->bytes.failed = true;
    values->begun = true;
    values->value = (int32_t)((uint32_t)values->value + ((0 - (change & 1)) ^ change >> 1));
    values->start = values->end;
    values->end += (uint32_t)sym_cursor_uleb(&values->bytes) * table->quantum;
    return !values->bytes.failed;
}

/* Goes on to `address`, which must not lie behind. -1 if the table doesn't reach it. */
static int32_t value_at(const struct go_table *table, struct go_values *values, uint64_t address)
{
    while (values->end <= address && next_value(table, values))
        continue;
    return values->bytes.failed ? -1 : values->value;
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
        if (error)
            go_destroy(table);
        else
            module->go = table;
        if (only_fatal(error))
            return error;
    }
    module->go_sought = true;
    return 0;
}

void go_destroy(struct go_table *table)
{
    if (table)
        free(table->bytes);
    free(table);
}

size_t go_bytes(const struct go_table *table)
{
    return table ? sizeof *table + table->size : 0;
}

/* ---- Look-ups ---- */

/* The next function's entry includes padding, or even C code. The value tables end with the code.
 */
static bool read_exact_function(const struct go_table *table, size_t index,
                                struct go_function *function)
{
    if (!read_function(table, index, function))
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
    if (!low || !read_function(table, low - 1, &function) || address >= function.end)
        return SYM_ENOENT;
    struct go_values heights = values_of(table, &function, function.sp_table);
    int32_t height = value_at(table, &heights, address);
    if (height < 0)
        return SYM_ENOENT;
    *frame = (struct go_frame){(uint64_t)height, function.name, function.flags & FLAG_TOP_FRAME,
                               function.flags & FLAG_WRITES_SP};
    return 0;
}

/* ---- Lines and inlined calls ---- */

struct painter {
    const struct go_table *table;
    struct canvas *canvas;
    struct go_function function;
    uint32_t outermost;
    struct sym_map scopes; /* by position in the tree */
};

static uint32_t intern_file(const struct painter *painter, int32_t number)
{
    const struct go_table *table = painter->table;
    uint64_t slot = 4 * ((uint64_t)painter->function.unit + (uint32_t)number);
    if (number < 0 || slot + 4 > table->unit_files.length)
        return 0;
    const char *name = string_at(table->files, number_at(table->unit_files, slot, 4));
    return name[0] ? pool_intern(&painter->canvas->index->pool, name) : 0;
}

static int32_t look_up(const struct painter *painter, uint32_t offset, uint64_t address)
{
    struct go_values values = values_of(painter->table, &painter->function, offset);
    return value_at(painter->table, &values, address);
}

/* An inlined call names an instruction that has the position and the scope of its call site. */
static uint32_t scope_of(struct painter *painter, int32_t call, unsigned depth)
{
    if (call < 0)
        return painter->outermost;
    uint32_t scope = (uint32_t)sym_map_get(&painter->scopes, (uint64_t)call);
    const struct go_function *function = &painter->function;
    const struct go_layout *layout = painter->table->layout;
    uint8_t bytes[20];
    if (scope || !function->inline_tree || call >= MAX_INLINED_CALLS || depth >= MAX_INLINE_DEPTH ||
        elf_read(painter->table->elf, function->inline_tree + (uint64_t)call * layout->call_size,
                 bytes, layout->call_size))
        return scope;
    struct sym_cursor fields = sym_cursor_of(bytes, layout->call_size);
    const char *name = string_at(painter->table->names, number_at(fields, layout->call_name, 4));
    uint64_t site = function->start + number_at(fields, layout->call_site, 4);
    if (!name[0] || site >= function->end)
        return 0;
    int32_t caller = look_up(painter, function->inline_table, site);
    uint32_t parent = caller < call ? scope_of(painter, caller, depth + 1) : 0;
    if (!parent)
        return 0;
    int32_t line = look_up(painter, function->line_table, site);
    scope =
        canvas_add_scope(painter->canvas, index_name(painter->canvas->index, name, LANGUAGE_GO),
                         parent, intern_file(painter, look_up(painter, function->file_table, site)),
                         (uint32_t)SYM_MAX(line, 0));
    if (scope && !sym_map_put(&painter->scopes, (uint64_t)call, scope))
        painter->canvas->failed = true;
    return scope;
}

int go_paint(struct go_table *table, size_t function, struct canvas *canvas)
{
    struct painter painter = {table, canvas};
    const struct go_function *own = &painter.function;
    if (!read_function(table, function, &painter.function))
        return SYM_EFORMAT;
    painter.outermost =
        canvas_add_scope(canvas, index_name(canvas->index, own->name, LANGUAGE_GO), 0, 0, 0);
    struct go_values files = values_of(table, own, own->file_table);
    struct go_values lines = values_of(table, own, own->line_table);
    struct go_values calls = values_of(table, own, own->inline_table);
    for (uint64_t address = own->start, end; address < own->end; address = end) {
        int32_t file = value_at(table, &files, address), line = value_at(table, &lines, address);
        int32_t call = value_at(table, &calls, address);
        if (file < 0 || line < 0)
            break;
        end = SYM_MIN(files.end, lines.end);
        if (!calls.bytes.failed)
            end = SYM_MIN(end, calls.end);
        /* Without its call, an inlined line would seem to be the outer function's. */
        uint32_t scope = scope_of(&painter, call, 0);
        if (scope) {
            canvas_paint_scope(canvas, address, end, scope);
            canvas_paint_line(canvas, address, end, intern_file(&painter, file), (uint32_t)line);
        }
    }
    sym_map_free(&painter.scopes);
    return 0;
}
