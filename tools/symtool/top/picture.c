#include "top/picture.h"

#include "formats/write/frames.h"
#include "formats/write/functions.h"
#include "formats/write/text.h"
#include "formats/write/thread_rows.h"
#include "profile/event_names.h"
#include "profile/summary.h"

#include <inttypes.h>

#define THREAD_COLUMNS "      PID      TID  PROCESS          THREAD                "
#define MOST_ROWS 500
#define MOST_FRAMES 500
#define PLAIN_THREADS 10
#define PLAIN_FUNCTIONS 20

struct thread_use {
    uint64_t amount; /* of CPU time, or of the event */
    bool estimated;
    const struct origin *origin; /* these two are of its latest sample */
    uint32_t stack;
};

struct painter {
    struct picture *picture;
    const struct view *view;
    uint64_t span_ns;
    const char *event;
    uint64_t whole; /* of which a thread's amount is a share */
    struct function_totals totals;
    shown_frames shown;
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
    int order = sym_compare_keys(&b->amount, &a->amount);
    return order ? order : (a->origin->tid > b->origin->tid) - (a->origin->tid < b->origin->tid);
}

static bool add_up_threads(struct painter *painter)
{
    const struct tables *tables = painter->view->tables;
    struct intern_table keys = {0};
    bool done = true;
    for (size_t i = 0; done && i < tables->totals.count; i++) {
        const struct entry *sample = &tables->totals.items[i];
        const struct origin *origin = tables_origin(tables, sample->origin);
        struct thread_key key = thread_key_of(origin);
        uint32_t id = intern(&keys, &key, sizeof key);
        done = id != NO_ID && (id < painter->threads.count ||
                               sym_vector_push(&painter->threads, (struct thread_use){0}));
        if (!done)
            break;
        struct thread_use *thread = &painter->threads.items[id];
        if (origin_is_on_cpu(origin)) {
            thread->amount += painter->event ? sample->weight : sample->weight_ns;
            thread->estimated |= (origin->flags & ORIGIN_ESTIMATED) != 0;
        }
        thread->origin = origin;
        thread->stack = sample->stack;
    }
    intern_table_free(&keys);
    return done;
}

