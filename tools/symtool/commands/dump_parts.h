/* The parts of symtool dump. */
#ifndef SYMTOOL_COMMANDS_DUMP_PARTS_H
#define SYMTOOL_COMMANDS_DUMP_PARTS_H

#include "profile/profile.h"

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
