/* The tracker: stacks from the events of many processes, for a profiler that has its own perf rings
 * or eBPF programs, or that reads a recording.
 *
 * Feed it forks, execs, exits, mappings, names and samples, in any order, and flush it after each
 * batch. It sorts them by time, keeps a handle for each address space, unwinds each sample, and
 * calls back with the stack, its weight and its labels.
 *
 * The conventions of sym.h hold. A tracker belongs to one thread at a time, and calls back on that
 * thread. It takes no samples, and starts threads only with SYM_TRACKER_THREADS. After SYM_ENOMEM
 * it may be used further. Feed again what could not be queued. A sample that could not be handled
 * counts as lost, and any other such event leaves its process stale.
 */
#ifndef LIBSYM_TRACKER_H
#define LIBSYM_TRACKER_H

#include <libsym/sym.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sym_tracker sym_tracker;
struct perf_event_attr; /* linux/perf_event.h */

/* ---- What goes in ---------------------------------------------------------------------------- */

enum sym_event_type {
    SYM_EVENT_NONE, /* changes nothing */
    SYM_EVENT_FORK, /* `pid` is the child of `parent_pid`; if they are equal, `tid` is a new thread
                     */
    SYM_EVENT_EXEC, /* a new address space, called `name`, with one thread and no mappings yet */
    SYM_EVENT_EXIT, /* of thread `tid`. A process ends with its last thread, not its main one. */
    SYM_EVENT_NAME, /* the kernel's name for thread `tid` is now `name` */
    SYM_EVENT_MAP,
    SYM_EVENT_SAMPLE,
    SYM_EVENT_LOST,      /* `count` samples were due, and not taken */
    SYM_EVENT_THROTTLED, /* likewise, because of the kernel's limit on their rate */
    /* Events of any type were dropped, so every live process is stale. `count`, which may be 0, is
     * added to the lost samples. */
    SYM_EVENT_OVERFLOW,
    /* `weight_ns` has passed, so each suspended async task of the live process gives a stack, with
     * the state "await" and the `tid` 0. Give the processes of one tick the same time. If listing
     * would take over a tenth of the time, ticks are left out, and the next weighs more. */
    SYM_EVENT_TASKS,
};

/* The tracker doesn't use the fields that an event's type has no need of. */
struct sym_event {
    size_t size;
    uint32_t type; /* enum sym_event_type */
    int32_t pid;
    int32_t tid; /* with 0, that of `sample`, or in any other event the main thread */
    int32_t parent_pid;
    int32_t parent_tid; /* whose name a fork inherits, if it has no `name`; or 0 */
    /* An enum sym_reason, or 0: why the sample ends where it does, unless that is a root. With
     * SYM_REASON_NO_MAPPING, its process's mappings at that time are unknown. Only its kernel
     * frames are used then, and the process is not attached. */
    uint32_t gap;
    /* Events are handled in the order of this. One that has 0 is handled at once. With a mapping or
     * a name, 0 also says that the process was there already, and that its mappings follow. */
    uint64_t time_ns;
    const char *name; /* may be NULL; a sample may have its thread's */
    const struct sym_mapping *mapping;
    const struct sym_sample *sample;

    /* These reach the sample's struct sym_stack_trace as they are. Each may be 0 or NULL. */
    uint64_t count, weight_ns, weight;
    const char *unit, *event_name, *state;
    void *cookie;

    /* For a process that may have gone before its events are handled. Each may be NULL. */
    const char *cgroups; /* with an exec: the text of /proc/PID/cgroup just after it */
    const char *file;    /* with a mapping: a path that still opens its file, as in /proc/self/fd */
};

enum sym_perf_record_flags {
    SYM_PERF_DAMAGED = 1 << 0,     /* too short for its fields */
    SYM_PERF_KERNEL = 1 << 1,      /* the mapping is the kernel's own */
    SYM_PERF_HYPERVISOR = 1 << 2,  /* `guest_chain` is a hypervisor's, not a guest's */
    SYM_PERF_NOT_UNWOUND = 1 << 3, /* the stack copy is of 32-bit code, or of an unknown machine */
};

