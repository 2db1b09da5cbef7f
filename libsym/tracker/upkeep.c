/* What the tracker does between batches: it makes capture plans, and keeps to its budget. */
#include "tracker/tracker.h"

#include "process/procfs.h"
#include "tracker/dead_files.h"

#include <libsym/kit/clock.h>
#include <libsym/plan.h>
#include <unistd.h>

#define SWEEP_INTERVAL_NS (2 * SYM_SECOND_NS)
#define WEIGHING_INTERVAL_NS (250 * SYM_MILLISECOND_NS)

/* False if the process's runtime is still starting. */
static bool publish_plan(void *user, int32_t pid)
{
    const sym_tracker *tracker = user;
    struct tracked_process *process = processes_find(&tracker->processes, pid);
    if (!process || process->exited || process->stale)
        return true;
    struct sym_plan plan;
    int error = sym_process_capture_plan(process->handle, tracker->options.plan_format, &plan);
    if (!error || (error == SYM_EAGAIN && plan.op_count)) {
        process->has_plan = true;
        tracker->options.on_plan(tracker->options.user, pid, &plan);
    }
    /* A file that has stalled may be a runtime's. */
    return error != SYM_EAGAIN && error != SYM_ENOMEM && error != SYM_ESTALLED &&
           !process->handle->space.has_stalled_files;
}

static uint64_t own_resident_bytes(void)
{
    char text[128];
    const char *pages =
        procfs_read(getpid(), getpid(), "statm", text, sizeof text) ? strchr(text, ' ') : NULL;
    return pages ? strtoull(pages, NULL, 10) * (uint64_t)getpagesize() : 0;
}

/* False if it is to be tried again at the next flush. */
static bool keep_to_budget(sym_tracker *tracker)
{
    const struct sym_tracker_options *options = &tracker->options;
    sym_context *context = tracker->processes.context;
    struct sym_stats stats = {.size = sizeof stats};
    if (!tracker->budget.total || sym_context_stats(context, &stats))
        return true;
    module_store_rest(context->modules);
    if (options->flags & SYM_TRACKER_WHOLE_PROCESS)
        budget_note_resident(&tracker->budget, own_resident_bytes(), &stats, tracker->weighed_ns);
    enum budget_advice advice = budget_advise(&tracker->budget, &stats, tracker->weighed_ns);
    if (advice == BUDGET_KEEP && !tracker->release_due)
        return true;
    int refusal = options->before_trim ? options->before_trim(options->user) : 0;
    if (refusal)
        return refusal != SYM_EAGAIN;
    ahead_forget(tracker->ahead);
    if (tracker->release_due) {
        tracker->release_due = tracker->processes.has_forgotten = false;
        dead_files_release(context);
    }
    if (advice == BUDGET_TRIM)
        sym_context_trim(context, budget_bytes(&tracker->budget) / 4 * 3);
    else if (advice == BUDGET_TRIM_FUNCTIONS)
        sym_context_trim_functions(context);
    if (advice != BUDGET_KEEP && !sym_context_stats(context, &stats))
        budget_followed(&tracker->budget, advice, &stats, tracker->weighed_ns);
    if (options->after_trim)
        options->after_trim(options->user);
    return true;
}

void tracker_pass_time(sym_tracker *tracker, uint64_t time_ns)
{
    if (time_ns >= tracker->weighed_ns + WEIGHING_INTERVAL_NS) {
        tracker->weighed_ns = time_ns;
        tracker->budget_due = true;
    }
    if (time_ns < tracker->swept_ns + SWEEP_INTERVAL_NS)
        return;
    tracker->swept_ns = time_ns;
    processes_sweep(&tracker->processes);
    tracker->release_due = tracker->processes.has_forgotten && tracker->options.before_trim &&
                           processes_are_live(&tracker->processes);
}

void tracker_keep_up(sym_tracker *tracker, uint64_t until_ns)
{
    /* Processes must be forgotten even if no event follows their exits. */
    if (until_ns && processes_are_live(&tracker->processes) && !tracker->clock.in_use)
        tracker_pass_time(tracker, until_ns < UINT64_MAX ? until_ns : sym_now_ns());
    plan_requests_serve(&tracker->plans, publish_plan, tracker);
    tracker->budget_due = tracker->budget_due && !keep_to_budget(tracker);
}
