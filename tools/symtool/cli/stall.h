/* Lets a signal end symtool although it is writing to a reader that has stalled. A recording blocks
 * the signals that end it, so they can't interrupt a write by themselves. */
#ifndef SYMTOOL_CLI_STALL_H
#define SYMTOOL_CLI_STALL_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* For a process that blocks these signals. Until this call, the other functions do nothing. */
void stall_init(const sigset_t *ending_signals);
/* Reports such a signal, which has been taken and so is no longer pending. */
void stall_note_signal(int signal);

/* Interrupts the calling thread's system calls several times a second. */
struct stall_timer {
    timer_t id;
    bool is_set;
    sigset_t old_mask;
    uint64_t since_ns; /* when symtool was to end and the reader took nothing, or 0 */
};

/* Does nothing for a regular file, which has no reader to wait for. */
void stall_timer_start(struct stall_timer *timer, int fd);
/* For a library that retries its writes for ever: once symtool is to end, the process exits unless
 * the timer is stopped within a few seconds. */
void stall_timer_start_fatal(struct stall_timer *timer);
void stall_timer_stop(struct stall_timer *timer);

/* After a write that fell short: whether to give it up. */
bool stall_has_lasted(struct stall_timer *timer, bool wrote_some);

#endif
