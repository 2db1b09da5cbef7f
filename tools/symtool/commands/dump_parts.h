/* The parts of symtool dump. */
#ifndef SYMTOOL_COMMANDS_DUMP_PARTS_H
#define SYMTOOL_COMMANDS_DUMP_PARTS_H

#include "profile/profile.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>

struct head_start;

/* Begins to read the C library's DWARF on another CPU, since nearly every stack needs it. May give
 * NULL. Ending it waits for that. */
struct head_start *dump_head_start(sym_context *context, sym_process *process, int32_t pid);
void dump_end_head_start(struct head_start *start);

/* Makes later look-ups of these locations warm, on several CPUs. A failure only leaves them cold.
 */
void dump_prepare(sym_context *context, const struct sym_location *locations, size_t count);

/* What the runtimes say of each thread besides its name. All zeros is empty. */
struct thread_facts {
    struct sym_map by_tid;
    struct sym_arena arena;
};

/* Call it for each thread of a listing with SYM_LIST_LOCKS. False when memory ran out. */
bool dump_note_facts(struct thread_facts *facts, const struct sym_thread *thread);
/* Lists the threads again, and forgets what has changed: that may not fit the stacks, which were
 * read in between. */
void dump_confirm_facts(struct thread_facts *facts, sym_process *process);
/* Adds them to the origin of the thread with its `tid`. */
void dump_label_facts(const struct thread_facts *facts, struct origin *origin);
void dump_free_facts(struct thread_facts *facts);

/* Adds what follows the threads: suspended tasks, runtimes and managed modules. `sample` describes
 * the process, and `flags` may have SYM_LIST_ALL_TASKS. The profile reports a failure. */
void dump_add_listings(struct profile *profile, sym_process *process, struct sample sample,
                       uint32_t flags);

/* Ends the profile, one way or the other, and returns an exit status. */
int dump_core(const char *path, const char *program, const char *sysroot, uint32_t list_flags,
              sym_context *context, struct profile *profile);

#endif
