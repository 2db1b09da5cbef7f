/* Runs instructions on symbols instead of numbers: each value is told in terms of the registers and
 * the stack as they were where the run began. */
#ifndef ARCH_VALUES_H
#define ARCH_VALUES_H

#include "arch/decode.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, /* `offset` */
    VALUE_REGISTER, /* what register `base` held, plus `offset` */
    VALUE_MEMORY,   /* what the stack held at that address */
};

struct value {
    uint8_t kind, base;
    int32_t offset;
};

/* A word of the stack that was given what may be a frame pointer or a return address. */
struct slot {
    struct value address, content;
};

struct values {
    struct value registers[NO_REGISTER + 1];
    struct value highest_sp; /* what lay below it has been given up */
    struct slot slots[12];
    size_t slot_count;
};

static inline struct value value_of(unsigned base, int32_t offset)
{
    return (struct value){VALUE_REGISTER, (uint8_t)base, offset};
}

static inline bool value_equal(struct value a, struct value b)
{
    return a.kind && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

/* At a function's entry, the return address is the value of `machine->link`, wherever it is. */
void values_init(struct values *values, const struct machine *machine, bool at_entry);
void values_run(struct values *values, const struct machine *machine,
                const struct instruction *instruction);
/* What a call does, as its caller sees it. */
void values_call(struct values *values, const struct machine *machine);
struct value values_load(const struct values *values, const struct machine *machine,
                         struct value address);
/* The first slot that was given this content and still has it, or NULL. */
const struct slot *values_find(const struct values *values, struct value content);

#endif
