/* "Was this code there at the sample?"
 *
 * A sample is unwound some time after it was taken, and a runtime may have freed a function in
 * between and put another in its place. What was seen both before the sample and after it was
 * there. What was first seen after it depends on whether the runtime could have reused the memory.
 * Times are those of sym_now_ns(). A sample's time of 0 stands for the present. */
#ifndef LIBSYM_KIT_TRUST_H
#define LIBSYM_KIT_TRUST_H

#include <libsym/plugin.h>
#include <stdbool.h>

/* What the runtime shows of the time between the sample and the first sight of the code. */
enum sym_reuse {
    SYM_REUSE_RULED_OUT, /* it has freed nothing, as its own counts prove */
    SYM_REUSE_UNLIKELY,  /* there is no sign of it, and no proof */
    SYM_REUSE_POSSIBLE,
};

enum sym_trust {
    SYM_TRUST_SURE,
    SYM_TRUST_LATE, /* very probably what was sampled: name it, and flag it */
    SYM_TRUST_NONE, /* leave it unnamed, for SYM_REASON_CODE_UNLOADED */
};

/* The sample's time, or 0 if nothing on its stack can have been freed since. `sample` may be NULL.
 */
static inline uint64_t sym_sample_moment(const struct sym_sample *sample, bool offline)
{
    return !sample || offline || sample->flags & SYM_SAMPLE_STOPPED ? 0 : sample->time_ns;
}

/* Whether SYM_READ_CAPTURED can give any memory of the sample's moment, and not only its stack. The
 * thread is then stopped, or was walked once while it was: read the same on both walks. */
static inline bool sym_sample_was_stopped(const struct sym_sample *sample)
{
    return sample->flags & SYM_SAMPLE_STOPPED ||
           (!(sample->flags & SYM_SAMPLE_PLAN_RAN) && sample->window_count > 1);
}

/* Whether cached code that was last seen at `seen_ns` must be looked at again. Samples come in
 * batches, so one look serves all that were taken before it. */
static inline bool sym_needs_look(uint64_t seen_ns, uint64_t sample_ns)
{
    return !sample_ns || sample_ns > seen_ns;
}

/* For code that is there now, and was first seen at `first_ns`. */
static inline enum sym_trust sym_trust_of(uint64_t first_ns, uint64_t sample_ns,
                                          enum sym_reuse reuse)
{
    if (!sample_ns || first_ns <= sample_ns || reuse == SYM_REUSE_RULED_OUT)
        return SYM_TRUST_SURE;
    return reuse == SYM_REUSE_UNLIKELY ? SYM_TRUST_LATE : SYM_TRUST_NONE;
}

/* The flags of a frame that is named. */
static inline uint32_t sym_trust_flags(enum sym_trust trust)
{
    return trust == SYM_TRUST_LATE ? SYM_FRAME_LATE : 0;
}

#endif
