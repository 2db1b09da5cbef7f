/* Puts interpreters' frames among the machine's. */
#ifndef UNWIND_MERGE_H
#define UNWIND_MERGE_H

#include "unwind/rules.h"

/* The stack's locations from index `first` on are those of `stack->native`, and then perhaps a gap.
 * `merge_place` finds a place for each of `stack->interpreted`, and is called once for each
 * interpreter; `merge_finish` then inserts them all. Both return 0 or SYM_ENOMEM. */
int merge_place(const sym_stack *stack, size_t first, placed_vector *placed);
int merge_finish(sym_stack *stack, size_t first, const placed_vector *placed);

/* Makes the first `count` native frames the whole of the machine's stack. */
void merge_cut(sym_stack *stack, size_t first, size_t count, placed_vector *placed);

#endif
