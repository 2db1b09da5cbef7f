/* What all that stop threads with ptrace share. */
#ifndef SYMTOOL_SAMPLERS_TRACER_H
#define SYMTOOL_SAMPLERS_TRACER_H

#include <libsym/kit/text.h>
#include <signal.h>

/* Runs `body` in a thread of its own, and returns its exit status. The end of that thread releases
 * all that it seized. PTRACE_DETACH would have to stop each tracee first, and a stop makes some
 * blocked calls fail with EINTR. */
int tracer_run(int (*body)(void *user), void *user);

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
 * again. Also waits until the thread has left its CPU, which it may not have at the report. */
void tracer_undo_interruption(const siginfo_t *report);

/* Whether we may read the process's memory. If not, describes the cause and the remedy. */
bool tracer_may_read(int32_t pid, struct sym_text *problem);
/* The same, for stopping its threads. */
bool tracer_may_stop(int32_t pid, struct sym_text *problem);

/* The process of `id`, which may be a thread's. If it has gone or may not be read, says so and
 * returns 0. */
int32_t tracer_find_process(int32_t id);

#endif
