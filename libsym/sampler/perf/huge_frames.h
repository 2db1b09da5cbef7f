/* Completes a perf sample whose stack copy ends inside one huge frame.
 *
 * The rest of the stack can be read only after the sample, when the thread has run on. It is still
 * the sample's if the frame was live all the while. A new call would store its return address in
 * the frame's slot again, so a hardware watchpoint on that slot tells: while it counts no store,
 * every sample in the frame is of the same call, and has the callers that were read earlier. */
#ifndef SAMPLER_PERF_HUGE_FRAMES_H
#define SAMPLER_PERF_HUGE_FRAMES_H

#include <libsym/tracker.h>
#include <stdbool.h>

#define WATCHED_FRAMES 32

struct watched_frame {
    int32_t tid; /* 0 if the entry is free */
    bool is_watched;
    int watchpoint, memory; /* descriptors, while it is watched */
    uint64_t slot;
    uint64_t watched_ns, seen_ns;
    uint64_t callers, read_ns; /* a digest of them, and when they were first read; or 0 */
    uint64_t pause_ns;         /* before the thread is watched anew */
};

/* All zeros is a new one. */
struct huge_frames {
    struct watched_frame frames[WATCHED_FRAMES];
    sym_stack *stack;
    char *outer;
};

/* For a trace with a `return_slot`. Gives it the whole stack if that can be proven, in locations
 * that are valid until the next call. */
void huge_frames_complete(struct huge_frames *self, sym_process *process,
                          const struct sym_sample *sample, struct sym_stack_trace *trace);
/* Ceases to watch the threads that have had no such sample lately. */
void huge_frames_expire(struct huge_frames *self, uint64_t now_ns);
void huge_frames_free(struct huge_frames *self);

#endif
