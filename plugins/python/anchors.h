/* Tying `runtime->frames` to the machine's frames, and checking each against the other. */
#ifndef PYTHON_ANCHORS_H
#define PYTHON_ANCHORS_H

#include "native.h"
#include "states.h"

struct anchoring {
    struct reader *reader;
    sym_walk *walk;
    struct native_stack *native;
    const struct state_list *states;
};

/* Gives every frame an anchor where there is one. Returns false if the two stacks contradict each
 * other, and then sets `missing` to an address in the first call of the eval loop that has no
 * frames, or to 0 if it is the frames that are wrong. */
bool anchors_settle(const struct anchoring *anchoring, uint64_t *missing);

#endif
