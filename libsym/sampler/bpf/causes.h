/* Why a thread is off its CPU, as a `state` of the JSON output. */
#ifndef SAMPLER_BPF_CAUSES_H
#define SAMPLER_BPF_CAUSES_H

#include <libsym/tracker.h>
#include <stdbool.h>

#define STATE_RUNNING "running"
#define STATE_RUNQUEUE "runqueue"

/* What is known of a thread as it blocks. */
struct blockage {
    int64_t call; /* the system call; -1 for none, as in a page fault; or PROGRAM_CALL_PREEMPTED */
    uint64_t arguments[2];
    bool has_arguments;
    const struct sym_location *locations;
    size_t count;
    uint32_t flags; /* enum sym_stack_trace_flags */
};

static inline bool location_is_in_kernel(const struct sym_location *location)
{
    return location->value >> 63 || (location->flags & SYM_LOCATION_KERNEL);
}

/* The outermost frame of a location, valid until `stack` is used again; or NULL. */
const struct sym_frame *frame_of(const struct sym_location *location, sym_context *context,
                                 sym_stack *stack);

/* Names only kernel and runtime frames, so it never waits for a debug file. `stack` is scratch.
 * Neither that nor `context` is needed for a blockage with no locations. */
const char *cause_of(const struct blockage *blockage, sym_context *context, sym_stack *stack);

#endif
