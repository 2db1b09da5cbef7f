/* Machine frames on the sampled stack, and whether a supposed one is real. */
#ifndef JVM_FRAMES_H
#define JVM_FRAMES_H

#include "methods.h"

/* How many callers must be sound before a frame's expected shape is believed, and a guessed one. */
#define USUAL_PROOF 2
#define GUESS_PROOF 6
#define MAX_STACK_ARGUMENTS 4096 /* bytes, with an adapter's copy of them */

/* One call of the step hook. A frame's `sp` is from before any adapter or interpreted callee moved
 * it. */
struct walker {
    struct jvm *jvm;
    sym_walk *walk;
    struct sym_step *step;
    struct sym_step_frame frame, caller;
    bool exact, in_routine;
    bool off_the_copy; /* a read of the stack failed */
};

/* Words from an interpreted frame's frame pointer. */
enum interpreter_slot { SLOT_SENDER_SP = 1, SLOT_LAST_SP, SLOT_METHOD };

bool walker_read(struct walker *walker, uint64_t address, uint64_t *value);
/* 0 if unknown. Above the leaf, only registers that calls preserve can be known. */
uint64_t walker_register(struct walker *walker, unsigned number);
int walker_emit(struct walker *walker, struct sym_location location);

bool frame_follow(struct walker *walker, const struct sym_step_frame *frame,
                  struct sym_code_rule rule, struct sym_step_frame *caller);
/* The method of a complete interpreted frame and its saved bytecode index, or NULL. */
const struct method *frame_method(struct walker *walker, const struct sym_step_frame *frame,
                                  uint32_t *index);
/* Whether a frame could have been returned to, judging by it and by up to `depth` of its callers.
 * `by_method` says that its callee is a Java method, which only a described call can reach. */
bool frame_is_sound(struct walker *walker, struct sym_step_frame frame, bool by_method,
                    unsigned depth);
/* Finds the frame pointer of an interpreted frame that is returned to, from its `sp` alone. */
bool frame_find_interpreted(struct walker *walker, struct sym_step_frame *frame);
/* Finds the frame of Continuation.run above a virtual thread's frames. */
bool frame_find_carrier(struct walker *walker, uint64_t reach, struct sym_step_frame *carrier);

#endif
