/* "process;root;...;leaf count", one line for each distinct stack, sorted. */
#include "formats/write/frames.h"
#include "formats/write/names.h"
#include "formats/write/tally.h"
#include "formats/write/towers.h"

/* A function's `;` and label, as places in the state's `texts`, and its language's suffix. */
struct spelling {
    size_t start, end;
    const char *suffix;
};

struct folded_state {
    struct tally tally;
    struct weighing weighing;
    struct names names;
    struct towers towers;
    struct writer texts; /* each function is spelled once */
    SYM_VECTOR(struct spelling) spellings;
    shown_frames shown;
    struct writer line;
};

/* What flame graph tools choose a colour by. */
static const char *language_suffix(const struct sym_frame *frame)
{
    static const char *const suffixes[][2] = {
        {"kernel", "_[k]"}, {"python", "_[p]"}, {"java", "_[j]"},    {"scala", "_[j]"},
        {"kotlin", "_[j]"}, {"groovy", "_[j]"}, {"clojure", "_[j]"}, {"dotnet", "_[net]"},
        {"ruby", "_[rb]"},  {"php", "_[php]"},
    };
    if (frame->kind == SYM_KIND_GAP)
        return "";
    for (size_t i = 0; i < SYM_COUNT(suffixes); i++)
        if (*frame->language == *suffixes[i][0] && !strcmp(frame->language, suffixes[i][0]))
            return suffixes[i][1];
    return "";
}

static bool spell_functions(struct folded_state *state)
{
    struct writer *texts = &state->texts;
    for (size_t i = 0; i < state->names.functions.count; i++) {
        const struct named_function *function = &state->names.functions.items[i];
        struct spelling spelling = {texts->length, .suffix = language_suffix(function->frame)};
        write_char(texts, ';');
        write_escaped(texts, function->label, ESCAPE_FOLDED);
        spelling.end = texts->length;
        if (texts->error || !sym_vector_push(&state->spellings, spelling))
            return false;
    }
    return true;
}

/* Flame graph tools look for the suffix at the end, so marks go before it. */
static void write_frame(const struct view *view, struct shown_frame shown)
{
    struct folded_state *state = view->state;
    const struct spelling *spelling =
        &state->spellings.items[names_function(&state->names, shown.id)];
    const struct sym_frame *frame = tables_frame(view->tables, shown.id);
    write_bytes(&state->line, state->texts.bytes + spelling->start,
                spelling->end - spelling->start);
    if (shown.marks)
        write_string(&state->line, marks_suffix(shown.marks));
    if (*spelling->suffix)
        write_string(&state->line, spelling->suffix);
    else if (frame->kind == SYM_KIND_NATIVE && frame->flags & SYM_FRAME_INLINED)
        write_string(&state->line, "_[i]");
}

/* Folded stacks have no lines, so all that `approximate` says there is that the call to the next
 * frame may not be a direct one. Most of a JIT's leaves have the mark, and would split in two. */
static struct shown_frame without_idle_mark(const shown_frames *shown, size_t index)
{
    struct shown_frame frame = shown->items[index];
    if (!index || shown->items[index - 1].marks & SYM_FRAME_GUESSED)
        frame.marks &= ~SYM_FRAME_APPROXIMATE;
    return frame;
}

static bool add_total(const struct view *view, const struct entry *total)
{
    struct folded_state *state = view->state;
    struct writer *line = &state->line;
    struct amount amount = weighing_amount(&state->weighing, total);
    line->length = 0;
    write_escaped(line, towers_label(&state->towers, total->origin), ESCAPE_FOLDED);
    char category[CATEGORY_SIZE];
    if (weighing_category(&state->weighing, total, category)) {
        write_char(line, ';');
        write_escaped(line, category, ESCAPE_FOLDED);
    }
    if (amount.estimated)
        write_string(line, ";" ESTIMATED_LABEL);
    if (!view_show(view, total->stack, &state->shown))
        return false;
    for (size_t i = state->shown.count; i--;)
        write_frame(view, without_idle_mark(&state->shown, i));
    return tally_add(&state->tally, line, amount);
}

static bool finish(struct view *view)
{
    struct folded_state *state = view->state;
    struct tally *tally = &state->tally;
    state->weighing = weighing_of(view->tables);
    if (!names_build_for(&state->names, view, language_suffix) || !spell_functions(state) ||
        !towers_build(&state->towers, view->tables))
        return false;
    for (size_t i = 0; i < view->tables->totals.count; i++)
        if (!add_total(view, &view->tables->totals.items[i]))
            return false;
    sym_vector_sort(&tally->rows, tally_by_text);
    for (size_t i = 0; i < tally->rows.count && writer_flush_if_full(view->out); i++) {
        struct amount amount = tally->rows.items[i].amount;
        write_string(view->out, tally->rows.items[i].text);
        write_char(view->out, ' ');
        /* Flame graph tools count time in microseconds. */
        bool is_time = measure_is_time(&state->weighing.measures[amount.measure]);
        write_decimal(view->out, is_time ? SYM_MAX((amount.value + 500) / 1000, 1) : amount.value);
        write_char(view->out, '\n');
    }
    return true;
}

static void free_state(void *pointer)
{
    struct folded_state *state = pointer;
    tally_free(&state->tally);
    names_free(&state->names);
    towers_free(&state->towers);
    writer_free(&state->texts);
    sym_vector_free(&state->spellings);
    sym_vector_free(&state->shown);
    writer_free(&state->line);
}

const struct format folded_format = {
    .name = "folded",
    .suffix = ".folded",
    .state_size = sizeof(struct folded_state),
    .finish = finish,
    .free_state = free_state,
};
