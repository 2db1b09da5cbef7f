/* The ticker says when to look, each thread's activity whether to stop it, and the ledger what its
 * sample counts for. */
#include "sampler/ptrace/stops.h"

#include "sampler/ptrace/tracer.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define TICKS_AWAITED 8       /* for a moment with no stop under way, in which to change CPUs */
#define LATE_TICKS_PER_LOOK 8 /* at idle threads, lest they starve where no tick is punctual */
#define DORMANT_AFTER_NS (10 * SYM_SECOND_NS)
#define DORMANT_CHECKS_PER_TICK 128
/* A process that is seized as it execs gains no privileges from a set-user-ID file, and most execs
 * come this soon after a fork. */
#define NEWBORN_CPU_NS SYM_MILLISECOND_NS

/* ---- Threads --------------------------------------------------------------------------------- */

static void destroy_thread(void *pointer)
{
    struct stoppable *thread = pointer;
    activity_deinit(&thread->activity);
    free(thread);
}

struct stoppable *stops_find(const struct stops *stops, int32_t tid)
{
    return sym_map_get_pointer(&stops->threads, tid);
}

struct stoppable *stops_add(struct stops *stops, int32_t pid, int32_t tid)
{
    struct stoppable *thread = stops_find(stops, tid);
    if (thread)
        return thread;
    if (!(thread = calloc(1, sizeof *thread)))
        return NULL;
    if (!activity_init(&thread->activity, pid, tid) ||
        !sym_map_put_pointer(&stops->threads, tid, thread)) {
        stops->out_of_files |= errno == EMFILE;
        destroy_thread(thread);
        return NULL;
    }
    thread->active_ns = sym_now_ns();
    account_open(&thread->account, thread->activity.times.cpu_ns);
    return thread;
}

static void charge(struct stops *stops, struct stoppable *thread)
{
    ledger_charge(&stops->ledger, &thread->account, thread->activity.times.cpu_ns);
}

static void settle(struct stops *stops, struct stoppable *thread)
{
    activity_read_times(&thread->activity);
    stops->out_of_files |= thread->activity.out_of_files;
    if (stops->paused || thread->refused) {
        account_open(&thread->account, thread->activity.times.cpu_ns);
        return;
    }
    charge(stops, thread);
    ledger_settle(&stops->ledger, &thread->account);
}

static void count_lost(struct stops *stops)
{
    stops->sampler->lost += ledger_take_lost(&stops->ledger);
}

static void settle_all(struct stops *stops)
{
    for (size_t i = 0; i < stops->threads.capacity; i++) {
        struct stoppable *thread = sym_map_pointer_at(&stops->threads, i);
        if (thread)
            settle(stops, thread);
    }
}

void stops_remove(struct stops *stops, int32_t tid)
{
    struct stoppable *thread = stops_find(stops, tid);
    if (!thread)
        return;
    settle(stops, thread);
    stops->awaited -= thread->interrupted;
    sym_map_remove(&stops->threads, tid);
    destroy_thread(thread);
}

void stops_init(struct stops *stops)
{
    ticker_init(&stops->ticker, stops->sampler->period_ns);
    ledger_init(&stops->ledger, stops->sampler->period_ns, ~sym_now_ns());
    stops->paused = stops->sampler->paused;
}

void stops_finish(struct stops *stops)
{
    settle_all(stops);
    count_lost(stops);
    sym_map_free_with(&stops->threads, destroy_thread);
    sym_vector_free(&stops->chosen);
    ticker_deinit(&stops->ticker);
}

/* ---- Ticks ----------------------------------------------------------------------------------- */

/* Where fair ticks are too rare to meet a thread, it is sampled where it was preempted. */
static bool is_worth_a_stop(const struct stops *stops, const struct stoppable *thread,
                            const struct tick *tick)
{
    const struct activity *activity = &thread->activity;
    if (thread->seen < ACTIVITY_QUEUED)
        return false;
    if (!stops->seized && activity->tid == activity->pid && activity->times.cpu_ns < NEWBORN_CPU_NS)
        return false;
    bool fair =
        thread->seen == ACTIVITY_RUNNING || (thread->seen == ACTIVITY_DISPLACED && tick->one_cpu);
    return (tick->punctual && fair) || !tick->precise ||
           ledger_is_starved(&stops->ledger, &thread->account);
}

static void interrupt(struct stops *stops, struct stoppable *thread)
{
    int32_t pid = thread->activity.pid, tid = thread->activity.tid;
    if (stops->seized || !tracer_request(PTRACE_SEIZE, tid, 0))
        thread->interrupted = !tracer_request(PTRACE_INTERRUPT, tid, 0);
    else
        thread->refused = procfs_thread_lives(pid, tid);
    stops->awaited += thread->interrupted;
}

