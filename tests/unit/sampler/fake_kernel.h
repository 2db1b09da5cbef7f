/* A scripted machine for the follower: a clock, processes with their /proc, and perf rings that get
 * the kernel's own bytes. The linker puts it in place of the functions that meson.build lists. */
#ifndef TESTS_FAKE_KERNEL_H
#define TESTS_FAKE_KERNEL_H

#include "sampler/perf/rings.h"

#define FAKE_CPUS 2
#define FAKE_PIDS 400
#define FAKE_THREADS 4
#define TEXT_START 0x400000 /* where every program is mapped */
#define TEXT_SIZE 0x1000

struct fake_process {
    int32_t parent;
    const char *program;
    int32_t tids[FAKE_THREADS];
    size_t thread_count;        /* 0 once it has exited */
    unsigned events[FAKE_CPUS]; /* each of which reports what it does on that CPU */
    bool in_cgroup;
};

struct fake_kernel {
    uint64_t now_ns;
    int cpu; /* on which the script's next steps happen */
    struct fake_process processes[FAKE_PIDS];
    bool offline[FAKE_CPUS];
    unsigned machine_events[FAKE_CPUS];
    /* Called once, when a process has its event on the first CPU but not yet on the second. */
    void (*while_attaching)(void);
    void (*while_reading)(void); /* called whenever a process is read from /proc */
    struct rings *rings;
    sym_tracker *tracker;
    uint64_t dropped[FAKE_CPUS]; /* records that a full ring has not yet reported */
    size_t attachments, readings, warnings;
};

extern struct fake_kernel kernel;

void kernel_reset(void);
/* A process that was there before the script began. */
void kernel_start(int32_t pid, int32_t parent, const char *program);

void kernel_fork(int32_t parent, int32_t child);
void kernel_clone(int32_t pid, int32_t tid);
void kernel_exec(int32_t pid, int32_t tid, const char *program);
void kernel_exec_setuid(int32_t pid, const char *program);
void kernel_exit(int32_t pid, int32_t tid);
/* Maps anonymous memory, away from the program. */
void kernel_map(int32_t pid);
/* Has the process map memory until this CPU's ring drops records. */
void kernel_overflow(int32_t pid);

#endif