/* One of the kernel's records, decoded. */
struct sym_perf_record {
    size_t size;
    const void *bytes; /* as they were fed, from the header on */
    size_t length;
    /* What the tracker would handle. Its type is SYM_EVENT_NONE for a record that is damaged or of
     * no use, and for a mapping of the kernel, which has its `mapping` all the same. */
    const struct sym_event *event;
    uint32_t type;       /* enum perf_event_type */
    uint32_t flags;      /* enum sym_perf_record_flags */
    uint64_t generation; /* of a mapping's inode, or 0 */
    uint64_t protection; /* of a mapping: PROT_EXEC and the like */
    /* The part of a call chain that is neither this kernel's nor the process's. */
    const uint64_t *guest_chain;
    size_t guest_count;
    /* Of PERF_RECORD_UNTHROTTLE: how long the event was stopped. The event's `parent_pid` and
     * `parent_tid` ran at the stop, and its `pid` and `tid` now. */
    uint64_t throttled_ns;
};

/* ---- What comes out -------------------------------------------------------------------------- */

enum sym_stack_trace_flags {
    SYM_TRACE_HOLDS_LOCK = 1 << 0, /* the thread held its interpreter's global lock */
    /* It was drawn from several, and weighs as much as all of them. */
    SYM_TRACE_ESTIMATED = 1 << 1,
    SYM_TRACE_AWAITS_LOCK = 1 << 2, /* it was blocked until it could have that lock */
};

/* A sample, unwound. It and its strings are valid during the callback, and copies of its locations
 * until the context is trimmed. A label that isn't known is NULL. */
struct sym_stack_trace {
    size_t size;
    const struct sym_location *locations; /* leaf first, for sym_resolve() */
    size_t location_count;
    int32_t pid, tid;
    uint64_t time_ns;
    uint64_t count; /* how many samples it is; at least 1 */
    /* What they stand for: a time, or else so many of `unit`. 0 if unknown. */
    uint64_t weight_ns, weight;
    const char *unit;
    const char *event_name; /* such as "page-faults" */
    const char *state;      /* such as "running" or "lock" */
    const char *process;    /* the kernel's name for it */
    const char *thread; /* the runtime's name at that moment if it is known, else the kernel's */
    const char *kernel_name; /* the kernel's name for the thread */
    const char *container;   /* the ID in its cgroup's path */
    const char *pod;         /* the Kubernetes pod's UID, from the same path */
    const char *pod_name, *pod_namespace, *container_name; /* from the kubelet's folders of logs */
    const char *systemd_unit;
    /* Its OTEL_SERVICE_NAME, or else its script, module, jar, main class or assembly. It is NULL
     * for any other program, unless `process` is that program's name cut short. */
    const char *service;
    const char *executable;     /* a path, as the process sees it */
    const char *virtual_thread; /* the one that the thread carried */
    const char *awaited_by;     /* as sym_stack_awaited_by() */
    /* With a process's first gap for an unsupported runtime: what to do about it, for a person. */
    const char *remedy;
    void *cookie;
    uint32_t flags; /* enum sym_stack_trace_flags */
    uint32_t reserved;
    /* If the copy of the stack ended inside a frame of 8 KB or more: where that frame keeps its
     * return address. Otherwise 0. */
    uint64_t return_slot;
};

/* The flags of a trace that follow from enum sym_thread_flags. */
static inline uint32_t sym_trace_flags_of(uint32_t thread_flags)
{
    return (thread_flags & SYM_THREAD_HOLDS_LOCK ? SYM_TRACE_HOLDS_LOCK : 0) |
           (thread_flags & SYM_THREAD_AWAITS_LOCK ? SYM_TRACE_AWAITS_LOCK : 0);
}

/* ---- The tracker ----------------------------------------------------------------------------- */

