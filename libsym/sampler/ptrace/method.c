/* The ptrace sampler. It samples every thread by stops, and keeps each seized meanwhile, so that
 * the kernel reports new threads, children and execs. */
#include "sampler/ptrace/stops.h"
#include "sampler/ptrace/tracer.h"
#include "sampler/sampler.h"
#include "sampler/targets/access.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

struct ptrace_sampler {
    struct sampler base;
    struct stops stops;
    struct sym_map tracees; /* the PID of each TID */
    bool before_exec;
};

static int32_t pid_of(const struct ptrace_sampler *self, int32_t tid)
{
    return (int32_t)sym_map_get(&self->tracees, tid);
}

static void push(struct ptrace_sampler *self, int32_t tid, enum sym_event_type type)
{
    int32_t pid = pid_of(self, tid);
    struct thread_stat stat;
    bool named = type != SYM_EVENT_EXIT && procfs_thread_stat(pid, tid, &stat);
    sampler_push(&self->base, (struct sym_event){.type = type,
                                                 .pid = pid,
                                                 .tid = tid,
                                                 .parent_pid = pid,
                                                 .time_ns = sym_now_ns(),
                                                 .name = named ? stat.name : NULL});
}

static bool add_thread(struct ptrace_sampler *self, int32_t pid, int32_t tid)
{
    if (!sym_map_put(&self->tracees, tid, pid))
        return false;
    if (!self->before_exec)
        stops_add(&self->stops, pid, tid);
    return true;
}

static void forget_thread(struct ptrace_sampler *self, int32_t tid)
{
    stops_remove(&self->stops, tid);
    sym_map_remove(&self->tracees, tid);
}

/* A thread or process that a tracee made is seized by the kernel, and reports a first stop. */
static void adopt(struct ptrace_sampler *self, int32_t tid)
{
    int32_t pid = (int32_t)procfs_status(tid, tid, "Tgid");
    if (pid <= 0 || !add_thread(self, pid, tid))
        return;
    if (pid == tid)
        sampler_attach(&self->base, pid);
    else
        push(self, tid, SYM_EVENT_FORK);
}

/* Repeats until a listing shows no new thread. Returns the errno if none could be seized. */
static int seize_all(struct ptrace_sampler *self, int32_t pid)
{
    const long options =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    int error = ESRCH;
    size_t at_first = self->tracees.count, before;
    do {
        before = self->tracees.count;
        id_list tids = {0};
        if (procfs_threads(pid, &tids) == EMFILE)
            error = EMFILE;
        for (size_t i = 0; i < tids.count; i++) {
            if (sym_map_get(&self->tracees, tids.items[i]))
                continue;
            if (tracer_request(PTRACE_SEIZE, tids.items[i], options))
                error = errno;
            else
                add_thread(self, pid, tids.items[i]);
        }
        sym_vector_free(&tids);
    } while (self->tracees.count > before);
    return self->tracees.count > at_first ? 0 : error;
}

/* Those that can't be seized are left out. One that was forked since is seized already. */
static void seize_descendants(struct ptrace_sampler *self, int32_t pid)
{
    id_list pids = {0};
    procfs_descendants(pid, &pids);
    for (size_t i = 0; i < pids.count; i++)
        if (!seize_all(self, pids.items[i]))
            sampler_attach(&self->base, pids.items[i]);
    sym_vector_free(&pids);
}

/* The thread that execs takes over the ID of the main one. The kernel then refuses requests for
 * that ID until the report has been taken, rather than only peeked at. */
static void handle_exec(struct ptrace_sampler *self, int32_t pid)
{
    siginfo_t taken;
    waitid(P_PID, pid, &taken, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
    unsigned long former_tid = 0;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid);
    forget_thread(self, (int32_t)former_tid);
    forget_thread(self, pid);
    self->before_exec = false;
    if (add_thread(self, pid, pid))
        push(self, pid, SYM_EVENT_EXEC);
}

static void handle_stop(struct ptrace_sampler *self, const siginfo_t *report)
{
    int32_t tid = report->si_pid;
    if (tracer_stop_event(report) == PTRACE_EVENT_EXEC)
        handle_exec(self, tid);
    else if (!pid_of(self, tid))
        adopt(self, tid);
    stops_answer(&self->stops, report, sampler_process(&self->base, pid_of(self, tid)));
}

static bool handle_end(struct ptrace_sampler *self, int32_t tid)
{
    bool goes_on = stops_reap(&self->stops, tid);
    if (pid_of(self, tid))
        push(self, tid, SYM_EVENT_EXIT);
    forget_thread(self, tid);
    return goes_on;
}

/* False if more may be waiting. */
static bool handle_reports(struct ptrace_sampler *self)
{
    siginfo_t report;
    for (int i = 0; i < REPORTS_PER_ROUND; i++) {
        if (!tracer_peek(0, &report))
            return true;
        if (report.si_code == CLD_TRAPPED)
            handle_stop(self, &report);
        else if (!handle_end(self, report.si_pid))
            return true;
    }
    return false;
}

static bool open_ptrace(struct sampler *sampler, struct sym_text *problem)
{
    sampler->stops_threads = true;
    return access_may_stop(sampler->options.pid, problem);
}

static bool start_ptrace(struct sampler *sampler, struct sym_text *problem)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    int32_t pid = sampler->options.pid;
    self->before_exec = sampler_has(sampler, SYM_SAMPLER_FROM_EXEC);
    self->stops = (struct stops){.sampler = sampler, .seized = true};
    stops_init(&self->stops);
    int error = seize_all(self, pid);
    if (error) {
        if (error == EMFILE)
            sym_text_printf(problem, "too many open files; raise `ulimit -n`");
        else if (access_may_stop(pid, problem))
            sym_text_printf(problem, "no permission to stop process %d; run with sudo", pid);
        return false;
    }
    if (!self->before_exec)
        sampler_attach(sampler, pid);
    seize_descendants(self, pid);
    return true;
}

static uint64_t step_ptrace(struct sampler *sampler)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    stops_begin_step(&self->stops);
    bool idle = handle_reports(self);
    sampler_note(sampler, sym_tracker_flush(sampler->tracker, sym_now_ns()));
    uint64_t tick_ns = stops_end_step(&self->stops);
    return idle ? SYM_MIN(tick_ns, sym_now_ns() + SYM_SECOND_NS) : 0;
}

static void finish_ptrace(struct sampler *sampler)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    stops_finish(&self->stops);
    sym_map_free(&self->tracees);
    if (self->stops.out_of_files)
        sampler_log(sampler, SYM_LOG_WARNING,
                    "too many open files, so some threads weren't sampled; raise `ulimit -n`");
}

const struct sampler_method ptrace_method = {
    .number = SYM_SAMPLER_PTRACE,
    .size = sizeof(struct ptrace_sampler),
    .tracker_flags = SYM_TRACKER_POLLED,
    .open = open_ptrace,
    .start = start_ptrace,
    .step = step_ptrace,
    .finish = finish_ptrace,
};
