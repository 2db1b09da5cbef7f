/* One run of a sampler: where its events go, how it sleeps, and when it ends. */
#ifndef SYMTOOL_SAMPLERS_RECORDING_H
#define SYMTOOL_SAMPLERS_RECORDING_H

#include "profile/tracker.h"
#include "samplers/child.h"
#include "samplers/clock.h"

#include <libsym/kit/vector.h>
#include <poll.h>

struct recording;

enum ending {
    ENDING_NONE,
    ENDING_DEADLINE,
    ENDING_SIGNAL,
    ENDING_TARGET_EXITED,
    ENDING_FAILURE,
};

/* Takes an unwound sample, as the tracker's `add` does. */
struct sample_taker {
    int (*add)(void *user, const struct sample *sample, const struct sym_location *locations,
               size_t count);
    void *user;
};

/* A caller's turn on the sampling thread. It comes between batches, once the samples that were
 * taken so far have been pushed: every `interval_ns`, and when there is input on `fd`. */
struct recording_hook {
    void (*call)(void *user, struct recording *recording); /* or NULL */
    void *user;
    uint64_t interval_ns; /* or 0 */
    int fd;               /* or 0 for none. The hook must read what is there. */
    bool paused;          /* its wish, at first */
};

enum hook_owner { HOOK_CLIENT, HOOK_CONTROL, HOOK_COUNT };

struct recording {
    /* The caller sets these. */
    int32_t pid;         /* 0 for a selection, which never exits */
    struct child *child; /* or NULL */
    sym_context *context;
    struct tracker *tracker; /* whose `add` is recording_take() */
    struct profile *profile; /* whose failure ends the recording; or NULL */
    struct sample_taker destination;
    struct recording_hook hooks[HOOK_COUNT];
    uint64_t duration_ns; /* or 0 */
    bool is_shown;        /* as it runs, so samples must not wait long */

    /* While any hook wants a pause, nothing is sampled, but processes are followed. A hook finds
     * its own wish here, and may change it. */
    bool paused;

    struct sample_taker interceptor; /* a sampler's, which passes samples on with recording_add() */
    uint64_t began_ns, hooks_at_ns[HOOK_COUNT];
    enum ending ending;
    int push_error;
    int signal;                /* that ended it */
    bool signal_from_terminal; /* and so reached the child too */
    SYM_VECTOR(struct pollfd) watched;
};

/* Takes over the signals that end a recording, and SIGCHLD, for good. Call it after starting the
 * child and before starting a thread. Says what is wrong and returns an exit status. */
int recording_init(struct recording *recording);
void recording_deinit(struct recording *recording);

/* Starts the clock, and lets the child run. */
void recording_begin(struct recording *recording);

/* Has input on `fd` end a wait. False when memory ran out. */
bool recording_watch(struct recording *recording, int fd);
/* Gives the hooks their turns, and waits for that time, a watched descriptor or a signal, unless
 * they changed `paused`. False once the recording has ended. */
bool recording_wait(struct recording *recording, uint64_t until_ns);

/* Once the sampler has closed: drops the hooks, the profile and the sampler's descriptors, so that
 * recording_wait() waits again, for just the target, the deadline or a signal. */
void recording_outlive_sampler(struct recording *recording);

/* Sleeps until then, whatever the sampler's descriptors have. */
void recording_rest(struct recording *recording, uint64_t until_ns);

/* A failure ends the recording. */
void recording_push(struct recording *recording, const struct event *event);
void recording_push_lost(struct recording *recording, uint64_t time_ns, uint64_t count);
void recording_add(struct recording *recording, const struct sample *sample,
                   const struct sym_location *locations, size_t count);

/* For the tracker's options, with the recording as `user`. */
int recording_take(void *user, const struct sample *sample, const struct sym_location *locations,
                   size_t count);

#endif
