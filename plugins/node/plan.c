/* The plan follows the frame pointers, and notes each function's identity and a fingerprint of the
 * code at each return address. A note says what memory held, so one that is made for a false frame
 * does no harm.
 *
 * A library without frame pointers breaks the chain. The plan then searches the stack for the
 * frame pointer that the library has pushed, and for the frames by which V8 calls C++. It follows
 * the chain from each. */
#include "plan.h"

#include "isolate.h"

#define MAX_STACK (256U << 20)
#define SEARCH_BYTES (16U << 10)
#define SEARCH_STRIDE 8 /* words in one copy */
#define NEAR_BYTES 384  /* which hold the frames of a function like malloc() */
#define MAX_LINK 8192   /* from a frame pointer to the next, there */
#define MAX_EXIT_FRAME 1024
#define FIRST_COUNTER (40 << 10)                /* bytes from the root */
#define COUNTER_KEY (UINT64_C(0xc011ec7) << 36) /* plus the thread's ID */
#define LOWEST_ADDRESS 65536
#define MAX_ALIGNED_CALL 32 /* from a C function's frame pointer to its caller's stack pointer */

static void note_fingerprint(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int end = builder->next_label++;
    sym_planner_mark(p, MARK);
    sym_planner_copy(p, PC, -FINGERPRINT_REACH, 2 * FINGERPRINT_REACH, end);
    sym_planner_digest(p, B, ZERO, UINT64_MAX);
    sym_planner_rewind(p, MARK);
    note(p, NOTE_FINGERPRINT, PC, B);
    sym_planner_label(p, end);
}

/* As identity_read(), for the function in A, which came from SLOT. Most frames have the script of
 * the one before. The loop over the frames runs through this, and the other callers jump here. */
static void note_function(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    const struct layout *layout = builder->layout;
    int is_script = builder->next_label++, is_known = builder->next_label++;
    int has_map = builder->next_label++, has_none = builder->next_label++;
    int other = builder->next_label++, is_new = builder->next_label++;
    int end = builder->next_label++;
    sym_planner_label(p, builder->function.entry);
    load_field(p, SHARED, A, layout->function_shared, UINT64_MAX, end);
    load_field(p, OBJECT, SHARED, layout->shared_script, UINT64_MAX, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, OBJECT, ZERO, 0, has_none);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, OBJECT, SCRIPT, 0, other);
    sym_planner_label(p, is_known);
    load_field(p, A, SHARED, layout->shared_literal_id, UINT32_MAX, end);
    sym_planner_add(p, A, A, SCRIPT_IDS, 1);
    note(p, NOTE_IDS, SLOT, A);
    note(p, NOTE_SOURCE_LENGTH, SLOT, SOURCE_LENGTH);
    sym_planner_add(p, B, A, SYM_PLAN_THREAD_ID, THREAD_FACTOR);
    sym_planner_recall(p, A, B, is_new);
    sym_planner_goto(p, end);

    sym_planner_label(p, other);
    load_field(p, A, OBJECT, 0, UINT64_MAX, end);
    load_field(p, B, OBJECT, 0, HEAP_TAG, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, B, ZERO, HEAP_TAG, has_map);
    sym_planner_load(p, A, A, 0, end);
    sym_planner_label(p, has_map);
    load_field(p, A, A, MAP_TYPE, UINT16_MAX, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, (uint64_t)layout->type_script, is_script);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, (uint64_t)layout->type_debug_info, has_none);
    load_field(p, OBJECT, OBJECT, DEBUG_INFO_SCRIPT, UINT64_MAX, end);
    sym_planner_label(p, is_script);
    sym_planner_set(p, SCRIPT, ZERO, 0);
    load_field(p, SCRIPT_IDS, OBJECT, SCRIPT_ID, UINT64_MAX, end);
    load_field(p, A, OBJECT, SCRIPT_SOURCE, UINT64_MAX, end);
    load_field(p, SOURCE_LENGTH, A, STRING_LENGTH, UINT32_MAX, end);
    sym_planner_set(p, SCRIPT, OBJECT, 0);
    sym_planner_goto(p, is_known);

    sym_planner_label(p, has_none);
    note(p, NOTE_IDS, SLOT, ZERO);
    sym_planner_goto(p, end);

    /* What is in a register, or below the stack pointer, may have died long ago. */
    sym_planner_label(p, is_new);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, FUNCTION_CALLER, ZERO, 0, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SP, FP, 0, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SP, FP, (uint64_t)-8, end);
    plan_save_function(builder, end);
    sym_planner_label(p, end);
}

/* A read that faults takes as long as a hundred that don't. So a word that may be anything is
 * followed only as far as it looks right. This is for the object in A. */
static void note_possible_function(struct builder *builder, int end)
{
    struct sym_planner *p = &builder->planner;
    const struct layout *layout = builder->layout;
    load_field(p, B, A, layout->function_shared, 3, end);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, B, ZERO, HEAP_TAG, end);
    load_field(p, B, A, layout->function_shared, UINT64_MAX, end);
    load_field(p, B, B, 0, UINT64_MAX, end);
    load_field(p, B, B, MAP_TYPE, UINT16_MAX, end);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, B, ZERO, (uint64_t)layout->type_shared, end);
    plan_call(builder, &builder->function);
}

