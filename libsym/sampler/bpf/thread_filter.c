#include "sampler/bpf/thread_filter.h"

#include <bpf/bpf.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>

#define MAX_SKIP_NS SYM_SECOND_NS
#define MAX_REFUSALS 4096
#define NEVER_SKIPPED UINT64_MAX /* in `refusals`, for a thread that has been renamed */

/* The program skips a thread for as long again as its name has been wrong, and then lets a sample
 * through. A skip would lose the start of the thread's next task, so a thread that has been renamed
 * is never skipped. */
void thread_filter_refuse(struct thread_filter *filter, int32_t tid)
{
    uint64_t now = sym_now_ns(), since_ns = sym_map_get(&filter->refusals, tid);
    if (since_ns == NEVER_SKIPPED)
        return;
    if (!since_ns) {
        if (filter->refusals.count >= MAX_REFUSALS)
            sym_map_free(&filter->refusals);
        sym_map_put(&filter->refusals, tid, since_ns = now);
    }
    uint64_t until_ns = now + SYM_MIN(now - since_ns, MAX_SKIP_NS);
    bpf_map_update_elem(filter->skipped, &tid, &until_ns, BPF_ANY);
}

void thread_filter_note_event(struct thread_filter *filter, const struct sym_event *event)
{
    if ((event->type != SYM_EVENT_NAME && event->type != SYM_EVENT_EXIT) ||
        !thread_filter_has_refused(filter, event->tid))
        return;
    if (event->type == SYM_EVENT_NAME)
        sym_map_put(&filter->refusals, event->tid, NEVER_SKIPPED);
    else
        sym_map_remove(&filter->refusals, event->tid);
    bpf_map_delete_elem(filter->skipped, &event->tid);
}
