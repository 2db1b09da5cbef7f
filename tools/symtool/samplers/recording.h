/* One run of a sampler: where its events go, how it sleeps, and when it ends. */
#ifndef SYMTOOL_SAMPLERS_RECORDING_H
#define SYMTOOL_SAMPLERS_RECORDING_H

#include "profile/tracker.h"
#include "samplers/child.h"
#include "samplers/clock.h"

#include <libsym/kit/vector.h>
#include <poll.h>

enum ending {
    ENDING_NONE,
    ENDING_DEADLINE,
    ENDING_SIGNAL,
    ENDING_TARGET_EXITED,
    ENDING_PUSH_FAILED,
};

struct recording {
    /* The caller sets these. */
    int32_t pid;
    struct child *child; /* or NULL */
    struct tracker *tracker;
    uint64_t duration_ns; /* or 0 */

    uint64_t began_ns;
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
/* Waits for that time, a watched descriptor or a signal. False once the recording has ended. */
bool recording_wait(struct recording *recording, uint64_t until_ns);

/* A failure ends the recording. */
void recording_push(struct recording *recording, const struct event *event);
void recording_push_lost(struct recording *recording, uint64_t time_ns, uint64_t count);

#endif
