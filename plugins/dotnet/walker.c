#include "walker.h"

#include "async.h"
#include "sites.h"

#define MAX_NESTED_FUNCLETS 64
#define MAX_STUB_PUSHES 2
#define MAX_SEARCHED_WORDS 256

struct walker {
    struct runtime *runtime;
    const struct sym_host *host;
    sym_process *process;
    sym_walk *walk;
    const struct sym_sample *sample;
};

static struct walker walker_of(struct runtime *runtime, sym_walk *walk)
{
    const struct sym_host *host = runtime->target.host;
    runtime_bound(runtime);
    return (struct walker){runtime, host, runtime->target.process, walk, host->sample(walk)};
}

/* Emits the frame at `pc`. Where memory can't name it, the process's perf map may. */
static int emit_frame(const struct walker *walker, uint64_t pc, bool exact, struct site *site)
{
    struct runtime *runtime = walker->runtime;
    bool ready = runtime->state == SYM_RUNTIME_READY ||
                 runtime_is_ready(runtime, walker->sample->time_ns,
                                  in_runtime_mapping(runtime, pc - !exact));
    int error = ready ? site_find(runtime, walker->sample, pc, exact, site) : SYM_EFAULT;
    if (error == SYM_EFAULT) {
        *site = (struct site){.exit = EXIT_UNKNOWN};
        error = walker->host->emit_from_perf_map(walker->walk, pc,
                                                 exact ? SYM_ADDRESS_EXACT : SYM_ADDRESS_RETURN);
        if (error != SYM_ENOENT || !in_runtime_mapping(runtime, pc - !exact))
            return error;
        error =
            site_unnamed(runtime, pc, exact,
                         runtime->state == SYM_RUNTIME_UNSUPPORTED ? SYM_REASON_UNSUPPORTED_RUNTIME
                                                                   : SYM_REASON_MEMORY_UNREADABLE,
                         site);
    }
    return error ? error : walker->host->emit(walker->walk, site->location, 0);
}

static bool read_stack(const struct walker *walker, uint64_t address, uint64_t *value)
{
    return walker->host->read(walker->process, address, value, sizeof *value, SYM_READ_CAPTURED) >=
           0;
}

static bool follows_call(const struct walker *walker, uint64_t address)
{
    if (sym_map_get(&walker->runtime->returns, address))
        return true;
    if (address < PAGER_PAGE || !walker->host->follows_call(walker->process, address))
        return false;
    sym_map_put(&walker->runtime->returns, address, 1); /* if this fails, it is asked again */
    return true;
}

/* From here on, a function that leaves a frame returns 0 or the reason for a gap. */
static uint32_t stack_ended(const struct walker *walker)
{
    return walker->sample->flags & SYM_SAMPLE_STOPPED ? SYM_REASON_MEMORY_UNREADABLE
                                                      : SYM_REASON_STACK_COPY_EXHAUSTED;
}

static uint32_t leave_by_rule(const struct walker *walker, const struct sym_code_rule *rule,
                              struct sym_step_frame *frame)
{
    return walker->host->apply_rule(walker->walk, rule, frame, frame);
}

/* A method calls its own finally blocks, and that is no frame of the program's. */
static uint32_t leave_method(const struct walker *walker, struct site site,
                             struct sym_step_frame *frame)
{
    uint32_t reason = leave_by_rule(walker, &site.rule, frame);
    for (unsigned i = 0; !reason && site.in_funclet && i < MAX_NESTED_FUNCLETS; i++) {
        const struct compilation *own = site.compilation;
        if (site_find(walker->runtime, walker->sample, frame->pc, false, &site) ||
            site.compilation != own || site.exit != EXIT_BY_RULE)
            break;
        reason = leave_by_rule(walker, &site.rule, frame);
    }
    /* To stop a thread for a collection, the runtime points a return address at the start of one of
     * its own functions, and keeps the real one elsewhere. */
    struct sym_mapped_module module = {.size = sizeof module};
    if (!reason && !follows_call(walker, frame->pc) &&
        !walker->host->module_at(walker->process, frame->pc, &module))
        return SYM_REASON_INCONSISTENT_RUNTIME;
    return reason;
}

