#include "formats/write/frames.h"

#include "formats/write/languages.h"
#include "profile/bounded.h"

#include <libsym/kit/text.h>

bool view_folds(const struct view *view, struct frame_list stack)
{
    for (size_t i = 0; i < stack.count && !view->show_internal; i++) {
        const struct sym_frame *frame = tables_frame(view->tables, stack.ids[i]);
        if (!(frame->flags & SYM_FRAME_INTERNAL) && frame->kind != SYM_KIND_GAP &&
            frame->kind != SYM_KIND_KERNEL)
            return true;
    }
    return false;
}

bool view_show(const struct view *view, uint32_t stack, shown_frames *shown)
{
    struct frame_list frames = tables_stack(view->tables, stack);
    bool folding = view_folds(view, frames);
    shown->count = 0;
    if (!sym_vector_reserve(shown, frames.count))
        return false;
    struct shown_frame *next = shown->items;
    uint8_t folded = 0;
    for (size_t i = 0; i < frames.count; i++) {
        const struct sym_frame *frame = tables_frame(view->tables, frames.ids[i]);
        bool inlined = frame->flags & SYM_FRAME_INLINED;
        if (frame_is_shown(frame, folding) && view_takes_language(view, frame)) {
            *next++ = (struct shown_frame){frames.ids[i], (frame->flags & FRAME_MARKS) | folded,
                                           !inlined};
            folded = 0;
        } else if (!inlined) {
            /* The caller was found through this frame. An inlined call leads to no caller. */
            folded |= frame->flags & FRAME_INHERITED_MARKS;
            if (next != shown->items)
                next[-1].ends_frame = true;
        }
    }
    if (next != shown->items) {
        next[-1].marks |= folded;
        next[-1].ends_frame = true;
        shown->count = (size_t)(next - shown->items);
    }
    return true;
}

/* The suffixes that end in `last`, with each choice of the first two marks before it. */
#define SUFFIXES(last)                                                                             \
    " [" last "]", " [late, " last "]", " [guessed, " last "]", " [late, guessed, " last "]"

const char *marks_suffix(unsigned marks)
{
    static const char *const suffixes[1 << MARK_COUNT] = {
        "",
        " [late]",
        " [guessed]",
        " [late, guessed]",
        SUFFIXES("approximate"),
        SUFFIXES("ambiguous"),
        SUFFIXES("approximate, ambiguous"),
    };
    return suffixes[(marks & FRAME_MARKS) >> FIRST_MARK_BIT];
}

uint8_t marks_in(const char *label)
{
    if (!sym_ends_with(label, "]"))
        return 0;
    for (unsigned marks = mark_flag(0); marks <= FRAME_MARKS; marks += mark_flag(0))
        if (sym_ends_with(label, marks_suffix(marks)))
            return (uint8_t)marks;
    return 0;
}

void write_flags_member(struct writer *out, unsigned flags)
{
    if (!(flags & FRAME_FLAGS))
        return;
    const char *before = "\"flags\": [\"";
    for (size_t bit = 0; bit < SYM_COUNT(frame_flag_names); bit++) {
        if (flags >> bit & 1) {
            write_string(out, before);
            write_string(out, frame_flag_names[bit]);
            before = "\", \"";
        }
    }
    write_string(out, "\"], ");
}

static void add_mark(struct sym_text *text, const char *word, uint64_t part, uint64_t total)
{
    if (!part)
        return;
    sym_text_add(text, text->length ? ", " : " [");
    double percent = 100.0 * (double)part / (double)total;
    if (percent < 1)
        sym_text_add(text, "<1% ");
    else if (part < total)
        sym_text_printf(text, "%.0f%% ", SYM_MIN(percent, 99));
    sym_text_add(text, word);
}

const char *marked_describe(struct marked marked, uint64_t total, char buffer[static MARKS_SIZE])
{
    struct sym_text text = sym_text_in(buffer, MARKS_SIZE);
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        add_mark(&text, mark_name(mark), marked.parts[mark], total);
    sym_text_add(&text, text.length ? "]" : "");
    return buffer;
}

const char *frame_family(const struct sym_frame *frame)
{
    static const char native[] = "native", jvm[] = "jvm";
    static const char *const families[][2] = {
        {"native", native}, {"c", native},  {"cpp", native}, {"rust", native}, {"go", native},
        {"java", jvm},      {"scala", jvm}, {"kotlin", jvm}, {"groovy", jvm},  {"clojure", jvm},
    };
    if (!frame->language)
        return native;
    for (size_t i = 0; i < SYM_COUNT(families); i++)
        if (*frame->language == *families[i][0] && !strcmp(frame->language, families[i][0]))
            return families[i][1];
    return frame->language;
}

const char *frame_label(const struct sym_frame *frame, char buffer[static FRAME_LABEL_SIZE])
{
    if (frame->kind == SYM_KIND_GAP) {
        snprintf(buffer, FRAME_LABEL_SIZE, "[gap: %s]", sym_reason_name(frame->reason));
        return buffer;
    }
    if (frame->function)
        return frame->function;
    if (!frame->module)
        return "[unknown]";
    if (frame->module[0] == '[')
        return frame->module;
    snprintf(buffer, FRAME_LABEL_SIZE, "[%.300s]",
             frame_is_bounded(frame) ? frame->raw : sym_base_name(frame->module));
    return buffer;
}

const char *origin_label(const struct origin *origin)
{
    return origin->labels[LABEL_PROCESS] ? origin->labels[LABEL_PROCESS] : "[unknown]";
}
