/* Finding the runtimes of a process, and attaching their plugins. */
#ifndef HOST_RUNTIMES_H
#define HOST_RUNTIMES_H

#include "host/context.h"

/* Brings the list up to date with the mappings, and attaches what is due. A runtime that was not
 * ready after `time_ns` wasn't then either, and is not asked again; 0 always asks. Call it between
 * memory_begin() and memory_end(), with no sample. */
int runtimes_update(sym_process *process, uint64_t time_ns);
/* Ends a call that began with runtimes_update() and ran hooks. Returns `result`, or SYM_ENOMEM if a
 * look-up ran out of memory meanwhile. A plugin may have taken that for a missing symbol, so the
 * runtimes are then attached anew. The same goes for a stall, which gives SYM_ESTALLED. */
int runtimes_conclude(sym_process *process, int result);

/* A bit for each plugin that wants the module. */
uint64_t runtimes_probe(sym_context *context, uint32_t object);

int runtimes_fork(sym_process *child, const sym_process *parent);
void runtimes_detach(sym_process *process);
/* Empties their caches, and that of the names from its perf map. */
void runtimes_trim(sym_process *process);

void describe_mapped_module(const struct mapping *mapping, struct sym_mapped_module *module);

/* Whether a runtime steps through this address of a module by itself. */
bool runtimes_claim(const sym_process *process, const struct mapping *mapping, uint64_t address);

/* In the child of a fork, this makes the calling process's handle the child's. */
int runtimes_follow_fork(sym_process *process);

#endif
