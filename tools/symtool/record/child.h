/* The command that symtool starts in order to record it. */
#ifndef SYMTOOL_RECORD_CHILD_H
#define SYMTOOL_RECORD_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define STATUS_SIGNALLED 128 /* plus the signal, as in a shell */

struct child {
    const char *program;
    int32_t pid;
    int channel;  /* the word to start goes one way, and the errno of a failed exec the other */
    bool started; /* released, and not known to have failed its exec */
    bool reaped;
    siginfo_t end; /* once it is reaped */
};

/* Forks a process that waits for child_release() before it execs, and exits if that never comes.
 * Says what is wrong and returns an exit status. */
int child_start(struct child *child, char **argv, bool output_to_stderr);
void child_release(struct child *child);
void child_close(struct child *child);

/* Doesn't block. Call it only once the sampler has closed, which may trace the child. */
bool child_has_ended(struct child *child);
/* If the program could not be run, says why and returns the status that a shell would. Else 0. */
int child_report_exec_failure(struct child *child);
/* Sends the signal to its descendants too, as a terminal would. */
void child_signal(const struct child *child, int signal);
/* Of one that has ended: its exit status, as a shell gives it. */
int child_status(const struct child *child);

#endif
