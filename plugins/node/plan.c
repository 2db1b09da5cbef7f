/* The plan follows the frame pointers, and notes each function's identity and a fingerprint of the
 * code at each return address. It copies nothing of the heap, so every later read of the heap is of
 * one time. A note says what memory held, so one that is made for a false frame does no harm.
 *
 * A library without frame pointers breaks the chain. The plan then searches the stack for the
 * frames by which V8 calls C++, and follows the chain from each. */
#include "captured.h"

#include <libsym/kit/planner.h>

#define MAX_STACK (256U << 20)
#define SEARCH_BYTES (16U << 10)
#define SEARCH_STRIDE 8 /* words in one copy */
#define MAX_EXIT_FRAME 1024
#define ENTRY_MARKER 2
#define CONSTRUCT_ENTRY_MARKER 4
#define ENTRY_PREVIOUS_EXIT (-64)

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
    MARK,
    SCRIPT_FRAMES, /* so far */
    CURSOR,
    SEARCH_END, /* 0 until the search has begun */
    SLOT,
    SHARED,
    SCRIPT,
    NUMBER,
    A,
    B,
};

enum { FRAME, CALLER, BROKEN, SEARCH, DONE, FIRST_LOCAL_LABEL };

struct builder {
    struct sym_planner planner;
    const struct layout *layout;
    int next_label;
};

static void load_field(struct sym_planner *p, int to, int object, int64_t offset, uint64_t mask,
                       int if_unreadable)
{
    sym_planner_op(p, SYM_PLAN_LOAD, to, object, 0, offset - HEAP_TAG, mask, if_unreadable);
}

static void note(struct sym_planner *p, uint64_t kind, int address, int value)
{
    sym_planner_set(p, NUMBER, address, kind);
    sym_planner_note(p, NUMBER, value);
}

static void note_fingerprint(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int end = builder->next_label++;
    sym_planner_load(p, A, PC, -FINGERPRINT_REACH, end);
    sym_planner_load(p, B, PC, 0, end);
    sym_planner_add(p, A, B, A, FINGERPRINT_FACTOR);
    note(p, NOTE_FINGERPRINT, PC, A);
    sym_planner_label(p, end);
}

/* As identity_read(), for the function in A, which came from SLOT. */
static void note_function(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    const struct layout *layout = builder->layout;
    int is_script = builder->next_label++, has_none = builder->next_label++;
    int has_map = builder->next_label++, end = builder->next_label++;
    load_field(p, SHARED, A, layout->function_shared, UINT64_MAX, end);
    load_field(p, SCRIPT, SHARED, layout->shared_script, UINT64_MAX, end);
    load_field(p, A, SCRIPT, 0, UINT64_MAX, end);
    load_field(p, B, SCRIPT, 0, HEAP_TAG, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, B, ZERO, HEAP_TAG, has_map);
    sym_planner_load(p, A, A, 0, end);
    sym_planner_label(p, has_map);
    load_field(p, A, A, MAP_TYPE, UINT16_MAX, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, (uint64_t)layout->type_script, is_script);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, (uint64_t)layout->type_debug_info, has_none);
    load_field(p, SCRIPT, SCRIPT, DEBUG_INFO_SCRIPT, UINT64_MAX, end);

    sym_planner_label(p, is_script);
    load_field(p, A, SCRIPT, SCRIPT_ID, UINT64_MAX, end);
    load_field(p, B, SHARED, layout->shared_literal_id, UINT32_MAX, end);
    sym_planner_add(p, A, A, B, 1);
    load_field(p, B, SCRIPT, SCRIPT_SOURCE, UINT64_MAX, end);
    load_field(p, B, B, STRING_LENGTH, UINT32_MAX, end);
    note(p, NOTE_IDS, SLOT, A);
    note(p, NOTE_SOURCE_LENGTH, SLOT, B);
    note(p, NOTE_SHARED, SLOT, SHARED);
    sym_planner_set(p, SCRIPT_FRAMES, SCRIPT_FRAMES, 1);
    sym_planner_goto(p, end);

    sym_planner_label(p, has_none);
    note(p, NOTE_IDS, SLOT, ZERO);
    sym_planner_label(p, end);
}

/* The leaf may have no frame yet, or none any more. */
static void note_leaf(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int end = builder->next_label++;
    sym_planner_register(p, A, ZERO, SYM_X86_RDI, end);
    sym_planner_set(p, SLOT, ZERO, SLOT_OF_CALLEE);
    note_function(builder);
    for (int offset = 0; offset <= 8; offset += 8) {
        sym_planner_load(p, PC, SP, offset, end);
        note_fingerprint(builder);
    }
    sym_planner_set(p, SLOT, SP, (uint64_t)POPPED_FUNCTION);
    sym_planner_load(p, A, SLOT, 0, end);
    note_function(builder);
    sym_planner_label(p, end);
}

/* C++ enters V8 through a trampoline's frame, with a marker, which stands on an entry frame. That
 * keeps the exit frame before it, which is null in the outermost. */
