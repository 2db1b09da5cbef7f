/* Loads the bpf sampler's program, and attaches it to a timer on each CPU. */
#ifndef SYMTOOL_SAMPLERS_LOADER_H
#define SYMTOOL_SAMPLERS_LOADER_H

#include "samplers/program.h"
#include "samplers/sampler.h"

/* All zeros is an unloaded one. */
struct program {
    struct bpf_object *object;
    int samples, targets, plans, counts; /* the maps' descriptors */
    SYM_VECTOR(int) timers;
    struct program_counts *per_cpu;
    size_t cpu_count;
};

/* The timers are off at first. If it can't load, it describes the cause and the remedy. */
bool program_load(struct program *program, const struct sampler *sampler, struct sym_text *problem);
void program_unload(struct program *program);

void program_enable(const struct program *program, bool enabled);
struct program_counts program_count(const struct program *program);

#endif
