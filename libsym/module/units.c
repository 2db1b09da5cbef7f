/* Painting one unit, whole or a span at a time, and naming its scopes. */
#include "module/details.h"
#include "module/outline.h"

struct painting {
    struct canvas *canvas;
    struct line_program lines;
};

void paint_lines(struct dwarf *dwarf, struct line_program *lines, size_t end, struct canvas *canvas)
{
    if (lines->is_detailed) {
        details_paint_lines(dwarf, lines, end, canvas);
        return;
    }
    uint64_t sequence = UINT64_MAX;
    bool is_live = false;
    for (struct line_row row; lines->code.position < end && line_program_next(lines, &row);) {
        if (row.sequence != sequence)
            is_live = dwarf_is_code(dwarf, sequence = row.sequence);
        if (is_live)
            canvas_paint_line(canvas, row.start, row.end,
                              line_program_file(lines, row.file, &canvas->index->pool), row.line);
    }
}

int open_lines(struct unit_view *view, struct line_program *lines, bool is_detailed)
{
    const struct dwarf *dwarf = view->dwarf;
    struct line_sections sections = {
        dwarf->main.sections[DEBUG_LINE], dwarf->main.sections[DEBUG_LINE_STR],
        dwarf->main.sections[DEBUG_STR], dwarf->supplement.sections[DEBUG_STR]};
    int error =
        line_program_init(lines, &sections, root_number(view, DW_AT_stmt_list, 0, UINT64_MAX),
                          die_string(view->file, &view->die, DW_AT_comp_dir));
    lines->is_detailed = is_detailed;
    return error;
}

static void drop_outline(struct dwarf *dwarf, struct unit *unit)
{
    if (unit->outline)
        dwarf->outline_bytes -= unit->outline->bytes;
    outline_destroy(unit->outline);
    unit->outline = NULL;
    unit->is_painted_whole = true;
}

static int paint_unit(struct dwarf *dwarf, void *argument)
{
    struct painting *painting = argument;
    struct unit *unit = &dwarf->units.items[painting->canvas->unit];
    struct unit_view view;
    if (!unit_view_open(dwarf, unit, &view))
        return SYM_EFORMAT;
    int error = open_lines(&view, &painting->lines, painting->canvas->index->is_detailed);
    if (only_fatal(error) || (error = enter_split_unit(unit, &view)))
        return error;
    unit->language = root_language(&view.die);
    painting->canvas->remark = unit->remark;
    paint_lines(dwarf, &painting->lines, SIZE_MAX, painting->canvas);
    return paint_scopes(&view, &painting->lines, painting->canvas);
}

int debug_info_paint(struct dwarf *dwarf, struct canvas *canvas)
{
    struct painting painting = {canvas};
    drop_outline(dwarf, &dwarf->units.items[canvas->unit]);
    int error = with_libdw(dwarf, paint_unit, &painting);
    line_program_deinit(&painting.lines);
    return error;
}

static size_t line_bytes(struct unit_view *view)
{
    struct sym_cursor section = view->dwarf->main.sections[DEBUG_LINE];
    size_t offset_size;
    sym_cursor_seek(&section, root_number(view, DW_AT_stmt_list, 0, UINT64_MAX));
    return take_contribution(&section, &offset_size).length;
}

static int paint_span(struct dwarf *dwarf, void *argument)
{
    struct canvas *canvas = argument;
    struct unit *unit = &dwarf->units.items[canvas->unit];
    struct unit_view view;
    if (!unit_view_open(dwarf, unit, &view))
        return SYM_EFORMAT;
    if (!unit->outline) {
        if (!outline_pays(unit, line_bytes(&view)))
            return SYM_ENOENT;
        if (!(unit->outline = calloc(1, sizeof *unit->outline)))
            return SYM_ENOMEM;
        int error = open_lines(&view, &unit->outline->lines, canvas->index->is_detailed);
        if (error || (error = outline_draw(unit->outline, &view)))
            return error;
        dwarf->outline_bytes += unit->outline->bytes;
        unit->language = root_language(&view.die);
    }
    return outline_paint(unit->outline, &view, canvas);
}

bool debug_info_may_paint_span(const struct dwarf *dwarf, uint32_t unit)
{
    return !dwarf->units.items[unit].is_painted_whole;
}

int debug_info_paint_span(struct dwarf *dwarf, struct canvas *canvas)
{
    int error = with_libdw(dwarf, paint_span, canvas);
    if (error)
        drop_outline(dwarf, &dwarf->units.items[canvas->unit]);
    return error;
}

struct question {
    const struct unit *unit;
    uint64_t origin;
    struct index *index; /* NULL if only the language is wanted */
    uint64_t answer;
};

static int answer(struct dwarf *dwarf, void *argument)
{
    struct question *question = argument;
    struct dwarf_file *file = question->unit->split ? question->unit->split : &dwarf->main;
    Dwarf *handle = dwarf_file_handle(dwarf, file);
    Dwarf_Die die;
    if (!handle || !dwarf_offdie(handle, question->origin, &die))
        return 0;
    if (question->index && question->index->is_detailed)
        return details_describe(question->index, question->unit, &die, &question->answer);
    if (question->index)
        return die_name(dwarf, question->index, question->unit, &die, &question->answer);
    question->answer = die_language(question->unit, &die);
    return 0;
}

int debug_info_name(struct dwarf *dwarf, struct index *index, uint32_t unit, uint64_t origin,
                    uint64_t *name)
{
    struct question question = {&dwarf->units.items[unit], origin, index};
    int error = with_libdw(dwarf, answer, &question);
    *name = question.answer;
    return error;
}

int debug_info_language(struct dwarf *dwarf, uint32_t unit, uint64_t origin,
                        enum language *language)
{
    struct question question = {&dwarf->units.items[unit], origin, NULL,
                                dwarf->units.items[unit].language};
    int error = origin ? with_libdw(dwarf, answer, &question) : 0;
    *language = (enum language)question.answer;
    return error;
}
