/* Turns the kernel's records of the targets' mappings, execs, forks, exits and names into events.
 * A sampler interleaves its samples with them by time. */
#ifndef SYMTOOL_SAMPLERS_FOLLOWER_H
#define SYMTOOL_SAMPLERS_FOLLOWER_H

#include "samplers/cpu_events.h"
#include "samplers/sampler.h"
#include "samplers/scout.h"

#include <libsym/kit/map.h>

/* All zeros is a closed one. */
struct follower {
    /* Called after each event that the follower pushed. May be NULL. */
    void (*observe)(void *user, const struct event *event);
    /* Called, in its turn, for a record that another event wrote to the rings. May be NULL. */
    void (*take_other)(void *user, const struct perf_event_header *record);
    void *user;

    struct rings rings;
    struct cpu_events machine; /* with a selection */
    struct recording *recording;
    const struct selection *selection; /* or NULL. With one, the rings hear the whole machine. */
    struct scout scout;
    id_list descendants; /* those that the target had at the start */
    bool before_exec, warned;
    struct sym_map processes;  /* those that live */
    struct sym_map execs[2];   /* times by PID; the second is older, and is dropped in its turn */
    struct sym_map void_until; /* times by PID, before which only some of its records came */
    uint64_t rotated_ns, last_void_ns;
    uint64_t missing_since_ns, blind_until_ns; /* around a time whose records are missing */
    size_t adoptions;
};

/* If it can't, describes the cause and the remedy. */
bool follower_open(struct follower *follower, const struct sampler_options *options,
                   struct sym_text *problem);
void follower_close(struct follower *follower);

/* Pushes the processes that are there already, and has records end the recording's waits. False
 * when memory ran out. */
bool follower_start(struct follower *follower, struct recording *recording);

/* Pushes the events up to that time, and says whether there were any. */
bool follower_advance(struct follower *follower, uint64_t until_ns);

/* Follows what runs on a CPU that came online after `since_ns`. Returns 0 or an errno. */
int follower_add_cpu(struct follower *follower, int cpu, uint64_t since_ns);

/* Begins and ceases to follow the processes that have entered or left the selection. */
void follower_review(struct follower *follower);

/* Advances to a sample's time, and returns its process. NULL for a sample that is not a
 * target's, and for one whose address space isn't known, which counts as lost. */
sym_process *follower_admit(struct follower *follower, int32_t pid, uint64_t time_ns);

/* Pushes a sample that was admitted, without its user mode if that could be misread. */
void follower_push_sample(struct follower *follower, int32_t pid, struct sym_sample *sample,
                          uint64_t weight_ns);

#endif
