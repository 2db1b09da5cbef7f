/* Sets uprobes in one process. They hold for any mapping of the file, present or future, also after
 * an exec. They are not inherited: the kernel fails the fork of a process whose uprobe would be. */
#ifndef SAMPLER_EVENTS_UPROBES_H
#define SAMPLER_EVENTS_UPROBES_H

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

#define UPROBES_MULTI_ATTACH_TYPE 48 /* BPF_TRACE_UPROBE_MULTI */

typedef SYM_VECTOR(int) fd_list;

struct uprobes {
    int event_type; /* of perf */
    bool has_multi; /* one link can hold many, and programs must be loaded for that */
    bool has_cookies;
};

struct uprobe_set {
    int file, program;
    bool at_return;
    const uint64_t *offsets;
    const uint64_t *cookies; /* may be NULL */
    size_t count;
};

/* Finds out how this kernel sets them. If it has none, it describes the problem. */
bool uprobes_init(struct uprobes *uprobes, struct sym_text *problem);

/* With `pid` 0, in every process. Adds the descriptors that hold them. Returns 0 or an errno. */
int uprobes_set(const struct uprobes *uprobes, const struct uprobe_set *set, int32_t pid,
                fd_list *fds);
/* Whether a probe on a return is unsafe in that process. ENOSYS stands for that refusal. */
bool uprobes_may_kill_at_return(int32_t pid);
void uprobes_describe_error(int error, struct sym_text *problem);

/* A probe can cost ten times as much on an instruction that the kernel can't emulate. With
 * `may_move`, this avoids that by passing over instructions that change no register but the flags.
 */
bool uprobes_must_step(int file, uint64_t *offset, bool may_move);
/* Times a probe of that kind in this process. 0 if it can't. */
uint64_t uprobes_measure(const struct uprobes *uprobes, int program, bool steps, fd_list *fds);

#endif
