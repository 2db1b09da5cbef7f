/* One kind of perf event on the threads of a process, and a ring for each CPU that they write. */
#ifndef SAMPLER_PERF_RINGS_H
#define SAMPLER_PERF_RINGS_H

#include "process/procfs.h"
#include "sampler/perf/events.h"

#include <libsym/kit/text.h>
#include <libsym/tracker.h>
#include <linux/perf_event.h>

struct sampler;

struct ring {
    int fd, cpu;
    struct perf_event_mmap_page *control;
    uint64_t fed_to; /* the position up to which the tracker has its records */
};

/* All zeros is an empty one. */
struct rings {
    SYM_VECTOR(struct ring) cpus;
    SYM_VECTOR(int) events;
    size_t ring_size;
    uint64_t *joined; /* holds a record that wraps around its ring's end */
    bool overlapping; /* a thread may have two events on one CPU, which report the same */
};

/* These return 0 or an errno. Rings get the largest size in the range that we may lock. */
int rings_open(struct rings *rings, size_t smallest, size_t largest);
/* Opens the event on every thread, to be inherited by the threads and children that they start. */
int rings_attach(struct rings *rings, struct perf_event_attr attributes, int32_t pid,
                 bool before_exec);
/* The same for each process, as far as it lives and may be read. Takes the others off the list. */
int rings_attach_each(struct rings *rings, struct perf_event_attr attributes, id_list *pids);
/* Has an event of that CPU write to its ring. The caller still owns the event. */
int rings_receive(const struct rings *rings, int event, int cpu);
/* Begins or ceases to have their records bring on a step. False, with errno set, if it can't. */
bool rings_watch(const struct rings *rings, const struct sampler *sampler, bool watches);
void rings_control(const struct rings *rings, unsigned long request);
void rings_close(struct rings *rings);

/* Feeds the tracker every record that the rings hold, with its struct ring as the cookie. With
 * SYM_FEED_BORROWED, flush the tracker up to the present before the release. The first returns 0 or
 * the tracker's error. */
int rings_feed(struct rings *rings, const struct perf_event_attr *attributes, sym_tracker *tracker,
               uint32_t flags);
void rings_release(const struct rings *rings);

/* These three are not for rings of samples.
 *
 * The time since which a ring has had no room for a record of `size`
 * bytes, or 0. The kernel reports a loss only with the next record that fits, which may never come.
 */
uint64_t rings_full_since(const struct rings *rings, size_t size);
/* As rings_release(), and says whether a ring had no such room up to that very moment. */
bool rings_release_and_check(const struct rings *rings, size_t size);
/* For another thread. Copies the start and the time of the record at that position of a ring, and
 * moves the position on. It passes over records that were written over. False at the end. */
bool rings_peek(const struct rings *rings, size_t index, uint64_t *position, void *start,
                size_t size, uint64_t *time_ns);

#endif
