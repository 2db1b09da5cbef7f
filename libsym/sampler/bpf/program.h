/* What the bpf sampler and its eBPF program share. */
#ifndef SAMPLER_BPF_PROGRAM_H
#define SAMPLER_BPF_PROGRAM_H

#include "thinning.h"

#define PROGRAM_MAX_PROCESSES 65536
#define PROGRAM_MAX_THREADS 65536
#define PROGRAM_MAX_SKIPPED 16384
#define PROGRAM_LONG_WAIT_NS 10000000 /* no wait of this length is thinned */

enum program_filter {
    PROGRAM_TREE,   /* those in `targets`, and their new descendants */
    PROGRAM_LISTED, /* those in `targets` */
    PROGRAM_CGROUP, /* those under the one in `cgroups` */
    PROGRAM_ALL,
};

struct program_settings {
    __u64 pid_namespace;
    __u64 began_ns;   /* a target's children from before this are not targets */
    __u64 wake_bytes; /* the sampler sleeps on until the ring holds this much */
    __u64 room_bytes; /* past this, the ring takes waits without their stacks */
    __u32 filter;
    __u32 excluded_pid;
    __u32 main_threads_only, skips_threads;

    /* For an event. */
    __u64 ring_bytes;
    __u64 every; /* the least stride */
    __u64 call;  /* the system call's number */
    __u32 cpu_count;
    __u16 adapts; /* the stride grows with the rate */
    __u16 keeps_blocks;
};

enum program_watch {
    PROGRAM_WATCH_NOTHING,
    PROGRAM_WATCH_ENDS, /* of the waits that have begun */
    PROGRAM_WATCH_WAITS,
};

/* What the sampler changes while the program runs. */
struct program_controls {
    __u64 watch;
    __u64 adopt_from_ns; /* the beginning that adopt_waits() gives a wait */
};

struct program_counts {
    __u64 lost, busy_ns;
    __u64 traps[2]; /* of uprobes, on instructions that were emulated and that were stepped */
};

/* A thread's time from one switch until it is on a CPU again. */
struct program_wait {
    __u64 began_ns;
    __u64 ended_ns;  /* 0 while it lasts */
    __u64 queued_ns; /* in a report of its end: the last part, which passed in a run queue */
    __u32 pid, tid;
    __s32 call;     /* the system call, -1 for none, or PROGRAM_CALL_PREEMPTED */
    __u32 count;    /* in a report of its end: how many waits it stands for */
    __u32 captured; /* its stack was sent when it began */
    __u32 woken;    /* it had blocked, and mark_woken() last found it in a run queue */
};

#define PROGRAM_CALL_PREEMPTED (-2)

/* The values of `threads`. Only `wait` is of use to the sampler. */
struct program_thread {
    struct program_wait wait; /* `began_ns` is 0 once the wait's end was reported or passed over */
    __u64 task;               /* the address of its task_struct */
    __u64 position;           /* a digest of the user registers with which the wait began */
    __u64 run_delay;          /* all its time in run queues before the wait */
    struct thinning_meter blocks, preemptions;
    struct thinning_line line;
    __u8 was_long; /* its previous wait */
    __u8 had_plan; /* when its wait was captured */
};

/* The ring holds struct sym_record, and this for a wait that ends with no stack to send. */
struct program_wake {
    __u64 format; /* PROGRAM_WAKE_FORMAT */
    struct program_wait wait;
};

#define PROGRAM_WAKE_FORMAT 0

/* A record with a wait's stack has the wait in `user`. In a timer's record, all four words are 0.
 */
enum { PROGRAM_USER_BEGAN, PROGRAM_USER_ENDED, PROGRAM_USER_QUEUED, PROGRAM_USER_COUNT_AND_CALL };

/* ---- Events ---------------------------------------------------------------------------------- */

#define PROGRAM_SPARE_SCRATCHES 8
#define PROGRAM_EVENT_THREADS 16384
#define PROGRAM_MAX_BLOCKS 131072

struct program_event_controls {
    __u32 enabled;
    __u32 doublings; /* of the stride */
};

/* As enum sym_entry_kind, whose header the program can't include. */
enum program_entry_kind {
    PROGRAM_PLAIN,
    PROGRAM_MALLOC,
    PROGRAM_CALLOC,
    PROGRAM_REALLOC,
    PROGRAM_POSIX_MEMALIGN,
    PROGRAM_FREE,
    PROGRAM_MMAP,
    PROGRAM_ARENAS,
    PROGRAM_COLLECTED,
    PROGRAM_BUFFERED,
};

/* What a probe tells the program of its function, as in struct sym_entry. */
union program_site {
    struct {
        __u8 kind, size_argument;
        __u16 steps; /* the kernel can't emulate its first instruction */
        __u16 length, buffer_bytes;
    };
    __u64 cookie;
};

/* The keys of `blocks`, which has those that were captured and not yet freed. */
struct program_block {
    __u64 address, process;
};

/* With an event, the ring holds this in place of struct program_wake. */
struct program_free {
    __u64 format; /* PROGRAM_WAKE_FORMAT */
    __u64 serial;
};

/* The words of `user` in an event's record. */
enum { PROGRAM_USER_WEIGHT, PROGRAM_USER_DRAWN, PROGRAM_USER_KIND, PROGRAM_USER_SERIAL };

#endif
