/* A snapshot lists its threads in order. A profile lists its stacks, the commonest first. */
#include "outputs/text.h"

#include "outputs/frames.h"
#include "outputs/tally.h"

#include <inttypes.h>
#include <libsym/kit/text.h>

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define GAP_COLOR 0xff0000
#define PLAIN "\033[0m"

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
    if (frame->flags & SYM_FRAME_LATE)
        write_string(out, ", late");
    if (frame->flags & SYM_FRAME_GUESSED)
        write_string(out, ", guessed");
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

static void write_stack(const struct view *view, uint32_t id)
{
    struct frame_list stack = tables_stack(view->tables, id);
    bool folding = view_folds(view, stack);
    for (size_t i = 0; i < stack.count; i++) {
        const struct sym_frame *frame = tables_frame(view->tables, stack.ids[i]);
        if (frame_is_shown(frame, folding)) {
            write_string(view->out, "    ");
            text_write_frame(view->out, frame, view->color);
            write_char(view->out, '\n');
        }
    }
}

static void write_quoted(struct writer *out, const char *before, const char *name)
{
    if (!name)
        return;
    write_format(out, "%s\"", before);
    write_escaped(out, name, ESCAPE_TERMINAL);
    write_char(out, '"');
}

/* Such as: Thread 12 "worker" (running, 98% CPU, holds the GIL) */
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
    char cpu[32];
    snprintf(cpu, sizeof cpu, "%.0f%% CPU", origin->cpu_percent);
    const char *remarks[] = {labels[LABEL_EVENT], labels[LABEL_STATE],
                             origin->flags & ORIGIN_HAS_CPU ? cpu : NULL,
                             origin->flags & ORIGIN_HOLDS_LOCK ? "holds the GIL" : NULL};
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

static void write_snapshot(const struct view *view)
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
        if (total->count > 1)
            write_format(view->out, ", and %" PRIu64 " more like it", total->count - 1);
        write_style(view->out, view->color, PLAIN);
        write_char(view->out, '\n');
        write_stack(view, total->stack);
    }
}

static void write_total(const struct view *view, const struct entry *total)
{
    const struct origin *origin = tables_origin(view->tables, total->origin);
    write_process(view->out, origin);
    write_string(view->out, ", ");
    write_thread(view->out, origin);
    write_style(view->out, view->color, PLAIN);
    write_char(view->out, '\n');
    write_stack(view, total->stack);
}

static bool write_profile(const struct view *view)
{
    struct tally *tally = view->state;
    if (!tally_totals(tally, view, write_total))
        return false;
    sym_vector_sort(&tally->rows, tally_commonest_first);
    for (size_t i = 0; i < tally->rows.count && writer_flush_if_full(view->out); i++) {
        const struct tally_row *row = &tally->rows.items[i];
        write_string(view->out, i ? "\n" : "");
        write_style(view->out, view->color, BOLD);
        char buffer[32];
        write_format(view->out,
                     "%s (%.1f%%): ", weighing_describe(&tally->weighing, row->value, buffer),
                     100.0 * (double)row->value / (double)tally->weighing.sum);
        write_string(view->out, row->text);
    }
    return true;
}

static bool finish(struct view *view)
{
    if (!view->snapshot)
        return write_profile(view);
    write_snapshot(view);
    return true;
}

const struct format text_format = {
    .name = "text",
    .suffix = ".txt",
    .state_size = sizeof(struct tally),
    .finish = finish,
    .free_state = tally_free,
};
