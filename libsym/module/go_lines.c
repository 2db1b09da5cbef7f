/* Paints the lines and inlined calls of a Go function. */
#include "module/go_table.h"

#define MAX_INLINED_CALLS 65536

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
    if (!go_read_function(table, function, &painter.function))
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
