#include "sampler/bpf/pacing.h"

#define BATCH_NS (100 * SYM_MILLISECOND_NS)
#define CALM_BATCH_NS (400 * SYM_MILLISECOND_NS)
#define CALM_AFTER_NS SYM_SECOND_NS
#define REST_NS SYM_MILLISECOND_NS
#define SPAWNING_NS (60 * SYM_SECOND_NS)
#define SELECTION_REST_NS (10 * SYM_MILLISECOND_NS)
#define STRANGER_REST_NS (50 * SYM_MILLISECOND_NS)

/* A plan sends the names of functions by their digests. */
void pacing_note_plan(struct pacing *pacing, const struct sym_plan *plan)
{
    bool sends_names = false;
    for (size_t i = 0; i < plan->op_count; i++)
        sends_names |= plan->ops[i].code == SYM_PLAN_DIGEST;
    pacing->has_plain_plan |= !sends_names;
}

void pacing_note_record(struct pacing *pacing, const struct sym_record *record)
{
    if (!(record->flags & SYM_RECORD_PLAN_RAN))
        pacing->calm_since_ns = record->time_ns;
    pacing->sampled_ns = record->time_ns;
}

void pacing_note_change(struct pacing *pacing, uint64_t time_ns)
{
    pacing->targets_changed = true;
    pacing->calm_since_ns = time_ns;
}

void pacing_note_spawn(struct pacing *pacing, uint64_t time_ns)
{
    pacing->spawning_until_ns = time_ns + SPAWNING_NS;
}

uint64_t pacing_end_batch(struct pacing *pacing, struct sampler *sampler, uint64_t began_ns,
                          bool had_events)
{
    struct sym_tracker_stats stats = {sizeof stats};
    sym_tracker_stats(sampler->tracker, &stats);
    if (stats.flush_by_ns != UINT64_MAX) /* a runtime is starting */
        pacing->calm_since_ns = began_ns;
    /* With a selection, every process of the machine makes events. */
    if (had_events && (!sampler->event || pacing->hears_strangers))
        sampler->rest_until_ns =
            began_ns + (!pacing->hears_strangers || began_ns < pacing->spawning_until_ns ? REST_NS
                        : pacing->targets_changed ? SELECTION_REST_NS
                                                  : STRANGER_REST_NS);
    pacing->targets_changed = false;
    bool is_calm = pacing->sampled_ns > pacing->calm_since_ns + CALM_AFTER_NS &&
                   !pacing->has_plain_plan && !sampler->selection && !sampler->event &&
                   !sampler_has(sampler, SYM_SAMPLER_WALL | SYM_SAMPLER_PROMPT);
    return SYM_MIN(sym_now_ns() + (is_calm ? CALM_BATCH_NS : BATCH_NS), stats.flush_by_ns);
}
