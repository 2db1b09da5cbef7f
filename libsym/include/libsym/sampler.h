/* libsym-sampler: the stacks of a process tree, a cgroup or a machine, for a profiler that has no
 * sampler of its own. Link it with `pkg-config libsym-sampler`.
 *
 * Open a sampler, and call sym_sampler_poll() whenever its descriptor is readable. It calls back
 * with each stack, on your thread. Its tracker has SYM_TRACKER_THREADS.
 *
 * The conventions of sym.h hold, and a sampler belongs to one thread at a time. It prints nothing,
 * and leaves signals, resource limits, libbpf's logger and your children's exit statuses alone. It
 * holds a few descriptors for each CPU and each thread, so raise RLIMIT_NOFILE for a large target.
 *
 * Without the privileges for eBPF, it may stop threads with ptrace, from threads of its own. The
 * kernel then reports those stops to your whole process: as SIGCHLD, and to any wait() that matches
 * them. So don't wait for a sampled child, or for any child with -1, until the sampling has ended.
 */
#ifndef LIBSYM_SAMPLER_H
#define LIBSYM_SAMPLER_H

#include <libsym/tracker.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sym_sampler sym_sampler;

/* A cause and its remedy, as one line for a person. It may quote a target's text. */
struct sym_problem {
    char text[512];
};

/* After the first, the best comes first. */
enum sym_sampler_method {
    SYM_SAMPLER_AUTO, /* the best that is allowed, and exact for every runtime if any is */
    SYM_SAMPLER_BPF,
    SYM_SAMPLER_PERF, /* an interpreter's frames are flagged SYM_FRAME_LATE */
    SYM_SAMPLER_PTRACE,
};

enum sym_sampler_flags {
    SYM_SAMPLER_ALL = 1 << 0,  /* the target is every process */
    SYM_SAMPLER_WALL = 1 << 1, /* waits count too, and each stack has a `state` */
    /* `pid` is a child that waits to exec until the sampler is open, and counts from that exec. */
    SYM_SAMPLER_FROM_EXEC = 1 << 2,
    SYM_SAMPLER_PAUSED = 1 << 3,  /* at first */
    SYM_SAMPLER_PROMPT = 1 << 4,  /* stacks are shown as they come, so batches stay short */
    SYM_SAMPLER_ENDLESS = 1 << 5, /* as SYM_TRACKER_ENDLESS */
    /* The polling thread may be given nice -20, if it has 0: with an event, in wall mode with
     * hundreds of threads, and once it has fallen behind the kernel's records. The sampler's own
     * thread that holds the files of brief programs may take the lowest real-time priority. */
    SYM_SAMPLER_MAY_HURRY = 1 << 6,
    SYM_SAMPLER_TASKS = 1 << 7, /* in wall mode: suspended async tasks too, as SYM_EVENT_TASKS */
    SYM_SAMPLER_WHOLE_PROCESS = 1 << 8, /* as SYM_TRACKER_WHOLE_PROCESS */
    /* With the event "alloc": only the native blocks that are not freed. Their stacks all come at a
     * pause or at the end. While any is held, the context is not trimmed. */
    SYM_SAMPLER_LIVE = 1 << 9,
};

#define SYM_SAMPLER_MAX_FREQUENCY 20000

/* Give one target: `pid`, `cgroup`, `pattern` or SYM_SAMPLER_ALL. All but the first, and
 * SYM_SAMPLER_WALL, need eBPF. No callback may call the sampler. */
struct sym_sampler_options {
    size_t size;
    int32_t pid;        /* that process and its descendants, present and future */
    uint32_t flags;     /* enum sym_sampler_flags */
    uint32_t method;    /* enum sym_sampler_method */
    uint32_t frequency; /* samples in a second of CPU time; the default is 99 */
    const char *cgroup; /* a folder: the processes in it and below it, while they are there */
    /* "PROCESS[:THREAD]", two extended regular expressions. The first is tried on a process's name
     * and command line, and the second on a thread's names. The THREAD "main" is the main one. */
    const char *pattern;
    /* The option that gave you `pattern`, such as "--target". A command line that has the two
     * together, as that of the sudo which started you does, is no match. */
    const char *pattern_option;
    const char *root;       /* as in struct sym_tracker_options */
    uint64_t memory_budget; /* likewise, but the kernel's buffers come out of it too */
    void *user;             /* for every callback */

    /* These are as in struct sym_tracker_options. Waits come when they end, so they are not in the
     * order of time. */
    int (*on_stack)(void *user, const struct sym_stack_trace *trace);
    int (*before_trim)(void *user);
    void (*after_trim)(void *user);
    /* As in struct sym_context_options: the method that was chosen, and what it misses. This and
     * the context's own callbacks may run on a thread of the sampler's. */
    void (*log)(void *user, int level, const char *message);
    const char *spill_dir; /* as in struct sym_tracker_options */

