/* What becomes of the recorded command when its recording ends. */
#ifndef SYMTOOL_SAMPLERS_SUPERVISOR_H
#define SYMTOOL_SAMPLERS_SUPERVISOR_H

#include "samplers/recording.h"

/* Asks the command to end, since -d or a signal has ended the recording. Returns the signal that
 * the command got, or 0. */
int supervisor_ask_to_end(const struct recording *recording);

/* After a failure of symtool's own: waits until the command ends, or until -d or a signal says that
 * it should. Meanwhile it calls `relay`, which may be NULL, and discards what the command writes to
 * `fifo`, which may be NULL too. Returns as supervisor_ask_to_end() does. */
int supervisor_wait(struct recording *recording, const char *fifo, void (*relay)(void *user),
                    void *user);

/* Gives the command a few seconds to end, and returns its exit status. A command that `signal` cut
 * short has none of its own. */
int supervisor_collect(struct child *child, int signal);

#endif
