/* Placing Ruby's frames among the machine's. */
#ifndef RUBY_ANCHORS_H
#define RUBY_ANCHORS_H

#include "runtime.h"

struct native_stack {
    struct sym_native_frame *frames;
    size_t count;
    bool is_whole; /* as far as can be told, it reaches its root */
};

/* The first call of vm_exec() from an index on; else the count of frames. */
size_t native_find_call(const struct runtime *runtime, const struct native_stack *native,
                        size_t from);

/* Whether the frame is of libruby, or of its JIT's code. */
bool native_is_ruby(const struct runtime *runtime, const struct sym_native_frame *frame);

/* Whether the innermost call of vm_exec() may have gone on to a JIT's code. Any code that lies in
 * no known function counts. */
bool native_runs_compiled(struct runtime *runtime, const struct native_stack *native);

/* Gives each of the runtime's frames its holder, which is the count of native frames where the
 * machine's stack broke before it. False if the two stacks contradict each other. */
bool anchors_settle(struct runtime *runtime, const struct native_stack *native, bool is_late);

/* Flags libruby's frames as internal: all from `first_caller` on, and before it those that only
 * run and call Ruby code. */
void native_fold(struct runtime *runtime, const struct native_stack *native, size_t first_caller);

#endif
