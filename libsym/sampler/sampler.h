/* A sampler's state, and what each method of sampling may ask of it.
 *
 * A method works in steps. Those run inside sym_sampler_poll(), unless the method stops threads:
 * ptrace ties a tracee to one thread, and a stopped thread can't wait for the caller's next poll.
 * Then they run on a worker thread, whose stacks reach the caller through an outbox. */
#ifndef SAMPLER_SAMPLER_H
#define SAMPLER_SAMPLER_H

#include "sampler/events/event.h"
#include "sampler/targets/selection.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <libsym/sampler.h>

/* The first member of each method's own struct. */
struct sampler {
    const struct sampler_method *method;
    struct sym_sampler_options options; /* without its strings */
    const struct selection *selection;  /* or NULL, for `pid` and its descendants */
    const struct event *event;          /* or NULL, for time */
    sym_context *context;
    sym_tracker *tracker; /* from `start` on */
    uint64_t period_ns;
    uint64_t buffer_bytes;  /* of the kernel's rings, which count towards the memory budget */
    const char *limitation; /* what this user should know that it misses, or NULL */
    bool stops_threads;     /* so it needs the worker */

    /* The driver sets these. */
    int watched; /* an epoll descriptor: input there brings on the next step */
    bool paused; /* the next step obeys it */
    int (*emit)(void *driver, const struct sym_stack_trace *trace);
    void *driver;

    /* A step sets these. */
    uint64_t rest_until_ns;           /* no input brings on a step before this */
    uint64_t lost, throttled, bpf_ns; /* besides the tracker's */
    uint64_t event_ns;
    int error;            /* the first since the driver took it */
    bool expects_stops;   /* a tracee may report, which brings on a step too */
    bool holds_locations; /* so the context must not be trimmed */
    bool target_ended;    /* and its exit status is left to its parent */
};

struct sampler_method {
    uint32_t number; /* enum sym_sampler_method */
    size_t size;
    uint32_t tracker_flags;
    /* Acquires what needs a privilege. If it can't, it describes the cause and the remedy. */
    bool (*open)(struct sampler *sampler, struct sym_text *problem);
    /* Attaches to the targets, likewise. This and the next two run on one thread. */
    bool (*start)(struct sampler *sampler, struct sym_text *problem);
    /* Takes what has come, obeys `paused`, and returns the time by which the next step is due. */
    uint64_t (*step)(struct sampler *sampler);
    void (*finish)(struct sampler *sampler); /* after any `start`; may be NULL */
    void (*close)(struct sampler *sampler);  /* also after an open that failed; may be NULL */

    /* The tracker's callbacks, whose `user` is the sampler. Each may be NULL. */
    int (*on_stack)(void *sampler, const struct sym_stack_trace *trace);
    int (*on_perf)(void *sampler, const struct sym_perf_record *record);
    void (*on_stale)(void *sampler, int32_t pid);
    void (*on_plan)(void *sampler, int32_t pid, const struct sym_plan *plan);
};

extern const struct sampler_method bpf_method, perf_method, ptrace_method;

static inline bool sampler_has(const struct sampler *sampler, enum sym_sampler_flags flag)
{
    return sampler->options.flags & flag;
}

/* What the sizes of the kernel's rings are reckoned from. */
static inline uint64_t sampler_budget(const struct sampler *sampler)
{
    return sampler->options.memory_budget ?: 64U << 20;
}

/* Keeps the first error for the caller. */
static inline void sampler_note(struct sampler *sampler, int error)
{
    sampler->error = sampler->error ?: error;
}

static inline bool sampler_process_runs(const struct sampler *sampler, int32_t pid)
{
    uint32_t state = sym_tracker_find(sampler->tracker, pid, NULL);
    return state == SYM_TRACKED_RUNNING || state == SYM_TRACKED_STALE;
}

/* The handle of its present address space, or NULL. */
static inline sym_process *sampler_process(const struct sampler *sampler, int32_t pid)
{
    sym_process *process;
    sym_tracker_find(sampler->tracker, pid, &process);
    return process;
}

/* Has the tracker handle the event now. `size` need not be set. */
void sampler_push(struct sampler *sampler, struct sym_event event);
void sampler_attach(struct sampler *sampler, int32_t pid);
/* Hands a stack to the caller. Returns 0, as the sampler keeps any error. */
int sampler_emit(void *sampler, const struct sym_stack_trace *trace);

/* A negative descriptor is ignored. False, with errno set, if it can't be watched. */
bool sampler_watch(const struct sampler *sampler, int fd);
void sampler_unwatch(const struct sampler *sampler, int fd);
/* Describes the errno of a call that needed a descriptor or memory. Returns false. */
bool sampler_describe_shortage(int error, struct sym_text *problem);

__attribute__((format(printf, 3, 4))) void sampler_log(const struct sampler *sampler, int level,
                                                       const char *format, ...);

#endif
