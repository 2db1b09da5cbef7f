#include "top/picture.h"

#include "outputs/frames.h"
#include "outputs/functions.h"
#include "outputs/text.h"
#include "profile/summary.h"

#define MOST_ROWS 500
#define MOST_FRAMES 500
#define PLAIN_THREADS 10
#define PLAIN_FUNCTIONS 20

struct thread_use {
    uint64_t cpu_ns;
    const struct origin *origin; /* these two are of its latest sample */
    uint32_t stack;
};

struct painter {
    struct picture *picture;
    const struct view *view;
    uint64_t span_ns;
    struct writer line; /* in hand */
    size_t colored_from;
    SYM_VECTOR(struct thread_use) threads;
    bool failed;
};

static const char *keep_line(struct painter *painter)
{
    struct writer *line = &painter->line;
    const char *text = sym_arena_copy(&painter->picture->text, line->bytes, line->length);
    painter->failed |= !text || line->error;
    line->length = 0;
    return text;
}

/* `frame` gives the colour, and may be NULL. */
static void end_line(struct painter *painter, picture_lines *lines, const struct sym_frame *frame)
{
    struct picture_line line = {.colored_from =
                                    frame ? painter->colored_from : painter->line.length,
                                .color = frame ? text_color_number(frame) : 0};
    line.text = keep_line(painter);
    painter->failed |= !sym_vector_push(lines, line);
}

static int compare_use(const void *left, const void *right)
{
    const struct thread_use *a = left, *b = right;
    int order = sym_compare_keys(&b->cpu_ns, &a->cpu_ns);
    return order ? order : (a->origin->tid > b->origin->tid) - (a->origin->tid < b->origin->tid);
}

static bool add_up_threads(struct painter *painter)
{
    const struct tables *tables = painter->view->tables;
    struct sym_map places = {0}; /* TID -> index + 1 */
    bool done = true;
    for (size_t i = 0; done && i < tables->totals.count; i++) {
        const struct entry *sample = &tables->totals.items[i];
        const struct origin *origin = tables_origin(tables, sample->origin);
        uint64_t place = sym_map_get(&places, (uint32_t)origin->tid);
        if (!place) {
            place = painter->threads.count + 1;
            done = sym_vector_push(&painter->threads, (struct thread_use){0}) &&
                   sym_map_put(&places, (uint32_t)origin->tid, place);
        }
        if (!done)
            break;
        struct thread_use *thread = &painter->threads.items[place - 1];
        thread->cpu_ns += origin_is_on_cpu(origin) ? sample->weight_ns : 0;
        thread->origin = origin;
        thread->stack = sample->stack;
    }
    sym_map_free(&places);
    return done;
}

