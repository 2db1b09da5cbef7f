/* Runs a capture plan (plan.h) on the current task. Include capture.bpf.h rather than this.
 *
 * The machine's state is in the scratch buffer and the loops are split over global functions, so
 * that the verifier checks each once, however long a plan may run.
 */
#ifndef LIBSYM_PLAN_BPF_H
#define LIBSYM_PLAN_BPF_H

#include <libsym/plan.h>
#include <libsym/scratch.bpf.h>

#ifndef SYM_PLAN_MEMORY_SLOTS
#define SYM_PLAN_MEMORY_SLOTS 65536 /* what all plans together can remember; a power of two */
#endif

#define SYM_PLAN_RECENT 16 /* how much of what is pending the same sample can recall */
#define SYM_PLAN_SLICE 32  /* operations in one call */
#define SYM_PLAN_ROUND 32  /* slices in one call */
#define SYM_PLAN_ROUNDS 96 /* enough for a thousand frames that each have names to digest */

struct sym_plan_memory {
    struct sym_plan_slot slots[SYM_PLAN_MEMORY_SLOTS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sym_plan_memory);
} sym_plan_memories SEC(".maps");

enum sym_plan_outcome { SYM_PLAN_GO_ON, SYM_PLAN_JUMP, SYM_PLAN_DONE, SYM_PLAN_CUT_SHORT };

/* An index that the verifier can see to be below `count`, a power of two. */
static __always_inline __u64 sym_plan_index(__u64 index, __u64 count)
{
    __asm__ volatile("" : "+r"(index));
    return index & (count - 1);
}

static __always_inline __u64 *sym_plan_at(struct sym_plan_machine *machine, __u64 number)
{
    return &machine->registers[sym_plan_index(number, SYM_PLAN_REGISTERS)];
}

static __always_inline struct sym_plan_slot *sym_plan_slot_of(__u64 hash)
{
    __u32 first = 0;
    struct sym_plan_memory *memory = bpf_map_lookup_elem(&sym_plan_memories, &first);
    return memory ? &memory->slots[sym_plan_index(hash, SYM_PLAN_MEMORY_SLOTS)] : NULL;
}

/* So that the first sample of a deep recursion holds each name once, and not for every frame. */
__noinline int sym_plan_recall_pending(__u64 cpu, __u64 hash, __u64 to)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return SYM_PLAN_JUMP;
    struct sym_plan_machine *machine = &scratch->machine;
#pragma clang loop unroll(disable)
    for (__u64 i = 1; i <= SYM_PLAN_RECENT && i <= machine->pending_count; i++) {
        const struct sym_plan_slot *slot =
            &machine->pending[sym_plan_index(machine->pending_count - i, SYM_PLAN_PENDING)];
        if ((slot->check ^ slot->value) == hash) {
            *sym_plan_at(machine, to) = slot->value;
            return SYM_PLAN_GO_ON;
        }
    }
    return SYM_PLAN_JUMP;
}

static __always_inline int sym_plan_recall(struct sym_record_scratch *scratch,
                                           struct sym_plan_machine *machine, __u64 key, __u64 to)
{
    __u64 hash = sym_plan_mix(scratch->space, key);
    volatile struct sym_plan_slot *slot = sym_plan_slot_of(hash);
    if (!slot)
        return SYM_PLAN_JUMP;
    __u64 value = slot->value;
    if ((slot->check ^ value) != hash)
        return sym_plan_recall_pending(scratch->cpu, hash, to);
    *sym_plan_at(machine, to) = value;
    return SYM_PLAN_GO_ON;
}

static __always_inline void sym_plan_remember(struct sym_record_scratch *scratch,
                                              struct sym_plan_machine *machine, __u64 key,
                                              __u64 value)
{
    __u64 count = machine->pending_count;
    if (count >= SYM_PLAN_PENDING)
        return;
    struct sym_plan_slot *slot = &machine->pending[sym_plan_index(count, SYM_PLAN_PENDING)];
    slot->check = sym_plan_mix(scratch->space, key) ^ value;
    slot->value = value;
    machine->pending_count = count + 1;
}

