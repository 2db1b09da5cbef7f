/* A cursor on the machine's stack, and the ways to move it to the caller. */
#ifndef UNWIND_STEP_H
#define UNWIND_STEP_H

#include "unwind/rows.h"
#include "unwind/rules.h"

/* All that most steps need. */
struct frame {
    uint64_t pc, sp, fp;
    bool fp_known;
    bool exact;   /* interrupted, not returned to */
    bool guessed; /* a heuristic found it */
};

struct unwinder {
    sym_walk walk; /* first, so that the host's callback finds the rest */
    struct rules rules;
    struct stack_copy stack;
    uint64_t code_mask; /* strips a return address of its signature */
    struct frame frame;
    uint64_t lowest_sp;
    unsigned irregular_steps; /* those that did not move up the stack */
    bool left_copies;         /* the frame is on a stack that no window holds */

    /* The other registers are known as they were `steps_behind` frames ago, and catch up only when
     * one of them is needed. */
    const struct sym_registers *registers;
    size_t steps_behind;
    bool registers_exact;
    struct sym_registers own_registers;

    size_t revisited; /* the native frame whose registers those are, once the stack is known */
};

/* Starts at these registers, which have a pc and a stack pointer, and must outlive the cursor. */
void step_begin(struct unwinder *unwinder, const struct sym_registers *registers, bool exact);

/* The frame's registers: with `recover` all that can be had, else those that are at hand. */
void step_get_registers(struct unwinder *unwinder, bool recover, struct sym_registers *registers);

/* These move the cursor and return 0, or leave it and return an enum sym_reason. */
uint32_t step_by_rule(struct unwinder *unwinder, const struct rule *rule);
uint32_t step_from_null_call(struct unwinder *unwinder);
uint32_t step_to_registers(struct unwinder *unwinder, const struct sym_registers *caller,
                           bool exact);
/* The caller may lie anywhere, as when a runtime has switched stacks. */
uint32_t step_to_other_stack(struct unwinder *unwinder, const struct sym_registers *caller,
                             bool exact);

/* A return address without its pointer authentication code. */
uint64_t step_strip_signature(struct unwinder *unwinder, uint64_t pc);

/* Whether the rule makes the frame its thread's root. */
/* Whether a frame that could not be left is the first on the main thread's stack. */
bool step_at_arguments(struct unwinder *unwinder, const struct rule *rule);
bool step_at_root(const struct unwinder *unwinder, const struct rule *rule);

#endif
