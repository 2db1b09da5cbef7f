#include "record/supervisor.h"

#include "cli/messages.h"

#include <fcntl.h>
#include <unistd.h>

#define CHILD_PATIENCE_NS (5 * SYM_SECOND_NS)
#define RELAY_INTERVAL_NS (10 * SYM_MILLISECOND_NS)
#define LOOK_INTERVAL_NS (100 * SYM_MILLISECOND_NS)

int supervisor_ask_to_end(struct child *child, const struct event_loop *loop)
{
    int signal = loop->signal ? loop->signal : SIGTERM;
    if (child_has_ended(child))
        return loop->signal;
    /* A script's background job ignores SIGINT, and the child has inherited that. */
    struct sigaction inherited;
    bool ignored = !sigaction(signal, NULL, &inherited) && inherited.sa_handler == SIG_IGN;
    if (ignored)
        signal = SIGTERM;
    if (ignored || !loop->signal_from_terminal)
        child_signal(child, signal);
    return signal;
}

/* A command would block on a full FIFO, and die of SIGPIPE on a closed one. */
static void discard_input(int fd)
{
    char bytes[1 << 16];
    if (fd >= 0)
        (void)!read(fd, bytes, sizeof bytes);
}

static bool runs_on(struct child *child, struct event_loop *loop, int input, uint64_t wait_ns)
{
    if (!loop->ending)
        event_loop_wait(loop, input, sym_now_ns() + wait_ns);
    return !loop->ending && !child_has_ended(child);
}

int supervisor_wait(struct child *child, struct event_loop *loop, const char *fifo,
                    void (*relay)(void *user), void *user)
{
    event_loop_restart(loop);
    if (runs_on(child, loop, -1, 0))
        message_info("the recording has stopped, but %s runs on; waiting for it to end",
                     child->program);
    /* As a writer too, so that the FIFO doesn't hang up between the command's writes. */
    int input = fifo ? open(fifo, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    while (runs_on(child, loop, input, relay ? RELAY_INTERVAL_NS : LOOK_INTERVAL_NS)) {
        discard_input(input);
        if (relay)
            relay(user);
    }
    if (input >= 0)
        close(input);
    return supervisor_ask_to_end(child, loop);
}

int supervisor_collect(struct child *child, int signal)
{
    uint64_t deadline = sym_now_ns() + CHILD_PATIENCE_NS;
    while (!child_has_ended(child) && sym_now_ns() < deadline)
        sym_sleep_until(sym_now_ns() + 5 * SYM_MILLISECOND_NS);
    if (!child->reaped) {
        message_warning("%s goes on running; to end it, run: kill -KILL %d", child->program,
                        child->pid);
        return STATUS_OK;
    }
    int status = child_status(child);
    return signal && status == STATUS_SIGNALLED + signal ? STATUS_OK : status;
}
