/* When a recording was taking samples. Its samples can't say, since an idle target gives none. */
#ifndef SYMTOOL_PROFILE_COVERAGE_H
#define SYMTOOL_PROFILE_COVERAGE_H

#include <libsym/kit/vector.h>
#include <stdint.h>

/* All zeros is unknown. Some inputs give only the length. */
struct coverage {
    uint64_t begin_ns, end_ns;
    uint64_t length_ns; /* less than the time between those, if sampling was paused */
};

/* Recordings that ran side by side count their common time once. */
static inline struct coverage coverage_join(struct coverage a, struct coverage b)
{
    if (!a.length_ns || !b.length_ns)
        return a.length_ns ? a : b;
    if (!a.end_ns || !b.end_ns)
        return (struct coverage){.length_ns = a.length_ns + b.length_ns};
    uint64_t begin_ns = SYM_MIN(a.begin_ns, b.begin_ns), end_ns = SYM_MAX(a.end_ns, b.end_ns);
    return (struct coverage){begin_ns, end_ns,
                             SYM_MIN(a.length_ns + b.length_ns, end_ns - begin_ns)};
}

/* The part between two times. Unknown if they cut a coverage that has pauses. */
static inline struct coverage coverage_clip(struct coverage whole, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t begin_ns = SYM_MAX(whole.begin_ns, from_ns), end_ns = SYM_MIN(whole.end_ns, to_ns);
    if (begin_ns == whole.begin_ns && end_ns == whole.end_ns)
        return whole;
    if (begin_ns >= end_ns || whole.length_ns < whole.end_ns - whole.begin_ns)
        return (struct coverage){0};
    return (struct coverage){begin_ns, end_ns, end_ns - begin_ns};
}

#endif
