/* A cgroup of either version, with those below it. */
#ifndef SAMPLER_TARGETS_CGROUP_H
#define SAMPLER_TARGETS_CGROUP_H

#include "process/procfs.h"

#include <libsym/kit/text.h>
#include <limits.h>

struct cgroup {
    char folder[PATH_MAX];
    char path[PATH_MAX]; /* as /proc/PID/cgroup gives it, but "" for the root */
    char options[256];   /* of a version 1 mount, which name its controllers: ",rw,cpu," */
    bool unified;        /* version 2 */
};

/* Returns 0, or describes what is wrong and returns SYM_ENOENT. */
int cgroup_find(struct cgroup *cgroup, const char *folder, struct sym_text *problem);

bool cgroup_holds(const struct cgroup *cgroup, int32_t pid);
/* Adds the processes that our PID namespace can see. */
void cgroup_processes(const struct cgroup *cgroup, id_list *pids);

#endif
