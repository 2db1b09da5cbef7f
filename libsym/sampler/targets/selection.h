/* The targets that aren't one process and its descendants: the machine, a cgroup or a pattern. */
#ifndef SAMPLER_TARGETS_SELECTION_H
#define SAMPLER_TARGETS_SELECTION_H

#include "sampler/targets/cgroup.h"

#include <libsym/tracker.h>
#include <regex.h>

enum selection_kind { SELECT_NOTHING, SELECT_ALL, SELECT_CGROUP, SELECT_PATTERN };

/* All zeros selects nothing. */
struct selection {
    enum selection_kind kind;
    int32_t excluded_pid; /* or 0 */
    struct cgroup cgroup;

    char *pattern;        /* PROCESS[:THREAD] */
    char *pattern_option; /* as in struct sym_sampler_options; or NULL */
    regex_t process, thread;
    bool has_thread, main_only; /* at most one of these */
};

/* These describe what is wrong and return a SYM_E code. Free the selection either way. */
int selection_of_cgroup(struct selection *selection, const char *folder, struct sym_text *problem);
int selection_of_pattern(struct selection *selection, const char *pattern, const char *option,
                         struct sym_text *problem);
void selection_free(struct selection *selection);

/* Whether the eBPF program can tell the targets without a list of them. */
static inline bool selection_is_known_to_kernel(const struct selection *selection)
{
    return selection->kind == SELECT_ALL ||
           (selection->kind == SELECT_CGROUP && selection->cgroup.unified);
}

/* Whether the process is a target as it is now. `name` is one that it just took, or NULL. */
bool selection_wants(const struct selection *selection, int32_t pid, const char *name);
/* Of a target's thread, by either of its names. The selection may be NULL, which wants all. */
bool selection_wants_thread(const struct selection *selection, const struct sym_stack_trace *trace);
/* Adds the present targets, which may include some that have exited. */
void selection_list(const struct selection *selection, id_list *pids);

#endif
