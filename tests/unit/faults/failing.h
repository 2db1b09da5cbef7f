/* Makes allocations fail on demand. The linker sends here those of the code that is linked in,
 * but not those of shared libraries, such as libdw's. */
#ifndef FAULTS_FAILING_H
#define FAULTS_FAILING_H

#include <stdbool.h>
#include <stddef.h>

/* Starts counting anew. Allocation `number`, counted from 1, is to fail; 0 is none. With `lasting`,
 * so do all after it, until the next failing_leave(). */
void failing_plan(size_t number, bool lasting);
/* Allocations count only between these two. Leaving tells whether one failed meanwhile. */
void failing_enter(void);
bool failing_leave(void);

size_t failing_count(void);
/* How many earlier allocations of a plan without failure had the same callers as this one. */
size_t failing_repeats(size_t number);
/* Prints the callers of the allocation that failed first. */
void failing_print_callers(void);

#endif
