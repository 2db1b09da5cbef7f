/* One kind of perf event on the threads of a process, and a ring for each CPU that they write. */
#ifndef SYMTOOL_SAMPLERS_RINGS_H
#define SYMTOOL_SAMPLERS_RINGS_H

#include "samplers/procfs.h"
#include "samplers/recording.h"

#include <libsym/kit/text.h>
#include <linux/perf_event.h>

/* Every record carries its time where rings_next() looks for it. */
#define RINGS_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct ring {
    int fd, cpu;
    struct perf_event_mmap_page *control;
};

/* All zeros is an empty one. */
struct rings {
    SYM_VECTOR(struct ring) cpus;
    SYM_VECTOR(int) events;
    size_t ring_size;
    uint64_t *joined;     /* holds a record that wraps around its ring's end */
    struct ring *current; /* of the record that was last returned */
    size_t current_size;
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
int rings_watch(const struct rings *rings, struct recording *recording);
void rings_control(const struct rings *rings, unsigned long request);
void rings_close(struct rings *rings);

/* The earliest record of all rings, if it is no later than `until_ns`. It is valid until the next
 * call, so call until it gives NULL. */
const struct perf_event_header *rings_next(struct rings *rings, uint64_t until_ns,
                                           uint64_t *time_ns);

/* Not for rings of samples. The time since which a ring has had no room for a record of `size`
 * bytes, or 0. The kernel reports a loss only with the next record that fits, which may never come.
 */
uint64_t rings_full_since(const struct rings *rings, size_t size);

/* perf_event_open(), on the samples' clock. */
int perf_open(struct perf_event_attr attributes, int32_t tid, int cpu);
int perf_open_in_group(struct perf_event_attr attributes, int32_t tid, int cpu, int leader);
/* Of the possible CPUs, online or not. */
int perf_cpu_count(void);
/* Describes the cause of such an errno, and the remedy. */
void perf_describe_error(int error, struct sym_text *problem);

#endif