    /* What to sample in place of CPU time: one of perf's names such as "page-faults",
     * "syscall:NAME", "tracepoint:GROUP:NAME", "kprobe:FUNCTION", "uprobe:PATH:SYMBOL" or "alloc".
     * Each stack then has a `weight` and a `unit`. All but perf's need eBPF. The last two set
     * uprobes in the targets, until the sampler is closed or its process ends. */
    const char *event;
    /* Takes one event in so many, or for "alloc" one sample in so many bytes. With 0, every call,
     * tracepoint and probe is taken, hardware events come at `frequency`, and others are thinned
     * only when they are frequent. Whatever floods the sampler is thinned further. */
    uint64_t every;
};

struct sym_sampler_stats {
    size_t size;
    uint64_t samples;   /* that reached `on_stack` */
    uint64_t lost;      /* samples that were due, and did not */
    uint64_t throttled; /* those of `lost` that the kernel withheld; an estimate */
    uint64_t bpf_ns;    /* for which the eBPF program has run */
    uint32_t method;    /* enum sym_sampler_method, but not SYM_SAMPLER_AUTO */
    uint32_t reserved;
    uint64_t
        event_ns; /* about how much CPU time sampling an event with eBPF has cost the targets */
};

/* Sampling has begun when this returns. The context outlives the sampler. On an error, `problem`
 * is set unless it is NULL: SYM_EINVAL for the options, SYM_ESRCH or SYM_ENOENT for a target that
 * isn't there, SYM_EUNSUPPORTED for a hardware event that the machine lacks, SYM_EPERM if no
 * method can be used. */
SYM_API int sym_sampler_open(sym_context *context, const struct sym_sampler_options *options,
                             sym_sampler **sampler, struct sym_problem *problem);
/* Ends the sampling, calls back with the last stacks, and releases the target. */
SYM_API void sym_sampler_close(sym_sampler *sampler);

/* Readable when it is time to poll. It suits poll, select and epoll. Don't read or close it. */
SYM_API int sym_sampler_fd(const sym_sampler *sampler);

/* Waits up to `timeout_ms` for that, or without limit if it is negative, or until a signal's
 * handler has run. Then it calls back with the stacks so far. SYM_ESRCH once `pid` has exited: the
 * last stacks have come, and the sampling has ended. Any other error is SYM_ENOMEM or a callback's.
 */
SYM_API int sym_sampler_poll(sym_sampler *sampler, int timeout_ms);

/* A pause calls back with all stacks so far, and makes the counts complete. Processes are still
 * followed, so go on polling. These return what a poll would, but never SYM_ESRCH. */
SYM_API int sym_sampler_pause(sym_sampler *sampler);
SYM_API int sym_sampler_resume(sym_sampler *sampler);

/* As of the last poll or pause. */
SYM_API int sym_sampler_stats(const sym_sampler *sampler, struct sym_sampler_stats *stats);

/* Lists the processes that are targets now. A non-zero result ends the listing and is returned. Any
 * thread may call this at any time. */
SYM_API int sym_sampler_targets(const sym_sampler *sampler, int (*visit)(void *user, int32_t pid),
                                void *user);

/* ---- Without a sampler ----------------------------------------------------------------------- */

SYM_API const char *sym_sampler_method_name(uint32_t method); /* "bpf"; "unknown" past the last */

/* Whether this user may use a method here, on `pid` unless that is 0. If so it returns 0, and
 * `problem` says what the method would miss, or is empty. */
SYM_API int sym_sampler_check(uint32_t method, int32_t pid, struct sym_problem *problem);

/* Sets `pid` to the process of `id`, which may be a thread's, if this user may read it. */
SYM_API int sym_sampler_find_process(int32_t id, int32_t *pid, struct sym_problem *problem);

enum sym_snapshot_flags {
    SYM_SNAPSHOT_KERNEL_LINES =
        1 << 0, /* worth reading the kernel's symbols for, given a vmlinux */
};

struct sym_snapshot_options {
    size_t size;
    int32_t pid;
    uint32_t flags; /* enum sym_snapshot_flags */
    const int32_t *tids;
    size_t tid_count;
    /* Gets each thread that is still there, in order, on another thread while yours waits. A trace
     * has no names. One that could not be taken is a gap, and its `remedy` says why. */
    int (*on_stack)(void *user, const struct sym_stack_trace *trace);
    void *user;
};

/* Takes the present stack of each of those threads. A blocked thread is read where it lies, if that
 * gives a whole stack. Any other is stopped for a moment. `process` is a live handle of `pid`. */
SYM_API int sym_sampler_snapshot(sym_context *context, sym_process *process,
                                 const struct sym_snapshot_options *options);

#ifdef __cplusplus
}
#endif
#endif
