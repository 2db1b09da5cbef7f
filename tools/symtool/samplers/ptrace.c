/* The ptrace sampler. It samples every thread by stops, and keeps each seized meanwhile, so that
 * the kernel reports new threads, children and execs. */
#include "cli/messages.h"
#include "samplers/sampler.h"
#include "samplers/stops.h"
#include "samplers/tracer.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

struct ptrace_sampler {
    struct sampler base;
    struct recording *recording;
    struct stops stops;
    struct sym_map tracees; /* the PID of each TID */
    bool before_exec;
};

static int32_t pid_of(const struct ptrace_sampler *self, int32_t tid)
{
    return (int32_t)sym_map_get(&self->tracees, tid);
}

static void push(struct ptrace_sampler *self, int32_t tid, enum event_type type)
{
    int32_t pid = pid_of(self, tid);
    struct thread_stat stat;
    bool named = type != EVENT_EXIT && procfs_thread_stat(pid, tid, &stat);
    recording_push(self->recording, &(struct event){.type = type,
                                                    .pid = pid,
                                                    .tid = tid,
                                                    .parent_pid = pid,
                                                    .time_ns = clock_now(),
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
    if (pid > 0 && add_thread(self, pid, tid))
        push(self, tid, pid == tid ? EVENT_PROCESS : EVENT_FORK);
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
            recording_push(self->recording,
                           &(struct event){.type = EVENT_PROCESS, .pid = pids.items[i]});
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
    enum event_type type = self->before_exec ? EVENT_PROCESS : EVENT_EXEC;
    self->before_exec = false;
    if (add_thread(self, pid, pid))
        push(self, pid, type);
}

static void handle_stop(struct ptrace_sampler *self, const siginfo_t *report)
{
    int32_t tid = report->si_pid;
    if (tracer_stop_event(report) == PTRACE_EVENT_EXEC)
        handle_exec(self, tid);
    else if (!pid_of(self, tid))
        adopt(self, tid);
    stops_answer(&self->stops, report,
                 tracker_process(self->recording->tracker, pid_of(self, tid)));
}

static void handle_end(struct ptrace_sampler *self, int32_t tid)
{
    stops_reap(&self->stops, tid);
    if (pid_of(self, tid))
        push(self, tid, EVENT_EXIT);
    forget_thread(self, tid);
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
        else
            handle_end(self, report.si_pid);
    }
    return false;
}

static int seize_and_sample(struct ptrace_sampler *self)
{
    int32_t pid = self->base.options.pid;
    int error = seize_all(self, pid);
    if (error == EMFILE)
        return message_error("too many open files; raise `ulimit -n`");
    if (error)
        return message_process_error(pid, error == ESRCH ? SYM_ESRCH : SYM_EPERM);
    if (!self->before_exec)
        recording_push(self->recording, &(struct event){.type = EVENT_PROCESS, .pid = pid});
    seize_descendants(self, pid);
    recording_begin(self->recording);
    bool idle = true;
    while (stops_wait(&self->stops, idle ? clock_now() + SECOND_NS : 0))
        idle = handle_reports(self);
    return STATUS_OK;
}

static int trace(void *user)
{
    struct ptrace_sampler *self = user;
    stops_init(&self->stops);
    int status = seize_and_sample(self);
    stops_finish(&self->stops);
    return status;
}

static bool open_ptrace(struct sampler *sampler, struct sym_text *problem)
{
    return tracer_may_stop(sampler->options.pid, problem);
}

static int run_ptrace(struct sampler *sampler, struct recording *recording)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    self->recording = recording;
    self->stops =
        (struct stops){.recording = recording, .period_ns = sampler->period_ns, .seized = true};
    self->before_exec = sampler->options.before_exec;
    int status = tracer_run(trace, self);
    if (self->stops.out_of_files)
        message_warning("too many open files, so some threads weren't sampled; raise `ulimit -n`");
    return status;
}

static void close_ptrace(struct sampler *sampler)
{
    sym_map_free(&((struct ptrace_sampler *)sampler)->tracees);
}

const struct sampler_type ptrace_sampler = {
    .name = "ptrace",
    .size = sizeof(struct ptrace_sampler),
    .open = open_ptrace,
    .run = run_ptrace,
    .close = close_ptrace,
};
