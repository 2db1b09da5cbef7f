/* The container and Kubernetes pod of each process, as its cgroup's path tells them. */
#ifndef SYMTOOL_SAMPLERS_CONTAINERS_H
#define SYMTOOL_SAMPLERS_CONTAINERS_H

#include "profile/sample.h"

#include <libsym/kit/map.h>

/* Each is empty if there is none. */
struct container {
    char id[65], pod[37];
};

/* From the text of /proc/PID/cgroup. Of nested containers, it is the innermost. */
struct container container_of_cgroups(const char *text);

/* All zeros is empty. */
struct containers {
    struct sym_map processes; /* by PID */
    struct container target;
    uint64_t sweep_at_ns;
};

/* A process that ends before it can be asked is taken to be where its parent was, if that is known,
 * and else where the target is. */
void containers_set_target(struct containers *containers, int32_t pid);
void containers_note_fork(struct containers *containers, int32_t parent, int32_t child,
                          uint64_t time_ns);

/* Sets LABEL_CONTAINER and LABEL_POD, to text that is valid until the next call. */
void containers_label(struct containers *containers, struct sample *sample);
void containers_free(struct containers *containers);

#endif