/* Leaves the stack's frames in the painter's `shown`. */
static void paint_stack(struct painter *painter, uint32_t id)
{
    picture_lines *frames = &painter->picture->frames;
    const shown_frames *shown = &painter->shown;
    struct view draft = *painter->view;
    draft.out = &painter->line;
    painter->failed |= !view_show(&draft, id, &painter->shown);
    for (size_t i = 0; i < SYM_MIN(shown->count, MOST_FRAMES); i++) {
        write_string(&painter->line, "  ");
        painter->colored_from = painter->line.length;
        text_write_shown(&draft, &painter->totals.names, shown->items[i]);
        end_line(painter, frames, tables_frame(draft.tables, shown->items[i].id));
    }
    if (shown->count > MOST_FRAMES) {
        write_format(&painter->line, "  ... and %zu outer frames", shown->count - MOST_FRAMES);
        end_line(painter, frames, NULL);
    }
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
    paint_stack(painter, thread->stack);
    details.frame_count = picture->frames.count - details.first_frame;
    painter->failed |= !sym_vector_push(&picture->thread_details, details);

    char cpu[AMOUNT_SIZE];
    percent_describe(SYM_MIN(thread->amount, painter->whole), painter->whole, thread->estimated,
                     cpu);
    write_format(line, "%6s %8d %8d  ", cpu, origin->pid, origin->tid);
    write_padded(line, origin_label(origin), 15);
    write_string(line, "  ");
    write_padded(line, origin->labels[LABEL_THREAD] ? origin->labels[LABEL_THREAD] : "", 20);
    write_string(line, "  ");
    if (origin->labels[LABEL_STATE])
        write_format(line, "[%s] ", origin_shown_state(origin));
    painter->colored_from = line->length;
    const struct sym_frame *leaf = NULL;
    if (painter->shown.count) {
        struct shown_frame shown = painter->shown.items[0];
        leaf = tables_frame(painter->view->tables, shown.id);
        write_escaped(line, names_label(&painter->totals.names, shown.id), ESCAPE_TERMINAL);
        write_string(line, marks_suffix(shown.marks));
    }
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

static void paint_functions(struct painter *painter, picture_lines *lines)
{
    const struct function_totals *totals = &painter->totals;
    struct writer *line = &painter->line;
    for (size_t i = 0; i < SYM_MIN(totals->rows.count, MOST_ROWS); i++) {
        const struct function_total *row = &totals->rows.items[i];
        const struct sym_frame *frame = row->function->frame;
        uint64_t whole = totals->weighing.measures[row->measure].sum;
        char own[AMOUNT_SIZE], total[AMOUNT_SIZE];
        write_format(line, "%6s  %6s  ",
                     percent_describe(row->own.value, whole, row->own.estimated, own),
                     percent_describe(row->total.value, whole, row->total.estimated, total));
        painter->colored_from = line->length;
        write_padded(line, frame->language ? frame->language : "-", 10);
        write_string(line, "  ");
        if (row->category) {
            write_escaped(line, row->category, ESCAPE_TERMINAL);
            write_char(line, ' ');
        }
        write_escaped(line, row->function->label, ESCAPE_TERMINAL);
        function_write_place(line, row);
        function_write_marks(line, row);
        end_line(painter, lines, frame);
    }
}

static void paint_heading(struct painter *painter)
{
    uint64_t amount = 0;
    bool estimated = false;
    for (size_t i = 0; i < painter->threads.count; i++) {
        amount += painter->threads.items[i].amount;
        estimated |= painter->threads.items[i].estimated;
    }
    struct summary summary = summary_of(painter->view->tables);
    char buffer[256];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    summary_describe(&summary, &text);
    if (summary.lost.throttled)
        sym_text_printf(&text, "; %" PRIu64 " throttled", summary.lost.throttled);
    bool is_idle = !summary.samples && !summary.lost.samples && !summary.lost.spans;
    struct writer *line = &painter->line;
    write_string(line, estimated ? "~" : "");
    if (painter->event) {
        const char *unit =
            amount ? measure_weight_unit(&painter->totals.weighing.measures[0]) : "events";
        write_format(line, "%" PRIu64 " %s", amount, unit);
        if (strcmp(unit, painter->event) != 0) {
            write_string(line, " of ");
            write_escaped(line, painter->event, ESCAPE_TERMINAL);
        }
    } else {
        write_format(line, "%.0f%% CPU", percent(amount, painter->span_ns));
    }
    write_format(line, " in the last %.1f s; %s", (double)painter->span_ns / 1e9,
                 !is_idle         ? buffer
                 : painter->event ? "no samples"
                                  : "no samples, so the target is idle");
    painter->whole = painter->event ? amount : painter->span_ns;
    painter->picture->threads_heading =
        painter->event ? "SHARE%" THREAD_COLUMNS "LAST IN" : "  CPU%" THREAD_COLUMNS "NOW IN";
    painter->picture->heading = keep_line(painter);
}

static bool paint(struct painter *painter)
{
    struct function_totals *totals = &painter->totals;
    if (!add_up_threads(painter) || !function_totals_build(totals, painter->view))
        return false;
    paint_heading(painter);
    sym_vector_sort(&painter->threads, compare_use);
    for (size_t i = 0; i < SYM_MIN(painter->threads.count, MOST_ROWS); i++)
        paint_thread(painter, &painter->threads.items[i]);
    sym_vector_sort(&totals->rows, by_own);
    paint_functions(painter, &painter->picture->by_own);
    sym_vector_sort(&totals->rows, by_total);
    paint_functions(painter, &painter->picture->by_total);
    return !painter->failed;
}

struct picture *picture_create(const struct view *view, uint64_t span_ns, const char *event)
{
    struct painter painter = {calloc(1, sizeof *painter.picture), view, span_ns,
                              event_is_clock(event ?: "cpu-clock") ? NULL : event};
    bool painted = painter.picture && paint(&painter);
    function_totals_free(&painter.totals);
    sym_vector_free(&painter.shown);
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
    write_rows(out, picture->threads_heading, &picture->threads, PLAIN_THREADS);
    write_rows(out, FUNCTIONS_HEADING, &picture->by_own, PLAIN_FUNCTIONS);
    write_char(out, '\n');
}
