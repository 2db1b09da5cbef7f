/* The container and Kubernetes pod of each process, as its cgroup's path tells them. */
#ifndef TRACKER_CONTAINERS_H
#define TRACKER_CONTAINERS_H

#include <stdint.h>

/* Each is empty if there is none. */
struct container {
    char id[65], pod[37];
};

/* From the text of /proc/PID/cgroup. Of nested containers, it is the innermost. */
struct container container_of_cgroups(const char *text);

/* What a process's cgroup showed last. A process may move to another, so that grows old. */
struct container_cache {
    struct container known;
    uint64_t stale_at_ns;
};

/* Reads the thread's cgroup if that is due. A process that has gone keeps what was known. */
void container_cache_update(struct container_cache *cache, int32_t pid, int32_t tid,
                            uint64_t now_ns);

/* For a process that may end before it can be asked. */
static inline void container_cache_inherit(struct container_cache *cache,
                                           const struct container_cache *parents)
{
    *cache = (struct container_cache){parents->known};
}

#endif
