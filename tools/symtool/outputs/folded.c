/* "process;root;...;leaf count", one line for each distinct stack, sorted. */
#include "outputs/frames.h"
#include "outputs/tally.h"

struct folded_state {
    struct tally tally;
    struct writer frames;    /* each is spelled once, with its `;` */
    SYM_VECTOR(size_t) ends; /* of each frame's text */
};

/* What flame graph tools choose a colour by. */
static const char *suffix_of(const struct sym_frame *frame)
{
    static const char *const suffixes[][2] = {
        {"kernel", "_[k]"}, {"python", "_[p]"}, {"java", "_[j]"},    {"scala", "_[j]"},
        {"kotlin", "_[j]"}, {"groovy", "_[j]"}, {"clojure", "_[j]"}, {"dotnet", "_[net]"},
    };
    if (frame->kind == SYM_KIND_GAP)
        return "";
    for (size_t i = 0; i < SYM_COUNT(suffixes); i++)
        if (!strcmp(frame->language, suffixes[i][0]))
            return suffixes[i][1];
    return frame->kind == SYM_KIND_NATIVE && frame->flags & SYM_FRAME_INLINED ? "_[i]" : "";
}

static bool spell_frames(struct folded_state *state, const struct tables *tables)
{
    for (uint32_t id = 0; id < tables->frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(tables, id);
        char buffer[FRAME_LABEL_SIZE];
        write_char(&state->frames, ';');
        write_escaped(&state->frames, frame_label(frame, buffer), ESCAPE_FOLDED);
        write_string(&state->frames, suffix_of(frame));
        if (state->frames.error || !sym_vector_push(&state->ends, state->frames.length))
            return false;
    }
    return true;
}

static void write_stack(const struct view *view, const struct entry *total)
{
    const struct folded_state *state = view->state;
    const struct origin *origin = tables_origin(view->tables, total->origin);
    struct writer *out = view->out;
    write_escaped(out, origin_label(origin), ESCAPE_FOLDED);
    char category[CATEGORY_SIZE];
    if (weighing_category(&state->tally.weighing, origin, category)) {
        write_char(out, ';');
        write_escaped(out, category, ESCAPE_FOLDED);
    }
    struct frame_list stack = tables_stack(view->tables, total->stack);
    bool folding = view_folds(view, stack);
    for (size_t i = stack.count; i--;) {
        uint32_t id = stack.ids[i];
        size_t start = id ? state->ends.items[id - 1] : 0;
        if (frame_is_shown(tables_frame(view->tables, id), folding))
            write_bytes(out, state->frames.bytes + start, state->ends.items[id] - start);
    }
}

static bool finish(struct view *view)
{
    struct folded_state *state = view->state;
    struct tally *tally = &state->tally;
    if (!spell_frames(state, view->tables) || !tally_totals(tally, view, write_stack))
        return false;
    sym_vector_sort(&tally->rows, tally_by_text);
    for (size_t i = 0; i < tally->rows.count && writer_flush_if_full(view->out); i++) {
        uint64_t value = tally->rows.items[i].value;
        write_string(view->out, tally->rows.items[i].text);
        write_char(view->out, ' ');
        /* Flame graph tools count waiting in microseconds. */
        write_decimal(view->out,
                      tally->weighing.by_time ? SYM_MAX((value + 500) / 1000, 1) : value);
        write_char(view->out, '\n');
    }
    return true;
}

static void free_state(void *pointer)
{
    struct folded_state *state = pointer;
    tally_free(&state->tally);
    writer_free(&state->frames);
    sym_vector_free(&state->ends);
}

const struct format folded_format = {
    .name = "folded",
    .suffix = ".folded",
    .state_size = sizeof(struct folded_state),
    .finish = finish,
    .free_state = free_state,
};
