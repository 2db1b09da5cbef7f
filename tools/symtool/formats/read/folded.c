/* Folded stacks: "process;root;...;leaf count", with suffixes that tell a frame's language. */
#include "formats/read/printed.h"
#include "formats/text/prefixes.h"
#include "formats/write/frames.h"

#include <ctype.h>
#include <libsym/kit/text.h>

#define GAP_PREFIX "[gap: "
#define LARGEST_COUNT 1e18

static const struct suffix {
    const char *text, *language;
    uint8_t kind, flags;
} suffixes[] = {
    {"_[k]", "kernel", SYM_KIND_KERNEL},
    {"_[j]", "java", SYM_KIND_JIT},
    {"_[p]", "python", SYM_KIND_INTERPRETED},
    {"_[net]", "dotnet", SYM_KIND_JIT},
    {"_[i]", NULL, SYM_KIND_NATIVE, SYM_FRAME_INLINED},
    /* async-profiler's tiers */
    {"_[0]", "java", SYM_KIND_INTERPRETED},
    {"_[1]", "java", SYM_KIND_JIT},
};

struct folded {
    struct printed_stack stack;
    bool started; /* a line with several frames has come */
};

struct folded_line {
    const char *start, *end; /* of the stack */
    uint64_t count;
};

static const struct suffix *suffix_of(const char *text)
{
    for (size_t i = 0; i < SYM_COUNT(suffixes); i++)
        if (sym_ends_with(text, suffixes[i].text))
            return &suffixes[i];
    return NULL;
}

static bool parse_frame(struct printed_stack *stack, char *text, struct sym_frame *frame)
{
    const struct suffix *suffix = suffix_of(text);
    if (suffix) {
        text[strlen(text) - strlen(suffix->text)] = '\0';
        frame->language = suffix->language;
        frame->kind = suffix->kind;
        frame->flags = suffix->flags;
    }
    uint8_t marks = marks_in(text);
    text[strlen(text) - strlen(marks_suffix(marks))] = '\0';
    frame->flags |= marks;
    const char *bracket = strchr(text, ']');
    if (!*text || !strcmp(text, "[unknown]"))
        return true;
    if (sym_starts_with(text, GAP_PREFIX) && bracket && !bracket[1]) {
        text[bracket - text] = '\0';
        *frame = (struct sym_frame){.kind = SYM_KIND_GAP,
                                    .reason = reason_named(text + strlen(GAP_PREFIX)),
                                    .flags = marks};
    } else if (*text == '[' && bracket && !bracket[1]) {
        frame->module = text;
    } else if (frame->language) {
        frame->function = text;
    } else {
        printed_spell(stack, text, frame);
    }
    return true;
}

static bool split_line(const char *text, struct folded_line *line)
{
    line->start = text + strspn(text, " \t");
    const char *number = line->start + strlen(line->start);
    while (number > line->start && (isdigit((unsigned char)number[-1]) || number[-1] == '.'))
        number--;
    line->end = number;
    while (line->end > line->start && isblank((unsigned char)line->end[-1]))
        line->end--;
    if (line->end == number || line->end == line->start || !isdigit((unsigned char)*number))
        return false;
    char *rest;
    long double count = strtold(number, &rest);
    if (*rest || count > LARGEST_COUNT)
        return false;
    line->count = count > 0 && count < 1 ? 1 : (uint64_t)(count + 0.5);
    return true;
}

/* In prose, a space follows the semicolon. */
static bool claims(const char *text)
{
    struct folded_line line;
    text = prefixes_skip(text);
    const char *separator = strchr(text, ';');
    return separator && !isblank((unsigned char)separator[1]) && split_line(text, &line) &&
           *line.start != '#';
}

static enum line_result take(void *state, const struct line *line)
{
    struct folded *folded = state;
    struct folded_line parts;
    const char *text = prefixes_skip(line->text);
    if (!text[strspn(text, " \t")] || *text == '#')
        return LINE_TAKEN;
    if (!split_line(text, &parts))
        return LINE_SKIPPED;
    size_t first_length = SYM_MIN(strcspn(parts.start, ";"), (size_t)(parts.end - parts.start));
    const char *first_end = parts.start + first_length;
    /* A title may end in a number too. */
    folded->started = folded->started || claims(text);
    if (!folded->started && memchr(parts.start, ' ', first_length))
        return LINE_SKIPPED;
    if (!parts.count)
        return LINE_TAKEN;

    char process[1024];
    snprintf(process, sizeof process, "%.*s", (int)first_length, parts.start);
    bool has_process = !suffix_of(process);
    const char *end = parts.end;
    for (const char *separator; end > first_end; end = separator) {
        separator = memrchr(first_end, ';', (size_t)(end - first_end));
        printed_push_text(&folded->stack, separator + 1, (size_t)(end - separator - 1),
                          parse_frame);
    }
    if (!has_process)
        printed_push_text(&folded->stack, parts.start, first_length, parse_frame);
    struct sample sample = {.origin.labels[LABEL_PROCESS] = has_process ? process : NULL,
                            .count = parts.count};
    printed_add(&folded->stack, &sample);
    return LINE_TAKEN;
}

static void *open_folded(struct import *import)
{
    struct folded *folded = calloc(1, sizeof *folded);
    if (folded)
        folded->stack.import = import;
    return folded;
}

static int close_folded(void *state, bool complete)
{
    struct folded *folded = state;
    (void)complete;
    printed_stack_free(&folded->stack);
    free(folded);
    return STATUS_OK;
}

const struct line_reader folded_reader = {"folded stacks", claims, open_folded, take, close_folded};
