/* The targets that aren't one process and its descendants: the machine, a cgroup or a pattern. */
#ifndef SYMTOOL_SAMPLERS_SELECTION_H
#define SYMTOOL_SAMPLERS_SELECTION_H

#include "samplers/cgroup.h"

#include <regex.h>

enum selection_kind { SELECT_NOTHING, SELECT_ALL, SELECT_CGROUP, SELECT_PATTERN };

/* All zeros selects nothing. */
struct selection {
    enum selection_kind kind;
    int32_t excluded_pid; /* or 0 */
    struct cgroup cgroup;

    const char *pattern; /* PROCESS[:THREAD] */
    regex_t process, thread;
    bool has_thread, main_only; /* at most one of these */
};

/* These say what is wrong and return an exit status. `pattern` outlives the selection. */
int selection_of_cgroup(struct selection *selection, const char *folder);
int selection_of_pattern(struct selection *selection, const char *pattern);
void selection_free(struct selection *selection);

/* Whether the eBPF program can tell the targets without a list of them. */
static inline bool selection_is_known_to_kernel(const struct selection *selection)
{
    return selection->kind == SELECT_ALL ||
           (selection->kind == SELECT_CGROUP && selection->cgroup.unified);
}

/* Whether the process is a target as it is now. `name` is one that it just took, or NULL. */
bool selection_wants(const struct selection *selection, int32_t pid, const char *name);
/* Of a target's thread, given its name and the kernel's at one moment. Either may be NULL. */
bool selection_wants_thread(const struct selection *selection, int32_t pid, int32_t tid,
                            const char *name, const char *kernel_name);
/* Adds the present targets, which may include some that have exited. */
void selection_list(const struct selection *selection, id_list *pids);

#endif
