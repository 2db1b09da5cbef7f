#include "profile/summary.h"

#include "cli/messages.h"

#include <inttypes.h>

#define MAX_CAUSES 64

const struct mark_wording summary_marks[MARK_COUNT] = {
    [MARK_LATE] = {"read late", "with late frames, read after the thread ran on. " LATE_REMEDY,
                   "some frames were read after the thread ran on. " LATE_REMEDY},
    [MARK_GUESSED] = {"guessed", "with guessed frames, which may be wrong. Views mark them.",
                      "some frames may be wrong. Views mark them."},
    [MARK_APPROXIMATE] = {"approximate",
                          "with approximate frames, whose line or inlined calls may be wrong.",
                          "the line or the inlined calls of some frames may be wrong."},
    [MARK_AMBIGUOUS] = {"ambiguous", "with ambiguous frames, whose code other functions share.",
                        "other functions share the code of some frames."},
};

/* The first causes that were met, which in practice are all of them. */
struct causes {
    struct shortfall items[MAX_CAUSES];
    size_t count;
    uint64_t samples;
};

static void blame(struct causes *causes, const struct sym_frame *frame, uint64_t samples)
{
    if (!frame)
        return;
    causes->samples += samples;
    size_t i = 0;
    while (i < causes->count &&
           (causes->items[i].reason != frame->reason || causes->items[i].module != frame->module))
        i++;
    if (i == MAX_CAUSES)
        return;
    if (i == causes->count)
        causes->items[causes->count++] = (struct shortfall){0, frame->reason, frame->module};
    causes->items[i].samples += samples;
}

static struct shortfall commonest(const struct causes *causes)
{
    struct shortfall best = {0};
    for (size_t i = 0; i < causes->count; i++)
        if (causes->items[i].samples > best.samples)
            best = causes->items[i];
    best.samples = causes->samples;
    return best;
}

struct summary summary_of(const struct tables *tables)
{
    struct summary summary = {.samples = tables->samples, .lost = tables->lost};
    struct causes gaps = {0}, unnamed = {0};
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct entry *total = &tables->totals.items[i];
        struct frame_list stack = tables_stack(tables, total->stack);
        const struct sym_frame *gap = NULL, *leaf = NULL;
        uint32_t flags = 0;
        for (size_t depth = stack.count; depth--;) {
            const struct sym_frame *frame = tables_frame(tables, stack.ids[depth]);
            flags |= frame->flags;
            if (frame->kind == SYM_KIND_GAP)
                gap = frame;
            else if (!(frame->flags & SYM_FRAME_INTERNAL) || !leaf ||
                     leaf->flags & SYM_FRAME_INTERNAL)
                leaf = frame;
        }
        blame(&gaps, gap, total->count);
        blame(&unnamed, leaf && !leaf->function ? leaf : NULL, total->count);
        marked_add(&summary.marked, flags, total->count);
    }
    summary.incomplete = commonest(&gaps);
    summary.unnamed = commonest(&unnamed);
    return summary;
}

void summary_add(struct running_summary *running, const struct tables *tables)
{
    struct summary part = summary_of(tables), *sum = &running->sum;
    sum->samples += part.samples;
    losses_add(&sum->lost, part.lost);
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        sum->marked.parts[mark] += part.marked.parts[mark];
    const struct shortfall *parts[] = {&part.incomplete, &part.unnamed};
    struct shortfall *sums[] = {&sum->incomplete, &sum->unnamed};
    for (size_t i = 0; i < SYM_COUNT(parts); i++) {
        sums[i]->samples += parts[i]->samples;
        if (parts[i]->samples <= running->most[i])
            continue;
        running->most[i] = parts[i]->samples;
        sums[i]->reason = parts[i]->reason;
        sums[i]->module = parts[i]->module ? running->modules[i] : NULL;
        if (parts[i]->module)
            snprintf(running->modules[i], sizeof running->modules[i], "%s", parts[i]->module);
    }
}

static void add_share(struct sym_text *text, uint64_t part, uint64_t whole, const char *what)
{
    double percent = part ? 100.0 * (double)part / (double)whole : 0;
    if (part && percent < 0.05)
        sym_text_printf(text, "<0.1%% %s", what);
    else
        sym_text_printf(text, "%.*f%% %s", part ? 1 : 0, percent, what);
}

void summary_describe(const struct summary *summary, struct sym_text *text)
{
    sym_text_printf(text, "%" PRIu64 " sample%s: ", summary->samples,
                    summary->samples == 1 ? "" : "s");
    add_share(text, summary->lost.samples, summary->samples + summary->lost.samples, "lost, ");
    add_share(text, summary->incomplete.samples, summary->samples, "incomplete, ");
    add_share(text, summary->unnamed.samples, summary->samples, "unnamed");
    for (enum mark mark = 0; mark < MARK_COUNT; mark++) {
        if (summary->marked.parts[mark]) {
            sym_text_add(text, ", ");
            add_share(text, summary->marked.parts[mark], summary->samples,
                      summary_marks[mark].share);
        }
    }
    if (summary->lost.spans)
        sym_text_printf(text, "; %" PRIu64 " span%s lost", summary->lost.spans,
                        summary->lost.spans == 1 ? "" : "s");
}

static void print_shortfall(const char *what, const struct shortfall *shortfall)
{
    if (shortfall->samples)
        message_info("  %" PRIu64 " %s, most often %s%s%s. %s", shortfall->samples, what,
                     sym_reason_name(shortfall->reason), shortfall->module ? " in " : "",
                     shortfall->module ? shortfall->module : "",
                     sym_reason_remedy(shortfall->reason));
}

void summary_print(const struct summary *summary)
{
    char buffer[256];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    summary_describe(summary, &text);
    message_info("%s", buffer);
    const struct losses *lost = &summary->lost;
    if (lost->samples > lost->throttled)
        message_info("  %" PRIu64 " samples were lost; " LOST_REMEDY ".",
                     lost->samples - lost->throttled);
    if (lost->throttled)
        message_info("  about %" PRIu64
                     " samples were lost while the kernel throttled sampling; " THROTTLED_REMEDY
                     ".",
                     lost->throttled);
    print_shortfall("incomplete", &summary->incomplete);
    print_shortfall("unnamed", &summary->unnamed);
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        if (summary->marked.parts[mark])
            message_info("  %" PRIu64 " %s", summary->marked.parts[mark],
                         summary_marks[mark].of_samples);
}
