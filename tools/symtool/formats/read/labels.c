#include "formats/read/labels.h"

#include "cli/messages.h"
#include "formats/write/frames.h"

#include <libsym/kit/text.h>

#define GAP_PREFIX "[gap: "
#define MOST_DECIMALS 12
#define ENOUGH_DIGITS 1e6 /* of a count that has more decimals than are worth keeping */
#define LARGEST_SUM 1e15

static const struct suffix {
    const char *text, *language;
    uint8_t kind, flags;
} suffixes[] = {
    {"_[k]", "kernel", SYM_KIND_KERNEL},
    {"_[j]", "java", SYM_KIND_JIT},
    {"_[p]", "python", SYM_KIND_INTERPRETED},
    {"_[net]", "dotnet", SYM_KIND_JIT},
    {"_[js]", "javascript", SYM_KIND_JIT},
    {"_[rb]", "ruby", SYM_KIND_INTERPRETED},
    {"_[php]", "php", SYM_KIND_INTERPRETED},
    {"_[i]", NULL, SYM_KIND_NATIVE, SYM_FRAME_INLINED},
    /* async-profiler's tiers */
    {"_[0]", "java", SYM_KIND_INTERPRETED},
    {"_[1]", "java", SYM_KIND_JIT},
};

static const struct suffix *suffix_of(const char *text)
{
    const char *end = strrchr(text, '_');
    for (size_t i = 0; end && end[1] == '[' && i < SYM_COUNT(suffixes); i++)
        if (!strcmp(end, suffixes[i].text))
            return &suffixes[i];
    return NULL;
}

bool label_has_suffix(const char *text)
{
    return suffix_of(text);
}

bool label_parse(struct printed_stack *stack, char *text, struct sym_frame *frame)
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

void count_scale_add(struct count_scale *scale, long double count)
{
    scale->sum += count;
    for (unsigned decimals = 0; count > 0 && count < LARGEST_COUNT; count *= 10, decimals++) {
        long double error = count - (long double)(uint64_t)(count + 0.5);
        scale->decimals = SYM_MAX(scale->decimals, decimals);
        if (count >= ENOUGH_DIGITS || decimals == MOST_DECIMALS ||
            (count > 0.5 && error < 1e-9 && error > -1e-9))
            break;
    }
}

long double count_scale_finish(const struct count_scale *scale, const char *input)
{
    long double factor = 1;
    for (unsigned i = 0; i < scale->decimals && scale->sum * factor < LARGEST_SUM; i++)
        factor *= 10;
    if (factor > 1)
        message_warning("the counts of %s have fractions, so all were multiplied by %.0Lf", input,
                        factor);
    return factor;
}
