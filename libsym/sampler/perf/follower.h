/* Keeps the tracker informed of the targets: it gets the kernel's records of their mappings, execs,
 * forks, exits and names, leaves out those of strangers, and attaches again where some are missing.
 */
#ifndef SAMPLER_PERF_FOLLOWER_H
#define SAMPLER_PERF_FOLLOWER_H

#include "sampler/perf/cpu_events.h"
#include "sampler/perf/exec_watch.h"
#include "sampler/sampler.h"
#include "sampler/targets/process_scan.h"

#include <libsym/kit/map.h>

/* All zeros is a closed one. */
struct follower {
    /* Called after the tracker has taken an event, and has attached a process. A process that is
     * dropped gets an exit of its main thread. Either may be NULL. */
    void (*on_event)(struct sampler *sampler, const struct sym_event *event);
    void (*on_attach)(struct sampler *sampler, int32_t pid);

    bool may_follow_machine; /* for a tree with many threads; set it before opening */

    struct sampler *sampler;
    struct perf_event_attr attributes;
    struct rings rings;
    struct cpu_events machine; /* for the records of every process, if `is_machine_wide` */
    struct exec_watch *watch;  /* or NULL */
    struct process_scan scan;
    id_list descendants; /* those that the target had at the start */
    bool before_exec, warned, is_machine_wide;
    bool wants_watch;
    bool may_lack_forks;        /* of a tree that is followed machine-wide */
    struct sym_map processes;   /* those that run */
    id_list stale;              /* as the tracker has just reported */
    struct sym_map stale_until; /* times by PID, before which only some of its records came */
    struct sym_map entered_at;  /* times by PID, when it was found in the cgroup */
    uint64_t expiry_ns;         /* of those two */
    uint64_t advanced_ns;
    uint64_t missing_since_ns, missing_until_ns; /* around a time whose records are missing */
    uint64_t records;                            /* that it has taken */
    size_t late_attachments;
};

/* These describe the cause and the remedy if they can't. Starting attaches the processes that are
 * there already, and has records bring on a step. */
bool follower_open(struct follower *follower, struct sampler *sampler, struct sym_text *problem);
bool follower_start(struct follower *follower, struct sym_text *problem);
void follower_close(struct follower *follower);

/* Call this first in each step. Where targets start programs, it starts the watch for those. */
void follower_begin_step(struct follower *follower);

/* Feeds the tracker the records that have come, and flushes it up to that time. */
void follower_advance(struct follower *follower, uint64_t until_ns);
/* For the tracker's `on_perf` and `on_stale`. A sample or a throttling is not for the first. */
void follower_take_record(struct follower *follower, const struct sym_perf_record *record);
void follower_note_stale(struct follower *follower, int32_t pid);

/* Follows what runs on a CPU that came online after `since_ns`. Returns 0 or an errno. */
int follower_add_cpu(struct follower *follower, int cpu, uint64_t since_ns);

/* Begins and ceases to follow the processes that have entered or left the selection. */
void follower_review(struct follower *follower);

/* Whether a sample is from after its process entered the cgroup, and before we knew of that. Its
 * mappings are unknown. Ask this first, once the tracker has been flushed up to its time. */
bool follower_missed_entry(struct follower *follower, int32_t pid, uint64_t time_ns);

/* Whether a sample, up to whose time the tracker has been flushed, is to be given to it. One that
 * is a target's and can't be counts as lost. */
bool follower_admit(struct follower *follower, int32_t pid, uint64_t time_ns);

#endif
