/* What lets a runtime's `step` hook work on any machine: its frame, and its rules applied. */
#ifndef UNWIND_HOOK_STEPS_H
#define UNWIND_HOOK_STEPS_H

#include "unwind/step.h"

/* Describes the cursor's frame. */
void hook_step_begin(struct unwinder *unwinder, struct sym_step *step);
/* After SYM_STEP_FRAME, makes the step's registers the caller's. */
void hook_step_take_frame(const struct unwinder *unwinder, struct sym_step *step);

/* The host's `apply_rule`. */
uint32_t hook_step_apply_rule(sym_walk *walk, const struct sym_code_rule *rule,
                              const struct sym_step_frame *frame, struct sym_step_frame *caller);

#endif
