#include "cli/stall.h"

#include "cli/command.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#define TICK_NS (100 * SYM_MILLISECOND_NS)
#define PATIENCE_NS (2 * SYM_SECOND_NS)
#define FATAL_TICKS 50

#ifndef sigev_notify_thread_id /* which older versions of glibc lack */
#define sigev_notify_thread_id _sigev_un._tid
#endif

static sigset_t endings;
static atomic_bool enabled, told_to_end, gave_up;
static atomic_int fatal_ticks;

/* The Ctrl-C that ends a recording doesn't count, since it also reaches a pager that is still being
 * read. A second one stays pending. */
static bool is_to_end(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (int signal = 1; signal <= SIGTERM; signal++)
        if (sigismember(&endings, signal) == 1 && sigismember(&pending, signal) == 1)
            return true;
    return told_to_end;
}

void stall_note_signal(int signal)
{
    if (signal != SIGINT)
        told_to_end = true;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    int error = errno;
    if (info->si_code == SI_TIMER && info->si_value.sival_int && is_to_end() &&
        ++fatal_ticks > FATAL_TICKS)
        _exit(STATUS_FAILED);
    errno = error;
}

void stall_init(const sigset_t *ending_signals)
{
    endings = *ending_signals;
    const struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO};
    enabled = !sigaction(SIGRTMIN, &action, NULL);
}

static void start(struct stall_timer *timer, bool is_fatal)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGRTMIN,
                             .sigev_value.sival_int = is_fatal};
    event.sigev_notify_thread_id = gettid();
    timer->is_set = !timer_create(CLOCK_MONOTONIC, &event, &timer->id);
    if (!timer->is_set)
        return;
    sigset_t tick;
    sigemptyset(&tick);
    sigaddset(&tick, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &tick, &timer->old_mask);
    timer_settime(timer->id, 0, &(struct itimerspec){sym_timespec(TICK_NS), sym_timespec(TICK_NS)},
                  NULL);
}

void stall_timer_start(struct stall_timer *timer, int fd)
{
    *timer = (struct stall_timer){0};
    struct stat status;
    if (enabled && !fstat(fd, &status) && !S_ISREG(status.st_mode))
        start(timer, false);
}

void stall_timer_start_fatal(struct stall_timer *timer)
{
    *timer = (struct stall_timer){0};
    if (enabled)
        start(timer, true);
}

void stall_timer_stop(struct stall_timer *timer)
{
    if (!timer->is_set)
        return;
    timer_delete(timer->id);
    pthread_sigmask(SIG_SETMASK, &timer->old_mask, NULL);
    timer->is_set = false;
}

/* Patience runs out only once, or each line of the summary would wait as long again. */
bool stall_has_lasted(struct stall_timer *timer, bool wrote_some)
{
    if (wrote_some || !timer->is_set || !is_to_end()) {
        timer->since_ns = 0;
        return false;
    }
    uint64_t now = sym_now_ns();
    if (!timer->since_ns)
        timer->since_ns = now;
    if (now - timer->since_ns < (gave_up ? TICK_NS / 2 : PATIENCE_NS))
        return false;
    gave_up = true;
    return true;
}
