/* Loads the bpf sampler's program, and attaches it to a timer on each CPU and to the scheduler. */
#ifndef SAMPLER_BPF_LOADER_H
#define SAMPLER_BPF_LOADER_H

#include "sampler/bpf/doorbells.h"
#include "sampler/bpf/program.h"
#include "sampler/perf/cpu_events.h"
#include "sampler/sampler.h"

#include <libsym/kit/map.h>

/* All zeros is an unloaded one. */
struct program {
    /* For an event, set these before loading: the program to run, and its expected attach type. */
    const char *handler_name;
    uint32_t attach_type;

    struct bpf_object *object;
    int handler, return_handler, event_controls, blocks;                      /* for an event */
    int samples, targets, plans, counts, cgroups, skipped, threads, controls; /* the maps' */
    struct cpu_events timers;
    struct bpf_link *switches, *interrupts, *arrivals, *adopter, *marker,
        *lister; /* in wall mode */
    struct doorbells doorbells;
    struct program_counts *per_cpu;
    size_t cpu_count;
    uint32_t ring_size; /* of `samples` */
};

/* The events are off at first. If it can't load, it describes the cause and the remedy. */
bool program_load(struct program *program, const struct sampler *sampler, struct sym_text *problem);
void program_unload(struct program *program);

/* Runs the program on a CPU that has come online. Returns 0 or an errno. */
int program_add_cpu(struct program *program, int cpu);

/* Turns the timers on or off. */
void program_enable(struct program *program, bool enabled);
struct program_counts program_count(const struct program *program);

/* Has the program capture what is under this version 2 cgroup. False if it can't be opened. */
bool program_set_cgroup(const struct program *program, const char *folder);

/* ---- Wall mode ---- */

/* The program watches nothing at first. */
void program_watch(const struct program *program, enum program_watch watch);
/* Begins a wait at `from_ns` for each of the targets' threads that has been off its CPU since. Call
 * it while the program watches waits. */
void program_adopt_waits(const struct program *program, uint64_t from_ns);
/* Brings `woken` up to date in each wait. */
void program_mark_woken(const struct program *program);
/* All zeros for a thread that the program doesn't know. */
struct program_wait program_look_up_wait(const struct program *program, uint32_t tid);
void program_visit_waits(const struct program *program,
                         void (*visit)(void *user, const struct program_wait *wait), void *user);
/* Adds a struct sym_record, which the caller frees, for each of the targets' threads. Its registers
 * are those with which the thread last entered the kernel. */
void program_list_registers(const struct program *program, struct sym_map *records_by_tid);
void program_forget_thread(const struct program *program, uint32_t tid);
/* Only while the program watches nothing. */
void program_forget_threads(const struct program *program);

#endif
