/* The ptrace sampler. At each tick it interrupts the threads that /proc shows as running, captures
 * each when it stops, and unwinds after resuming it. Every thread stays seized meanwhile, so that
 * the kernel reports new threads, children and execs.
 *
 * /proc doesn't tell a thread on a CPU from one that waits for it. So a thread pays for each sample
 * with a period of its CPU time, and is skipped while it is in debt.
 */
#include "cli/messages.h"
#include "samplers/procfs.h"
#include "samplers/sampler.h"
#include "samplers/tracer.h"

#include <errno.h>
#include <libsym/kit/map.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_UNSAMPLED_PERIODS 32 /* CPU time beyond this counts as lost samples */
#define DORMANT_AFTER_NS SECOND_NS
#define DORMANT_CHECKS_PER_TICK 64
#define REPORTS_PER_ROUND 256 /* so that a storm of signals can't hold off the ticks */

struct thread {
    int32_t pid, tid;
    int stat_fd, schedstat_fd;
    struct thread_stat stat;
    uint64_t active_ns; /* when it was last seen to use the CPU */
    uint64_t paid_ns;   /* the CPU time that its samples stand for */
    bool interrupted;
};

struct ptrace_sampler {
    struct sampler base;
    struct recording *recording;
    struct sym_map threads;
    uint64_t ticks;
    unsigned short random[3];
    bool before_exec, warned, paused;
};

static void push(struct ptrace_sampler *self, const struct thread *thread, enum event_type type)
{
    recording_push(self->recording, &(struct event){.type = type,
                                                    .pid = thread->pid,
                                                    .tid = thread->tid,
                                                    .parent_pid = thread->pid,
                                                    .time_ns = clock_now(),
                                                    .name = thread->stat.name});
}

/* ---- Threads --------------------------------------------------------------------------------- */

static void thread_destroy(void *pointer)
{
    struct thread *thread = pointer;
    if (thread->stat_fd >= 0)
        close(thread->stat_fd);
    if (thread->schedstat_fd >= 0)
        close(thread->schedstat_fd);
    free(thread);
}

static struct thread *add_thread(struct ptrace_sampler *self, int32_t pid, int32_t tid)
{
    struct thread *thread = malloc(sizeof *thread);
    if (!thread || !sym_map_put_pointer(&self->threads, tid, thread)) {
        free(thread);
        return NULL;
    }
    *thread = (struct thread){.pid = pid, .tid = tid, .active_ns = clock_now()};
    thread->stat_fd = procfs_open(pid, tid, "stat");
    if (thread->stat_fd < 0 && errno == EMFILE && !self->warned) {
        message_warning("too many open files, so some threads aren't sampled; raise `ulimit -n`");
        self->warned = true;
    }
    thread->schedstat_fd = procfs_open(pid, tid, "schedstat");
    procfs_stat(thread->stat_fd, &thread->stat);
    procfs_cpu_time(thread->schedstat_fd, &thread->paid_ns);
    return thread;
}

static void forget_thread(struct ptrace_sampler *self, int32_t tid)
{
    struct thread *thread = sym_map_get_pointer(&self->threads, tid);
    sym_map_remove(&self->threads, tid);
    if (thread)
        thread_destroy(thread);
}

/* A thread or process that a tracee made is seized by the kernel, and reports a first stop. */
static struct thread *adopt(struct ptrace_sampler *self, int32_t tid)
{
    int32_t pid = (int32_t)procfs_status(tid, tid, "Tgid");
    struct thread *thread = pid > 0 ? add_thread(self, pid, tid) : NULL;
    if (thread)
        push(self, thread, pid == tid ? EVENT_PROCESS : EVENT_FORK);
    return thread;
}

