/* Attaches an eBPF program to a system call, a tracepoint or a probe. Each attachment is a
 * descriptor, and leaves nothing in the kernel once that is closed. */
#ifndef SAMPLER_EVENTS_KERNEL_PROBES_H
#define SAMPLER_EVENTS_KERNEL_PROBES_H

#include "sampler/events/event.h"

/* The number that tracefs has for a system call's or a tracepoint's event. 0 if the event must be a
 * raw tracepoint, which needs no tracefs. -1 if the kernel lacks it, with the problem described. */
int tracepoint_find(const struct event *event, struct sym_text *problem);

/* These return a descriptor, or -1 with the problem described. */
int tracepoint_attach(const struct event *event, int number, int program, struct sym_text *problem);
int kprobe_attach(const struct event *event, int program, struct sym_text *problem);

/* The type of perf event for "kprobe" or "uprobe", or -1 with the problem described. */
int probe_event_type(const char *kind, struct sym_text *problem);
/* Opens such an event or a tracepoint's, for the process or with -1 for all, and has it run the
 * program unless that is -1. Returns a descriptor, or -1 and sets errno. */
int probe_event_open(struct perf_event_attr attributes, int32_t pid, int program);

#endif
