/* Samples of suspended tasks. Nothing reports when a task begins or ends a wait, so all of a
 * process's are listed at each tick, and each stands for the time since the previous listing. */
#include "tracker/tracker.h"

#include <libsym/kit/clock.h>

#define TASKS_THREAD "async tasks"
#define COST_FACTOR 10 /* listing takes at most a tenth of the time */

struct task_sample {
    sym_tracker *tracker;
    struct sym_stack_trace trace;
    int error; /* the callback's */
};

static int deliver(void *user, const struct sym_thread *task)
{
    struct task_sample *sample = user;
    const struct sym_tracker_options *options = &sample->tracker->options;
    sample->trace.locations = task->locations;
    sample->trace.location_count = task->location_count;
    sample->tracker->stats.samples++;
    sample->error = options->on_stack ? options->on_stack(options->user, &sample->trace) : 0;
    return sample->error;
}

/* The events of one tick have one time, and are all taken or all put off. */
static bool is_put_off(struct task_pacing *pacing, uint64_t time_ns)
{
    if (time_ns != pacing->tick_ns) {
        pacing->tick_ns = time_ns;
        pacing->puts_off = time_ns < pacing->due_ns;
        pacing->due_ns = SYM_MAX(pacing->due_ns, time_ns);
    }
    return pacing->puts_off;
}

int tracker_handle_tasks(sym_tracker *tracker, const struct sym_event *event, uint64_t time_ns)
{
    struct tracked_process *process = processes_find(&tracker->processes, event->pid);
    if (!process || process->exited || process->stale || !processes_are_live(&tracker->processes))
        return 0;
    process->unlisted_ns += event->weight_ns;
    if (is_put_off(&tracker->task_pacing, time_ns))
        return 0;
    struct task_sample sample = {
        tracker,
        {.size = sizeof sample.trace,
         .pid = event->pid,
         .tid = event->pid,
         .time_ns = time_ns - process->unlisted_ns,
         .count = 1,
         .weight_ns = process->unlisted_ns,
         .state = "await",
         .cookie = event->cookie},
    };
    process->unlisted_ns = 0;
    if (tracker_label(tracker, &sample.trace))
        return SYM_ENOMEM;
    sample.trace.tid = 0;
    sample.trace.thread = sample.trace.kernel_name = TASKS_THREAD;
    uint64_t began_ns = sym_now_ns();
    int error = sym_process_threads(process->handle, SYM_LIST_AWAITS, deliver, &sample);
    tracker->task_pacing.due_ns += COST_FACTOR * (sym_now_ns() - began_ns);
    return sample.error ?: error == SYM_ENOMEM ? error : 0;
}
