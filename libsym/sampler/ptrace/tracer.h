/* What all that stop threads with ptrace share. */
#ifndef SAMPLER_PTRACE_TRACER_H
#define SAMPLER_PTRACE_TRACER_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread that takes none of the program's signals. Returns 0 or an errno. The end of a
 * tracer's thread releases all that it seized. PTRACE_DETACH would have to stop each tracee first,
 * and a stop makes some blocked calls fail with EINTR. */
int tracer_start_thread(pthread_t *thread, void *(*body)(void *), void *argument);

/* A request whose only argument is a number. */
long tracer_request(int request, int32_t tid, long data);

/* Reports a stop or an end of `tid`, or with 0 of any tracee, without blocking. A stop stays
 * reported until the tracee is resumed, so that its signal is delivered even if we are killed. */
bool tracer_peek(int32_t tid, siginfo_t *report);
/* Of a stop: the PTRACE_EVENT, or 0 if a signal is being delivered. */
int tracer_stop_event(const siginfo_t *report);
/* Of a stop: the signal to pass on when resuming, or 0. */
int tracer_stop_signal(const siginfo_t *report);
/* Of a stop: whether it is one of job control. */
bool tracer_is_group_stop(const siginfo_t *report);
/* Of a stop that answers PTRACE_INTERRUPT: has a call that the interrupt failed with EINTR start
 * again. Also waits until the thread has left its CPU, which it may not have at the report.
 * `had_no_signal` says that the thread has been watched, and was given none. arm64 needs that. */
void tracer_undo_interruption(const siginfo_t *report, bool had_no_signal);

#endif
