#include "record/event_loop.h"

#include "cli/messages.h"
#include "cli/stall.h"

#include <errno.h>
#include <libsym/kit/vector.h>
#include <sys/signalfd.h>
#include <unistd.h>

int event_loop_init(struct event_loop *loop)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    stall_init(&signals);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel discards a child's status */
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return message_error("can't wait for signals: %s; raise `ulimit -n`", strerror(errno));
    loop->signals = fd;
    return STATUS_OK;
}

void event_loop_deinit(struct event_loop *loop)
{
    if (loop->signals)
        close(loop->signals);
}

void event_loop_begin(struct event_loop *loop)
{
    loop->began_ns = sym_now_ns();
    for (size_t i = 0; i < HOOK_COUNT; i++)
        loop->hooks_at_ns[i] = loop->began_ns + loop->hooks[i].interval_ns;
}

void event_loop_end(struct event_loop *loop, enum ending ending)
{
    if (!loop->ending)
        loop->ending = ending;
}

static void take_signals(struct event_loop *loop)
{
    struct signalfd_siginfo taken[4];
    ssize_t length = read(loop->signals, taken, sizeof taken);
    for (ssize_t i = 0; i < length / (ssize_t)sizeof *taken; i++) {
        stall_note_signal((int)taken[i].ssi_signo);
        if (loop->signal)
            continue;
        loop->signal = (int)taken[i].ssi_signo;
        loop->signal_from_terminal = taken[i].ssi_code == SI_KERNEL;
        event_loop_end(loop, ENDING_SIGNAL);
    }
}

void event_loop_wait(struct event_loop *loop, int fd, uint64_t until_ns)
{
    enum { WATCHED_SIGNALS = HOOK_COUNT, WATCHED_CALLERS, WATCHED_COUNT };
    struct pollfd watched[WATCHED_COUNT] = {
        [WATCHED_SIGNALS] = {loop->signals, POLLIN}, [WATCHED_CALLERS] = {fd, POLLIN}};
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        const struct loop_hook *hook = &loop->hooks[i];
        watched[i] = (struct pollfd){hook->fd ?: -1, POLLIN};
        if (hook->interval_ns)
            until_ns = SYM_MIN(until_ns, loop->hooks_at_ns[i]);
    }
    uint64_t deadline_ns = loop->duration_ns ? loop->began_ns + loop->duration_ns : UINT64_MAX;
    struct timespec timeout = sym_time_until(SYM_MIN(until_ns, deadline_ns));
    ppoll(watched, WATCHED_COUNT, &timeout, NULL);

    for (size_t i = 0; i < HOOK_COUNT; i++)
        loop->hooks_have_input[i] = watched[i].revents;
    if (watched[WATCHED_SIGNALS].revents)
        take_signals(loop);
    if (sym_now_ns() >= deadline_ns)
        event_loop_end(loop, ENDING_DEADLINE);
}

void event_loop_call_hooks(struct event_loop *loop)
{
    uint64_t now = sym_now_ns();
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        struct loop_hook *hook = &loop->hooks[i];
        bool due = hook->interval_ns && now >= loop->hooks_at_ns[i];
        if (due)
            loop->hooks_at_ns[i] = now + hook->interval_ns;
        if (due || loop->hooks_have_input[i])
            hook->paused = hook->call(hook->user, hook->paused);
    }
}

bool event_loop_is_paused(const struct event_loop *loop)
{
    return loop->hooks[HOOK_CLIENT].paused || loop->hooks[HOOK_CONTROL].paused;
}

void event_loop_restart(struct event_loop *loop)
{
    loop->ending = loop->signal ? ENDING_SIGNAL : ENDING_NONE;
    memset(loop->hooks, 0, sizeof loop->hooks);
}