/* The leaf may have no frame yet, or none any more. */
static void note_leaf(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    bool is_arm64 = builder->layout->machine.is_arm64;
    if (is_arm64) {
        sym_planner_register(p, PC, ZERO, SYM_ARM64_LR, DONE);
        note_fingerprint(builder);
    }
    for (int offset = 0; offset <= 8 && !is_arm64; offset += 8) {
        int next = builder->next_label++;
        sym_planner_op(p, SYM_PLAN_LOAD, A, SP, 0, offset, UINT32_MAX & -LOWEST_ADDRESS, next);
        sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, 0, next);
        sym_planner_load(p, PC, SP, offset, next);
        note_fingerprint(builder);
        sym_planner_label(p, next);
    }
    int popped = builder->next_label++, end = builder->next_label++;
    sym_planner_register(p, A, ZERO, builder->layout->machine.callee, popped);
    sym_planner_set(p, B, ZERO, UINT32_MAX);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, B, A, 0, popped);
    sym_planner_add(p, B, ZERO, A, 4);
    for (int i = 0; i < 4; i++) /* which shifts the tag to the top */
        sym_planner_add(p, B, ZERO, B, INT16_MIN);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, B, ZERO, (uint64_t)HEAP_TAG << 62, popped);
    sym_planner_set(p, SLOT, ZERO, SLOT_OF_CALLEE);
    note_possible_function(builder, popped);

    sym_planner_label(p, popped);
    sym_planner_set(p, SLOT, SP, (uint64_t)builder->layout->machine.popped_function);
    sym_planner_op(p, SYM_PLAN_LOAD, A, SLOT, 0, 0, 3, end);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, HEAP_TAG, end);
    sym_planner_load(p, A, SLOT, 0, end);
    note_possible_function(builder, end);
    sym_planner_label(p, end);
    sym_planner_set(p, FUNCTION_CALLER, ZERO, 0);
    sym_planner_set(p, SCRIPT, ZERO, 0);
}

/* As step_deoptimizer(), for the frame of a C function, with its caller's last word in END. */
static void pass_deoptimizer(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    const struct layout *layout = builder->layout;
    int end = builder->next_label++;
    sym_planner_add(p, NUMBER, END, FP, -1);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, NUMBER, ZERO, MAX_ALIGNED_CALL, end);
    sym_planner_op(p, SYM_PLAN_LOAD, NUMBER, CALLER_PC, 0, layout->deoptimizer_tail,
                   DEOPTIMIZER_TAIL_MASK, end);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, NUMBER, ZERO, DEOPTIMIZER_TAIL(layout), end);
    sym_planner_load(p, END, END, 0, BROKEN);
    sym_planner_set(p, SLOT, END, DEOPTIMIZER_FUNCTION);
    sym_planner_set(p, B, END, (uint64_t)layout->deoptimizer_caller);
    sym_planner_load(p, CALLER_FP, B, 8, BROKEN);
    sym_planner_load(p, CALLER_PC, B, 16, BROKEN);
    sym_planner_set(p, END, B, 24);
    plan_call(builder, &builder->range);
    sym_planner_load(p, A, SLOT, 0, BROKEN);
    sym_planner_goto(p, builder->function.entry);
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
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SCRIPT, ZERO, 0, CALLER);
    sym_planner_load(p, A, FP, builder->layout->machine.entry_previous_exit, BROKEN);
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
    sym_planner_copy(p, FP, FRAME_FUNCTION, 40, BROKEN);
    sym_planner_field(p, A, 0, UINT64_MAX);
    sym_planner_field(p, MARKER, 8, UINT64_MAX);
    sym_planner_field(p, B, 8, 3);
    sym_planner_field(p, CALLER_FP, 16, UINT64_MAX);
    bool is_arm64 = builder->layout->machine.is_arm64; /* where C++ may sign a return address */
    sym_planner_field(p, CALLER_PC, 24, is_arm64 ? UINT64_MAX >> 16 : UINT64_MAX);
    sym_planner_field(p, END, 32, UINT64_MAX);
    sym_planner_rewind(p, MARK);
    if (!is_arm64)
        pass_deoptimizer(builder);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, B, ZERO, HEAP_TAG, has_context);
    stop_at_outermost_entry(builder);

    sym_planner_label(p, has_context);
    note_fingerprint(builder);
    sym_planner_set(p, SLOT, FP, (uint64_t)FRAME_FUNCTION);
    note_function(builder);
    plan_return(builder, &builder->function);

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

