/* What becomes of the recorded command when its recording ends. */
#ifndef SYMTOOL_RECORD_SUPERVISOR_H
#define SYMTOOL_RECORD_SUPERVISOR_H

#include "record/child.h"
#include "record/event_loop.h"

/* Asks the command to end, since -d or a signal has ended the recording. Returns the signal that
 * the command got, or 0. */
int supervisor_ask_to_end(struct child *child, const struct event_loop *loop);

/* After a failure of symtool's own: waits until the command ends, or until -d or a signal says that
 * it should. Meanwhile it calls `relay`, which may be NULL, and discards what the command writes to
 * `fifo`, which may be NULL too. Returns as supervisor_ask_to_end() does. */
int supervisor_wait(struct child *child, struct event_loop *loop, const char *fifo,
                    void (*relay)(void *user), void *user);

/* Gives the command a few seconds to end, and returns its exit status. A command that `signal` cut
 * short has none of its own. */
int supervisor_collect(struct child *child, int signal);

#endif