static void stop_at_outermost_entry(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int is_entry = builder->next_label++;
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, PREVIOUS_MARKER, ZERO, MAX_MARKER, CALLER);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, PREVIOUS_MARKER, ZERO, 0, CALLER);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, MARKER, ZERO, ENTRY_MARKER, is_entry);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, MARKER, ZERO, CONSTRUCT_ENTRY_MARKER, CALLER);
    sym_planner_label(p, is_entry);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SCRIPT_FRAMES, ZERO, 0, CALLER);
    sym_planner_load(p, A, FP, ENTRY_PREVIOUS_EXIT, BROKEN);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, 0, CALLER);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SEARCH_END, ZERO, 0, DONE);
    /* This chain may have begun at the remains of an old exit frame, so the search goes on. */
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, FP, SEARCH_END, 0, SEARCH);
    sym_planner_set(p, SEARCH_END, FP, 0);
    sym_planner_goto(p, SEARCH);
}

static void follow_chain(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int has_context = builder->next_label++, searching = builder->next_label++;
    sym_planner_label(p, FRAME);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, FP, SP, MAX_STACK, BROKEN);
    sym_planner_set(p, PREVIOUS_MARKER, MARKER, 0);
    sym_planner_mark(p, MARK);
    sym_planner_copy(p, FP, FRAME_FUNCTION, 32, BROKEN);
    sym_planner_field(p, A, 0, UINT64_MAX);
    sym_planner_field(p, MARKER, 8, UINT64_MAX);
    sym_planner_field(p, B, 8, 3);
    sym_planner_field(p, CALLER_FP, 16, UINT64_MAX);
    sym_planner_field(p, CALLER_PC, 24, UINT64_MAX);
    sym_planner_rewind(p, MARK);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, B, ZERO, HEAP_TAG, has_context);
    stop_at_outermost_entry(builder);

    sym_planner_label(p, has_context);
    sym_planner_set(p, SLOT, FP, (uint64_t)FRAME_FUNCTION);
    note_function(builder);
    note_fingerprint(builder);

    /* The chain's last link may be any pointer into the stack, so the cursor stays one behind. */
    sym_planner_label(p, CALLER);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, SEARCH_END, ZERO, 0, searching);
    sym_planner_set(p, CURSOR, PREVIOUS_FP, 0);
    sym_planner_label(p, searching);
    sym_planner_set(p, PREVIOUS_FP, FP, 0);
    sym_planner_set(p, PC, CALLER_PC, 0);
    sym_planner_set(p, FP, CALLER_FP, 0);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, FP, PREVIOUS_FP, 0, FRAME);
}

/* An exit frame has a marker, and below that its own stack pointer. The cursor is on the last word
 * that has been tried for a marker. */
static void search_for_exit_frames(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int found = builder->next_label++;
    sym_planner_label(p, BROKEN);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, SEARCH_END, ZERO, 0, SEARCH);
    sym_planner_set(p, SEARCH_END, CURSOR, SEARCH_BYTES);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, SYM_PLAN_STACK_END, SEARCH_END, 0, SEARCH);
    sym_planner_set(p, SEARCH_END, SYM_PLAN_STACK_END, 0);

    sym_planner_label(p, SEARCH);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, CURSOR, SEARCH_END, 0, DONE);
    sym_planner_mark(p, MARK);
    sym_planner_copy(p, CURSOR, 0, 8 * (SEARCH_STRIDE + 1), DONE);
    for (int offset = 8; offset <= 8 * SEARCH_STRIDE; offset += 8) {
        int next = builder->next_label++;
        sym_planner_field(p, A, offset, UINT64_MAX);
        sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, MAX_MARKER, next);
        sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, 0, next);
        sym_planner_field(p, A, offset - 8, UINT64_MAX);
        sym_planner_set(p, B, CURSOR, (uint64_t)offset);
        sym_planner_add(p, A, B, A, -1);
        sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, MAX_EXIT_FRAME, next);
        sym_planner_goto(p, found);
        sym_planner_label(p, next);
    }
    sym_planner_rewind(p, MARK);
    sym_planner_set(p, CURSOR, CURSOR, 8 * SEARCH_STRIDE);
    sym_planner_goto(p, SEARCH);

    sym_planner_label(p, found);
    sym_planner_rewind(p, MARK);
    sym_planner_set(p, CURSOR, B, 0);
    sym_planner_set(p, FP, CURSOR, (uint64_t)-FRAME_CONTEXT);
    sym_planner_set(p, MARKER, ZERO, 0);
    sym_planner_goto(p, FRAME);
}

int plan_build(void *state, struct sym_plan *plan)
{
    const struct runtime *runtime = state;
    if (*runtime->layout.refusal)
        return SYM_ENOENT;
    struct builder builder = {.layout = &runtime->layout, .next_label = FIRST_LOCAL_LABEL};
    struct sym_planner *p = &builder.planner;
    sym_planner_init(p, plan);
    note_leaf(&builder);
    sym_planner_set(p, SCRIPT_FRAMES, ZERO, 0);
    sym_planner_register(p, PC, ZERO, SYM_REGISTER_PC, DONE);
    note_fingerprint(&builder);
    sym_planner_register(p, FP, ZERO, SYM_X86_RBP, DONE);
    sym_planner_set(p, CURSOR, SP, 0);
    sym_planner_set(p, PREVIOUS_FP, SP, 0);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, SP, FP, 0, BROKEN);
    follow_chain(&builder);
    search_for_exit_frames(&builder);
    sym_planner_label(p, DONE);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_ELIMIT;
}
