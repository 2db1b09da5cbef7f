/* The parts of symtool dump. */
#ifndef SYMTOOL_COMMANDS_DUMP_PARTS_H
#define SYMTOOL_COMMANDS_DUMP_PARTS_H

#include "profile/profile.h"

struct head_start;

/* Begins to read the C library's DWARF on another CPU, since nearly every stack needs it. May give
 * NULL. Ending it waits for that. */
struct head_start *dump_head_start(sym_context *context, sym_process *process, int32_t pid);
void dump_end_head_start(struct head_start *start);

/* Makes later look-ups of these locations warm, on several CPUs. A failure only leaves them cold.
 */
void dump_prepare(sym_context *context, const struct sym_location *locations, size_t count);

/* Adds what follows the threads: suspended tasks, runtimes and managed modules. `sample` describes
 * the process. The profile reports a failure. */
void dump_add_listings(struct profile *profile, sym_process *process, struct sample sample);

/* Ends the profile, one way or the other, and returns an exit status. */
int dump_core(const char *path, const char *program, const char *sysroot, sym_context *context,
              struct profile *profile);

#endif
