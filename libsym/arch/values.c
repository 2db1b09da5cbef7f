#include "arch/values.h"

#include <libsym/kit/vector.h>

/* No frame is larger, and sums of such offsets can't overflow. */
#define MAX_OFFSET (1 << 28)

static const struct value unknown;

void values_init(struct values *values, const struct machine *machine, bool at_entry)
{
    *values = (struct values){.highest_sp = value_of(machine->sp, 0)};
    for (unsigned number = 0; number < machine->register_count; number++)
        values->registers[number] = value_of(number, 0);
    if (at_entry && machine->call_push)
        values->slots[values->slot_count++] =
            (struct slot){value_of(machine->sp, 0), value_of(machine->link, 0)};
}

static struct value plus(struct value value, int64_t offset)
{
    int64_t sum = value.offset + offset;
    if (value.kind == VALUE_UNKNOWN || (value.kind == VALUE_MEMORY && offset) || sum > MAX_OFFSET ||
        sum < -MAX_OFFSET)
        return unknown;
    value.offset = (int32_t)sum;
    return value;
}

static bool on_stack(const struct machine *machine, struct value address)
{
    return address.kind == VALUE_REGISTER &&
           (address.base == machine->sp || address.base == machine->fp);
}

static bool given_up(const struct values *values, struct value address)
{
    return address.base == values->highest_sp.base && address.offset < values->highest_sp.offset;
}

struct value values_load(const struct values *values, const struct machine *machine,
                         struct value address)
{
    for (size_t i = 0; i < values->slot_count; i++)
        if (value_equal(values->slots[i].address, address))
            return values->slots[i].content;
    if (!on_stack(machine, address) || given_up(values, address))
        return unknown;
    address.kind = VALUE_MEMORY;
    return address;
}

const struct slot *values_find(const struct values *values, struct value content)
{
    for (size_t i = 0; i < values->slot_count; i++)
        if (value_equal(values->slots[i].content, content))
            return &values->slots[i];
    return NULL;
}

/* Forgets the slots from `low` up to, but without, the offset `high`. */
static void forget(struct values *values, struct value low, int32_t high)
{
    size_t kept = 0;
    for (size_t i = 0; i < values->slot_count; i++) {
        struct value address = values->slots[i].address;
        if (address.base != low.base || address.offset < low.offset || address.offset >= high)
            values->slots[kept++] = values->slots[i];
    }
    values->slot_count = kept;
}

static void store(struct values *values, const struct machine *machine, struct value address,
                  struct value content)
{
    if (!on_stack(machine, address))
        return;
    forget(values, address, address.offset + 1);
    bool matters = value_equal(content, value_of(machine->fp, 0)) ||
                   value_equal(content, value_of(machine->link, 0)) ||
                   (content.kind == VALUE_MEMORY && given_up(values, address));
    if (matters && values->slot_count < SYM_COUNT(values->slots))
        values->slots[values->slot_count++] = (struct slot){address, content};
}

static void apply(struct values *values, const struct machine *machine, const struct effect *effect)
{
    struct value *subject = &values->registers[effect->subject];
    struct value base = values->registers[effect->base];
    switch (effect->kind) {
    case EFFECT_COPY:
        *subject = plus(base, effect->offset);
        break;
    case EFFECT_CONSTANT:
        *subject = plus((struct value){VALUE_CONSTANT}, effect->offset);
        break;
    case EFFECT_LOAD:
        *subject = values_load(values, machine, plus(base, effect->offset));
        break;
    case EFFECT_STORE:
        store(values, machine, plus(base, effect->offset), *subject);
        break;
    default:
        *subject = base.kind == VALUE_CONSTANT
                       ? plus(*subject, effect->kind == EFFECT_ADD ? base.offset : -base.offset)
                       : unknown;
    }
    values->registers[NO_REGISTER] = unknown;
}

static void clobber(struct values *values, uint64_t registers)
{
    for (; registers; registers &= registers - 1)
        values->registers[__builtin_ctzll(registers)] = unknown;
}

void values_call(struct values *values, const struct machine *machine)
{
    clobber(values,
            (register_bit(NO_REGISTER) - 1) & ~machine->preserved & ~register_bit(machine->sp));
}

void values_run(struct values *values, const struct machine *machine,
                const struct instruction *instruction)
{
    struct value before = values->registers[machine->sp];
    for (size_t i = 0; i < instruction->effect_count; i++)
        apply(values, machine, &instruction->effects[i]);
    clobber(values, instruction->clobbered);
    if (instruction->flow == FLOW_CALL)
        values_call(values, machine);

    struct value after = values->registers[machine->sp];
    if (on_stack(machine, after) && !value_equal(before, after)) {
        bool comparable = before.kind == VALUE_REGISTER && before.base == after.base;
        forget(values, comparable ? before : value_of(after.base, -MAX_OFFSET), after.offset);
        if (!given_up(values, after))
            values->highest_sp = after;
    }
}
