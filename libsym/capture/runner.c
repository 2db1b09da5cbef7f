#include "capture/runner.h"

#include <libsym/kit/vector.h>

/* The limits of plan.bpf.h. */
#define STEPS_MAX (3 * SYM_PLAN_STEPS)
#define COPY_MAX (64U << 10)
#define RECENT 16U /* how much of what it remembers the same sample can recall */

/* ---- What plan_step.bpf.h is written on ------------------------------------------------------ */

enum sym_plan_outcome { SYM_PLAN_GO_ON, SYM_PLAN_JUMP, SYM_PLAN_DONE, SYM_PLAN_CUT_SHORT };

struct sym_record_scratch {
    struct draft draft;
};

struct sym_plan_machine {
    __u64 registers[SYM_PLAN_REGISTERS];
    uint64_t copy, copy_length; /* the latest copy, in the record */
    struct runner *runner;
    const struct plan_memory *memory;
};

static __u64 *sym_plan_at(struct sym_plan_machine *machine, uint64_t number)
{
    return &machine->registers[number % SYM_PLAN_REGISTERS];
}

static uint64_t sym_plan_field(const struct sym_record_scratch *scratch,
                               const struct sym_plan_machine *machine, int64_t offset)
{
    uint64_t word = 0, at = machine->copy + (uint64_t)offset;
    if (at <= scratch->draft.capacity - sizeof word)
        memcpy(&word, (const char *)scratch->draft.record + at, sizeof word);
    return word;
}

static int sym_plan_load(struct sym_plan_machine *machine, uint64_t address, __u64 *to)
{
    if (fetch(&machine->runner->fetcher, address, to, sizeof *to))
        return 0;
    *to = 0;
    return SYM_EFAULT;
}

static int sym_plan_copy(struct sym_record_scratch *scratch, struct sym_plan_machine *machine,
                         uint64_t address, uint64_t length)
{
    machine->copy_length = 0;
    if (!length)
        return SYM_PLAN_GO_ON;
    char *bytes = length <= COPY_MAX ? draft_reserve(&scratch->draft, length) : NULL;
    if (!bytes)
        return SYM_PLAN_CUT_SHORT;
    if (!fetch(&machine->runner->fetcher, address, bytes, length))
        return SYM_PLAN_JUMP;
    draft_commit(&scratch->draft, address, length);
    machine->copy = (uint64_t)(bytes - (char *)scratch->draft.record);
    machine->copy_length = length;
    return SYM_PLAN_GO_ON;
}

static uint64_t sym_scratch_mark(const struct sym_record_scratch *scratch)
{
    return (uint64_t)scratch->draft.record->window_count << 32 | scratch->draft.record->length;
}

static void sym_scratch_rewind(struct sym_record_scratch *scratch, uint64_t mark)
{
    scratch->draft.record->window_count = (uint16_t)(mark >> 32);
    scratch->draft.record->length = (uint32_t)mark & ~7U;
}

static void sym_plan_digest_copy(struct sym_record_scratch *scratch,
                                 struct sym_plan_machine *machine, uint64_t to, uint64_t seed,
                                 uint64_t chosen)
{
    const void *words = (const char *)scratch->draft.record + machine->copy;
    *sym_plan_at(machine, to) = sym_plan_digest(seed, words, machine->copy_length, chosen);
}

static int sym_plan_note(struct sym_record_scratch *scratch, uint64_t number, uint64_t value)
{
    void *note = draft_reserve(&scratch->draft, sizeof value);
    if (!note)
        return SYM_PLAN_CUT_SHORT;
    memcpy(note, &value, sizeof value);
    draft_commit(&scratch->draft, SYM_PLAN_NOTE_ADDRESS(number), sizeof value);
    return SYM_PLAN_GO_ON;
}

/* Never 0, which an empty slot would match. */
static uint64_t hash_of(uint64_t key)
{
    return sym_plan_mix(0, key) | UINT64_C(1) << 63;
}

static bool look_up(const struct plan_memory *memory, uint64_t hash, uint64_t *value)
{
    const struct plan_slot *slot = &memory->slots[hash % PLAN_MEMORY_SLOTS];
    *value = atomic_load_explicit(&slot->value, memory_order_relaxed);
    return (atomic_load_explicit(&slot->check, memory_order_relaxed) ^ *value) == hash;
}

static void sym_plan_remember(struct sym_record_scratch *scratch, struct sym_plan_machine *machine,
                              uint64_t key, uint64_t value)
{
    (void)scratch;
    struct runner *runner = machine->runner;
    if (runner->pending_count < PLAN_PENDING)
        runner->pending[runner->pending_count++] = (struct pending_slot){hash_of(key), value};
}

