/* What is sampled in place of time, as `event` of struct sym_sampler_options names it. */
#ifndef SAMPLER_EVENTS_EVENT_H
#define SAMPLER_EVENTS_EVENT_H

#include <libsym/kit/text.h>
#include <libsym/sampler.h>
#include <limits.h>
#include <linux/perf_event.h>

enum event_kind {
    EVENT_NONE,
    EVENT_COUNTER, /* one of perf's software and hardware events */
    EVENT_SYSCALL,
    EVENT_TRACEPOINT,
    EVENT_KPROBE,
    EVENT_UPROBE,
    EVENT_ALLOC,
};

struct event {
    enum event_kind kind;
    char name[PATH_MAX]; /* for its stacks */
    const char *unit;    /* NULL for a clock */
    /* A system call, a tracepoint's group and name, a function, or a path and a symbol. */
    const char *subject, *member;
    char words[PATH_MAX];           /* which hold those */
    int32_t call;                   /* the system call's number, or -1 */
    struct perf_event_attr counter; /* with no period */
    uint64_t every;                 /* 0 for the default */
    bool is_live;
};

/* Returns 0, SYM_EINVAL for what is no event, or SYM_EUNSUPPORTED for a counter that this machine
 * lacks. With no event in the options, `kind` is EVENT_NONE. */
int event_parse(struct event *event, const struct sym_sampler_options *options,
                struct sym_text *problem);

/* Whether the kernel counts it one by one. The others are counted by hardware, or are clocks. */
static inline bool event_counts_singly(const struct event *event)
{
    return event->counter.type == PERF_TYPE_SOFTWARE && event->unit;
}

/* A counter's attributes. Without `every`, one that the kernel counts singly gets this period, and
 * any other that frequency. */
struct perf_event_attr event_attributes(const struct event *event, uint64_t every,
                                        uint64_t single_period, uint32_t frequency);

/* Gives a stack the event's name, and a weight in its unit. */
void event_weigh(const struct event *event, uint64_t weight, struct sym_stack_trace *trace);

#endif
