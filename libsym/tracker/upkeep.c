/* What the tracker does between batches: it makes capture plans, and keeps to its budget. */
#include "tracker/tracker.h"

#include <libsym/plan.h>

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
    return error != SYM_EAGAIN && error != SYM_ENOMEM;
}

/* False if it is to be tried again at the next flush. */
static bool keep_to_budget(sym_tracker *tracker)
{
    const struct sym_tracker_options *options = &tracker->options;
    sym_context *context = tracker->processes.context;
    struct sym_stats stats = {.size = sizeof stats};
    if (!tracker->budget.bytes || sym_context_stats(context, &stats))
        return true;
    enum budget_advice advice = budget_advise(&tracker->budget, &stats, tracker->swept_ns);
    if (advice == BUDGET_KEEP)
        return true;
    int refusal = options->before_trim ? options->before_trim(options->user) : 0;
    if (refusal)
        return refusal != SYM_EAGAIN;
    if (advice == BUDGET_TRIM)
        sym_context_trim(context, tracker->budget.bytes / 4 * 3);
    else
        sym_context_trim_functions(context);
    if (!sym_context_stats(context, &stats))
        budget_followed(&tracker->budget, advice, &stats, tracker->swept_ns);
    if (options->after_trim)
        options->after_trim(options->user);
    return true;
}

void tracker_keep_up(sym_tracker *tracker)
{
    plan_requests_serve(&tracker->plans, publish_plan, tracker);
    tracker->budget_due = tracker->budget_due && !keep_to_budget(tracker);
}
