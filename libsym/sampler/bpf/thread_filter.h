/* Has the eBPF program skip the threads whose names a pattern doesn't match. */
#ifndef SAMPLER_BPF_THREAD_FILTER_H
#define SAMPLER_BPF_THREAD_FILTER_H

#include <libsym/kit/map.h>
#include <libsym/tracker.h>

/* Set `skipped`, and zero the rest. */
struct thread_filter {
    int skipped;             /* the program's map */
    struct sym_map refusals; /* when each thread's name was first found not to match */
};

/* For a thread whose sample was not wanted, and whose runtime can't rename it unseen. */
void thread_filter_refuse(struct thread_filter *filter, int32_t tid);
void thread_filter_note_event(struct thread_filter *filter, const struct sym_event *event);

static inline bool thread_filter_has_refused(const struct thread_filter *filter, int32_t tid)
{
    return sym_map_get(&filter->refusals, tid);
}

#endif
