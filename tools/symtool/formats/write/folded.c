/* "process;root;...;leaf count", one line for each distinct stack, sorted. */
#include "formats/write/frames.h"
#include "formats/write/names.h"
#include "formats/write/tally.h"
#include "formats/write/towers.h"

/* A line is kept as the numbers of its words, which is far shorter than its text. A word holds the
 * `;` after it, so the first word in which two lines differ decides their order. */
struct folded_state {
    struct tally tally;
    struct weighing weighing;
    struct names names;
    struct towers towers;
    struct intern_table words;
    uint32_t *plain_words; /* by frame: its word, plus 1, as a caller without marks */
    shown_frames shown;
    struct writer word, line;
};

/* What flame graph tools choose a colour by. */
static const char *language_suffix(const struct sym_frame *frame)
{
    static const char *const suffixes[][2] = {
        {"kernel", "_[k]"}, {"python", "_[p]"}, {"java", "_[j]"},        {"scala", "_[j]"},
        {"kotlin", "_[j]"}, {"groovy", "_[j]"}, {"clojure", "_[j]"},     {"dotnet", "_[net]"},
        {"ruby", "_[rb]"},  {"php", "_[php]"},  {"javascript", "_[js]"},
    };
    if (frame->kind == SYM_KIND_GAP)
        return "";
    for (size_t i = 0; i < SYM_COUNT(suffixes); i++)
        if (*frame->language == *suffixes[i][0] && !strcmp(frame->language, suffixes[i][0]))
            return suffixes[i][1];
    return "";
}

/* Moves the word in hand to the line, and returns its number. */
static uint32_t end_word(struct folded_state *state, bool is_last)
{
    struct writer *word = &state->word;
    if (!is_last)
        write_char(word, ';');
    uint32_t id = word->error ? NO_ID : intern(&state->words, word->bytes, word->length);
    word->length = 0;
    write_bytes(&state->line, &id, sizeof id);
    return id;
}

static bool add_label(struct folded_state *state, const char *label, bool is_last)
{
    write_escaped(&state->word, label, ESCAPE_FOLDED);
    return end_word(state, is_last) != NO_ID;
}

/* Flame graph tools look for the suffix at the end, so marks go before it. */
static bool add_frame(const struct view *view, struct shown_frame shown, bool is_last)
{
    struct folded_state *state = view->state;
    bool is_plain = !shown.marks && !is_last;
    if (is_plain && state->plain_words[shown.id]) {
        write_bytes(&state->line, &(uint32_t){state->plain_words[shown.id] - 1}, sizeof(uint32_t));
        return true;
    }
    const struct named_function *function =
        &state->names.functions.items[names_function(&state->names, shown.id)];
    const struct sym_frame *frame = tables_frame(view->tables, shown.id);
    const char *suffix = language_suffix(function->frame);
    if (!*suffix && frame->kind == SYM_KIND_NATIVE && frame->flags & SYM_FRAME_INLINED)
        suffix = "_[i]";
    write_escaped(&state->word, function->label, ESCAPE_FOLDED);
    write_string(&state->word, marks_suffix(shown.marks));
    write_string(&state->word, suffix);
    uint32_t word = end_word(state, is_last);
    if (is_plain)
        state->plain_words[shown.id] = word + 1;
    return word != NO_ID;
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
    struct amount amount = weighing_amount(&state->weighing, total);
    char category[CATEGORY_SIZE];
    const char *roots[3] = {towers_label(&state->towers, total->origin)};
    size_t root_count = 1;
    if (weighing_category(&state->weighing, total, category))
        roots[root_count++] = category;
    if (amount.estimated)
        roots[root_count++] = ESTIMATED_LABEL;
    state->line.length = 0;
    bool done = view_show(view, total->stack, &state->shown);
    for (size_t i = 0; done && i < root_count; i++)
        done = add_label(state, roots[i], i + 1 == root_count && !state->shown.count);
    for (size_t i = state->shown.count; done && i--;)
        done = add_frame(view, without_idle_mark(&state->shown, i), !i);
    return done && tally_add(&state->tally, &state->line, amount);
}

static const uint32_t *words_of(const void *row)
{
    return (const void *)((const struct tally_row *)row)->text;
}

/* No two rows are equal, and neither begins with all of the other's words. */
static int compare_lines(const void *left, const void *right, void *words)
{
    const struct interned *texts = words;
    const uint32_t *a = words_of(left), *b = words_of(right);
    if (a == b)
        return 0;
    while (*a == *b)
        a++, b++;
    return strcmp(texts[*a].bytes, texts[*b].bytes);
}

static void write_words(const struct view *view, const struct tally_row *row)
{
    const struct folded_state *state = view->state;
    size_t count = state->tally.texts.entries.items[row->id].length / sizeof(uint32_t);
    for (size_t i = 0; i < count; i++) {
        const struct interned *word = &state->words.entries.items[words_of(row)[i]];
        write_bytes(view->out, word->bytes, word->length);
    }
}

static bool finish(struct view *view)
{
    struct folded_state *state = view->state;
    struct tally *tally = &state->tally;
    state->weighing = weighing_of(view->tables);
    state->plain_words = calloc(view->tables->frames.entries.count + 1, sizeof(uint32_t));
    if (!state->plain_words || !names_build_for(&state->names, view, language_suffix) ||
        !towers_build(&state->towers, view->tables))
        return false;
    for (size_t i = 0; i < view->tables->totals.count; i++)
        if (!add_total(view, &view->tables->totals.items[i]))
            return false;
    if (tally->rows.count)
        qsort_r(tally->rows.items, tally->rows.count, sizeof *tally->rows.items, compare_lines,
                state->words.entries.items);
    for (size_t i = 0; i < tally->rows.count && writer_flush_if_full(view->out); i++) {
        struct amount amount = tally->rows.items[i].amount;
        write_words(view, &tally->rows.items[i]);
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
    intern_table_free(&state->words);
    free(state->plain_words);
    writer_free(&state->word);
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
