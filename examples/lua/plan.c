/* The capture plan. It can't unwind, but whatever a luaV_execute keeps in a register is either
 * still there or saved on the stack. So it looks in both for running states, and copies what
 * holders.c and frames.c will read of them. All checking is left to those. */
#include "functions.h"

#include <libsym/kit/planner.h>

#define CALLS_CAPTURED 400
#define STACK_SEARCHED (16 << 10) /* bytes, from the leaf on */

enum plan_register {
    ZERO = SYM_PLAN_ZERO,
    NUMBER = SYM_PLAN_FIRST_FREE, /* of the next machine register to try */
    SLOT,                         /* the next word of the stack, as an offset */
    STACK_USED,
    STATE,
    COPIED_1, /* the latest states, since each turns up many times */
    COPIED_2,
    COPIED_3,
    CALL,
    CALLS,
    PROTO,
    LAST_PROTO,
    MARK,
    DIGEST,
    DELTAS,
    DELTA_COUNT,
    LENGTH,
    A,
    B,
};

enum plan_label { NEXT_WORD, FROM_STACK, TRY, RUNNING, NEXT_CALL, HAVE_LENGTH, NOTE, CUT, DONE };

static void if_equal(struct sym_planner *p, int from, int with, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, from, with, value, label);
}

static void if_not_equal(struct sym_planner *p, int from, int with, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, from, with, value, label);
}

/* Leaves STATE at the next word that points to a state not yet copied. */
static void plan_search(struct sym_planner *p)
{
    sym_planner_add(p, STACK_USED, SYM_PLAN_STACK_END, SYM_PLAN_STACK_POINTER, -1);
    sym_planner_label(p, NEXT_WORD);
    sym_planner_register(p, STATE, NUMBER, 0, FROM_STACK);
    sym_planner_set(p, NUMBER, NUMBER, 1);
    sym_planner_goto(p, TRY);

    sym_planner_label(p, FROM_STACK);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, SLOT, STACK_USED, 0, DONE);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, SLOT, ZERO, STACK_SEARCHED, CUT);
    sym_planner_add(p, A, SYM_PLAN_STACK_POINTER, SLOT, 1);
    sym_planner_set(p, SLOT, SLOT, 8);
    sym_planner_load(p, STATE, A, 0, FROM_STACK);

    sym_planner_label(p, TRY);
    sym_planner_set(p, A, STATE, -LOWEST_POINTER); /* a fault costs more than a test */
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, HIGHEST_POINTER, NEXT_WORD);
    sym_planner_op(p, SYM_PLAN_LOAD, A, STATE, 0, offsetof(struct lua_state, tag), UINT8_MAX,
                   NEXT_WORD);
    if_not_equal(p, A, ZERO, TAG_STATE, NEXT_WORD);
    for (int copied = COPIED_1; copied <= COPIED_3; copied++)
        if_equal(p, STATE, copied, 0, NEXT_WORD);
}

/* Leaves CALL at the state's innermost, if it is running. */
static void plan_state(struct sym_planner *p)
{
    sym_planner_copy(p, STATE, 0, sizeof(struct lua_state), NEXT_WORD);
    sym_planner_field(p, A, offsetof(struct lua_state, base_call.previous), UINT64_MAX);
    if_not_equal(p, A, ZERO, 0, NEXT_WORD);
    sym_planner_field(p, A, offsetof(struct lua_state, base_call.flags), CALL_C);
    if_equal(p, A, ZERO, 0, NEXT_WORD);
    sym_planner_field(p, A, offsetof(struct lua_state, status), UINT8_MAX);
    if_equal(p, A, ZERO, 0, RUNNING);
    sym_planner_field(p, A, offsetof(struct lua_state, error_jump), UINT64_MAX);
    if_equal(p, A, ZERO, 0, NEXT_WORD);

    sym_planner_label(p, RUNNING);
    sym_planner_field(p, CALL, offsetof(struct lua_state, call), UINT64_MAX);
    sym_planner_set(p, COPIED_3, COPIED_2, 0);
    sym_planner_set(p, COPIED_2, COPIED_1, 0);
    sym_planner_set(p, COPIED_1, STATE, 0);
}

