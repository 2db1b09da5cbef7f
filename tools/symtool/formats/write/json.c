/* JSON Lines: one stack a line, with nothing hidden unless --language asks for that. */
#include "formats/write/json.h"
#include "formats/write/frames.h"

#include "formats/write/languages.h"
#include "profile/bounded.h"
#include "profile/custom_labels.h"

/* Each frame is spelled once, and copied into every stack that holds it. */
struct json_state {
    struct writer frames;
    SYM_VECTOR(size_t) ends; /* of each frame's text */
};

/* Members are written with a comma after them, so each object ends with one that it always has. */
static inline void write_key(struct writer *out, const char *key)
{
    write_char(out, '"');
    write_string(out, key);
    write_string(out, "\": ");
}

static inline void write_text_member(struct writer *out, const char *key, const char *value)
{
    if (!value)
        return;
    write_key(out, key);
    write_char(out, '"');
    write_escaped(out, value, ESCAPE_JSON);
    write_string(out, "\", ");
}

static inline void write_number_member(struct writer *out, const char *key, uint64_t value)
{
    if (!value)
        return;
    write_key(out, key);
    write_decimal(out, value);
    write_string(out, ", ");
}

static void write_frame(struct writer *out, const struct sym_frame *frame)
{
    write_char(out, '{');
    if (frame->kind != SYM_KIND_GAP) {
        write_text_member(out, "function", frame->function);
        if (frame_is_bounded(frame))
            write_text_member(out, "function_address", frame_function_address(frame));
        else
            write_text_member(out, "raw", frame->raw == frame->function ? NULL : frame->raw);
        write_text_member(out, "file", frame->file);
        write_number_member(out, "line", frame->line);
        write_text_member(out, "module", frame->module);
        write_text_member(out, "build_id", frame->build_id);
        if (frame->address) {
            write_string(out, "\"address\": \"");
            write_hex(out, frame->address);
            write_string(out, "\", ");
        }
        write_text_member(out, "language", frame->language);
        char color[8] = "#";
        for (int i = 1; i <= 6; i++)
            color[i] = "0123456789abcdef"[frame->color >> (24 - 4 * i) & 0xf];
        write_text_member(out, "color", color);
        write_flags_member(out, frame->flags);
    }
    if (frame->reason || frame->kind == SYM_KIND_GAP)
        write_text_member(out, "reason", sym_reason_name(frame->reason));
    write_string(out, "\"kind\": \"");
    write_string(out, sym_kind_name(frame->kind));
    write_string(out, "\"}");
}

static bool spell_new_frames(struct json_state *state, const struct tables *tables)
{
    while (state->ends.count < tables->frames.entries.count) {
        write_frame(&state->frames, tables_frame(tables, (uint32_t)state->ends.count));
        if (state->frames.error || !sym_vector_push(&state->ends, state->frames.length))
            return false;
    }
    return true;
}

static void write_custom_labels(struct writer *out, const char *text)
{
    struct custom_label label;
    if (!custom_labels_next(&text, &label))
        return;
    write_key(out, label_name(LABEL_CUSTOM));
    write_char(out, '{');
    do
        write_text_member(out, label.key, label.value);
    while (custom_labels_next(&text, &label));
    out->length -= out->error ? 0 : strlen(", ");
    write_string(out, "}, ");
}

static void write_origin(struct writer *out, const struct origin *origin)
{
    write_number_member(out, "pid", (uint32_t)SYM_MAX(origin->pid, 0));
    write_number_member(out, "tid", (uint32_t)SYM_MAX(origin->tid, 0));
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (origin->labels[i] && i != LABEL_CUSTOM)
            write_text_member(out, label_name(i), origin->labels[i]);
    if (origin->labels[LABEL_CUSTOM])
        write_custom_labels(out, origin->labels[LABEL_CUSTOM]);
    if (origin->flags & ORIGIN_HOLDS_LOCK)
        write_string(out, "\"gil\": true, ");
    if (origin->flags & ORIGIN_DEADLOCKED)
        write_string(out, "\"deadlocked\": true, ");
    if (origin->flags & ORIGIN_ESTIMATED)
        write_string(out, "\"estimated\": true, ");
    if (origin->flags & ORIGIN_HAS_CPU)
        write_format(out, "\"cpu_percent\": %.1f, ", origin->cpu_percent);
}

static void begin_line(struct writer *out, const struct sample *sample)
{
    write_char(out, '{');
    write_origin(out, &sample->origin);
    write_number_member(out, "time_ns", sample->time_ns);
    write_number_member(out, "count", SYM_MAX(sample->count, 1));
    write_number_member(out, "weight_ns", sample->weight_ns);
    write_number_member(out, "weight", sample->weight);
    write_string(out, "\"frames\": [");
}

void json_write_stack(struct writer *out, const struct sample *sample, const sym_stack *stack)
{
    begin_line(out, sample);
    for (size_t i = 0; i < sym_stack_frame_count(stack); i++) {
        if (i)
            write_string(out, ", ");
        write_frame(out, sym_stack_frame(stack, i));
    }
    write_string(out, "]}\n");
}

void json_write_frames(struct writer *out, const struct sample *sample,
                       const struct sym_frame *frames, size_t count)
{
    begin_line(out, sample);
    for (size_t i = 0; i < count; i++) {
        if (i)
            write_string(out, ", ");
        write_frame(out, &frames[i]);
    }
    write_string(out, "]}\n");
}

static bool add(struct view *view, const struct entry *entry)
{
    struct json_state *state = view->state;
    struct writer *out = view->out;
    if (!spell_new_frames(state, view->tables))
        return false;
    struct sample sample = tables_sample(view->tables, entry);
    begin_line(out, &sample);
    struct frame_list stack = tables_stack(view->tables, entry->stack);
    for (size_t i = 0, written = 0; i < stack.count; i++) {
        uint32_t id = stack.ids[i];
        size_t start = id ? state->ends.items[id - 1] : 0;
        if (!view_takes_language(view, tables_frame(view->tables, id)))
            continue;
        if (written++)
            write_string(out, ", ");
        write_bytes(out, state->frames.bytes + start, state->ends.items[id] - start);
    }
    write_string(out, "]}\n");
    return true;
}

static void free_state(void *pointer)
{
    struct json_state *state = pointer;
    writer_free(&state->frames);
    sym_vector_free(&state->ends);
}

static bool forget(struct view *view)
{
    struct json_state *state = view->state;
    state->frames.length = state->ends.count = 0;
    return true;
}

const struct format json_format = {
    .name = "json",
    .suffix = ".jsonl",
    .state_size = sizeof(struct json_state),
    .add = add,
    .forget = forget,
    .free_state = free_state,
};
