#include "unwind/native.h"

#include "host/roles.h"
#include "unwind/hook_steps.h"

/* Room that the fast path asks for. It leaves by the slow path when that is used up. */
#define BATCH 64
/* In place of an enum sym_reason: the last frame has been emitted. */
#define WALK_OVER UINT32_MAX
/* SYM_REASON_MEMORY_UNREADABLE, where that is not for want of a longer stack copy. */
#define PROCESS_GONE (UINT32_MAX - 1)

/* The warm path. It takes every frame that has cached offsets and lies within the first window, and
 * leaves the cursor on the first that does not. */
static inline __attribute__((always_inline)) void run_cached(struct unwinder *unwinder,
                                                             bool with_extents)
{
    sym_stack *stack = unwinder->walk.stack;
    size_t room = SYM_MIN(stack->locations.capacity, MAX_FRAMES);
    room -= SYM_MIN(room, stack->locations.count);
    if (with_extents)
        room = SYM_MIN(room, stack->native.capacity - stack->native.count);
    struct sym_location *locations = stack->locations.items + stack->locations.count;
    struct sym_native_frame *extents =
        with_extents ? stack->native.items + stack->native.count : NULL;

    struct rule *slots = unwinder->rules.cache->slots;
    const size_t mask = unwinder->rules.cache->mask;
    const char *bytes = unwinder->stack.first.bytes;
    const uint64_t base = unwinder->stack.first.address;
    const uint64_t last = unwinder->stack.first.length - sizeof(uint64_t);
    const uint64_t code_mask = unwinder->code_mask;

    struct frame *frame = &unwinder->frame;
    uint64_t pc = frame->pc, sp = frame->sp, fp = frame->fp;
    const struct rule *rule = rules_probe(slots, mask, pc, frame->exact ? KEY_EXACT : KEY_RETURN);
    size_t count = 0;
    for (; count < room && rule->method == METHOD_OFFSETS; count++) {
        /* A frame pointer that isn't known is 0, and so fails the first test. */
        uint64_t cfa = (rule->from_fp ? fp : sp) + (uint64_t)rule->cfa_offset;
        uint64_t return_at = cfa - base + (uint64_t)rule->return_offset;
        uint64_t fp_at = cfa - base + (uint64_t)rule->fp_offset;
        if (cfa <= sp || return_at > last || (rule->fp_offset && fp_at > last))
            break;
        uint64_t caller;
        memcpy(&caller, bytes + return_at, sizeof caller);
        caller &= code_mask;
        /* The slow path judges a return address that hasn't been seen before. */
        const struct rule *next = rules_probe(slots, mask, caller, KEY_RETURN);
        if (next->method == METHOD_EMPTY)
            break;

        locations[count] = rule_location(rule);
        if (with_extents)
            extents[count] = (struct sym_native_frame){rule_location(rule), pc, sp, cfa};
        if (rule->fp_offset) {
            memcpy(&fp, bytes + fp_at, sizeof fp);
            frame->fp_known = true;
        }
        pc = caller;
        sp = cfa;
        rule = next;
    }
    if (!count)
        return;
    *frame = (struct frame){.pc = pc, .sp = sp, .fp = fp, .fp_known = frame->fp_known};
    unwinder->steps_behind += count;
    stack->locations.count += count;
    stack->native.count += with_extents ? count : 0;
}

static void recover_registers(sym_walk *walk, struct sym_registers *registers)
{
    struct sym_registers recovered;
    step_get_registers((struct unwinder *)walk, true, &recovered);
    for (unsigned number = 0; number < SYM_REGISTER_COUNT; number++)
        if (sym_register_known(&recovered, number) && !sym_register_known(registers, number))
            sym_register_set(registers, number, recovered.value[number]);
}

static uint32_t follow_rule(struct unwinder *unwinder, const struct rule *rule)
{
    return step_at_root(unwinder, rule) ? WALK_OVER : step_by_rule(unwinder, rule);
}

static uint32_t leave_switching_frame(struct unwinder *unwinder, const struct rule *rule)
{
    struct sym_step step;
    hook_step_begin(unwinder, &step);
    int result = walk_switch_stack(&unwinder->walk, &step);
    if (result == SYM_STEP_END)
        return WALK_OVER;
    if (result != SYM_STEP_CALLER)
        return step_by_rule(unwinder, rule);
    uint32_t reason = step_to_other_stack(unwinder, &step.registers, step.exact);
    unwinder->frame.guessed = step.guessed;
    return reason;
}