/* Returns its innermost frame that is shown, or NULL. */
static const struct sym_frame *paint_stack(struct painter *painter, uint32_t id)
{
    const struct tables *tables = painter->view->tables;
    picture_lines *frames = &painter->picture->frames;
    struct frame_list stack = tables_stack(tables, id);
    bool folding = view_folds(painter->view, stack);
    const struct sym_frame *leaf = NULL;
    for (size_t i = 0, shown = 0; i < stack.count; i++) {
        const struct sym_frame *frame = tables_frame(tables, stack.ids[i]);
        if (!frame_is_shown(frame, folding))
            continue;
        if (shown++ == MOST_FRAMES) {
            write_format(&painter->line, "  ... and %zu outer frames", stack.count - i);
            end_line(painter, frames, NULL);
            break;
        }
        leaf = leaf ? leaf : frame;
        write_string(&painter->line, "  ");
        painter->colored_from = painter->line.length;
        text_write_frame(&painter->line, frame, false);
        end_line(painter, frames, frame);
    }
    return leaf;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void paint_thread(struct painter *painter, const struct thread_use *thread)
{
    struct picture *picture = painter->picture;
    const struct origin *origin = thread->origin;
    struct writer *line = &painter->line;
    struct picture_thread details = {origin->pid, origin->tid, picture->frames.count};
    const struct sym_frame *leaf = paint_stack(painter, thread->stack);
    details.frame_count = picture->frames.count - details.first_frame;
    painter->failed |= !sym_vector_push(&picture->thread_details, details);

    write_format(line, "%6.1f %8d %8d  ", SYM_MIN(percent(thread->cpu_ns, painter->span_ns), 100),
                 origin->pid, origin->tid);
    write_padded(line, origin_label(origin), 15);
    write_string(line, "  ");
    write_padded(line, origin->labels[LABEL_THREAD] ? origin->labels[LABEL_THREAD] : "", 20);
    write_string(line, "  ");
    if (origin->labels[LABEL_STATE])
        write_format(line, "[%s] ", origin->labels[LABEL_STATE]);
    painter->colored_from = line->length;
    char buffer[FRAME_LABEL_SIZE];
    write_escaped(line, leaf ? frame_label(leaf, buffer) : "", ESCAPE_TERMINAL);
    end_line(painter, &picture->threads, leaf);
}

/* Of a function in each state, the largest matters most. */
static int compare_across_categories(const void *left, const void *right,
                                     int (*compare)(const void *, const void *))
{
    struct function_total a = *(const struct function_total *)left;
    a.category = ((const struct function_total *)right)->category;
    return compare(&a, right);
}

static int by_own(const void *left, const void *right)
{
    return compare_across_categories(left, right, functions_by_own);
}

static int by_total(const void *left, const void *right)
{
    return compare_across_categories(left, right, functions_by_total);
}

static void paint_functions(struct painter *painter, const struct function_totals *totals,
                            picture_lines *lines)
{
    struct writer *line = &painter->line;
    for (size_t i = 0; i < SYM_MIN(totals->rows.count, MOST_ROWS); i++) {
        const struct function_total *row = &totals->rows.items[i];
        write_format(line, "%6.1f  %6.1f  ", percent(row->own, totals->weighing.sum),
                     percent(row->total, totals->weighing.sum));
        painter->colored_from = line->length;
        write_padded(line, row->frame->language ? row->frame->language : "-", 10);
        write_string(line, "  ");
        if (row->category) {
            write_escaped(line, row->category, ESCAPE_TERMINAL);
            write_char(line, ' ');
        }
        write_escaped(line, row->label, ESCAPE_TERMINAL);
        function_write_place(line, row);
        end_line(painter, lines, row->frame);
    }
}

static void paint_heading(struct painter *painter)
{
    uint64_t cpu_ns = 0;
    for (size_t i = 0; i < painter->threads.count; i++)
        cpu_ns += painter->threads.items[i].cpu_ns;
    struct summary summary = summary_of(painter->view->tables);
    char buffer[256];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    summary_describe(&summary, &text);
    write_format(&painter->line, "%.0f%% CPU in the last %.1f s; %s",
                 percent(cpu_ns, painter->span_ns), (double)painter->span_ns / 1e9,
                 summary.samples || summary.lost.samples ? buffer
                                                         : "no samples, so the target is idle");
    painter->picture->heading = keep_line(painter);
}

static bool paint(struct painter *painter, struct function_totals *totals)
{
    if (!add_up_threads(painter) || !function_totals_build(totals, painter->view))
        return false;
    paint_heading(painter);
    sym_vector_sort(&painter->threads, compare_use);
    for (size_t i = 0; i < SYM_MIN(painter->threads.count, MOST_ROWS); i++)
        paint_thread(painter, &painter->threads.items[i]);
    sym_vector_sort(&totals->rows, by_own);
    paint_functions(painter, totals, &painter->picture->by_own);
    sym_vector_sort(&totals->rows, by_total);
    paint_functions(painter, totals, &painter->picture->by_total);
    return !painter->failed;
}

struct picture *picture_create(const struct view *view, uint64_t span_ns)
{
    struct painter painter = {calloc(1, sizeof *painter.picture), view, span_ns};
    struct function_totals totals = {0};
    bool painted = painter.picture && paint(&painter, &totals);
    function_totals_free(&totals);
    sym_vector_free(&painter.threads);
    writer_free(&painter.line);
    if (painted)
        return painter.picture;
    picture_destroy(painter.picture);
    return NULL;
}

void picture_destroy(struct picture *picture)
{
    if (!picture)
        return;
    sym_vector_free(&picture->threads);
    sym_vector_free(&picture->by_own);
    sym_vector_free(&picture->by_total);
    sym_vector_free(&picture->frames);
    sym_vector_free(&picture->thread_details);
    sym_arena_free(&picture->text);
    free(picture);
}

static void write_rows(struct writer *out, const char *heading, const picture_lines *lines,
                       size_t limit)
{
    if (lines->count)
        write_format(out, "%s\n", heading);
    for (size_t i = 0; i < SYM_MIN(lines->count, limit); i++)
        write_format(out, "%s\n", lines->items[i].text);
}

void picture_write(const struct picture *picture, struct writer *out)
{
    write_format(out, "%s\n", picture->heading);
    write_rows(out, THREADS_HEADING, &picture->threads, PLAIN_THREADS);
    write_rows(out, FUNCTIONS_HEADING, &picture->by_own, PLAIN_FUNCTIONS);
    write_char(out, '\n');
}
