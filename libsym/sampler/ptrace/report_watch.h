/* Turns tracees' reports into input on a descriptor. The kernel announces them only by SIGCHLD,
 * which is the program's and not ours, and by waking a thread that waits. So a thread waits. */
#ifndef SAMPLER_PTRACE_REPORT_WATCH_H
#define SAMPLER_PTRACE_REPORT_WATCH_H

struct report_watch;

/* Call all of these on the tracer's thread. NULL, with errno set, if it can't start. */
struct report_watch *report_watch_create(int eventfd);
void report_watch_destroy(struct report_watch *watch);

/* Has it write to the eventfd once, when a tracee has a report or there is no tracee. It takes no
 * report away. */
void report_watch_arm(struct report_watch *watch);

#endif
