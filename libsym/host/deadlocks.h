/* Who holds the lock that each thread waits for, and which of those waits form a cycle. */
#ifndef HOST_DEADLOCKS_H
#define HOST_DEADLOCKS_H

#include <libsym/plugin.h>
#include <stdbool.h>

#define NO_HOLDER SIZE_MAX

/* For the threads and tasks of one runtime. Sets each of `holders` to an index in `threads` or to
 * NO_HOLDER, and flags SYM_THREAD_DEADLOCKED those that are in a cycle. False when memory ran out.
 */
bool deadlocks_find(struct sym_runtime_thread *threads, size_t count, size_t *holders);

#endif