enum sym_tracker_flags {
    SYM_TRACKER_OFFLINE = 1 << 0, /* the processes aren't running here, so /proc is never read */
    SYM_TRACKER_POLLED = 1 << 1,  /* no event reports mappings, so they are read from /proc */
    /* The run may have no end. So the names of runtimes' functions are trimmed too, once most of
     * them are of code that no longer runs. */
    SYM_TRACKER_ENDLESS = 1 << 2,
    /* An interpreter's frames, which no perf sample holds, are read as the sample is handled and
     * flagged SYM_FRAME_LATE. Use it only if you flush at every sample. */
    SYM_TRACKER_LATE_READS = 1 << 3,
    /* The library may start threads, which block every signal. They unwind several processes at
     * once when one CPU can't keep up. They also make the calls on files of NFS, FUSE and the like,
     * for this context from now on: if a server doesn't answer, its frames get
     * SYM_REASON_FILE_STALLED, and neither a flush nor sym_resolve() waits long. The tracker's
     * callbacks still run on your thread. The context's callbacks and the plugins may run on the
     * others. */
    SYM_TRACKER_THREADS = 1 << 4,
    /* `memory_budget` is for all that the calling process has resident. The context gets what the
     * rest leaves, and at least a quarter. */
    SYM_TRACKER_WHOLE_PROCESS = 1 << 5,
};

/* Every callback may be NULL. One that returns a number other than 0 fails the tracker's call with
 * that number, after the other events of that call. Only `on_perf` and `on_stale` may call the
 * tracker, and they may not flush it or feed it perf records. */
struct sym_tracker_options {
    size_t size;
    uint32_t flags;       /* enum sym_tracker_flags */
    uint32_t arch;        /* as in struct sym_process_options, for every process */
    const char *root;     /* likewise */
    const char *perf_map; /* likewise */
    /* Above this many bytes in the context, a flush calls sym_context_trim(). With 0, none does.
     * With `before_trim` too, the files of programs that have ended are closed within seconds,
     * which counts as a trim. */
    uint64_t memory_budget;
    void *user; /* for every callback */

    int (*on_stack)(void *user, const struct sym_stack_trace *trace);

    /* Gets each perf record in its turn, in place of the tracker. Pass on `record->event`, or a
     * changed copy, with sym_tracker_event() and SYM_FEED_NOW. */
    int (*on_perf)(void *user, const struct sym_perf_record *record);

    /* A live process may have changed unseen, and its samples are lost until sym_tracker_attach().
     * Without this callback, the tracker calls that itself. */
    void (*on_stale)(void *user, int32_t pid);

    /* The process has a new capture plan, or with NULL none any more: update the map `sym_plans`.
     */
    void (*on_plan)(void *user, int32_t pid, const struct sym_plan *plan);
    uint32_t plan_format; /* the SYM_PLAN_FORMAT that the eBPF program was built with */
    uint32_t reserved;

    /* Resolve the locations that you hold, and have other threads leave the context alone. Return
     * SYM_EAGAIN to put the trim off until the next flush, or any other number but 0 for some
     * seconds. `after_trim` is then not called. */
    int (*before_trim)(void *user);
    void (*after_trim)(void *user);

    /* A folder on a local disk, or NULL. Once the context's copies of DWARF, symbols and unwinding
     * rules are over a quarter of `memory_budget`, they go into nameless files there. */
    const char *spill_dir;
};

struct sym_tracker_stats {
    size_t size;
    uint64_t samples;   /* that reached `on_stack` */
    uint64_t lost;      /* samples that were reported as lost, or whose mappings weren't known */
    uint64_t throttled; /* those of `lost` that the kernel withheld; an estimate */
    uint64_t processes; /* that have a handle */
    uint64_t waiting;   /* events, for a flush */
    uint64_t late;      /* events that were fed after a flush had passed their time */
    uint64_t newest_ns; /* the latest time of any event so far */
    /* On CLOCK_MONOTONIC: when to flush again for a starting runtime's plan, or UINT64_MAX. */
    uint64_t flush_by_ns;
};