/* Leaves PROTO at that of the next call of a Lua function. */
static void plan_call(struct sym_planner *p)
{
    sym_planner_label(p, NEXT_CALL);
    if_equal(p, CALL, STATE, offsetof(struct lua_state, base_call), NEXT_WORD);
    if_equal(p, CALLS, ZERO, CALLS_CAPTURED, CUT);
    sym_planner_set(p, CALLS, CALLS, 1);
    sym_planner_copy(p, CALL, 0, sizeof(struct call_info), NEXT_WORD);
    sym_planner_field(p, CALL, offsetof(struct call_info, previous), UINT64_MAX);
    sym_planner_field(p, A, offsetof(struct call_info, flags), CALL_C);
    if_not_equal(p, A, ZERO, 0, NEXT_CALL);
    sym_planner_field(p, A, offsetof(struct call_info, function), UINT64_MAX);
    sym_planner_copy(p, A, 0, sizeof(struct value), NEXT_CALL);
    sym_planner_field(p, A, offsetof(struct value, pointer), UINT64_MAX);
    sym_planner_copy(p, A, CLOSURE_PROTO, 8, NEXT_CALL);
    sym_planner_field(p, PROTO, 0, UINT64_MAX);
}

/* Keeps only the proto's digest. The walker reads the rest later, and the digest tells it whether
 * that is still the same function. */
static void plan_proto(struct sym_planner *p)
{
    if_equal(p, PROTO, LAST_PROTO, 0, NEXT_CALL);
    sym_planner_set(p, LAST_PROTO, PROTO, 0);
    sym_planner_mark(p, MARK);
    sym_planner_copy(p, PROTO, 0, sizeof(struct proto), NEXT_CALL);
    sym_planner_digest(p, DIGEST, PROTO, PROTO_IDENTITY);
    sym_planner_field(p, A, offsetof(struct proto, source), UINT64_MAX);
    sym_planner_field(p, DELTAS, offsetof(struct proto, deltas), UINT64_MAX);
    sym_planner_field(p, DELTA_COUNT, offsetof(struct proto, delta_count), UINT32_MAX);
    sym_planner_field(p, B, offsetof(struct proto, code), UINT64_MAX);
    sym_planner_field(p, LENGTH, offsetof(struct proto, code_count), UINT32_MAX);
    sym_planner_add(p, LENGTH, ZERO, LENGTH, 4);
    sym_planner_copy_sized(p, B, 0, LENGTH, START_DIGESTED, NOTE);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);
    sym_planner_copy_sized(p, DELTAS, 0, DELTA_COUNT, START_DIGESTED, NOTE);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);

    sym_planner_copy(p, A, 0, sizeof(struct string), NOTE);
    sym_planner_field(p, LENGTH, offsetof(struct string, short_length), UINT8_MAX);
    sym_planner_field(p, B, offsetof(struct string, tag), UINT8_MAX);
    if_equal(p, B, ZERO, TAG_SHORT_STRING, HAVE_LENGTH);
    sym_planner_field(p, LENGTH, offsetof(struct string, long_length), UINT64_MAX);
    sym_planner_label(p, HAVE_LENGTH);
    sym_planner_copy_sized(p, A, sizeof(struct string), LENGTH, STRING_MAX, NOTE);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);

    sym_planner_label(p, NOTE);
    sym_planner_rewind(p, MARK);
    sym_planner_note(p, PROTO, DIGEST);
    sym_planner_goto(p, NEXT_CALL);
}

int runtime_capture_plan(void *attached, struct sym_plan *plan)
{
    if (!((const struct runtime *)attached)->binary.supported)
        return SYM_ENOENT;
    struct sym_planner planner, *p = &planner;
    sym_planner_init(p, plan);
    plan_search(p);
    plan_state(p);
    plan_call(p);
    plan_proto(p);
    sym_planner_label(p, DONE);
    sym_planner_stop(p, false);
    sym_planner_label(p, CUT);
    sym_planner_stop(p, true);
    return sym_planner_finish(p) ? 0 : SYM_EUNSUPPORTED;
}
