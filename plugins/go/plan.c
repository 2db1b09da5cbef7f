/* Has an eBPF sampler copy what switches.c reads, and the stacks that the thread is not on. */
#include "runtime.h"

#include <libsym/kit/planner.h>
#include <libsym/kit/vector.h>

#define MAX_COPIED (256 << 10) /* of each stack */
#define LARGE_PIECE (64 << 10)
#define SMALL_PIECE 1024
/* The frame of the function that switched lies below the stack pointer that it saved. */
#define MARGIN 256

/* The kernel puts a signal's floating-point state at the top of the handler's stack, aligned to 64
 * bytes, and the interrupted registers below it. These offsets count from that state. */
#define SIGNAL_STATE_POINTER (-224)
#define SIGNAL_RSP (-288)
#define MAX_SIGNAL_STATE (16 << 10)

enum plan_register {
    ZERO = SYM_PLAN_ZERO,
    SP = SYM_PLAN_STACK_POINTER,
    M = SYM_PLAN_FIRST_FREE,
    G,
    INTERRUPTED, /* the stack pointer of the code that a signal interrupted; else as SP */
    LOW,
    HIGH,
    SAVED, /* sched.sp */
    FROM,
    LEFT,
    ROUND, /* 0 for the goroutine, and 1 for g0 */
    A,
};

enum label {
    SEEK_SIGNAL,
    GOROUTINE,
    CHOOSE,
    CHOOSE_INTERRUPTED,
    CHOOSE_VDSO,
    CHOOSE_SAVED,
    WIDEN,
    COPY,
    PIECE,
    SMALL,
    SKIP,
    NEXT_STACK,
    DONE,
};

static void if_equal(struct sym_planner *p, int from, int with, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, from, with, value, label);
}

static void if_above(struct sym_planner *p, int from, int with, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, from, with, value, label);
}

static void unless_on_stack(struct sym_planner *p, int address, int label)
{
    if_above(p, LOW, address, 0, label);
    if_above(p, address, HIGH, UINT64_MAX, label);
}

/* Loads a word, and keeps it for switches.c. */
static void keep(struct sym_planner *p, int to, int from, int64_t offset, int if_unreadable)
{
    sym_planner_copy(p, from, offset, 8, if_unreadable);
    sym_planner_field(p, to, 0, UINT64_MAX);
}

static void keep_g(struct sym_planner *p, const struct layout *layout, int if_unreadable)
{
    uint32_t last = SYM_MAX(SYM_MAX(layout->sched_sp, layout->sched_pc), layout->sched_bp);
    sym_planner_copy(p, G, 0, last + 8, if_unreadable);
    sym_planner_field(p, LOW, G_STACK_LOW, UINT64_MAX);
    sym_planner_field(p, HIGH, G_STACK_HIGH, UINT64_MAX);
    sym_planner_field(p, SAVED, layout->sched_sp, UINT64_MAX);
}

/* The state's size depends on the CPU, so it is found by the pointer to it. */
static void find_interrupted(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_set(p, INTERRUPTED, SP, 0);
    sym_planner_load(p, G, M, layout->m_gsignal, GOROUTINE);
    sym_planner_load(p, LOW, G, G_STACK_LOW, GOROUTINE);
    if_above(p, LOW, SP, 0, GOROUTINE);
    sym_planner_op(p, SYM_PLAN_LOAD, HIGH, G, 0, G_STACK_HIGH, ~UINT64_C(63), GOROUTINE);
    if_above(p, SP, HIGH, 0, GOROUTINE);
    sym_planner_set(p, FROM, HIGH, 0);
    sym_planner_label(p, SEEK_SIGNAL);
    sym_planner_set(p, FROM, FROM, (uint64_t)-64);
    if_above(p, HIGH, FROM, MAX_SIGNAL_STATE, GOROUTINE);
    sym_planner_load(p, A, FROM, SIGNAL_STATE_POINTER, SEEK_SIGNAL);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, FROM, 0, SEEK_SIGNAL);
    sym_planner_load(p, INTERRUPTED, FROM, SIGNAL_RSP, GOROUTINE);
}