static uint32_t take_module_frame(struct unwinder *unwinder, const struct rule *rule)
{
    if (walk_emit(&unwinder->walk, rule_location(rule), 0))
        return SYM_REASON_TOO_DEEP;
    if (rule->method == METHOD_SWITCHED)
        return leave_switching_frame(unwinder, rule);
    uint32_t reason = follow_rule(unwinder, rule);
    if (reason && step_at_arguments(unwinder, rule))
        return WALK_OVER;
    if (reason != SYM_REASON_NO_UNWIND_INFO)
        return reason;
    /* A missing file is the better explanation. */
    const struct module *module = module_by_id(&unwinder->walk.context->objects, rule->object);
    return module && module_info(module)->reason ? module_info(module)->reason : reason;
}

static uint32_t leave_generated_frame(struct unwinder *unwinder)
{
    struct rules *rules = &unwinder->rules;
    const struct frame *frame = &unwinder->frame;
    const location_vector *locations = &unwinder->walk.stack->locations;
    const struct mapping *mapping = space_find(rules->space, frame->pc, rules->time_ns);
    bool named = locations->count && locations->items[locations->count - 1].object;
    if (!mapping && frame->exact && frame->pc < MEMORY_PAGE && !step_from_null_call(unwinder))
        return 0;
    if (!mapping && !named)
        return SYM_REASON_NO_MAPPING;
    if (mapping && !(mapping->flags & SYM_MAPPING_EXECUTABLE) && !frame->exact &&
        !space_follows_call(rules->space, frame->pc))
        return SYM_REASON_BAD_FRAME;
    if (mapping && mapping_is_of_uprobes(mapping))
        return frame->exact ? SYM_REASON_UPROBE : WALK_OVER; /* the latter has its gap */
    struct rule rule;
    rules_find_generated(rules, frame->pc, frame->exact, &rule);
    uint32_t reason = follow_rule(unwinder, &rule);
    if (reason != SYM_REASON_NO_UNWIND_INFO)
        return reason;
    bool has_exited = space_is_live(rules->space) && !memory_is_there(&rules->space->memory);
    return has_exited ? PROCESS_GONE : SYM_REASON_GENERATED_CODE;
}

static uint32_t take_generated_frame(struct unwinder *unwinder)
{
    struct sym_step step;
    hook_step_begin(unwinder, &step);
    int result = walk_step_generated(&unwinder->walk, &step);
    if (result == SYM_STEP_END)
        return WALK_OVER;
    if (unwinder->walk.stack->locations.count >= MAX_FRAMES)
        return SYM_REASON_TOO_DEEP;
    if (result == SYM_STEP_ANALYZE)
        return leave_generated_frame(unwinder);
    if (result == SYM_STEP_FRAME)
        hook_step_take_frame(unwinder, &step);
    uint32_t reason = step_to_registers(unwinder, &step.registers, step.exact);
    unwinder->frame.guessed = step.guessed;
    return reason;
}

/* Of the locations of one machine frame, the outermost has its extent, and the others are empty. */
static void add_extents(struct unwinder *unwinder, size_t first, const struct frame *frame)
{
    sym_stack *stack = unwinder->walk.stack;
    for (size_t i = first; i < stack->locations.count; i++) {
        bool outermost = i + 1 == stack->locations.count;
        uint64_t cfa = outermost ? SYM_MAX(frame->sp, unwinder->frame.sp) : frame->sp;
        struct sym_native_frame extent = {stack->locations.items[i], frame->pc, frame->sp, cfa};
        if (!sym_vector_push(&stack->native, extent))
            unwinder->walk.error = SYM_ENOMEM;
    }
}

/* Emits one frame, and moves to its caller. Returns 0, WALK_OVER or why there is a gap. */
static uint32_t take_frame(struct unwinder *unwinder, bool with_extents)
{
    sym_walk *walk = &unwinder->walk;
    const struct frame frame = unwinder->frame;
    size_t first = walk->stack->locations.count;
    struct rule rule;
    walk->flags |= frame.guessed ? SYM_FRAME_GUESSED : 0;
    uint32_t reason = rules_find(&unwinder->rules, frame.pc, frame.exact, &rule)
                          ? take_module_frame(unwinder, &rule)
                          : take_generated_frame(unwinder);
    walk->flags &= ~(uint32_t)SYM_FRAME_GUESSED;
    if (with_extents)
        add_extents(unwinder, first, &frame);
    if (unwinder->rules.error)
        walk->error = unwinder->rules.error;
    return walk->error ? WALK_OVER : reason;
}

