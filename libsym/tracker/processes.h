/* The tracker's table of processes. Each entry is one address space, from its fork or exec on. */
#ifndef TRACKER_PROCESSES_H
#define TRACKER_PROCESSES_H

#include "tracker/labels.h"
#include "tracker/threads.h"

#include <libsym/tracker.h>

#define LINGERING_PROCESSES 32

struct tracked_process {
    int32_t pid;
    sym_process *handle;
    uint64_t version; /* changes with its mappings; no other process has had it */
    char *name;       /* or NULL */
    struct thread_set threads;
    struct process_labels labels;
    /* These are 0 if there was no such moment. The first two are on the events' clock. */
    uint64_t born_ns;     /* its fork or exec */
    uint64_t mapped_ns;   /* its latest mapping */
    uint64_t read_ns;     /* on CLOCK_MONOTONIC: when /proc gave its mappings, in place of events */
    uint64_t unlisted_ns; /* the time that the next listing of its tasks stands for */
    bool born_by_exec, exited;
    bool stale, stale_unreported;
    bool has_plan;  /* `on_plan` was given one */
    bool explained; /* a trace has had its runtimes' remedy */
    bool recent;    /* it had an event since the last sweep */
};

void tracked_process_deinit(struct tracked_process *process);

/* Set the first two, and zero the rest. */
struct process_table {
    sym_context *context;
    const struct sym_tracker_options *options;

    struct sym_map by_pid;
    /* A process is still sampled after its exit is reported, so the last few stay a while. */
    int32_t lingering[LINGERING_PROCESSES];
    size_t exits;
    int32_t last_read_pid;
    uint64_t versions;
    bool has_forgotten; /* a process, since the files of dead ones were last released */
};

static inline bool processes_are_live(const struct process_table *table)
{
    return !(table->options->flags & SYM_TRACKER_OFFLINE);
}

/* Whether they are live, and events report their mappings. */
static inline bool processes_are_followed(const struct process_table *table)
{
    return !(table->options->flags & (SYM_TRACKER_OFFLINE | SYM_TRACKER_POLLED));
}

static inline struct tracked_process *processes_find(const struct process_table *table, int32_t pid)
{
    return sym_map_get_pointer(&table->by_pid, (uint32_t)pid);
}

static inline void processes_note_change(struct process_table *table,
                                         struct tracked_process *process)
{
    process->version = ++table->versions;
}

/* These three replace any earlier process of that PID, even if they fail. `name` may be NULL, or
 * the earlier one's. They give NULL when memory ran out. */

/* With its main thread, and no mappings. */
struct tracked_process *processes_start(struct process_table *table, int32_t pid, const char *name);
/* With its main thread, and its parent's mappings. */
struct tracked_process *processes_fork(struct process_table *table, struct tracked_process *parent,
                                       int32_t pid, const char *name);
/* With the threads and mappings that /proc shows, if any. */
struct tracked_process *processes_read(struct process_table *table, int32_t pid, const char *name);

/* Reads the mappings from /proc again. Returns what sym_process_refresh() does. */
int processes_refresh(struct process_table *table, struct tracked_process *process);

/* May forget another process that has exited. */
void processes_end(struct process_table *table, struct tracked_process *process);

/* Call this every few seconds. It forgets the processes and threads that have gone. */
void processes_sweep(struct process_table *table);
void processes_deinit(struct process_table *table);

#endif
