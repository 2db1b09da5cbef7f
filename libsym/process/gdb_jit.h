/* Generated code that its JIT has registered with GDB's JIT interface, as LLVM does by default. */
#ifndef PROCESS_GDB_JIT_H
#define PROCESS_GDB_JIT_H

#include "process/mappings.h"

struct space;
struct gdb_jit; /* NULL until code is met outside the modules and runtimes */

void gdb_jit_destroy(struct gdb_jit *jit);
size_t gdb_jit_bytes(const struct gdb_jit *jit);

/* The section of registered code that held the address at a time (0 for now), as a mapping of a
 * module; or NULL. It is valid until the next call of either function. The first reads the process
 * as needed, and the second gives only what the first has found. With `thorough`, it also looks
 * for lists that no module exports, which at first means reading every symbol table. */
const struct mapping *gdb_jit_find(struct space *space, uint64_t address, uint64_t time_ns,
                                   bool thorough);
const struct mapping *gdb_jit_recall(struct space *space, uint64_t address, uint64_t time_ns);

#endif
