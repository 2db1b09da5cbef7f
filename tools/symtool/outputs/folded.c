/* "process;root;...;leaf count", one line for each distinct stack, sorted. */
#include "outputs/frames.h"
#include "outputs/names.h"
#include "outputs/tally.h"

/* Places in the state's `texts`. */
struct spelling {
    size_t start, suffix, end;
};

struct folded_state {
    struct tally tally;
    struct weighing weighing;
    struct names names;
    struct writer texts; /* each frame is spelled once, with its `;` */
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
    };
    if (frame->kind == SYM_KIND_GAP)
        return "";
    for (size_t i = 0; i < SYM_COUNT(suffixes); i++)
        if (*frame->language == *suffixes[i][0] && !strcmp(frame->language, suffixes[i][0]))
            return suffixes[i][1];
    return "";
}

static const char *suffix_of(const struct sym_frame *frame)
{
    const char *suffix = language_suffix(frame);
    bool is_inlined = frame->kind == SYM_KIND_NATIVE && frame->flags & SYM_FRAME_INLINED;
    return !*suffix && is_inlined ? "_[i]" : suffix;
}

static bool spell_frames(struct folded_state *state, const struct tables *tables)
{
    struct writer *texts = &state->texts;
    for (uint32_t id = 0; id < tables->frames.entries.count; id++) {
        struct spelling spelling = {texts->length};
        write_char(texts, ';');
        write_escaped(texts, names_label(&state->names, id), ESCAPE_FOLDED);
        spelling.suffix = texts->length;
        write_string(texts, suffix_of(tables_frame(tables, id)));
        spelling.end = texts->length;
        if (texts->error || !sym_vector_push(&state->spellings, spelling))
            return false;
    }
    return true;
}

/* Flame graph tools look for the suffix at the end, so marks go before it. */
static void write_frame(struct folded_state *state, struct shown_frame shown)
{
    struct spelling spelling = state->spellings.items[shown.id];
    const char *texts = state->texts.bytes;
    if (shown.marks) {
        write_bytes(&state->line, texts + spelling.start, spelling.suffix - spelling.start);
        write_string(&state->line, marks_suffix(shown.marks));
        spelling.start = spelling.suffix;
    }
    write_bytes(&state->line, texts + spelling.start, spelling.end - spelling.start);
}

static bool add_total(const struct view *view, const struct entry *total)
{
    struct folded_state *state = view->state;
    struct writer *line = &state->line;
    struct amount amount = weighing_amount(&state->weighing, total);
    line->length = 0;
    write_escaped(line, origin_label(tables_origin(view->tables, total->origin)), ESCAPE_FOLDED);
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
        write_frame(state, state->shown.items[i]);
    return tally_add(&state->tally, line, amount);
}

static bool finish(struct view *view)
{
    struct folded_state *state = view->state;
    struct tally *tally = &state->tally;
    state->weighing = weighing_of(view->tables);
    if (!names_build_for(&state->names, view, language_suffix) ||
        !spell_frames(state, view->tables))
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