/* Adds a small window, for the caller to fill. NULL if there is no room. */
static __always_inline void *sym_plan_window(struct sym_record_scratch *scratch, __u64 address,
                                             __u64 length)
{
    __u64 start = scratch->record.length;
    __u64 end = start + sizeof(struct sym_record_window) + ((length + 7) & ~7ULL);
    if (end > SYM_RECORD_MAX || scratch->record.window_count == 0xffff)
        return NULL;
    struct sym_record_window *window = sym_scratch_at(scratch, start);
    *window = (struct sym_record_window){.address = address, .length = length};
    scratch->record.length = end;
    scratch->record.window_count++;
    return window + 1;
}

/* As sym_append_window(), through the cache. */
__noinline int sym_plan_append(__u64 cpu, __u64 address, __u64 length)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return SYM_WINDOW_NO_ROOM;
    struct sym_plan_machine *machine = &scratch->machine;
    __u64 last = address | (SYM_PLAN_BLOCK - 1);
    if (length >= SYM_PLAN_BLOCK || address + length - 1 > last)
        return sym_append_window_on(cpu, address, length);

    __u64 slot = sym_plan_index(sym_plan_mix(0, last) >> 32, SYM_PLAN_BLOCKS);
    __u8 *block = machine->blocks[slot];
    __asm__ volatile("" : "+r"(block)); /* or clang ORs two offsets, which older verifiers refuse */
    if (machine->block_ends[slot] != last) {
        machine->block_ends[slot] = 0;
        if (bpf_probe_read_user(block, SYM_PLAN_BLOCK, (const void *)(last + 1 - SYM_PLAN_BLOCK)))
            return SYM_WINDOW_UNREADABLE;
        machine->block_ends[slot] = last;
    }
    int offset = scratch->record.length + sizeof(struct sym_record_window);
    __u64 *bytes = sym_plan_window(scratch, address, length);
    if (!bytes)
        return SYM_WINDOW_NO_ROOM;
    /* For so few words, a helper's calls would cost more than the copying. */
    const __u64 *from = (const __u64 *)(block + (address & (SYM_PLAN_BLOCK - 1)));
#pragma clang loop unroll(disable)
    for (__u64 i = 0; i < SYM_PLAN_BLOCK / 8 && i * 8 < length; i += 4) {
        bytes[i] = from[i];
        bytes[i + 1] = from[i + 1];
        bytes[i + 2] = from[i + 2];
        bytes[i + 3] = from[i + 3];
    }
    return offset;
}

static __always_inline int sym_plan_copy(struct sym_record_scratch *scratch,
                                         struct sym_plan_machine *machine, __u64 address,
                                         __u64 length)
{
    machine->copy_length = 0;
    if (!length)
        return SYM_PLAN_GO_ON;
    int offset = sym_plan_append(scratch->cpu, address, length);
    if (offset < 0)
        return offset == SYM_WINDOW_UNREADABLE ? SYM_PLAN_JUMP : SYM_PLAN_CUT_SHORT;
    machine->copy = offset;
    machine->copy_length = length;
    return SYM_PLAN_GO_ON;
}

static __always_inline int sym_plan_note(struct sym_record_scratch *scratch, __u64 number,
                                         __u64 value)
{
    __u64 *note = sym_plan_window(scratch, SYM_PLAN_NOTE_ADDRESS(number), sizeof value);
    if (!note)
        return SYM_PLAN_CUT_SHORT;
    *note = value;
    return SYM_PLAN_GO_ON;
}

/* Apart from the others, so that the verifier goes through its loop only once. */
__noinline int sym_plan_digest_copy(__u64 cpu, __u64 to, __u64 seed, __u64 chosen)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return 0;
    struct sym_plan_machine *machine = &scratch->machine;
    __u64 digest =
        sym_plan_digest(seed, sym_scratch_at(scratch, machine->copy), machine->copy_length, chosen);
    *sym_plan_at(machine, to) = digest;
    return 0;
}

static __always_inline int sym_plan_register(struct sym_record_scratch *scratch, __u64 number,
                                             __u64 *to)
{
    if (number >= sizeof scratch->record.registers / sizeof *to)
        return SYM_PLAN_JUMP;
    __u64 offset = __builtin_offsetof(struct sym_record, registers) + number * sizeof *to;
    *to = *(__u64 *)sym_scratch_at(scratch, offset);
    return SYM_PLAN_GO_ON;
}

__noinline int sym_plan_next(__u64 cpu, __u64 truncated)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return 0;
    struct sym_plan_machine *machine = &scratch->machine;
    if (truncated)
        scratch->record.flags |= SYM_RECORD_PLAN_TRUNCATED;
    for (int i = SYM_PLAN_FIRST_FREE; i < SYM_PLAN_REGISTERS; i++)
        machine->registers[i] = 0;
    return 0;
}

