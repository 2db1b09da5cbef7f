/* The entry points of sampler.h that need no sampler. */
#include "sampler/choice.h"
#include "sampler/ptrace/snapshot.h"
#include "sampler/ptrace/tracer.h"
#include "sampler/targets/access.h"

#include "base/sized.h"

#include <unistd.h>

const char *sym_sampler_method_name(uint32_t method)
{
    static const char *const names[] = {"auto", "bpf", "perf", "ptrace"};
    return method < SYM_COUNT(names) ? names[method] : "unknown";
}

int sym_sampler_check(uint32_t method, int32_t pid, struct sym_problem *problem)
{
    struct sym_text text = sym_text_in(problem->text, sizeof problem->text);
    if (method < SYM_SAMPLER_BPF || method > SYM_SAMPLER_PTRACE) {
        sym_text_add(&text, "there is no such method");
        return SYM_EINVAL;
    }
    struct sampler settings = {.options = {.pid = pid ?: getpid(), .frequency = 1}};
    struct sampler *sampler = sampler_try(method, &settings, &text);
    if (!sampler)
        return SYM_EPERM;
    sym_text_add(&text, sampler->limitation ?: "");
    sampler_free(sampler);
    return 0;
}

int sym_sampler_find_process(int32_t id, int32_t *pid, struct sym_problem *problem)
{
    struct sym_text text = sym_text_in(problem->text, sizeof problem->text);
    return access_find_process(id, pid, &text);
}

struct snapshots {
    struct sym_snapshot_options options;
    struct snapshot snapshot;
    int error;
};

static const char *explain_missing_stack(int32_t pid, int error, struct sym_problem *problem)
{
    struct sym_text text = sym_text_in(problem->text, sizeof problem->text);
    if (error == SYM_EAGAIN)
        return "it is busy in the kernel and didn't stop; try again";
    return error != SYM_EPERM || access_may_stop(pid, &text) ? sym_strerror(error) : problem->text;
}

static int take_thread(struct snapshots *all, int32_t tid)
{
    static const struct sym_location gap = {SYM_REASON_MISSING_REGISTER, 0, SYM_LOCATION_GAP};
    struct snapshot *snapshot = &all->snapshot;
    struct sym_problem problem;
    int error = snapshot_take(snapshot, tid);
    if (error == SYM_ESRCH)
        return 0;
    struct sym_stack_trace trace = {sizeof trace, &gap, 1, snapshot->pid, tid, sym_now_ns(), 1};
    if (error) {
        trace.remedy = explain_missing_stack(snapshot->pid, error, &problem);
    } else {
        trace.locations = snapshot->locations.items;
        trace.location_count = snapshot->locations.count;
        trace.flags = sym_trace_flags_of(snapshot->thread_flags);
        trace.awaited_by = sym_stack_awaited_by(snapshot->stack);
    }
    return all->options.on_stack(all->options.user, &trace);
}

static void *take_threads(void *argument)
{
    struct snapshots *all = argument;
    for (size_t i = 0; i < all->options.tid_count && !all->error; i++)
        all->error = take_thread(all, all->options.tids[i]);
    return NULL;
}

int sym_sampler_snapshot(sym_context *context, sym_process *process,
                         const struct sym_snapshot_options *theirs)
{
    struct snapshots all = {.snapshot = {context, process}};
    int error = sized_copy_in(&all.options, sizeof all.options, theirs);
    if (error || (all.options.flags & ~(uint32_t)SYM_SNAPSHOT_KERNEL_LINES))
        return error ?: SYM_EUNSUPPORTED;
    if (!all.options.on_stack || (all.options.tid_count && !all.options.tids))
        return SYM_EINVAL;
    all.snapshot.pid = all.options.pid;
    all.snapshot.kernel_lines = all.options.flags & SYM_SNAPSHOT_KERNEL_LINES;
    if ((error = sym_stack_create(&all.snapshot.stack)))
        return error;
    pthread_t tracer;
    if (tracer_start_thread(&tracer, take_threads, &all))
        all.error = SYM_ELIMIT;
    else
        pthread_join(tracer, NULL);
    sym_vector_free(&all.snapshot.locations);
    sym_stack_destroy(all.snapshot.stack);
    return all.error;
}
