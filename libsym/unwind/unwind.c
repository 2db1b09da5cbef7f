#include "unwind/unwind.h"

#include "unwind/merge.h"
#include "unwind/native.h"
#include "unwind/registers.h"

/* False if the stack is full, and has its gap. */
static bool has_room(sym_walk *walk)
{
    if (walk->stack->locations.count < MAX_FRAMES)
        return !walk->error;
    walk_emit(walk, sym_location_gap(SYM_REASON_TOO_DEEP), 0);
    return false;
}

static bool take_kernel_chain(sym_walk *walk)
{
    for (size_t i = 0; i < walk->sample->kernel_count; i++) {
        if (!has_room(walk))
            return false;
        walk_kernel_address(walk, walk->sample->kernel_chain[i],
                            i ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT);
    }
    return true;
}

static void take_user_chain(sym_walk *walk, uint64_t code_mask)
{
    for (size_t i = 0; i < walk->sample->user_count && has_room(walk); i++)
        walk_user_address(walk, walk->sample->user_chain[i] & code_mask,
                          i ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT);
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

static int take_user_stack(struct unwinder *unwinder)
{
    sym_walk *walk = &unwinder->walk;
    const struct sym_sample *sample = walk->sample;
    if (!sample->user_count && !sym_register_known(&sample->registers, SYM_REGISTER_PC))
        return 0;
    int error = rules_begin(&unwinder->rules, walk->process, sample->time_ns);
    if (error)
        return error;
    const struct machine *machine = unwinder->rules.machine;
    unwinder->code_mask = sample->pac_mask ? ~sample->pac_mask
                          : machine        ? machine->code_mask
                                           : UINT64_MAX;

    size_t first = walk->stack->locations.count;
    bool interprets = walk_has_interpreter(walk);
    if (sample->user_count) {
        take_user_chain(walk, unwinder->code_mask);
        /* A bare chain says nothing of an interpreter's frames. */
        interprets &= sample->window_count || (sample->flags & SYM_SAMPLE_STOPPED);
    } else {
        unwind_native(unwinder, interprets);
    }
    if (!interprets || walk->error)
        return 0;
    registers_offer(unwinder);
    return merge_interpreters(walk, first, &unwinder->rules.cache->placed);
}

int unwind_sample(sym_process *process, const struct sym_sample *sample, sym_stack *stack)
{
    struct unwinder unwinder;
    walk_begin(&unwinder.walk, process->context, process, sample, stack);
    int error = take_kernel_chain(&unwinder.walk) ? take_user_stack(&unwinder) : 0;
    int walk_error = walk_end(&unwinder.walk);
    return error ? error : walk_error;
}
