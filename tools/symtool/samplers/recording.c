#include "samplers/recording.h"

#include "cli/messages.h"
#include "cli/stall.h"
#include "profile/profile.h"
#include "samplers/procfs.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first of the watched descriptors, of which the recording owns those before the hooks'. */
enum { WATCHED_SIGNALS, WATCHED_TARGET, WATCHED_HOOK, WATCHED_FIXED = WATCHED_HOOK + HOOK_COUNT };

int recording_init(struct recording *recording)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    stall_init(&signals);
    sigaddset(&signals, SIGCHLD);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel discards a child's status */
    sigprocmask(SIG_BLOCK, &signals, NULL);

    if (!sym_vector_reserve(&recording->watched, WATCHED_FIXED))
        return message_out_of_memory();
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return message_error("can't wait for signals: %s; raise `ulimit -n`", strerror(errno));
    recording_watch(recording, fd);
    /* Before Linux 5.3 this fails, and poll ignores the -1. */
    bool foreign = recording->pid && !recording->child;
    recording_watch(recording, foreign ? (int)syscall(SYS_pidfd_open, recording->pid, 0) : -1);
    for (const struct recording_hook *hook = recording->hooks; hook < recording->hooks + HOOK_COUNT;
         hook++) {
        recording_watch(recording, hook->call && hook->fd ? hook->fd : -1);
        recording->paused |= hook->paused;
    }
    return STATUS_OK;
}

void recording_deinit(struct recording *recording)
{
    for (size_t i = 0; i < SYM_MIN(recording->watched.count, WATCHED_HOOK); i++)
        if (recording->watched.items[i].fd >= 0)
            close(recording->watched.items[i].fd);
    sym_vector_free(&recording->watched);
}

void recording_begin(struct recording *recording)
{
    recording->began_ns = clock_now();
    for (size_t i = 0; i < HOOK_COUNT; i++)
        recording->hooks_at_ns[i] = recording->began_ns + recording->hooks[i].interval_ns;
    if (recording->child)
        child_release(recording->child);
}

bool recording_watch(struct recording *recording, int fd)
{
    return sym_vector_push(&recording->watched, (struct pollfd){.fd = fd, .events = POLLIN});
}

static void end(struct recording *recording, enum ending ending)
{
    if (!recording->ending)
        recording->ending = ending;
}

static void take_signals(struct recording *recording)
{
    struct signalfd_siginfo taken[4];
    ssize_t length = read(recording->watched.items[WATCHED_SIGNALS].fd, taken, sizeof taken);
    for (ssize_t i = 0; i < length / (ssize_t)sizeof *taken; i++) {
        if (taken[i].ssi_signo == SIGCHLD)
            continue;
        stall_note_signal((int)taken[i].ssi_signo);
        if (recording->signal)
            continue;
        recording->signal = (int)taken[i].ssi_signo;
        recording->signal_from_terminal = taken[i].ssi_code == SI_KERNEL;
        end(recording, ENDING_SIGNAL);
    }
}

static bool target_has_exited(const struct recording *recording)
{
    if (recording->child)
        return child_has_ended(recording->child);
    if (!recording->pid)
        return false;
    const struct pollfd *target = &recording->watched.items[WATCHED_TARGET];
    return target->fd >= 0 ? target->revents != 0 : !procfs_live_thread(recording->pid);
}

/* Returns the time by which the wait must end for the hook's sake. */
static uint64_t call_hook(struct recording *recording, size_t index)
{
    struct recording_hook *hook = &recording->hooks[index];
    uint64_t now = clock_now(), *at_ns = &recording->hooks_at_ns[index];
    bool due = hook->interval_ns && now >= *at_ns;
    if (due)
        *at_ns = now + hook->interval_ns;
    if (due || recording->watched.items[WATCHED_HOOK + index].revents) {
        recording->paused = hook->paused;
        hook->call(hook->user, recording);
        hook->paused = recording->paused;
    }
    return hook->interval_ns ? *at_ns : UINT64_MAX;
}

static uint64_t call_hooks(struct recording *recording)
{
    bool was_paused = recording->paused, paused = false;
    uint64_t until_ns = UINT64_MAX;
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        uint64_t due_ns = recording->hooks[i].call ? call_hook(recording, i) : UINT64_MAX;
        until_ns = SYM_MIN(until_ns, due_ns);
        paused |= recording->hooks[i].paused;
    }
    recording->paused = paused;
    return paused == was_paused ? until_ns : 0;
}

static void poll_until(struct recording *recording, size_t count, uint64_t until_ns)
{
    uint64_t now = clock_now();
    struct timespec timeout = timespec_of(until_ns > now ? until_ns - now : 0);
    ppoll(recording->watched.items, count, &timeout, NULL);
}

void recording_rest(struct recording *recording, uint64_t until_ns)
{
    poll_until(recording, WATCHED_FIXED, until_ns);
}

bool recording_wait(struct recording *recording, uint64_t until_ns)
{
    if (recording->ending)
        return false;
    uint64_t deadline =
        recording->duration_ns ? recording->began_ns + recording->duration_ns : UINT64_MAX;
    uint64_t hook_ns = call_hooks(recording);
    until_ns = SYM_MIN(until_ns, hook_ns);
    until_ns = SYM_MIN(until_ns, deadline);
    /* A tracer may have reaped the child, and then no signal is left to end the wait. */
    if (!recording->child || !recording->child->reaped)
        poll_until(recording, recording->watched.count, until_ns);

    if (recording->watched.items[WATCHED_SIGNALS].revents)
        take_signals(recording);
    if (target_has_exited(recording))
        end(recording, ENDING_TARGET_EXITED);
    if (clock_now() >= deadline)
        end(recording, ENDING_DEADLINE);
    if (recording->profile && profile_error(recording->profile))
        end(recording, ENDING_FAILURE);
    return !recording->ending;
}

void recording_outlive_sampler(struct recording *recording)
{
    recording->ending = recording->signal ? ENDING_SIGNAL : ENDING_NONE;
    recording->profile = NULL;
    recording->watched.count = WATCHED_FIXED;
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        recording->hooks[i] = (struct recording_hook){0};
        recording->watched.items[WATCHED_HOOK + i] = (struct pollfd){.fd = -1};
    }
}

void recording_push(struct recording *recording, const struct event *event)
{
    if (!recording->push_error)
        recording->push_error = tracker_push(recording->tracker, event);
    if (recording->push_error)
        end(recording, ENDING_FAILURE);
}

void recording_add(struct recording *recording, const struct sample *sample,
                   const struct sym_location *locations, size_t count)
{
    const struct sample_taker *taker = &recording->destination;
    if (!recording->push_error)
        recording->push_error = taker->add(taker->user, sample, locations, count);
    if (recording->push_error)
        end(recording, ENDING_FAILURE);
}

int recording_take(void *user, const struct sample *sample, const struct sym_location *locations,
                   size_t count)
{
    const struct recording *recording = user;
    const struct sample_taker *taker =
        recording->interceptor.add ? &recording->interceptor : &recording->destination;
    return taker->add(taker->user, sample, locations, count);
}

void recording_push_lost(struct recording *recording, uint64_t time_ns, uint64_t count)
{
    if (count)
        recording_push(recording,
                       &(struct event){.type = EVENT_LOST, .time_ns = time_ns, .count = count});
}