/* All looks come before any interrupt, since a stop hands its CPU to a thread that was queued. */
static void interrupt_running(struct stops *stops, const struct tick *tick)
{
    uint64_t now = sym_now_ns();
    size_t stride = stops->threads.count / DORMANT_CHECKS_PER_TICK + 1;
    unsigned running = 0, displaced = 0;
    stops->ticks++;
    stops->chosen.count = 0;
    for (size_t i = 0; i < stops->threads.capacity; i++) {
        struct stoppable *thread = sym_map_pointer_at(&stops->threads, i);
        if (!thread || thread->interrupted || thread->refused)
            continue;
        if (thread->active_ns + DORMANT_AFTER_NS < now && (stops->ticks + i) % stride)
            continue;
        if (!tick->punctual && thread->seen == ACTIVITY_IDLE && stops->ticks % LATE_TICKS_PER_LOOK)
            continue;
        thread->seen = activity_look(&thread->activity, tick->arrived_ns);
        charge(stops, thread);
        running += thread->seen == ACTIVITY_RUNNING;
        displaced += thread->seen == ACTIVITY_DISPLACED;
        if (thread->seen != ACTIVITY_IDLE)
            thread->active_ns = now;
        thread->slept |= thread->seen != ACTIVITY_IDLE && thread->activity.slept;
        if (is_worth_a_stop(stops, thread, tick) ||
            (thread->seen == ACTIVITY_GONE && !stops->seized))
            sym_vector_push(&stops->chosen, thread->activity.tid);
    }
    for (size_t i = 0; i < stops->chosen.count; i++) {
        struct stoppable *thread = stops_find(stops, stops->chosen.items[i]);
        if (thread->seen == ACTIVITY_GONE)
            stops_remove(stops, stops->chosen.items[i]);
        else
            interrupt(stops, thread);
    }
    if (tick->punctual)
        ticker_note(&stops->ticker, running, displaced);
}

void stops_begin_step(struct stops *stops)
{
    if (stops->paused != stops->sampler->paused) {
        settle_all(stops); /* the CPU time of a pause is owed no samples */
        stops->paused = stops->sampler->paused;
    }
    struct tick tick;
    if (stops->ticking && !stops->paused && ticker_take(&stops->ticker, &tick))
        interrupt_running(stops, &tick);
    count_lost(stops);
}

uint64_t stops_end_step(struct stops *stops)
{
    stops->sampler->expects_stops = stops->seized || stops->awaited;
    stops->ticking = stops->threads.count && !stops->paused;
    if (!stops->ticking)
        return UINT64_MAX;
    if (!stops->awaited || stops->ticks % TICKS_AWAITED == 0)
        ticker_move(&stops->ticker);
    return ticker_prepare(&stops->ticker);
}

/* ---- Stops ----------------------------------------------------------------------------------- */

/* A queued thread in a system call may only have woken there, unless it hasn't slept at all. */
static bool stopped_at_work(struct stoppable *thread)
{
    struct activity *activity = &thread->activity;
    return !activity_blocked_before_stop(activity) &&
           (thread->seen >= ACTIVITY_DISPLACED || !activity->slept ||
            activity_in_user_mode(activity));
}

static void resume(const struct stops *stops, const siginfo_t *report)
{
    /* A job-control stop must last until SIGCONT. */
    int request = !stops->seized                 ? PTRACE_DETACH
                  : tracer_is_group_stop(report) ? PTRACE_LISTEN
                                                 : PTRACE_CONT;
    tracer_request(request, report->si_pid, tracer_stop_signal(report));
}

void stops_answer(struct stops *stops, const siginfo_t *report, sym_process *process)
{
    struct stoppable *thread = stops_find(stops, report->si_pid);
    uint64_t count = 0;
    if (thread)
        thread->had_signal |= tracer_stop_signal(report) || tracer_is_group_stop(report);
    if (thread && thread->interrupted) {
        thread->interrupted = false; /* any stop answers the interrupt */
        stops->awaited--;
        tracer_undo_interruption(report, stops->seized && !thread->had_signal);
        ticker_note_stop(&stops->ticker, thread->slept);
        thread->slept = false;
        if (stopped_at_work(thread) && !stops->paused) {
            charge(stops, thread);
            count = ledger_pay(&stops->ledger, &thread->account);
        }
    }
    struct sym_sample sample = {.size = sizeof sample};
    struct thread_stat stat;
    bool captured = count && process && activity_read_stat(&thread->activity, &stat) &&
                    !sym_capture(process, report->si_pid, &sample);
    resume(stops, report);
    if (!captured) {
        stops->sampler->lost += count;
        return;
    }
    sampler_push(stops->sampler,
                 (struct sym_event){.type = SYM_EVENT_SAMPLE,
                                    .pid = thread->activity.pid,
                                    .tid = thread->activity.tid,
                                    .time_ns = sample.time_ns,
                                    .name = stat.name,
                                    .sample = &sample,
                                    .count = count,
                                    .weight_ns = count * stops->sampler->period_ns});
}

/* The target may be the caller's child, whose exit status is the caller's to take. */
bool stops_reap(struct stops *stops, int32_t tid)
{
    siginfo_t end;
    stops_remove(stops, tid);
    if (tid == stops->sampler->options.pid)
        stops->sampler->target_ended = true;
    else
        waitid(P_PID, tid, &end, WEXITED | WNOHANG | __WALL | __WNOTHREAD);
    return !stops->sampler->target_ended;
}
