#include "unwind/unwind.h"

#include "unwind/chain.h"
#include "unwind/merge.h"
#include "unwind/missing.h"
#include "unwind/native.h"
#include "unwind/registers.h"

#define UNWINDINGS_PER_MEASURE 256

static bool take_kernel_chain(sym_walk *walk)
{
    for (size_t i = 0; i < walk->sample->kernel_count; i++) {
        if (!walk_has_room(walk))
            return false;
        walk_kernel_address(walk, walk->sample->kernel_chain[i],
                            i ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT);
    }
    return true;
}

static int merge_interpreters(sym_walk *walk, size_t first, placed_vector *placed)
{
    placed->count = 0;
    for (size_t i = 0; i < walk->process->runtimes.count; i++) {
        if (!walk_interpreter(walk, i))
            continue;
        if (walk->native_end)
            merge_cut(walk->stack, first, walk->native_end, placed);
        if (merge_place(walk->stack, first, placed))
            return SYM_ENOMEM;
    }
    return merge_finish(walk->stack, first, placed);
}

static int begin_rules(struct unwinder *unwinder)
{
    const struct sym_sample *sample = unwinder->walk.sample;
    int error = rules_begin(&unwinder->rules, unwinder->walk.process, sample->time_ns);
    if (error)
        return error;
    const struct machine *machine = unwinder->rules.machine;
    unwinder->code_mask = sample->pac_mask ? ~sample->pac_mask
                          : machine        ? machine->code_mask
                                           : UINT64_MAX;
    return 0;
}

static int take_user_stack(struct unwinder *unwinder)
{
    sym_walk *walk = &unwinder->walk;
    const struct sym_sample *sample = walk->sample;
    if (!sample->user_count && !sym_register_known(&sample->registers, SYM_REGISTER_PC))
        return 0;
    int error = begin_rules(unwinder);
    if (error)
        return error;

    size_t first = walk->stack->locations.count;
    bool interprets = walk_has_interpreter(walk);
    if (sample->user_count)
        take_user_chain(unwinder);
    else
        unwind_native(unwinder, true, interprets);
    if (interprets && !walk->error) {
        registers_offer(unwinder);
        error = merge_interpreters(walk, first, &unwinder->rules.cache->placed);
    }
    for (size_t i = 0; !error && i < walk->process->runtimes.count; i++)
        if (walk_lacks_interpreter(walk, i))
            mark_missing_frames(unwinder, &walk->process->runtimes.items[i], first);
    return error;
}

static int end_in_stall(sym_stack *stack, size_t kept)
{
    stack->locations.count = kept;
    return sym_vector_push(&stack->locations, sym_location_gap(SYM_REASON_FILE_STALLED))
               ? 0
               : SYM_ENOMEM;
}

/* A module whose file has stalled has no rules, and may be an interpreter. */
static int cut_at_stalled_module(const sym_context *context, sym_stack *stack)
{
    for (size_t i = 0; i < stack->locations.count; i++) {
        struct module *module = module_by_id(&context->objects, stack->locations.items[i].object);
        if (module && module_info(module)->reason == SYM_REASON_FILE_STALLED)
            return end_in_stall(stack, i + 1);
    }
    return 0;
}

int unwind_sample(sym_process *process, const struct sym_sample *sample, sym_stack *stack)
{
    struct unwinder unwinder;
    walk_begin(&unwinder.walk, process->context, process, sample, stack);
    bool has_room = take_kernel_chain(&unwinder.walk);
    size_t kernel_count = stack->locations.count;
    int error = has_room ? take_user_stack(&unwinder) : 0;
    int walk_error = walk_end(&unwinder.walk);
    if (walk_error == SYM_ESTALLED) {
        /* A read that failed may have passed for code or memory that isn't there. */
        process_drop_rules(process);
        return end_in_stall(stack, kernel_count);
    }
    if (!error && !walk_error && process->space.has_stalled_files)
        error = cut_at_stalled_module(process->context, stack);
    /* Caches grow quickly at first, and then hardly. */
    uint64_t count = ++process->unwindings;
    if (!(count & (count - 1)) || count % UNWINDINGS_PER_MEASURE == 0)
        process_measure(process);
    return error ? error : walk_error;
}

int unwind_machine_stack(sym_process *process, const struct sym_sample *sample, sym_stack *stack)
{
    struct unwinder unwinder;
    walk_begin(&unwinder.walk, process->context, process, sample, stack);
    int error = begin_rules(&unwinder);
    if (!error)
        unwind_native(&unwinder, true, false);
    return walk_end(&unwinder.walk) ?: error;
}

int unwind_task(sym_process *process, const struct sym_step *start, sym_stack *stack)
{
    struct sym_sample sample = {
        .size = sizeof sample, .flags = SYM_SAMPLE_STOPPED, .registers = start->registers};
    struct unwinder unwinder = {
        .walk = {
            .context = process->context, .process = process, .sample = &sample, .stack = stack}};
    stack->locations.count = stack->native.count = 0;
    int error = begin_rules(&unwinder);
    if (error)
        return error;
    /* Not walk_begin(), which may detach the runtime whose hook is running. */
    process->space.memory.sample = &sample;
    unwind_native(&unwinder, start->exact, false);
    memory_end(&process->space.memory);
    return unwinder.walk.error;
}