static int sym_plan_recall(struct sym_record_scratch *scratch, struct sym_plan_machine *machine,
                           uint64_t key, uint64_t to)
{
    (void)scratch;
    uint64_t hash = hash_of(key);
    uint64_t value;
    bool found = look_up(machine->memory, hash, &value);
    const struct runner *runner = machine->runner;
    for (uint32_t i = 1; !found && i <= SYM_MIN(RECENT, runner->pending_count); i++) {
        value = runner->pending[runner->pending_count - i].value;
        found = runner->pending[runner->pending_count - i].hash == hash;
    }
    if (found)
        *sym_plan_at(machine, to) = value;
    return found ? SYM_PLAN_GO_ON : SYM_PLAN_JUMP;
}

static int sym_plan_register(struct sym_record_scratch *scratch, uint64_t number, __u64 *to)
{
    if (number >= SYM_REGISTER_COUNT)
        return SYM_PLAN_JUMP;
    *to = scratch->draft.record->registers[number];
    return SYM_PLAN_GO_ON;
}

static void sym_plan_next(struct sym_record_scratch *scratch, struct sym_plan_machine *machine,
                          uint64_t truncated)
{
    if (truncated)
        scratch->draft.record->flags |= SYM_RECORD_PLAN_TRUNCATED;
    for (int i = SYM_PLAN_FIRST_FREE; i < SYM_PLAN_REGISTERS; i++)
        machine->registers[i] = 0;
}

#define SYM_PLAN_STATE(scratch, machine) (scratch), (machine)

#include <libsym/plan_step.bpf.h>

/* ---- Running --------------------------------------------------------------------------------- */

void plan_memory_recall_hole(const struct plan_memory *memory, int32_t inner_tid,
                             struct draft *draft)
{
    uint64_t key = SYM_STACK_HOLE_KEY(inner_tid);
    if (!look_up(memory, hash_of(key), &draft->hole_start) ||
        !look_up(memory, hash_of(key + 1), &draft->hole_end))
        draft->hole_start = draft->hole_end = 0;
}

void runner_run(struct runner *runner, const struct sym_plan *plan,
                const struct plan_memory *memory, struct draft *draft, int32_t inner_tid)
{
    struct sym_record_scratch scratch = {*draft};
    struct sym_plan_machine machine = {
        .registers = {[SYM_PLAN_THREAD_POINTER] = draft->record->thread_pointer,
                      [SYM_PLAN_THREAD_ID] = (uint32_t)inner_tid,
                      [SYM_PLAN_STACK_POINTER] = draft->stack_pointer,
                      [SYM_PLAN_STACK_END] = draft->stack_end},
        .runner = runner,
        .memory = memory};
    runner->pending_count = 0;
    int outcome = SYM_PLAN_GO_ON;
    for (uint32_t steps = 0, next = 0; steps < STEPS_MAX; steps++) {
        const struct sym_plan_op *op = &plan->ops[next++ % SYM_PLAN_OPS];
        outcome = sym_plan_step(&scratch, &machine, op);
        if (outcome == SYM_PLAN_JUMP)
            next = op->jump;
        else if (outcome != SYM_PLAN_GO_ON)
            break;
    }
    draft->record->flags |=
        SYM_RECORD_PLAN_RAN | (outcome == SYM_PLAN_DONE ? 0 : SYM_RECORD_PLAN_TRUNCATED);
}

void runner_add_pending(const struct runner *runner, struct draft *draft)
{
    size_t length = runner->pending_count * sizeof *runner->pending;
    void *bytes = draft->record->flags & SYM_RECORD_PLAN_RAN ? draft_reserve(draft, length) : NULL;
    if (!bytes || !length)
        return;
    memcpy(bytes, runner->pending, length);
    draft_commit(draft, WINDOW_TO_REMEMBER, length);
}

void plan_memory_commit(struct plan_memory *memory, const struct sym_sample *sample)
{
    const struct sym_window *window = sample_own_window(sample, WINDOW_TO_REMEMBER);
    struct pending_slot pending;
    for (size_t i = 0; window && i < window->length / sizeof pending; i++) {
        memcpy(&pending, (const char *)window->bytes + i * sizeof pending, sizeof pending);
        struct plan_slot *slot = &memory->slots[pending.hash % PLAN_MEMORY_SLOTS];
        atomic_store_explicit(&slot->value, pending.value, memory_order_relaxed);
        atomic_store_explicit(&slot->check, pending.hash ^ pending.value, memory_order_relaxed);
    }
}
