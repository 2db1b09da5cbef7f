/* A cgroup of either version, with those below it. */
#ifndef SYMTOOL_SAMPLERS_CGROUP_H
#define SYMTOOL_SAMPLERS_CGROUP_H

#include "samplers/procfs.h"

#include <limits.h>

struct cgroup {
    char folder[PATH_MAX];
    char path[PATH_MAX]; /* as /proc/PID/cgroup gives it, but "" for the root */
    char options[256];   /* of a version 1 mount, which name its controllers: ",rw,cpu," */
    bool unified;        /* version 2 */
};

/* Says what is wrong and returns an exit status. */
int cgroup_find(struct cgroup *cgroup, const char *folder);

bool cgroup_holds(const struct cgroup *cgroup, int32_t pid);
/* Adds the processes that our PID namespace can see. */
void cgroup_processes(const struct cgroup *cgroup, id_list *pids);

#endif