/* Repeats until a listing shows no new thread. Returns the errno if none could be seized. */
static int seize_all(struct ptrace_sampler *self, int32_t pid)
{
    const long options =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    int error = ESRCH;
    size_t at_first = self->threads.count, before;
    do {
        before = self->threads.count;
        id_list tids = {0};
        procfs_threads(pid, &tids);
        for (size_t i = 0; i < tids.count; i++) {
            if (sym_map_get(&self->threads, tids.items[i]))
                continue;
            if (tracer_request(PTRACE_SEIZE, tids.items[i], options))
                error = errno;
            else
                add_thread(self, pid, tids.items[i]);
        }
        sym_vector_free(&tids);
    } while (self->threads.count > before);
    return self->threads.count > at_first ? 0 : error;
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

/* ---- Ticks ----------------------------------------------------------------------------------- */

static bool is_running(struct ptrace_sampler *self, struct thread *thread, uint64_t now)
{
    struct thread_stat stat;
    if (!procfs_stat(thread->stat_fd, &stat))
        return false;
    bool renamed = strcmp(stat.name, thread->stat.name) != 0;
    if (stat.state == 'R' || stat.cpu_ns != thread->stat.cpu_ns)
        thread->active_ns = now;
    thread->stat = stat;
    if (renamed)
        push(self, thread, EVENT_NAME);
    return stat.state == 'R';
}

static void tick(struct ptrace_sampler *self, uint64_t now)
{
    size_t stride = self->threads.count / DORMANT_CHECKS_PER_TICK + 1;
    self->ticks++;
    for (size_t i = 0; i < self->threads.capacity; i++) {
        struct thread *thread = sym_map_pointer_at(&self->threads, i);
        if (!thread || thread->interrupted)
            continue;
        if (thread->active_ns + DORMANT_AFTER_NS < now && (self->ticks + i) % stride)
            continue;
        if (!is_running(self, thread, now))
            continue;
        thread->interrupted = tracer_request(PTRACE_INTERRUPT, thread->tid, 0) == 0;
    }
}

/* The CPU time of a pause is owed no samples. */
static void obey_pause(struct ptrace_sampler *self)
{
    for (size_t i = 0; self->paused && !self->recording->paused && i < self->threads.capacity;
         i++) {
        struct thread *thread = sym_map_pointer_at(&self->threads, i);
        if (thread)
            procfs_cpu_time(thread->schedstat_fd, &thread->paid_ns);
    }
    self->paused = self->recording->paused;
}

/* From half a period to one and a half, so that no periodic work can stay in step. */
static uint64_t next_interval(struct ptrace_sampler *self)
{
    return (uint64_t)((0.5 + erand48(self->random)) * (double)self->base.period_ns);
}

/* ---- Stops ----------------------------------------------------------------------------------- */

static bool pay_for_sample(struct ptrace_sampler *self, struct thread *thread)
{
    uint64_t used, period = self->base.period_ns;
    if (!procfs_cpu_time(thread->schedstat_fd, &used))
        return true;
    if (used < thread->paid_ns)
        return false;
    uint64_t periods = (used - thread->paid_ns) / period;
    uint64_t lost = periods > MAX_UNSAMPLED_PERIODS ? periods - MAX_UNSAMPLED_PERIODS : 0;
    recording_push_lost(self->recording, clock_now(), lost);
    thread->paid_ns += (lost + 1) * period;
    return true;
}

static void resume(const siginfo_t *report)
{
    /* A job-control stop must last until SIGCONT. */
    bool group_stop =
        tracer_stop_event(report) == PTRACE_EVENT_STOP && (report->si_status & 0xff) != SIGTRAP;
    tracer_request(group_stop ? PTRACE_LISTEN : PTRACE_CONT, report->si_pid,
                   tracer_stop_signal(report));
}

static void sample_and_resume(struct ptrace_sampler *self, struct thread *thread,
                              const siginfo_t *report)
{
    sym_process *process = tracker_process(self->recording->tracker, thread->pid);
    struct sym_sample sample = {.size = sizeof sample};
    int error = process ? sym_capture(process, thread->tid, &sample) : SYM_ESRCH;
    resume(report);
    if (error) {
        recording_push_lost(self->recording, clock_now(), 1);
        return;
    }
    recording_push(self->recording, &(struct event){.type = EVENT_SAMPLE,
                                                    .pid = thread->pid,
                                                    .tid = thread->tid,
                                                    .time_ns = sample.time_ns,
                                                    .sample = &sample,
                                                    .weight_ns = self->base.period_ns});
}

/* The thread that execs takes over the ID of the main one. The kernel then refuses requests for
 * that ID until the report has been taken, rather than only peeked at. */
static void handle_exec(struct ptrace_sampler *self, int32_t pid)
{
    siginfo_t taken;
    waitid(P_PID, pid, &taken, WSTOPPED | WNOHANG | __WALL);
    unsigned long former_tid = 0;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid);
    forget_thread(self, (int32_t)former_tid);
    forget_thread(self, pid);
    struct thread *thread = add_thread(self, pid, pid);
    if (thread)
        push(self, thread, self->before_exec ? EVENT_PROCESS : EVENT_EXEC);
    self->before_exec = false;
}

