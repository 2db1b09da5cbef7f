#include "host/plans.h"

/* Wherever the plan so far would stop, it goes on to `part`. */
static int append(struct sym_plan *plan, const struct sym_plan *part)
{
    uint32_t start = plan->op_count;
    if (part->format != SYM_PLAN_FORMAT)
        return SYM_EUNSUPPORTED;
    if (part->op_count >= SYM_PLAN_OPS - start)
        return SYM_ELIMIT;
    for (struct sym_plan_op *op = plan->ops; op < plan->ops + start; op++)
        if (op->code == SYM_PLAN_STOP)
            *op = (struct sym_plan_op){
                .code = SYM_PLAN_NEXT, .jump = (uint16_t)start, .value = op->value};
    for (uint32_t i = 0; i < part->op_count; i++) {
        plan->ops[start + i] = part->ops[i];
        plan->ops[start + i].jump += (uint16_t)start;
    }
    plan->op_count += part->op_count + 1; /* a plan that runs off its end stops there */
    return 0;
}

static int add_runtime(sym_process *process, const struct runtime *runtime, uint32_t room,
                       struct sym_plan *plan)
{
    if (!runtime->plugin->hooks.capture_plan)
        return SYM_ENOENT;
    if (!runtime->attached)
        return memory_is_there(&process->space.memory) ? SYM_EAGAIN : SYM_ENOENT;
    struct sym_plan part = {.format = SYM_PLAN_FORMAT, .op_count = room};
    int error = runtime->plugin->hooks.capture_plan(runtime->state, &part);
    return error ? error : append(plan, &part);
}

/* A runtime that can't be read, or whose plan doesn't fit, must not cost the others theirs. */
static int gather(sym_process *process, uint32_t room, struct sym_plan *plan, bool *fits)
{
    *fits = true;
    memset(plan, 0, sizeof *plan);
    plan->format = SYM_PLAN_FORMAT;
    int failure = SYM_ENOENT;
    bool starting = false;
    for (size_t i = 0; i < process->runtimes.count; i++) {
        int error = add_runtime(process, &process->runtimes.items[i], room, plan);
        *fits &= error != SYM_ELIMIT;
        if (error == SYM_ENOMEM)
            return error;
        starting |= error == SYM_EAGAIN;
        if (error && error != SYM_ENOENT)
            failure = error;
    }
    return starting ? SYM_EAGAIN : plan->op_count ? 0 : failure;
}

/* Where the plans don't fit together, a runtime may have a shorter one. */
int plans_gather(sym_process *process, struct sym_plan *plan)
{
    bool fits;
    int error = gather(process, 0, plan, &fits);
    if (!fits)
        error = gather(process, SYM_PLAN_OPS / 2, plan, &fits);
    return fits ? error : gather(process, 0, plan, &fits);
}