static __always_inline __u64 sym_plan_field(struct sym_record_scratch *scratch,
                                            struct sym_plan_machine *machine, __s64 offset)
{
    return *(__u64 *)sym_scratch_at(scratch, machine->copy + offset);
}

static __always_inline long sym_plan_load(struct sym_plan_machine *machine, __u64 address,
                                          __u64 *to)
{
    return bpf_probe_read_user(to, sizeof *to, (const void *)address);
}

/* A global function gets the CPU's number, and finds the buffer and the machine by that. */
#define SYM_PLAN_STATE(scratch, machine) (scratch)->cpu

#include <libsym/plan_step.bpf.h>

__noinline int sym_plan_slice(__u64 cpu)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return SYM_PLAN_CUT_SHORT;
    struct sym_plan_machine *machine = &scratch->machine;
#pragma clang loop unroll(disable)
    for (__u64 i = 0; i < SYM_PLAN_SLICE; i++) {
        const struct sym_plan_op *op = &machine->ops[sym_plan_index(machine->next++, SYM_PLAN_OPS)];
        int outcome = sym_plan_step(scratch, machine, op);
        if (outcome == SYM_PLAN_JUMP)
            machine->next = op->jump;
        else if (outcome != SYM_PLAN_GO_ON)
            return outcome;
    }
    return SYM_PLAN_GO_ON;
}

__noinline int sym_plan_round(__u64 cpu)
{
    int outcome = SYM_PLAN_GO_ON;
#pragma clang loop unroll(disable)
    for (int i = 0; i < SYM_PLAN_ROUND && outcome == SYM_PLAN_GO_ON; i++)
        outcome = sym_plan_slice(cpu);
    return outcome;
}

/* Runs the plan that is in the machine. */
__noinline int sym_plan_start(__u64 cpu)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return 0;
    struct sym_plan_machine *machine = &scratch->machine;
    __builtin_memset(machine, 0, __builtin_offsetof(struct sym_plan_machine, op_count));
    machine->registers[SYM_PLAN_THREAD_POINTER] = scratch->record.thread_pointer;
    machine->registers[SYM_PLAN_THREAD_ID] = scratch->inner_tid;
    machine->registers[SYM_PLAN_STACK_POINTER] = scratch->stack_pointer;
    machine->registers[SYM_PLAN_STACK_END] = scratch->stack_end;

    int outcome = SYM_PLAN_GO_ON;
    for (int i = 0; i < SYM_PLAN_ROUNDS && outcome == SYM_PLAN_GO_ON; i++)
        outcome = sym_plan_round(cpu);
    scratch->record.flags |= SYM_RECORD_PLAN_RAN;
    if (outcome != SYM_PLAN_DONE)
        scratch->record.flags |= SYM_RECORD_PLAN_TRUNCATED;
    return 0;
}

/* Adds the plan's windows to the record, and sets its flags. A plan ends in zeros, which are
 * SYM_PLAN_STOP, and those replace the rest of a longer plan that ran before. */
static __always_inline void sym_plan_run(struct sym_record_scratch *scratch, struct sym_plan *plan)
{
    struct sym_plan_machine *machine = &scratch->machine;
    __u64 count = plan->op_count, copied = count > machine->op_count ? count : machine->op_count;
    __asm__ volatile("" : "+r"(copied));
    if (plan->format != SYM_PLAN_FORMAT || copied > SYM_PLAN_OPS ||
        bpf_probe_read_kernel(machine->ops, copied * sizeof *plan->ops, plan->ops))
        return;
    machine->op_count = count;
    sym_plan_start(scratch->cpu);
}

/* What a plan remembers takes effect only here, once its record has been delivered: the names in a
 * record that was lost are then sent again. */
__noinline int sym_plan_commit(__u64 cpu)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return 0;
    struct sym_plan_machine *machine = &scratch->machine;
    for (__u64 i = 0; i < SYM_PLAN_PENDING && i < machine->pending_count; i++) {
        const struct sym_plan_slot *pending = &machine->pending[i];
        struct sym_plan_slot *slot = sym_plan_slot_of(pending->check ^ pending->value);
        if (slot)
            *slot = *pending;
    }
    return 0;
}

#endif
