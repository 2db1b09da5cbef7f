/* What the bpf sampler and its eBPF program share. */
#ifndef SYMTOOL_SAMPLERS_PROGRAM_H
#define SYMTOOL_SAMPLERS_PROGRAM_H

#include <linux/types.h>

#define PROGRAM_MAX_PROCESSES 65536
#define PROGRAM_MAX_THREADS 65536
#define PROGRAM_MAX_SKIPPED 16384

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
    __u32 filter;
    __u32 excluded_pid;
    __u16 main_threads_only, skips_threads;
    __u32 wall;
};

struct program_counts {
    __u64 lost, busy_ns;
    __u64 uncaptured; /* waits */
};

/* Counts switches in short windows of time. */
struct program_meter {
    __u64 window;
    __u32 count, previous_count;
};

/* A thread's time from one switch until it is on a CPU again. */
struct program_wait {
    __u64 began_ns;  /* 0 if the thread isn't waiting, or has been since before we watched it */
    __u64 queued_ns; /* all its time in run queues before this wait */
    __u64 long_ns;   /* past this, the wait stands only for itself, and its end is reported */
    __u32 stride;    /* it was captured as one in so many; 0 if it was not */
    __s32 call;      /* the system call, -1 for none, or PROGRAM_CALL_PREEMPTED */
    __u32 pid;
    __u32 capture_ns; /* our own part of it, which reweighting must not multiply */
};

/* The values of `threads`. A thread that has none has not run since we began to watch it. */
struct program_thread {
    struct program_wait wait;
    struct program_meter blocks, preemptions;
};

/* The ring holds these, and struct sym_record. That of a switch has its wait in `user`. */
struct program_wake {
    __u32 format; /* PROGRAM_WAKE_FORMAT */
    __u32 tid;
    __u64 time_ns, queued_ns;
    struct program_wait wait;
};

#define PROGRAM_WAKE_FORMAT 0

/* Indexes of `user`, whose words are all zero in a timer's record. */
enum { PROGRAM_USER_STRIDE, PROGRAM_USER_QUEUED, PROGRAM_USER_LONG, PROGRAM_USER_CALL };
#define PROGRAM_CALL_PREEMPTED (-2)

#endif
