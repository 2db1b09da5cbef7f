/* A snapshot lists its threads in order. A profile lists its stacks, the commonest first. */
#include "formats/write/text.h"

#include "formats/write/tally.h"
#include "formats/write/thread_rows.h"

#include <inttypes.h>
#include <libsym/kit/text.h>

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GAP_COLOR 0xff0000
#define PLAIN "\033[0m"

struct text_state {
    struct names names;
    shown_frames shown;
    struct weighing weighing;
    struct tally tally; /* a row's text is its thread's number, its remarks and its stack */
    SYM_VECTOR(struct thread_names) row_names;
    struct intern_table threads, seen_names;
    bool several_hosts;
    struct writer draft;
    struct writer lines;   /* each frame is spelled once, as a line that ends with a NUL */
    struct sym_map starts; /* marks and frame -> its place in `lines` + 1 */
};

static inline void write_style(struct writer *out, bool color, const char *style)
{
    if (color)
        write_string(out, style);
}

/* The nearest colour in their 6x6x6 cube. */
uint8_t text_color_number(const struct sym_frame *frame)
{
    uint32_t color = frame->kind == SYM_KIND_GAP ? GAP_COLOR : frame->color;
    unsigned index = 0;
    for (int shift = 16; shift >= 0; shift -= 8) {
        unsigned value = color >> shift & 0xff;
        index = index * 6 + (value < 48 ? 0 : value < 115 ? 1 : (value - 35) / 40);
    }
    return (uint8_t)(16 + index);
}

void text_write_color(struct writer *out, const struct sym_frame *frame)
{
    write_format(out, "\033[38;5;%um", text_color_number(frame));
}

void write_padded(struct writer *out, const char *text, size_t width)
{
    size_t start = out->length, used = 0;
    write_clipped(out, text, width, ESCAPE_TERMINAL);
    /* As write_clipped() counts: two cells from U+3000 on, whose first byte is 0xe3. */
    for (size_t i = start; i < out->length; i++) {
        uint8_t byte = (uint8_t)out->bytes[i];
        used += byte >= 0xe3 ? 2 : (byte & 0xc0) != 0x80;
    }
    for (; used < width; used++)
        write_char(out, ' ');
}

static void write_place(struct writer *out, const struct sym_frame *frame)
{
    if (frame->file) {
        write_string(out, " at ");
        write_escaped(out, frame->file, ESCAPE_TERMINAL);
        if (frame->line) {
            write_char(out, ':');
            write_decimal(out, frame->line);
        }
    } else if (frame->module && strcmp(frame->module, "[kernel]") != 0) {
        write_string(out, " in ");
        write_escaped(out, frame->module, ESCAPE_TERMINAL);
    }
}

static void write_tags(struct writer *out, const struct sym_frame *frame)
{
    write_string(out, " [");
    write_escaped(out, frame->language, ESCAPE_TERMINAL);
    if (frame->flags & SYM_FRAME_INLINED)
        write_string(out, ", inlined");
    for (enum mark mark = 0; mark < MARK_COUNT; mark++) {
        if (frame->flags & mark_flag(mark)) {
            write_string(out, ", ");
            write_string(out, mark_name(mark));
        }
    }
    if (frame->reason) {
        write_string(out, ", ");
        write_string(out, sym_reason_name(frame->reason));
    }
    write_char(out, ']');
}

void text_write_frame(struct writer *out, const struct sym_frame *frame, bool color)
{
    if (frame->kind == SYM_KIND_GAP) {
        char buffer[FRAME_LABEL_SIZE];
        write_style(out, color, RED);
        write_string(out, frame_label(frame, buffer));
        write_style(out, color, PLAIN);
        return;
    }
    if (color)
        text_write_color(out, frame);
    if (frame->function)
        write_escaped(out, frame->function, ESCAPE_TERMINAL);
    else
        write_string(out, "??");
    write_style(out, color, PLAIN DIM);
    if (!frame->function && frame->address) {
        write_char(out, ' ');
        write_hex(out, frame->address);
    }
    write_place(out, frame);
    write_tags(out, frame);
    write_style(out, color, PLAIN);
}

void text_write_shown(const struct view *view, const struct names *names, struct shown_frame shown)
{
    const struct named_function *function = names_of(names, shown.id);
    struct sym_frame frame = *tables_frame(view->tables, shown.id);
    frame.flags |= shown.marks;
    /* The file, or else the module, follows the name anyway. */
    if (frame.function)
        frame.function = function->has_module && frame.file ? function->label : function->unplaced;
    text_write_frame(view->out, &frame, view->color);
}