static void handle_stop(struct ptrace_sampler *self, const siginfo_t *report)
{
    struct thread *thread = sym_map_get_pointer(&self->threads, report->si_pid);
    if (tracer_stop_event(report) == PTRACE_EVENT_EXEC) {
        handle_exec(self, report->si_pid);
    } else if (!thread) {
        adopt(self, report->si_pid);
    } else if (thread->interrupted) {
        thread->interrupted = false; /* any stop answers the interrupt */
        if (pay_for_sample(self, thread)) {
            sample_and_resume(self, thread, report);
            return;
        }
    }
    resume(report);
}

static void handle_end(struct ptrace_sampler *self, int32_t tid)
{
    struct child *child = self->recording->child;
    siginfo_t end;
    if (child && tid == child->pid)
        child_has_ended(child);
    else
        waitid(P_PID, tid, &end, WEXITED | WNOHANG | __WALL);
    const struct thread *thread = sym_map_get_pointer(&self->threads, tid);
    if (thread)
        push(self, thread, EVENT_EXIT);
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

static int trace(void *user)
{
    struct ptrace_sampler *self = user;
    int32_t pid = self->base.options.pid;
    int error = seize_all(self, pid);
    if (error)
        return message_process_error(pid, error == ESRCH ? SYM_ESRCH : SYM_EPERM);
    if (!self->before_exec)
        recording_push(self->recording, &(struct event){.type = EVENT_PROCESS, .pid = pid});
    seize_descendants(self, pid);
    recording_begin(self->recording);

    uint64_t next_tick = clock_now() + next_interval(self);
    for (bool idle = true; recording_wait(self->recording, idle ? next_tick : 0);) {
        uint64_t now = clock_now();
        obey_pause(self);
        if (now >= next_tick) {
            if (!self->before_exec && !self->paused)
                tick(self, now);
            next_tick = SYM_MAX(next_tick, now - self->base.period_ns) + next_interval(self);
        }
        idle = handle_reports(self);
    }
    return STATUS_OK;
}

static bool open_ptrace(struct sampler *sampler, struct sym_text *problem)
{
    return tracer_may_stop(sampler->options.pid, problem);
}

static int run_ptrace(struct sampler *sampler, struct recording *recording)
{
    struct ptrace_sampler *self = (struct ptrace_sampler *)sampler;
    uint64_t seed = clock_now();
    memcpy(self->random, &seed, sizeof self->random);
    self->recording = recording;
    self->before_exec = sampler->options.before_exec;
    return tracer_run(trace, self);
}

static void close_ptrace(struct sampler *sampler)
{
    sym_map_free_with(&((struct ptrace_sampler *)sampler)->threads, thread_destroy);
}

const struct sampler_type ptrace_sampler = {
    .name = "ptrace",
    .size = sizeof(struct ptrace_sampler),
    .open = open_ptrace,
    .run = run_ptrace,
    .close = close_ptrace,
};
