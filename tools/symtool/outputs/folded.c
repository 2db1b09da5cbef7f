/* "process;root;...;leaf count", one line for each distinct stack, sorted. */
#include "outputs/frames.h"
#include "outputs/tally.h"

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
    return frame->kind == SYM_KIND_NATIVE && frame->flags & SYM_INLINED ? "_[i]" : "";
}

static void write_stack(const struct view *view, const struct entry *total)
{
    struct writer *out = view->out;
    write_escaped(out, origin_label(tables_origin(view->tables, total->origin)), ESCAPE_FOLDED);
    struct frame_list stack = tables_stack(view->tables, total->stack);
    bool folding = view_folds(view, stack);
    for (size_t i = stack.count; i--;) {
        const struct sym_frame *frame = tables_frame(view->tables, stack.ids[i]);
        char buffer[FRAME_LABEL_SIZE];
        if (!frame_is_shown(frame, folding))
            continue;
        write_char(out, ';');
        write_escaped(out, frame_label(frame, buffer), ESCAPE_FOLDED);
        write_string(out, suffix_of(frame));
    }
}

static bool finish(struct view *view)
{
    struct tally *tally = view->state;
    if (!tally_totals(tally, view, write_stack))
        return false;
    sym_vector_sort(&tally->rows, tally_by_text);
    for (size_t i = 0; i < tally->rows.count && writer_flush_if_full(view->out); i++) {
        write_string(view->out, tally->rows.items[i].text);
        write_char(view->out, ' ');
        write_decimal(view->out, tally->rows.items[i].count);
        write_char(view->out, '\n');
    }
    return true;
}

const struct format folded_format = {
    .name = "folded",
    .suffix = ".folded",
    .state_size = sizeof(struct tally),
    .finish = finish,
    .free_state = tally_free,
};