/* Generated code calls some C functions with no exit frame, and those may call the C library. */
static void search_near_leaf(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int next = builder->next_label++, end = builder->next_label++;
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, SCRIPT, ZERO, 0, end);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, CURSOR, SP, NEAR_BYTES, end);
    sym_planner_label(p, next);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, NEAR, ZERO, NEAR_BYTES, end);
    sym_planner_add(p, B, SP, NEAR, 1);
    sym_planner_set(p, NEAR, NEAR, 8);
    sym_planner_load(p, FP, B, 0, end);
    sym_planner_add(p, A, FP, B, -1);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, MAX_LINK, next);
    sym_planner_set(p, MARKER, ZERO, 0);
    sym_planner_goto(p, FRAME);
    sym_planner_label(p, end);
}

/* An exit frame has a marker, and below that its own stack pointer. The cursor is on the last word
 * that has been tried for a marker. */
static void search_for_exit_frames(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int stride = builder->next_label++, found = builder->next_label++;
    sym_planner_label(p, BROKEN);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, SEARCH_END, ZERO, 0, SEARCH);
    sym_planner_set(p, SEARCH_END, CURSOR, SEARCH_BYTES);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, SYM_PLAN_STACK_END, SEARCH_END, 0, SEARCH);
    sym_planner_set(p, SEARCH_END, SYM_PLAN_STACK_END, 0);

    sym_planner_label(p, SEARCH);
    search_near_leaf(builder);
    sym_planner_label(p, stride);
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
    sym_planner_goto(p, stride);

    sym_planner_label(p, found);
    sym_planner_rewind(p, MARK);
    sym_planner_set(p, CURSOR, B, 0);
    sym_planner_set(p, FP, CURSOR, (uint64_t)-FRAME_CONTEXT);
    sym_planner_set(p, MARKER, ZERO, 0);
    sym_planner_goto(p, FRAME);
}

/* Saves the count of collections. Each thread's is searched for once, by fewer signs than isolate.c
 * asks for: the walker reads only the word that it has found itself. */
static void save_collections(struct builder *builder)
{
    struct sym_planner *p = &builder->planner;
    int unknown = builder->next_label++, next = builder->next_label++;
    int searched = builder->next_label++, save = builder->next_label++, end = builder->next_label++;
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SCRIPT, ZERO, 0, end);
    sym_planner_set(p, SLOT, SYM_PLAN_THREAD_ID, COUNTER_KEY);
    sym_planner_recall(p, B, SLOT, unknown);
    sym_planner_goto(p, save);

    sym_planner_label(p, unknown); /* and the leaf may have put anything in the register */
    sym_planner_register(p, END, ZERO, builder->layout->machine.root, end);
    for (int offset = SOME_ROOT; offset <= SOME_ROOT + 8; offset += 8) {
        sym_planner_op(p, SYM_PLAN_LOAD, A, END, 0, offset, 7, end);
        sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, HEAP_TAG, end);
    }
    sym_planner_set(p, B, END, FIRST_COUNTER);
    sym_planner_label(p, next);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, B, END, ISOLATE_BYTES, searched);
    sym_planner_set(p, B, B, 8);
    sym_planner_op(p, SYM_PLAN_LOAD, A, B, 0, 8 * HEAP_UNMAPPED, 7, end);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, UNMAPPED_TAG, next);
    sym_planner_op(p, SYM_PLAN_LOAD, A, B, 0, 8 * HEAP_UNMAPPED_INDEX, UINT32_MAX, end);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, UNMAPPED_PAGES - 1, next);
    sym_planner_load(p, A, B, 8 * HEAP_MMAP_BASE, end);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, 0, next);
    sym_planner_op(p, SYM_PLAN_LOAD, A, B, 0, 8 * HEAP_MMAP_BASE, ~MMAP_BASE_BITS, end);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, 0, next);
    sym_planner_label(p, searched);
    sym_planner_remember(p, SLOT, B);

    sym_planner_label(p, save);
    sym_planner_load(p, A, B, 0, end);
    note(p, NOTE_WORD, B, A);
    sym_planner_label(p, end);
}

int plan_build(void *state, struct sym_plan *plan)
{
    const struct runtime *runtime = state;
    if (*runtime->layout.refusal)
        return SYM_ENOENT;
    struct builder builder = {
        .layout = &runtime->layout, .next_label = FIRST_LOCAL_LABEL, .is_short = plan->op_count};
    struct sym_planner *p = &builder.planner;
    sym_planner_init(p, plan);
    builder.function = plan_routine(&builder, FUNCTION_CALLER);
    builder.range = plan_routine(&builder, RANGE_CALLER);
    note_leaf(&builder);
    sym_planner_register(p, PC, ZERO, SYM_REGISTER_PC, DONE);
    note_fingerprint(&builder);
    sym_planner_register(p, FP, ZERO, runtime->layout.machine.fp, DONE);
    sym_planner_set(p, CURSOR, SP, 0);
    sym_planner_set(p, PREVIOUS_FP, SP, 0);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, SP, FP, 0, BROKEN);
    follow_chain(&builder);
    search_for_exit_frames(&builder);
    sym_planner_label(p, DONE);
    if (!builder.is_short)
        save_collections(&builder);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_ELIMIT;
}
