/* A walk takes a system call for each page that it reads, and decodes the interpreter's functions
 * while the thread waits. The plan gets its bytes with one call, and leaves the rest for later.
 *
 * But a plan has limits, and knows nothing of new libraries. So the machine's stack is still
 * unwound during the stop, and now and then the interpreter's too. If either has a doubt in it, the
 * thread is walked after all. */
#include "unwind/planned.h"

#include "capture/runner.h"
#include "host/plans.h"
#include "host/runtimes.h"
#include "process/record.h"
#include "unwind/unwind.h"

#define RECORD_CAPACITY (128U << 10)
#define WALKS_AT_FIRST 16 /* so that a dump, or a brief process, is spared the memory */
#define TRIALS 16U        /* so many in a row must be whole, and then one in so many */
#define BACKOFF_MAX 256U

struct planned {
    struct sym_plan plan;
    uint64_t generation, modules_added; /* of the mappings, when the plan was made */
    uint64_t successes;                 /* in a row */
    struct plan_memory memory;
    struct runner runner;
    uint64_t record[RECORD_CAPACITY / sizeof(uint64_t)];
};

size_t planned_bytes(const sym_process *process)
{
    return process->stops.planned ? sizeof(struct planned) : 0;
}

/* A runtime that keeps its frames on the stack can tell more of a stopped thread than its plan. */
static bool has_only_interpreters(const sym_process *process)
{
    for (size_t i = 0; i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (!runtime->attached || !runtime->plugin->hooks.walk ||
            !runtime->plugin->hooks.capture_plan)
            return false;
    }
    return process->runtimes.count;
}

static struct planned *prepare(sym_process *process)
{
    struct space *space = &process->space;
    if (!process->stops.planned && !(process->stops.planned = calloc(1, sizeof(struct planned))))
        return NULL;
    struct planned *planned = process->stops.planned;
    if (planned->plan.op_count && planned->generation == space->mappings.generation &&
        planned->modules_added == space->modules_added)
        return planned;
    planned->generation = space->mappings.generation;
    planned->modules_added = space->modules_added;
    memory_begin(&space->memory, NULL);
    if (runtimes_update(process, 0)
            ?: runtimes_conclude(process, plans_gather(process, &planned->plan)))
        planned->plan.op_count = 0;
    return planned->plan.op_count ? planned : NULL;
}

static bool is_beyond_doubt(const sym_stack *stack)
{
    for (size_t i = 0; i < stack->locations.count; i++) {
        const struct sym_location *location = &stack->locations.items[i];
        if (!location->object || location->flags & (SYM_FRAME_LATE | SYM_FRAME_GUESSED))
            return false;
    }
    return !(stack->thread_flags & SYM_THREAD_NAME_LATE);
}

static bool run(sym_process *process, struct planned *planned, struct sym_sample *sample)
{
    struct space *space = &process->space;
    const struct fetch_source source = {.tid = sample->tid};
    struct draft draft;
    draft_begin(&draft, planned->record, sizeof planned->record, space->pid, sample);
    int32_t inner_tid = space_inner_tid(space, sample->tid);
    plan_memory_recall_hole(&planned->memory, inner_tid, &draft);
    draft_add_stack(&draft, space_main_stack_end(space, draft.stack_pointer));
    fetch_begin(&planned->runner.fetcher, source);
    runner_run(&planned->runner, &planned->plan, &planned->memory, &draft, inner_tid);
    draft_add_outer_stack(&draft);
    runner_add_pending(&planned->runner, &draft);

    struct sym_sample made;
    if (draft.record->flags & SYM_RECORD_PLAN_TRUNCATED ||
        record_decode(draft.record, &space->memory.recording.windows, &made))
        return false;
    made.pac_mask = sample->pac_mask;
    bool is_trial = planned->successes < TRIALS || planned->successes % TRIALS == 0;
    if ((is_trial ? unwind_sample : unwind_machine_stack)(process, &made, process->scratch) ||
        !is_beyond_doubt(process->scratch))
        return false;
    if (space_is_polled(space))
        space_check_modules(space, process->scratch->locations.items,
                            process->scratch->locations.count);
    if (planned->generation != space->mappings.generation ||
        planned->modules_added != space->modules_added)
        return false;
    *sample = made;
    return true;
}

bool planned_capture(sym_process *process, struct sym_sample *sample)
{
    const struct memory *memory = &process->space.memory;
    /* A read of a remote file's page needs the guard. */
    if (memory->fd < 0 || memory->remote.count || !sample->thread_pointer ||
        !has_only_interpreters(process) ||
        ++process->stops.count <= WALKS_AT_FIRST + process->stops.walks_until)
        return false;
    struct planned *planned = prepare(process);
    bool has_run = planned && run(process, planned, sample);
    if (planned)
        planned->successes = has_run ? planned->successes + 1 : 0;
    if (has_run) {
        process->stops.backoff /= 2;
        return true;
    }
    /* That stop will be longer than a walk alone, so such failures must stay rare. */
    process->stops.backoff = SYM_MIN(2 * process->stops.backoff + 1, BACKOFF_MAX);
    process->stops.walks_until = process->stops.count - WALKS_AT_FIRST + process->stops.backoff;
    return false;
}

void planned_note_unwound(sym_process *process, const struct sym_sample *sample)
{
    if (process->stops.planned)
        plan_memory_commit(&process->stops.planned->memory, sample);
}
