/* What an address space needs of /proc. Unlike those of procfs.h, these tell why they failed. */
#ifndef PROCESS_PROC_STATUS_H
#define PROCESS_PROC_STATUS_H

#include "process/procfs.h"

#include <libsym/sym.h>

#define PROC_PATH_SIZE 96

/* Returns `buffer`, holding "/proc/<tid>/<name>". */
const char *proc_path(char buffer[PROC_PATH_SIZE], int32_t tid, const char *name);
/* A string that the caller frees. A thread that has gone is SYM_ESRCH. */
int proc_read(int32_t tid, const char *name, char **text, size_t *length);
int proc_list_threads(int32_t pid, id_list *tids);

struct proc_status {
    int32_t pid, inner_pid, inner_tid;
    uint32_t owner;
    bool nested;     /* in a PID namespace below that of /proc */
    bool has_memory; /* neither a kernel thread nor one that has exited */
};

int proc_read_status(int32_t tid, struct proc_status *status);

/* Whether the process has the file at this path open for writing, and not for appending. */
bool proc_rewrites_file(int32_t tid, const char *path);

#endif
