#include "samplers/supervisor.h"

#include "cli/messages.h"

#include <fcntl.h>
#include <unistd.h>

#define CHILD_PATIENCE_NS (5 * SECOND_NS)
#define RELAY_INTERVAL_NS (10 * MILLISECOND_NS)

int supervisor_ask_to_end(const struct recording *recording)
{
    int signal = recording->signal ? recording->signal : SIGTERM;
    if (child_has_ended(recording->child))
        return recording->signal;
    /* A script's background job ignores SIGINT, and the child has inherited that. */
    struct sigaction inherited;
    bool ignored = !sigaction(signal, NULL, &inherited) && inherited.sa_handler == SIG_IGN;
    if (ignored)
        signal = SIGTERM;
    if (ignored || !recording->signal_from_terminal)
        child_signal(recording->child, signal);
    return signal;
}

/* A command would block on a full FIFO, and die of SIGPIPE on a closed one. */
static void discard_input(int fd)
{
    char bytes[1 << 16];
    if (fd >= 0)
        (void)!read(fd, bytes, sizeof bytes);
}

int supervisor_wait(struct recording *recording, const char *fifo, void (*relay)(void *user),
                    void *user)
{
    struct child *child = recording->child;
    recording_outlive_sampler(recording);
    if (recording_wait(recording, 0))
        message_info("the recording has stopped, but %s runs on; waiting for it to end",
                     child->program);
    /* As a writer too, so that the FIFO doesn't hang up between the command's writes. */
    int input = fifo ? open(fifo, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    recording_watch(recording, input);
    while (recording_wait(recording, clock_now() + (relay ? RELAY_INTERVAL_NS : SECOND_NS))) {
        discard_input(input);
        if (relay)
            relay(user);
    }
    if (input >= 0)
        close(input);
    return supervisor_ask_to_end(recording);
}

int supervisor_collect(struct child *child, int signal)
{
    uint64_t deadline = clock_now() + CHILD_PATIENCE_NS;
    while (!child_has_ended(child) && clock_now() < deadline)
        clock_sleep_until(clock_now() + 5 * MILLISECOND_NS);
    if (!child->reaped) {
        message_warning("%s goes on running; to end it, run: kill -KILL %d", child->program,
                        child->pid);
        return STATUS_OK;
    }
    int status = child_status(child);
    return signal && status == STATUS_SIGNALLED + signal ? STATUS_OK : status;
}
