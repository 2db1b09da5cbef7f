/* What a live process's traces say of where it runs and what it runs. */
#ifndef TRACKER_LABELS_H
#define TRACKER_LABELS_H

#include <libsym/tracker.h>
#include <stdbool.h>

/* The cgroup gives those before LABEL_SERVICE, and the program the rest. */
enum process_label {
    LABEL_CONTAINER,
    LABEL_POD,
    LABEL_POD_NAME,
    LABEL_POD_NAMESPACE,
    LABEL_CONTAINER_NAME,
    LABEL_SYSTEMD_UNIT,
    LABEL_SERVICE,
    LABEL_EXECUTABLE,
    LABEL_COUNT
};

/* All zeros is empty. A label for which there was no memory stays unknown. */
struct process_labels {
    char *values[LABEL_COUNT];
    uint64_t stale_at_ns; /* a process may move to another cgroup */
    bool knows_program;
};

/* Reads what is due from the thread's files in /proc. A process that has gone keeps what was known.
 * `name` is the kernel's for the process as the events have it, or NULL. */
void labels_update(struct process_labels *labels, int32_t pid, int32_t tid, const char *name,
                   uint64_t now_ns);
/* Only that part, at once. A container's runtime moves a process there just before its exec.
 * `given` is the text of its file, or NULL to read that. */
void labels_read_cgroup(struct process_labels *labels, int32_t pid, int32_t tid, const char *given);

/* These fill empty labels, for a process that may end before it can be asked. */
void labels_inherit_at_exec(struct process_labels *labels, const struct process_labels *earlier);
void labels_inherit_at_fork(struct process_labels *labels, const struct process_labels *parents);

/* The trace borrows the strings. */
void labels_apply(const struct process_labels *labels, struct sym_stack_trace *trace);
void labels_free(struct process_labels *labels);

#endif
