/* Keeps uprobes set in each target, and in no other process: on one named function, or on the
 * allocators of each file that the target maps. */
#ifndef SAMPLER_EVENTS_PROBES_H
#define SAMPLER_EVENTS_PROBES_H

#include "sampler/events/closer.h"
#include "sampler/events/uprobes.h"
#include "sampler/sampler.h"

#include <libsym/kit/map.h>

/* All zeros is a closed one. */
struct probes {
    struct sampler *sampler;
    struct uprobes uprobes;
    int entry_program, return_program; /* the caller sets these before it starts them */

    struct probed_file *named; /* or NULL, for allocators */
    SYM_VECTOR(struct probed_file *) files;
    struct sym_map processes;    /* by PID, to a struct probed_process */
    struct sym_map plain;        /* the objects that have nothing to probe */
    struct sym_map arena_owners; /* the objects whose calls of mmap() are allocations */
    id_list gone;
    fd_list own; /* probes that belong to no target */
    struct closer closer;
    sym_stack *stack;
    uint64_t trap_ns[2];          /* of an emulated instruction and a stepped one, once measured */
    uint64_t longest_unprobed_ns; /* after a fork, with a named function */
    bool has_warned;
};

/* These describe the cause and the remedy if they can't. Neither waits for a mapping: a command
 * that is about to exec gets the probes of its present files, among which is the C library. */
bool probes_open(struct probes *probes, struct sampler *sampler, struct sym_text *problem);
bool probes_start(struct probes *probes, struct sym_text *problem);
void probes_close(struct probes *probes);

/* For what the follower observes. */
void probes_note_event(struct probes *probes, const struct sym_event *event);
void probes_note_attach(struct probes *probes, int32_t pid);
/* Removes the probes of the processes that are no longer followed. */
void probes_review(struct probes *probes);

/* Whether a stack that begins in mmap() is an allocation. */
bool probes_maps_arena(const struct probes *probes, const struct sym_stack_trace *trace);
/* The time that so many hits have spent outside the program, by whether they were stepped. */
uint64_t probes_trap_time(struct probes *probes, const __u64 hits[static 2]);

#endif
