/* Holds a new program's files and cgroups for the follower, which may come too late for them.
 *
 * A brief program is gone within milliseconds, and its file may be deleted at once. The sampling
 * thread can be unwinding or waiting for a CPU for longer than that. So this thread reads the
 * follower's rings ahead of it, and does nothing else. It never frees room in them, and never reads
 * a file of the target's. */
#ifndef SAMPLER_PERF_EXEC_WATCH_H
#define SAMPLER_PERF_EXEC_WATCH_H

#include "sampler/perf/rings.h"

struct exec_watch;

/* What was held for one exec or mapping. */
struct held {
    int32_t pid;
    uint64_t time_ns; /* of its record */
    uint64_t start;   /* of the mapping; 0 for an exec */
    int file;         /* an O_PATH descriptor of the mapped file, or -1 */
    char *cgroups;    /* the text of /proc/PID/cgroup after the exec, or NULL */
};

/* From now on the watch brings on the sampler's steps, in place of the rings. NULL if it can't be
 * started, and then the rings do so as before. */
struct exec_watch *exec_watch_start(const struct rings *rings, const struct sampler *sampler);

/* These take NULL too. Call the second at the start of each step. */
void exec_watch_stop(struct exec_watch *watch);
void exec_watch_acknowledge(struct exec_watch *watch);

/* Gives what is held for a target's exec or mapping, and drops all that is older. False if nothing
 * is. In either case, release `held`. */
bool exec_watch_take(struct exec_watch *watch, const struct sym_event *event, struct held *held);
void held_release(const struct held *held);

#endif
