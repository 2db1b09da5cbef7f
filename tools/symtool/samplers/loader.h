/* Loads the bpf sampler's program, and attaches it to a timer on each CPU and to its switches. */
#ifndef SYMTOOL_SAMPLERS_LOADER_H
#define SYMTOOL_SAMPLERS_LOADER_H

#include "samplers/program.h"
#include "samplers/sampler.h"

#include <libsym/kit/map.h>

/* All zeros is an unloaded one. */
struct program {
    struct bpf_object *object;
    int samples, targets, plans, counts, cgroups, skipped, threads; /* the maps' */
    struct bpf_link *lister;
    SYM_VECTOR(int) events;
    struct program_counts *per_cpu;
    size_t cpu_count;
};

/* The events are off at first. If it can't load, it describes the cause and the remedy. */
bool program_load(struct program *program, const struct sampler *sampler, struct sym_text *problem);
void program_unload(struct program *program);

void program_enable(const struct program *program, bool enabled);
struct program_counts program_count(const struct program *program);

/* Has the program capture what is under this version 2 cgroup. False if it can't be opened. */
bool program_set_cgroup(const struct program *program, const char *folder);

/* In wall mode. Forget the threads only while the events are off. */
void program_visit_waits(const struct program *program,
                         void (*visit)(void *user, int32_t tid, const struct program_wait *wait),
                         void *user);
/* Adds a struct sym_record, which the caller frees, for each of the targets' threads. Its registers
 * are those with which the thread last entered the kernel. */
void program_list_registers(const struct program *program, struct sym_map *records_by_tid);
void program_forget_threads(const struct program *program);

#endif