/* Sets FROM to the lowest address of the stack that is in use and not yet copied. */
static void choose_start(struct sym_planner *p, const struct layout *layout)
{
    unless_on_stack(p, SP, CHOOSE_INTERRUPTED);
    sym_planner_set(p, FROM, SYM_PLAN_STACK_END, 0);
    sym_planner_goto(p, COPY);

    sym_planner_label(p, CHOOSE_INTERRUPTED);
    sym_planner_set(p, FROM, INTERRUPTED, 0);
    unless_on_stack(p, FROM, CHOOSE_VDSO);
    sym_planner_goto(p, WIDEN);

    sym_planner_label(p, CHOOSE_VDSO);
    sym_planner_load(p, FROM, M, layout->m_vdso_sp, CHOOSE_SAVED);
    unless_on_stack(p, FROM, CHOOSE_SAVED);
    sym_planner_goto(p, WIDEN);

    sym_planner_label(p, CHOOSE_SAVED);
    sym_planner_set(p, FROM, SAVED, 0);
    unless_on_stack(p, FROM, NEXT_STACK);

    sym_planner_label(p, WIDEN);
    sym_planner_set(p, FROM, FROM, (uint64_t)-MARGIN);
}

/* A copy fails whole on a page that was never touched, as in a large frame. */
static void copy_stack(struct sym_planner *p)
{
    sym_planner_label(p, COPY);
    if_above(p, FROM, HIGH, UINT64_MAX, NEXT_STACK);
    if_above(p, FROM, HIGH, (uint64_t)-MAX_COPIED, PIECE);
    sym_planner_set(p, HIGH, FROM, MAX_COPIED);

    sym_planner_label(p, PIECE);
    if_above(p, FROM, HIGH, UINT64_MAX, NEXT_STACK);
    sym_planner_add(p, LEFT, HIGH, FROM, -1);
    sym_planner_copy_sized(p, FROM, 0, LEFT, LARGE_PIECE, SMALL);
    sym_planner_set(p, FROM, FROM, LARGE_PIECE);
    sym_planner_goto(p, PIECE);
    sym_planner_label(p, SMALL);
    sym_planner_copy_sized(p, FROM, 0, LEFT, SMALL_PIECE, SKIP);
    sym_planner_label(p, SKIP);
    sym_planner_set(p, FROM, FROM, SMALL_PIECE);
    sym_planner_goto(p, PIECE);
}

int plan_build(void *state, struct sym_plan *plan)
{
    const struct runtime *runtime = state;
    const struct layout *layout = &runtime->layout;
    if (*runtime->refusal)
        return SYM_ENOENT;
    struct sym_planner planner, *p = &planner;
    sym_planner_init(p, plan);
    sym_planner_set(p, A, SYM_PLAN_THREAD_POINTER, (uint64_t)layout->tls_g);
    keep(p, G, A, 0, DONE);
    if_equal(p, G, ZERO, 0, DONE);
    keep(p, M, G, layout->g_m, DONE);
    find_interrupted(p, layout);

    sym_planner_label(p, GOROUTINE);
    keep(p, G, M, layout->m_curg, DONE);
    if_equal(p, G, ZERO, 0, NEXT_STACK);
    sym_planner_label(p, CHOOSE);
    keep_g(p, layout, NEXT_STACK);
    choose_start(p, layout);
    copy_stack(p);

    sym_planner_label(p, NEXT_STACK);
    if_equal(p, ROUND, ZERO, 1, DONE);
    sym_planner_set(p, ROUND, ZERO, 1);
    sym_planner_load(p, G, M, layout->m_g0, DONE);
    sym_planner_goto(p, CHOOSE);

    sym_planner_label(p, DONE);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_ELIMIT;
}