static uint32_t take_frames(struct unwinder *unwinder, bool with_extents)
{
    sym_stack *stack = unwinder->walk.stack;
    bool fast = unwinder->rules.cached && unwinder->stack.first.length >= sizeof(uint64_t);
    uint32_t reason = 0;
    while (!reason) {
        if (!sym_vector_reserve(&stack->locations, BATCH) ||
            (with_extents && !sym_vector_reserve(&stack->native, BATCH))) {
            unwinder->walk.error = SYM_ENOMEM;
            return WALK_OVER;
        }
        if (fast && !unwinder->frame.guessed && with_extents)
            run_cached(unwinder, true);
        else if (fast && !unwinder->frame.guessed)
            run_cached(unwinder, false);
        reason = take_frame(unwinder, with_extents);
    }
    return reason;
}

/* A fiber's first function may have any number for a return address, such as zero or 0xdeaddead.
 * Returns whether the stack broke there, and then drops that number. */
static bool end_at_named_root(struct unwinder *unwinder, size_t first, uint32_t reason)
{
    sym_stack *stack = unwinder->walk.stack;
    if (reason != SYM_REASON_BAD_FRAME && reason != SYM_REASON_NO_MAPPING &&
        reason != SYM_REASON_NO_UNWIND_INFO)
        return false;
    size_t count = stack->locations.count;
    count -= count > first && !stack->locations.items[count - 1].object;
    if (count == first || role_of_location(&unwinder->walk, &unwinder->rules.cache->roles,
                                           stack->locations.items[count - 1]) != SYM_ROLE_ROOT)
        return false;
    /* A thread that is in clone() may be the old one. */
    if (reason == SYM_REASON_NO_UNWIND_INFO && count == first + 1)
        return false;
    stack->locations.count = count;
    stack->native.count = SYM_MIN(stack->native.count, count - first);
    return true;
}

/* A sampler gives only the pc of a 32-bit thread. */
static uint32_t take_lone_pc(struct unwinder *unwinder, bool with_extents)
{
    sym_walk *walk = &unwinder->walk;
    size_t first = walk->stack->locations.count;
    unwinder->frame = (struct frame){.pc = walk->sample->registers.value[SYM_REGISTER_PC]};
    walk_user_address(walk, unwinder->frame.pc, SYM_ADDRESS_EXACT);
    if (with_extents)
        add_extents(unwinder, first, &unwinder->frame);
    const struct mapping *mapping =
        space_find(unwinder->rules.space, unwinder->frame.pc, unwinder->rules.time_ns);
    if (mapping && mapping->module && module_info(mapping->module)->is_32_bit)
        return SYM_REASON_32_BIT_CODE;
    return unwinder->rules.machine ? SYM_REASON_MISSING_REGISTER : SYM_REASON_NO_UNWIND_INFO;
}

void unwind_native(struct unwinder *unwinder, bool exact, bool with_extents)
{
    sym_walk *walk = &unwinder->walk;
    const struct sym_sample *sample = walk->sample;
    const struct machine *machine = unwinder->rules.machine;
    uint32_t reason;
    if (machine && sym_register_known(&sample->registers, machine->sp)) {
        size_t first = walk->stack->locations.count;
        unwinder->stack = (struct stack_copy){.memory = &walk->process->space.memory};
        if (sample->window_count)
            unwinder->stack.first = sample->windows[0];
        step_begin(unwinder, &sample->registers, exact);
        walk->recover_registers = recover_registers;
        walk->apply_rule = hook_step_apply_rule;
        reason = take_frames(unwinder, with_extents);
        walk->recover_registers = NULL;
        walk->apply_rule = NULL;
        walk_finish_fold(walk);
        if (reason != SYM_REASON_MEMORY_UNREADABLE)
            walk->stack->return_slot = 0;
        if (reason == WALK_OVER || end_at_named_root(unwinder, first, reason))
            return;
        if (reason == PROCESS_GONE)
            reason = SYM_REASON_MEMORY_UNREADABLE;
        else if (reason == SYM_REASON_MEMORY_UNREADABLE && !(sample->flags & SYM_SAMPLE_STOPPED))
            reason =
                unwinder->left_copies ? SYM_REASON_OTHER_STACK : SYM_REASON_STACK_COPY_EXHAUSTED;
    } else {
        reason = take_lone_pc(unwinder, with_extents);
    }
    walk_emit(walk, sym_location_gap(reason), 0);
}
