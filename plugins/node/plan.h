/* What the two parts of the capture plan share. */
#ifndef NODE_PLAN_H
#define NODE_PLAN_H

#include "captured.h"

#include <libsym/kit/planner.h>

#define THREAD_FACTOR 32749 /* a key of the plan's memory has the thread's ID times this */
#define MAX_CALLS 12

/* Registers. */
enum {
    ZERO = SYM_PLAN_ZERO,
    SP = SYM_PLAN_STACK_POINTER,
    FP = SYM_PLAN_FIRST_FREE,
    PC,
    CALLER_FP,
    CALLER_PC,
    MARKER,
    PREVIOUS_FP,
    PREVIOUS_MARKER,
    CURSOR,
    SEARCH_END, /* 0 until the search has begun */
    NEAR,       /* the cursor of the search for a frame pointer that the leaf has pushed */
    SLOT,
    SHARED,
    SCRIPT, /* the latest, which the next two are of; 0 before the first frame that has one */
    SCRIPT_IDS,
    SOURCE_LENGTH,
    SAVED_BYTES,
    FUNCTION_CALLER,
    STRING_CALLER,
    RANGE_CALLER,
    OBJECT,
    MARK = OBJECT,
    END,
    NUMBER,
    A,
    B,
};
_Static_assert((int)B < (int)SYM_PLAN_REGISTERS, "the machine has no more");

/* Labels. */
enum { FRAME, CALLER, BROKEN, SEARCH, DONE, FIRST_LOCAL_LABEL };

/* The machine has no calls, so a caller leaves its number in a register. */
struct routine {
    int entry, caller;
    int returns[MAX_CALLS], count;
};

struct builder {
    struct sym_planner planner;
    const struct layout *layout;
    int next_label;
    bool is_short;           /* it shares the process with a long plan, and so saves no function */
    struct routine function; /* notes the identity of the function in A */
    struct routine range;    /* saves the words from B up to END */
};

static inline struct routine plan_routine(struct builder *builder, int caller)
{
    return (struct routine){.entry = builder->next_label++, .caller = caller};
}

static inline void plan_call_at(struct builder *builder, struct routine *routine, int entry)
{
    struct sym_planner *p = &builder->planner;
    int label = routine->returns[routine->count++] = builder->next_label++;
    sym_planner_set(p, routine->caller, ZERO, (uint64_t)routine->count);
    sym_planner_goto(p, entry);
    sym_planner_label(p, label);
}

static inline void plan_call(struct builder *builder, struct routine *routine)
{
    plan_call_at(builder, routine, routine->entry);
}

/* Comes after all the calls. Without a caller, the plan runs on. */
static inline void plan_return(struct builder *builder, const struct routine *routine)
{
    for (int i = 0; i < routine->count; i++)
        sym_planner_if(&builder->planner, SYM_PLAN_IF_EQUAL, routine->caller, ZERO, (uint64_t)i + 1,
                       routine->returns[i]);
}

static inline void load_field(struct sym_planner *p, int to, int object, int64_t offset,
                              uint64_t mask, int if_unreadable)
{
    sym_planner_op(p, SYM_PLAN_LOAD, to, object, 0, offset - HEAP_TAG, mask, if_unreadable);
}

static inline void note(struct sym_planner *p, uint64_t kind, int address, int value)
{
    sym_planner_set(p, NUMBER, address, kind);
    sym_planner_note(p, NUMBER, value);
}

/* Saves the function in SHARED, which has the key B, and then jumps to `end`. The routine `range`
 * is written here, so its other calls must come first. */
void plan_save_function(struct builder *builder, int end);

#endif
