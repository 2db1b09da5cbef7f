/* How a session sleeps, whose turn it is when it wakes, and when it ends. */
#ifndef SYMTOOL_RECORD_EVENT_LOOP_H
#define SYMTOOL_RECORD_EVENT_LOOP_H

#include <libsym/kit/clock.h>
#include <poll.h>
#include <stdbool.h>

enum ending {
    ENDING_NONE,
    ENDING_DEADLINE,
    ENDING_SIGNAL,
    ENDING_TARGET_EXITED,
    ENDING_FAILURE,
};

/* A turn on the sampling thread. It comes between batches, once the samples that were taken so far
 * have been added: every `interval_ns`, and when there is input on `fd`. */
struct loop_hook {
    bool (*call)(void *user, bool paused); /* takes and returns its own wish; or NULL */
    void *user;
    uint64_t interval_ns; /* or 0 */
    int fd;               /* or 0 for none. The hook must read what is there. */
    bool paused;          /* its wish, at first */
};

enum hook_owner { HOOK_CLIENT, HOOK_CONTROL, HOOK_COUNT };

struct event_loop {
    /* The caller sets these two. */
    struct loop_hook hooks[HOOK_COUNT];
    uint64_t duration_ns; /* or 0 */

    enum ending ending;
    int signal;                /* that ended it */
    bool signal_from_terminal; /* and so reached the child too */
    int signals;               /* a signalfd, or 0 */
    uint64_t began_ns, hooks_at_ns[HOOK_COUNT];
    bool hooks_have_input[HOOK_COUNT];
};

/* Takes over the signals that end a recording, for good. Call it after starting the child and
 * before starting a thread. Says what is wrong and returns an exit status. */
int event_loop_init(struct event_loop *loop);
void event_loop_deinit(struct event_loop *loop);

/* Starts the clock. */
void event_loop_begin(struct event_loop *loop);
/* The first ending counts. */
void event_loop_end(struct event_loop *loop, enum ending ending);

/* Waits for input on `fd`, which may be -1, for that time, for a hook's turn or for the end. */
void event_loop_wait(struct event_loop *loop, int fd, uint64_t until_ns);
/* Calls those whose turn it is. */
void event_loop_call_hooks(struct event_loop *loop);
/* Whether any hook wants a pause. */
bool event_loop_is_paused(const struct event_loop *loop);

/* Once the sampler has closed: drops the hooks, and takes back any ending but a signal. */
void event_loop_restart(struct event_loop *loop);

#endif