/* What a stub pushes is data, so the first return address is its own. */
static uint32_t leave_stub(const struct walker *walker, unsigned pushes,
                           struct sym_step_frame *frame)
{
    for (uint64_t slot = frame->sp, pc; slot - frame->sp <= pushes * 8; slot += 8) {
        if (!read_stack(walker, slot, &pc))
            return stack_ended(walker);
        if (follows_call(walker, pc)) {
            frame->pc = pc;
            frame->sp = slot + 8;
            return 0;
        }
    }
    return SYM_REASON_NO_UNWIND_INFO;
}

/* Whether `frame` is a managed frame that its frame pointer points into, where its unwind codes say
 * that it should. */
static bool owns_frame_pointer(const struct walker *walker, const struct sym_step_frame *frame)
{
    struct site site;
    return follows_call(walker, frame->pc) &&
           !site_find(walker->runtime, walker->sample, frame->pc, false, &site) &&
           site.exit == EXIT_BY_RULE && site.rule.cfa_register == SYM_RULE_SP &&
           site.rule.fp_offset &&
           frame->sp + (uint64_t)site.rule.cfa_offset + (uint64_t)site.rule.fp_offset == frame->fp;
}

/* Freed code has taken its unwind codes with it. Either the frame pointer is its own, or it is
 * still its caller's, whose return address then lies below it. */
static uint32_t leave_freed_code(const struct walker *walker, struct sym_step_frame *frame)
{
    static const struct sym_code_rule chain = {SYM_RULE_FP, 16, -8, -16};
    struct sym_step_frame caller = *frame;
    for (unsigned i = 0; i < MAX_SEARCHED_WORDS && caller.sp < frame->fp; i++) {
        if (!read_stack(walker, caller.sp, &caller.pc))
            break;
        caller.sp += 8;
        if (owns_frame_pointer(walker, &caller)) {
            *frame = caller;
            return 0;
        }
    }
    if (leave_by_rule(walker, &chain, frame))
        return SYM_REASON_CODE_UNLOADED;
    return follows_call(walker, frame->pc) || in_runtime_mapping(walker->runtime, frame->pc)
               ? 0
               : SYM_REASON_CODE_UNLOADED;
}

static uint32_t leave(const struct walker *walker, const struct site *site,
                      struct sym_step_frame *frame)
{
    switch (site->exit) {
    case EXIT_BY_RULE:
        return leave_method(walker, *site, frame);
    case EXIT_FRAMELESS:
        return leave_stub(walker, 0, frame);
    case EXIT_PUSHING:
    case EXIT_ANY_STUB:
        return leave_stub(walker, MAX_STUB_PUSHES, frame);
    case EXIT_FREED_CODE:
        return leave_freed_code(walker, frame);
    default:
        return SYM_REASON_NO_UNWIND_INFO;
    }
}

int walker_step(void *runtime, sym_walk *walk, struct sym_step *step)
{
    struct walker walker = walker_of(runtime, walk);
    struct site site;
    int error = emit_frame(&walker, step->frame.pc, step->exact, &site);
    if (error)
        return error == SYM_ENOENT ? SYM_STEP_NOT_MINE : error;

    struct sym_step_frame frame = step->frame;
    uint32_t reason = leave(&walker, &site, &frame);
    if (reason == SYM_REASON_NO_UNWIND_INFO)
        return SYM_STEP_ANALYZE;
    if (reason) {
        walker.host->emit(walk, sym_location_gap(reason), 0);
        return SYM_STEP_END;
    }
    step->guessed = site.exit == EXIT_PUSHING || site.exit == EXIT_FREED_CODE ||
                    (site.exit == EXIT_ANY_STUB && frame.sp != step->frame.sp + 8);
    if (site.compilation && site.compilation->async_role && !site.in_funclet &&
        (error = async_step(runtime, walk, site.compilation, step, frame.sp)))
        return error;
    step->frame = frame;
    return SYM_STEP_FRAME;
}

int walker_describe(void *runtime, sym_walk *walk, uint64_t address, uint32_t kind)
{
    struct walker walker = walker_of(runtime, walk);
    struct site site;
    return emit_frame(&walker, address, kind != SYM_ADDRESS_RETURN, &site);
}
