/* What the two parts of the capture plan share. */
#ifndef PYTHON_PLAN_H
#define PYTHON_PLAN_H

#include "states.h"

#include <libsym/kit/planner.h>

#define FIRST_NAME_LABEL 32 /* those below are for the frames */

enum shared_register {
    ZERO = SYM_PLAN_ZERO,
    A = SYM_PLAN_FIRST_FREE,
    B,
    LENGTH,
    TRUNCATED, /* the stack was too deep */
    FIRST_OWN_REGISTER
};

static inline void if_equal(struct sym_planner *p, int from, int with, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, from, with, value, label);
}

static inline void if_not_equal(struct sym_planner *p, int from, int with, uint64_t value,
                                int label)
{
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, from, with, value, label);
}

/* Copies the string in register `string`. It spoils that, A, B and LENGTH, and places three labels
 * from `labels` on. */
void plan_string(struct sym_planner *p, const struct binary *binary, int string, int labels,
                 int if_unreadable);

/* Copies the thread's name, and notes the string's address under that of _PyRuntime. */
void plan_thread_name(struct sym_planner *p, const struct binary *binary);

#endif
