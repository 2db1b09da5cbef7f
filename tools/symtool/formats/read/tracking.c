#include "formats/read/tracking.h"

static struct profile *profile_of(void *import)
{
    return ((struct import *)import)->profile;
}

static int add_stack(void *import, const struct sym_stack_trace *trace)
{
    static const struct sample_extras none;
    const struct sample_extras *extras = trace->cookie ?: &none;
    struct sample sample = profile_note_trace(profile_of(import), trace);
    sample.origin.labels[LABEL_HOST] = extras->host;
    return profile_add_joined(profile_of(import), &sample, extras->leaves, trace->locations,
                              trace->location_count);
}

static int before_trim(void *import)
{
    return profile_before_trim(profile_of(import));
}

static void after_trim(void *import)
{
    profile_after_trim(profile_of(import));
}

sym_tracker *tracking_begin(struct import *import, uint32_t flags, uint32_t arch,
                            int (*on_perf)(void *import, const struct sym_perf_record *record))
{
    struct sym_tracker_options options = {.size = sizeof options,
                                          .flags = flags,
                                          .arch = arch,
                                          .root = import->symbols->sysroot,
                                          .perf_map = import->perf_map,
                                          .memory_budget = USUAL_MEMORY_BUDGET,
                                          .user = import,
                                          .on_stack = add_stack,
                                          .on_perf = on_perf,
                                          .before_trim = before_trim,
                                          .after_trim = after_trim};
    sym_tracker *tracker;
    import->error = sym_tracker_create(import->context, &options, &tracker) ?: import->error;
    return tracker;
}

void tracking_end(struct import *import, sym_tracker *tracker)
{
    struct sym_tracker_stats stats = {.size = sizeof stats};
    if (tracker && !sym_tracker_stats(tracker, &stats))
        profile_add_losses(import->profile, (struct losses){stats.lost, stats.throttled});
    sym_tracker_destroy(tracker);
}
