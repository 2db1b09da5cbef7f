/* What /proc says of processes and threads. libsym, libsym-sampler and symtool each link their own
 * copy of this, so it uses nothing else of the core. */
#ifndef PROCESS_PROCFS_H
#define PROCESS_PROCFS_H

#include <libsym/kit/vector.h>
#include <stdio.h>

#define THREAD_NAME_SIZE 64
#define PROCFS_CGROUPS_SIZE 8192

typedef SYM_VECTOR(int32_t) id_list;

struct thread_stat {
    char name[THREAD_NAME_SIZE];
    char state;                  /* 'R' if it runs or could */
    uint64_t cpu_ns, started_ns; /* in steps of 10 ms; the second is on CLOCK_BOOTTIME */
};

struct schedstat {
    uint64_t cpu_ns;    /* exact unless the thread is on a CPU */
    uint64_t queued_ns; /* spent waiting for a CPU, up to its last arrival */
    int64_t arrivals;   /* on a CPU */
};

struct switches {
    int64_t voluntary, involuntary;
    uint64_t ran_at_ns; /* when it was last charged CPU time, by that CPU's own clock */
};

/* Opens /proc/PID/task/TID/NAME. Returns -1 and sets errno if it can't. */
int procfs_open(int32_t pid, int32_t tid, const char *name);
/* The same for one that may be long. The caller closes it. NULL if it can't be opened. */
FILE *procfs_stream(int32_t pid, int32_t tid, const char *name);
/* The start of such a file, as a string. */
bool procfs_read(int32_t pid, int32_t tid, const char *name, char *text, size_t size);

/* Its start, with spaces between the words. */
void procfs_command_line(int32_t pid, char *text, size_t size);

/* The number after a label of the status file, such as "Tgid", or -1. */
int64_t procfs_status(int32_t pid, int32_t tid, const char *label);
/* A thread's ID in its own PID namespace. 0 if that is ours, or unknown. */
int32_t procfs_inner_id(int32_t pid, int32_t tid);
/* False if the thread has gone. */
bool procfs_thread_stat(int32_t pid, int32_t tid, struct thread_stat *stat);
/* The same, given the descriptor of its "stat". */
bool procfs_stat(int fd, struct thread_stat *stat);
/* Given that of its "schedstat" or its "sched", either of which a kernel may lack. */
bool procfs_schedstat(int fd, struct schedstat *times);
bool procfs_switches(int fd, struct switches *switches);
/* From "schedstat", or else "stat"; 0 if the thread has gone. */
uint64_t procfs_thread_cpu_time(int32_t pid, int32_t tid);
bool procfs_thread_lives(int32_t pid, int32_t tid);

/* On CLOCK_REALTIME; 0 if unknown. */
uint64_t procfs_start_time(int32_t pid);

/* These add to the list, as far as they can. */
void procfs_processes(id_list *pids);
int procfs_threads(int32_t pid, id_list *threads); /* 0, or the errno if it can't list them */
void procfs_children(int32_t pid, id_list *children);
/* Leaves out the calling process, and what it started. */
void procfs_descendants(int32_t pid, id_list *descendants);

/* A thread that has not exited, which the main one may have; else 0. */
int32_t procfs_live_thread(int32_t pid);
/* The number in a file of /proc/sys/kernel. */
int procfs_setting(const char *name, int fallback);

/* Whether /proc is that of our PID namespace. */
bool procfs_is_ours(void);

#endif
