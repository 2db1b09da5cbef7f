/* An assembler for capture plans. plan.h says what each operation does. Labels are small numbers of
 * the caller's choosing, and may be used before they are placed. */
#ifndef LIBSYM_KIT_PLANNER_H
#define LIBSYM_KIT_PLANNER_H

#include <libsym/plan.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SYM_PLANNER_LABELS 128

struct sym_planner {
    struct sym_plan *plan;
    uint16_t places[SYM_PLANNER_LABELS]; /* an operation's index plus one */
    bool failed;
};

static inline void sym_planner_init(struct sym_planner *planner, struct sym_plan *plan)
{
    memset(planner, 0, sizeof *planner);
    memset(plan, 0, sizeof *plan);
    plan->format = SYM_PLAN_FORMAT;
    planner->plan = plan;
}

/* `label` is negative for an operation that never jumps. */
static inline void sym_planner_op(struct sym_planner *planner, int code, int to, int from, int with,
                                  int64_t offset, uint64_t value, int label)
{
    struct sym_plan *plan = planner->plan;
    if (plan->op_count == SYM_PLAN_OPS || offset != (int16_t)offset ||
        label >= SYM_PLANNER_LABELS) {
        planner->failed = true;
        return;
    }
    struct sym_plan_op op = {(__u8)code,         (__u8)to,      (__u8)from, (__u8)with,
                             (__u16)(label + 1), (__s16)offset, value};
    plan->ops[plan->op_count++] = op;
}

static inline void sym_planner_label(struct sym_planner *planner, int label)
{
    if (label < 0 || label >= SYM_PLANNER_LABELS || planner->places[label])
        planner->failed = true;
    else
        planner->places[label] = (uint16_t)(planner->plan->op_count + 1);
}

/* False if the plan is too long, an offset too large, or a label not placed exactly once. */
static inline bool sym_planner_finish(struct sym_planner *planner)
{
    for (uint32_t i = 0; i < planner->plan->op_count; i++) {
        struct sym_plan_op *op = &planner->plan->ops[i];
        if (!op->jump)
            continue;
        uint16_t place = planner->places[op->jump - 1];
        planner->failed |= !place || place > planner->plan->op_count;
        op->jump = (__u16)(place - 1);
    }
    return !planner->failed;
}

static inline void sym_planner_stop(struct sym_planner *planner, bool truncated)
{
    sym_planner_op(planner, SYM_PLAN_STOP, 0, 0, 0, 0, truncated, -1);
}

/* to = from + value */
static inline void sym_planner_set(struct sym_planner *planner, int to, int from, uint64_t value)
{
    sym_planner_op(planner, SYM_PLAN_ADD, to, from, 0, 0, value, -1);
}

/* to = from + with * scale */
static inline void sym_planner_add(struct sym_planner *planner, int to, int from, int with,
                                   int scale)
{
    sym_planner_op(planner, SYM_PLAN_ADD, to, from, with, scale, 0, -1);
}

static inline void sym_planner_load(struct sym_planner *planner, int to, int from, int64_t offset,
                                    int if_unreadable)
{
    sym_planner_op(planner, SYM_PLAN_LOAD, to, from, 0, offset, UINT64_MAX, if_unreadable);
}

static inline void sym_planner_copy(struct sym_planner *planner, int from, int64_t offset,
                                    uint32_t length, int if_unreadable)
{
    sym_planner_op(planner, SYM_PLAN_COPY, 0, from, 0, offset, length, if_unreadable);
}

/* Copies as many bytes as the register `length` says, up to `limit`. */
static inline void sym_planner_copy_sized(struct sym_planner *planner, int from, int64_t offset,
                                          int length, uint32_t limit, int if_unreadable)
{
    sym_planner_op(planner, SYM_PLAN_COPY, 0, from, length, offset, limit, if_unreadable);
}

static inline void sym_planner_field(struct sym_planner *planner, int to, int64_t offset,
                                     uint64_t mask)
{
    sym_planner_op(planner, SYM_PLAN_FIELD, to, 0, 0, offset, mask, -1);
}

/* `code` is one of the SYM_PLAN_IF codes. */
static inline void sym_planner_if(struct sym_planner *planner, int code, int from, int with,
                                  uint64_t value, int label)
{
    sym_planner_op(planner, code, 0, from, with, 0, value, label);
}

static inline void sym_planner_goto(struct sym_planner *planner, int label)
{
    sym_planner_if(planner, SYM_PLAN_IF_EQUAL, SYM_PLAN_ZERO, SYM_PLAN_ZERO, 0, label);
}

static inline void sym_planner_mark(struct sym_planner *planner, int to)
{
    sym_planner_op(planner, SYM_PLAN_MARK, to, 0, 0, 0, 0, -1);
}

static inline void sym_planner_rewind(struct sym_planner *planner, int mark)
{
    sym_planner_op(planner, SYM_PLAN_REWIND, 0, mark, 0, 0, 0, -1);
}

static inline void sym_planner_digest(struct sym_planner *planner, int to, int seed,
                                      uint64_t chosen)
{
    sym_planner_op(planner, SYM_PLAN_DIGEST, to, seed, 0, 0, chosen, -1);
}

static inline void sym_planner_note(struct sym_planner *planner, int number, int value)
{
    sym_planner_op(planner, SYM_PLAN_NOTE, 0, number, value, 0, 0, -1);
}

static inline void sym_planner_remember(struct sym_planner *planner, int key, int value)
{
    sym_planner_op(planner, SYM_PLAN_REMEMBER, 0, key, value, 0, 0, -1);
}

static inline void sym_planner_recall(struct sym_planner *planner, int to, int key, int if_absent)
{
    sym_planner_op(planner, SYM_PLAN_RECALL, to, key, 0, 0, 0, if_absent);
}

/* to = the thread's register numbered from + number */
static inline void sym_planner_register(struct sym_planner *planner, int to, int from,
                                        uint32_t number, int if_past_last)
{
    sym_planner_op(planner, SYM_PLAN_REGISTER, to, from, 0, 0, number, if_past_last);
}

#endif