/* NULL when memory ran out. */
static const char *line_of(const struct view *view, struct shown_frame shown)
{
    struct text_state *state = view->state;
    uint64_t key = (uint64_t)shown.marks << 32 | shown.id, start = sym_map_get(&state->starts, key);
    if (!start) {
        struct view speller = *view;
        speller.out = &state->lines;
        start = state->lines.length + 1;
        write_string(speller.out, "    ");
        text_write_shown(&speller, &state->names, shown);
        write_bytes(speller.out, "\n", sizeof "\n");
        if (speller.out->error || !sym_map_put(&state->starts, key, start))
            return NULL;
    }
    return state->lines.bytes + start - 1;
}

static bool write_stack(const struct view *view, uint32_t id)
{
    struct text_state *state = view->state;
    if (!view_show(view, id, &state->shown))
        return false;
    for (size_t i = 0; i < state->shown.count; i++) {
        const char *line = line_of(view, state->shown.items[i]);
        if (!line)
            return false;
        write_string(view->out, line);
    }
    return true;
}

static void write_quoted(struct writer *out, const char *before, const char *name)
{
    if (!name)
        return;
    write_format(out, "%s\"", before);
    write_escaped(out, name, ESCAPE_TERMINAL);
    write_char(out, '"');
}

/* Such as: Thread 12 "worker" */
static void write_thread(struct writer *out, const struct origin *origin)
{
    const char *const *labels = origin->labels;
    if (labels[LABEL_TASK]) {
        write_quoted(out, "Task ", labels[LABEL_TASK]);
        write_quoted(out, ", awaited by ", labels[LABEL_AWAITED_BY]);
    } else {
        write_string(out, "Thread");
        if (origin->tid)
            write_format(out, " %d", origin->tid);
        write_quoted(out, " ", labels[LABEL_THREAD]);
    }
}

/* Such as " (running, 98% CPU, holds the GIL)", or nothing. */
static void write_remarks(struct writer *out, const struct origin *origin)
{
    const char *const *labels = origin->labels;
    char cpu[32];
    snprintf(cpu, sizeof cpu, "%.0f%% CPU", origin->cpu_percent);
    const char *state = origin_shown_state(origin);
    const char *remarks[] = {labels[LABEL_EVENT],
                             state && !strcmp(state, "gil") ? "waits for the GIL" : state,
                             origin->flags & ORIGIN_HAS_CPU ? cpu : NULL,
                             origin->flags & ORIGIN_HOLDS_LOCK ? "holds the GIL" : NULL,
                             origin->flags & ORIGIN_DEADLOCKED ? "in a deadlock" : NULL};
    bool any = false;
    for (size_t i = 0; i < SYM_COUNT(remarks); i++) {
        if (remarks[i]) {
            write_string(out, any ? ", " : " (");
            write_escaped(out, remarks[i], ESCAPE_TERMINAL);
            any = true;
        }
    }
    if (any)
        write_char(out, ')');
}

/* Such as:   waits for java.lang.Object@0x8a1b2c30, held by worker (4243) */
static void write_lock_wait(struct writer *out, const struct origin *origin)
{
    if (!origin->labels[LABEL_WAITS_FOR])
        return;
    write_string(out, "  waits for ");
    write_escaped(out, origin->labels[LABEL_WAITS_FOR], ESCAPE_TERMINAL);
    if (origin->labels[LABEL_HELD_BY]) {
        write_string(out, ", held by ");
        write_escaped(out, origin->labels[LABEL_HELD_BY], ESCAPE_TERMINAL);
    }
    write_char(out, '\n');
}

static void write_process(struct writer *out, const struct origin *origin)
{
    write_string(out, "Process");
    if (origin->pid)
        write_format(out, " %d", origin->pid);
    write_quoted(out, " ", origin->labels[LABEL_PROCESS]);
}

static void write_process_heading(const struct view *view, const struct origin *origin)
{
    write_style(view->out, view->color, BOLD);
    write_process(view->out, origin);
    write_style(view->out, view->color, PLAIN);
    write_char(view->out, '\n');
    for (size_t i = 0; i < view->tables->notes.count; i++) {
        const struct note *note = &view->tables->notes.items[i];
        if (note->pid == origin->pid && note->text) {
            write_format(view->out, "  %s: ", note->topic);
            write_escaped(view->out, note->text, ESCAPE_TERMINAL);
            write_char(view->out, '\n');
        }
    }
}

