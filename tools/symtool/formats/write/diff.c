#include "formats/write/diff.h"

#include <stdio.h>
#include <xxhash.h>

/* If each side has one value of such a label, the two are taken for the same: so ./old is compared
 * with ./new, and a change of event shows. */
struct pairing {
    enum label label;
    const char *if_unknown;
    char text[256]; /* "old → new", or empty */
};

enum { FIRST_BUILD = 1, SECOND_BUILD = 2 };

struct merger {
    struct tables *merged;
    struct pairing pairings[2];
    struct sym_map builds; /* the hash of a build ID -> the sides that have it */
    struct writer name;
    SYM_VECTOR(uint32_t) frames; /* of one side: their numbers in `merged` */
    SYM_VECTOR(uint32_t) stack;
};

/* NULL if there are several. */
static const char *only_value(const struct tables *tables, const struct pairing *pairing)
{
    const char *only = NULL;
    for (size_t i = 0; i < tables->totals.count; i++) {
        const char *value =
            tables_origin(tables, tables->totals.items[i].origin)->labels[pairing->label];
        if (i && value != only)
            return NULL;
        only = value;
    }
    return only ? only : pairing->if_unknown;
}

static void pair_up(struct pairing *pairing, const struct tables *before,
                    const struct tables *after)
{
    const char *first = only_value(before, pairing), *second = only_value(after, pairing);
    if (first && second && strcmp(first, second) != 0)
        snprintf(pairing->text, sizeof pairing->text, "%.120s \u2192 %.120s", first, second);
}

static uint64_t build_key(const struct sym_frame *frame)
{
    return XXH3_64bits(frame->build_id, strlen(frame->build_id));
}

static bool list_builds(struct merger *merger, const struct tables *side, uint64_t bit)
{
    for (uint32_t i = 0; i < side->frames.entries.count; i++) {
        const struct sym_frame *frame = tables_frame(side, i);
        if (frame->function || !frame->build_id)
            continue;
        uint64_t key = build_key(frame);
        if (!sym_map_put(&merger->builds, key, sym_map_get(&merger->builds, key) | bit))
            return false;
    }
    return true;
}

static bool merge_frames(struct merger *merger, const struct tables *side)
{
    merger->frames.count = 0;
    for (uint32_t i = 0; i < side->frames.entries.count; i++) {
        struct sym_frame frame = *tables_frame(side, i);
        if (frame.function) {
            merger->name.length = 0;
            diff_write_stable_name(&merger->name, frame.function);
            frame.function = merger->name.bytes;
        } else if (!frame.build_id || sym_map_get(&merger->builds, build_key(&frame)) !=
                                          (FIRST_BUILD | SECOND_BUILD)) {
            frame.raw = NULL; /* an address means another function in another build */
        }
        uint32_t id = merger->name.error ? NO_ID : tables_add_frame(merger->merged, &frame);
        if (id == NO_ID || !sym_vector_push(&merger->frames, id))
            return false;
    }
    return true;
}

static bool merge_total(struct merger *merger, const struct tables *side, struct entry total,
                        uint32_t flags)
{
    struct origin origin = *tables_origin(side, total.origin);
    origin.flags |= flags;
    origin.pid = origin.tid = 0; /* no two runs share them */
    for (size_t i = 0; i < SYM_COUNT(merger->pairings); i++)
        if (merger->pairings[i].text[0])
            origin.labels[merger->pairings[i].label] = merger->pairings[i].text;
    struct frame_list stack = tables_stack(side, total.stack);
    merger->stack.count = 0;
    for (size_t i = 0; i < stack.count; i++)
        if (stack.ids[i] >= merger->frames.count ||
            !sym_vector_push(&merger->stack, merger->frames.items[stack.ids[i]]))
            return false;
    total.origin = tables_add_origin(merger->merged, &origin);
    total.stack =
        tables_add_stack(merger->merged, (struct frame_list){merger->stack.items, stack.count});
    return total.origin != NO_ID && total.stack != NO_ID &&
           tables_add_to_total(merger->merged, &total);
}

static bool merge_side(struct merger *merger, const struct tables *side, uint32_t flags)
{
    bool merged = merge_frames(merger, side);
    for (size_t i = 0; merged && i < side->totals.count; i++)
        merged = merge_total(merger, side, side->totals.items[i], flags);
    losses_add(&merger->merged->lost, side->lost);
    return merged;
}

bool diff_merge(struct tables *merged, const struct tables *before, const struct tables *after,
                bool pairs_names)
{
    struct merger merger = {merged, {{LABEL_PROCESS, "[unknown]"}, {LABEL_EVENT, "CPU"}}};
    merged->is_comparison = true;
    for (size_t i = 0; pairs_names && i < SYM_COUNT(merger.pairings); i++)
        pair_up(&merger.pairings[i], before, after);
    merged->before_ns = before->coverage.length_ns;
    merged->coverage = after->coverage;
    bool done = list_builds(&merger, before, FIRST_BUILD) &&
                list_builds(&merger, after, SECOND_BUILD) &&
                merge_side(&merger, before, ORIGIN_BEFORE) && merge_side(&merger, after, 0);
    sym_map_free(&merger.builds);
    writer_free(&merger.name);
    sym_vector_free(&merger.frames);
    sym_vector_free(&merger.stack);
    return done;
}

struct tables diff_side(const struct tables *merged, bool before)
{
    struct tables side = *merged;
    size_t count = 0;
    while (count < merged->totals.count && diff_is_before(merged, &merged->totals.items[count]))
        count++;
    side.totals.items += before ? 0 : count;
    side.totals.count = before ? count : merged->totals.count - count;
    return side;
}

struct weighing diff_weighing(const struct tables *merged, bool before)
{
    struct tables side = diff_side(merged, before);
    struct weighing weighing = weighing_of(&side);
    weighing.tables = merged;
    return weighing;
}

bool diff_sides_are_alike(const struct tables *merged)
{
    struct weighing before = diff_weighing(merged, true), after = diff_weighing(merged, false);
    if (!before.measures->samples || !after.measures->samples)
        return true;
    return before.by_state == after.by_state && before.by_event == after.by_event &&
           (!before.by_state || before.by_time == after.by_time);
}

#define WHOLE_SHARE 1000000

static uint64_t share_of(uint64_t part, uint64_t whole)
{
    return part ? (uint64_t)SYM_MAX((__uint128_t)part * WHOLE_SHARE / SYM_MAX(whole, part), 1) : 0;
}

const char *diff_describe_marks(struct marked before, uint64_t total_before, struct marked after,
                                uint64_t total_after, char buffer[static MARKS_SIZE])
{
    if (!(marked_flags(&before) | marked_flags(&after)))
        return "";
    struct marked shares;
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        shares.parts[mark] = SYM_MAX(share_of(before.parts[mark], total_before),
                                     share_of(after.parts[mark], total_after));
    return marked_describe(shares, WHOLE_SHARE, buffer);
}
