/* What /proc says of a process. */
#ifndef PROCESS_PROCFS_H
#define PROCESS_PROCFS_H

#include <libsym/kit/vector.h>
#include <libsym/sym.h>

#define PROC_PATH_SIZE 96

typedef SYM_VECTOR(int32_t) tid_vector;

/* Returns `buffer`, holding "/proc/<tid>/<name>". */
const char *proc_path(char buffer[PROC_PATH_SIZE], int32_t tid, const char *name);
/* A string that the caller frees. A thread that has gone is SYM_ESRCH. */
int proc_read(int32_t tid, const char *name, char **text, size_t *length);
int proc_list_threads(int32_t pid, tid_vector *tids);

struct proc_status {
    int32_t pid, inner_pid, inner_tid;
    uint32_t owner;
    bool nested;     /* in a PID namespace below that of /proc */
    bool has_memory; /* neither a kernel thread nor one that has exited */
};

int proc_read_status(int32_t tid, struct proc_status *status);
/* On CLOCK_REALTIME; 0 if unknown. */
int proc_start_time(int32_t pid, uint64_t *started_ns);

/* Whether the process has the file at this path open for writing, and not for appending. */
bool proc_rewrites_file(int32_t tid, const char *path);

/* Parses a line of /proc/<pid>/maps. The path points into the line, which is changed. */
bool proc_parse_mapping(char *line, struct sym_mapping *mapping);

#endif