static bool write_snapshot(const struct view *view)
{
    const struct origin *last = NULL;
    for (size_t i = 0; i < view->tables->totals.count && writer_flush_if_full(view->out); i++) {
        const struct entry *total = &view->tables->totals.items[i];
        const struct origin *origin = tables_origin(view->tables, total->origin);
        if (!last || last->pid != origin->pid) {
            write_string(view->out, last ? "\n" : "");
            write_process_heading(view, origin);
        }
        last = origin;
        write_char(view->out, '\n');
        write_style(view->out, view->color, BOLD);
        write_thread(view->out, origin);
        write_quoted(view->out, ", carrying ", origin->labels[LABEL_VIRTUAL_THREAD]);
        if (!origin->labels[LABEL_TASK])
            write_quoted(view->out, ", awaited by ", origin->labels[LABEL_AWAITED_BY]);
        write_remarks(view->out, origin);
        if (total->count > 1)
            write_format(view->out, ", and %" PRIu64 " more like it", total->count - 1);
        write_style(view->out, view->color, PLAIN);
        write_char(view->out, '\n');
        write_lock_wait(view->out, origin);
        if (!write_stack(view, total->stack))
            return false;
    }
    return true;
}

static bool add_total(const struct view *view, const struct entry *total)
{
    struct text_state *state = view->state;
    const struct origin *origin = tables_origin(view->tables, total->origin);
    struct amount amount = weighing_amount(&state->weighing, total);
    struct thread_key key = thread_key_of(origin);
    uint32_t thread = intern(&state->threads, &key, sizeof key);
    struct view draft = *view;
    draft.out = &state->draft;
    draft.out->length = 0;
    write_decimal(draft.out, (uint64_t)thread * MOST_MEASURES + amount.measure);
    write_char(draft.out, ':');
    write_quoted(draft.out, ", awaited by ", origin->labels[LABEL_AWAITED_BY]);
    write_char(draft.out, '\t');
    write_remarks(draft.out, origin);
    write_style(draft.out, view->color, PLAIN);
    write_char(draft.out, '\n');
    const struct tally_row *row = thread != NO_ID && write_stack(&draft, total->stack)
                                      ? tally_add(&state->tally, draft.out, amount)
                                      : NULL;
    if (!row || (row->id == state->row_names.count &&
                 !sym_vector_push(&state->row_names, (struct thread_names){0})))
        return false;
    const struct origin *first = tables_origin(view->tables, view->tables->totals.items[0].origin);
    state->several_hosts |= origin->labels[LABEL_HOST] != first->labels[LABEL_HOST];
    return thread_names_add(&state->row_names.items[row->id], &state->seen_names, row->id, origin);
}

static void write_row(const struct view *view, const struct tally_row *row)
{
    const struct text_state *state = view->state;
    const struct measure *measure = &state->weighing.measures[row->amount.measure];
    const struct thread_names *names = &state->row_names.items[row->id];
    struct writer *out = view->out;
    char buffer[AMOUNT_SIZE];
    write_style(out, view->color, BOLD);
    write_escaped(out, measure_describe(measure, row->amount.value, row->amount.estimated, buffer),
                  ESCAPE_TERMINAL);
    write_format(out, " (%s%%): ",
                 percent_describe(row->amount.value, measure->sum, row->amount.estimated, buffer));
    write_process(out, names->latest);
    if (state->several_hosts)
        write_quoted(out, " on ", names->latest->labels[LABEL_HOST]);
    write_string(out, ", ");
    write_thread(out, names->latest);
    write_string(out, thread_names_others(names, buffer));
    write_string(out, strchr(row->text, '\t') + 1);
}

static bool write_profile(const struct view *view)
{
    struct text_state *state = view->state;
    struct tally *tally = &state->tally;
    state->weighing = weighing_of(view->tables);
    for (size_t i = 0; i < view->tables->totals.count; i++)
        if (!add_total(view, &view->tables->totals.items[i]))
            return false;
    sym_vector_sort(&tally->rows, tally_largest_first);
    for (size_t i = 0; i < tally->rows.count && writer_flush_if_full(view->out); i++) {
        write_string(view->out, i ? "\n" : "");
        write_row(view, &tally->rows.items[i]);
    }
    return true;
}

static bool finish(struct view *view)
{
    struct text_state *state = view->state;
    return names_build_for(&state->names, view, NULL) &&
           (view->snapshot ? write_snapshot(view) : write_profile(view));
}

static void free_state(void *pointer)
{
    struct text_state *state = pointer;
    names_free(&state->names);
    sym_vector_free(&state->shown);
    tally_free(&state->tally);
    sym_vector_free(&state->row_names);
    intern_table_free(&state->threads);
    intern_table_free(&state->seen_names);
    writer_free(&state->draft);
    writer_free(&state->lines);
    sym_map_free(&state->starts);
}

const struct format text_format = {
    .name = "text",
    .suffix = ".txt",
    .state_size = sizeof(struct text_state),
    .finish = finish,
    .free_state = free_state,
};
