#include "module/outline.h"

/* Of both DIEs and lines. A split unit's skeleton has far fewer. */
#define LEAST_BYTES (32U << 10)
#define DIE_BYTES_PER_LINE_BYTE 8
#define STRETCH_BYTES 512
#define ALLOWED_PART 4       /* a quarter of the unit's code */
#define ENTRIES_PER_BYTE 32  /* passing over so many takes as long as painting a byte */
#define MAX_FUNCTIONS_HERE 8 /* that claim one span, as merged ones do */

bool outline_pays(const struct unit *unit, size_t line_bytes)
{
    uint64_t die_bytes = unit->end - unit->offset;
    return SYM_MIN(die_bytes, line_bytes) >= LEAST_BYTES &&
           die_bytes / DIE_BYTES_PER_LINE_BYTE <= line_bytes;
}

static bool list_stretches(struct outline *outline)
{
    struct line_program *lines = &outline->lines;
    struct line_effects effects;
    line_effects_init(&effects, lines);
    struct line_row row;
    struct line_position from = line_program_position(lines);
    /* Skimming loses the columns. */
    bool (*next)(struct line_program *, struct line_row *) =
        lines->is_detailed ? line_program_next_detailed : line_program_next;
    while (next(lines, &row)) {
        struct outline_stretch stretch = {{row.start, row.end}, from};
        size_t limit = from.offset + STRETCH_BYTES;
        /* A stretch ends with its sequence, since the next one may be anywhere. */
        while (lines->state.in_sequence && lines->code.position < limit) {
            if (!lines->is_detailed)
                line_program_skim(lines, &effects, limit);
            stretch.code.end = SYM_MAX(stretch.code.end, lines->state.open_row.start);
            if (!next(lines, &row))
                break;
            stretch.code.start = SYM_MIN(stretch.code.start, row.start);
            stretch.code.end = SYM_MAX(stretch.code.end, row.end);
        }
        from = line_program_position(lines);
        stretch.end = from.offset;
        if (!sym_vector_push(&outline->stretches, stretch))
            return false;
    }
    return true;
}

int outline_draw(struct outline *outline, struct unit_view *view)
{
    int error = list_stretches(outline) ? list_functions(view, outline) : SYM_ENOMEM;
    if (error)
        return error;
    for (size_t i = 0; i < outline->functions.count; i++) {
        const struct code_range *code = &outline->functions.items[i].code;
        outline->allowance += (int64_t)SYM_MIN(code->end - code->start, UINT32_MAX) / ALLOWED_PART;
    }
    /* Code is smaller than its DIEs, whatever they claim. */
    outline->allowance = SYM_MIN(outline->allowance, view->end - (const uint8_t *)view->die.addr);
    outline->bytes = sizeof *outline +
                     outline->stretches.capacity * sizeof(struct outline_stretch) +
                     outline->functions.capacity * sizeof(struct outline_function) +
                     outline->lines.files.capacity * sizeof(struct line_file);
    return 0;
}

void outline_destroy(struct outline *outline)
{
    if (!outline)
        return;
    line_program_deinit(&outline->lines);
    sym_vector_free(&outline->stretches);
    sym_vector_free(&outline->functions);
    free(outline);
}

static bool overlap(struct code_range a, struct code_range b)
{
    return a.start < b.end && b.start < a.end;
}

/* Gives their number, or 0 unless one holds the whole span: code that no listed function holds may
 * be that of a nested one. */
static size_t find_functions(const struct outline *outline, struct code_range span,
                             void *dies[MAX_FUNCTIONS_HERE])
{
    size_t count = 0;
    bool is_held = false;
    for (size_t i = 0; i < outline->functions.count; i++) {
        const struct outline_function *function = &outline->functions.items[i];
        if (!overlap(function->code, span))
            continue;
        is_held |= function->code.start <= span.start && span.end <= function->code.end;
        if (count && dies[count - 1] == function->die)
            continue;
        if (count == MAX_FUNCTIONS_HERE)
            return 0;
        dies[count++] = function->die;
    }
    return is_held ? count : 0;
}

int outline_paint(struct outline *outline, struct unit_view *view, struct canvas *canvas)
{
    struct code_range span = {canvas->pieces.items->start, canvas->pieces.items->end};
    void *dies[MAX_FUNCTIONS_HERE];
    size_t count = outline->allowance > 0 ? find_functions(outline, span, dies) : 0;
    if (!count)
        return SYM_ENOENT;
    size_t work = span.end - span.start +
                  (outline->stretches.count + outline->functions.count) / ENTRIES_PER_BYTE;
    for (size_t i = 0; i < outline->stretches.count; i++) {
        const struct outline_stretch *stretch = &outline->stretches.items[i];
        if (!overlap(stretch->code, span))
            continue;
        line_program_seek(&outline->lines, &stretch->from);
        paint_lines(view->dwarf, &outline->lines, stretch->end, canvas);
        work += (stretch->end - stretch->from.offset) / 4;
    }
    int error = 0;
    for (size_t i = 0; !error && i < count; i++)
        error = paint_function(view, &outline->lines, canvas, dies[i], &work);
    outline->allowance -= (int64_t)work;
    return error;
}