/* The context outlives the tracker. Destroying it drops the events that wait. */
SYM_API int sym_tracker_create(sym_context *context, const struct sym_tracker_options *options,
                               sym_tracker **tracker);
SYM_API void sym_tracker_destroy(sym_tracker *tracker);

/* Reads a running process from /proc, so call it once you get that process's events. Its samples
 * from before now are lost, since it may have been another program then. An unknown process is
 * attached at its first event too. */
SYM_API int sym_tracker_attach(sym_tracker *tracker, int32_t pid);
/* For a process whose events will stop, though it runs on. It counts as having exited. */
SYM_API void sym_tracker_detach(sym_tracker *tracker, int32_t pid);

/* With neither flag, what is fed is copied, and waits for a flush. */
enum sym_feed_flags {
    /* Handle it during the call, ahead of those that wait. For events that are in order. */
    SYM_FEED_NOW = 1 << 0,
    /* A record isn't copied. It must stay as it is until a flush has passed its time. */
    SYM_FEED_BORROWED = 1 << 1,
    /* For sym_tracker_bpf(), and a caller that uses SYM_FEED_NOW. The record isn't fed yet, but
     * will be soon, from the same address. Other threads may unwind it meanwhile. SYM_EAGAIN means
     * that no more of these are wanted until the earlier ones have been fed. */
    SYM_FEED_AHEAD = 1 << 2,
    /* For sym_tracker_bpf(): the sample has the `gap` SYM_REASON_NO_MAPPING. */
    SYM_FEED_UNMAPPED = 1 << 3,
};

/* `flags` is enum sym_feed_flags in these three. */
SYM_API int sym_tracker_event(sym_tracker *tracker, const struct sym_event *event, uint32_t flags);
/* A record as the kernel wrote it, in one piece, and the attributes of the event that wrote it,
 * which are copied. For order they need PERF_SAMPLE_TID, PERF_SAMPLE_TIME and `sample_id_all`. Any
 * clock will do, though CLOCK_MONOTONIC is best. An interpreter's frames become a gap, unless the
 * tracker has SYM_TRACKER_LATE_READS. */
SYM_API int sym_tracker_perf(sym_tracker *tracker, const struct perf_event_attr *attributes,
                             const void *record, size_t length, uint32_t flags, void *cookie);
/* A record that capture.bpf.h made, aligned to 8 bytes, and the time that it stands for. */
SYM_API int sym_tracker_bpf(sym_tracker *tracker, const void *record, size_t length,
                            uint64_t weight_ns, uint32_t flags, void *cookie);

/* Handles the events up to that time, in order. Give a time before which no more can come: the one
 * at which you began to read your rings, or UINT64_MAX at the end. Then it brings the plans up to
 * date and keeps to the budget. */
SYM_API int sym_tracker_flush(sym_tracker *tracker, uint64_t until_ns);

SYM_API int sym_tracker_stats(const sym_tracker *tracker, struct sym_tracker_stats *stats);

enum sym_tracked_state {
    SYM_TRACKED_UNKNOWN,
    SYM_TRACKED_RUNNING,
    SYM_TRACKED_STALE,
    SYM_TRACKED_EXITED, /* it is kept for a few seconds, for its last samples */
};

/* Returns enum sym_tracked_state. `process`, unless it is NULL, gets the handle of the present
 * address space or NULL, which is valid until the tracker handles another event. */
SYM_API uint32_t sym_tracker_find(sym_tracker *tracker, int32_t pid, sym_process **process);

/* For a stack that the caller took itself. Given a trace's `pid` and `tid`, it sets the present
 * names and labels of its process and thread, which are valid until the tracker's next call.
 * SYM_ESRCH if the process is unknown. */
SYM_API int sym_tracker_label(sym_tracker *tracker, struct sym_stack_trace *trace);

#ifdef __cplusplus
}
#endif
#endif
