/* Capturing and unwinding. */
#include "arch/machine.h"
#include "base/clock.h"
#include "unwind/unwind.h"

#include <libsym/record.h>

#define SAMPLE_FLAGS                                                                               \
    (SYM_SAMPLE_STOPPED | SYM_SAMPLE_NO_LATE_READS | SYM_SAMPLE_FRAME_POINTERS | RECORD_FLAGS)
#define RECORD_FLAGS (SYM_SAMPLE_PLAN_RAN | SYM_SAMPLE_PLAN_TRUNCATED)
#define CHECK_PAUSE MILLISECOND

_Static_assert(SYM_RECORD_PLAN_RAN == SYM_SAMPLE_PLAN_RAN &&
                   SYM_RECORD_PLAN_TRUNCATED == SYM_SAMPLE_PLAN_TRUNCATED,
               "a record's flags are a sample's");

static bool has_gap(const sym_stack *stack)
{
    for (size_t i = 0; i < stack->locations.count; i++)
        if (!stack->locations.items[i].object)
            return true;
    return false;
}

/* Where no one reports mappings, the unwinding itself may show that they have changed. */
static int unwind_polled(sym_process *process, const struct sym_sample *sample, sym_stack *stack,
                         bool check)
{
    struct space *space = &process->space;
    uint64_t modules = space->modules_added, generation = space->mappings.generation;
    uint64_t refreshed_ns = space->refreshed_ns;
    int error = unwind_sample(process, sample, stack);
    if (!error && check)
        space_check_modules(space, stack->locations.items, stack->locations.count);
    /* A stack that broke may have run into a library that was loaded a moment ago. */
    if (!error && space->memory.recording.on && refreshed_ns == space->refreshed_ns &&
        has_gap(stack))
        space_try_refresh(space);
    if (space_take_error(space))
        return SYM_ENOMEM;
    if (error || (modules == space->modules_added && generation == space->mappings.generation))
        return error;
    return unwind_sample(process, sample, stack);
}

int sym_unwind(sym_process *process, const struct sym_sample *sample, sym_stack *stack)
{
    struct sym_sample copy;
    if (!sample || sample->size != sizeof copy) {
        int error = sized_copy_in(&copy, sizeof copy, sample);
        if (error)
            return error;
        sample = &copy;
    }
    if (sample->flags & ~(uint32_t)SAMPLE_FLAGS)
        return SYM_EUNSUPPORTED;
    if ((sample->window_count && !sample->windows) ||
        (sample->kernel_count && !sample->kernel_chain) ||
        (sample->user_count && !sample->user_chain))
        return SYM_EINVAL;
    const struct space *space = &process->space;
    if (!space_is_polled(space))
        return unwind_sample(process, sample, stack);
    bool check = sample->time_ns ? sample->time_ns > space->checked_ns
                                 : clock_ns(CLOCK_MONOTONIC) - space->checked_ns > CHECK_PAUSE;
    return unwind_polled(process, sample, stack, check);
}

/* The pages that an unwinding of the stopped thread reads are exactly what a later one needs, for
 * any runtime and at any depth. */
int sym_capture(sym_process *process, int32_t tid, struct sym_sample *theirs)
{
    struct space *space = &process->space;
    if (!space_is_live(space) || space->arch != HOST_ARCH)
        return SYM_EINVAL;
    struct sym_sample sample = {.size = sizeof sample};
    int error = machine_read_thread(tid, &sample);
    if (error)
        return error;
    if (!process->scratch && (error = sym_stack_create(&process->scratch)))
        return error;
    sample.tid = tid;
    sample.flags = SYM_SAMPLE_STOPPED;
    sample.time_ns = clock_ns(CLOCK_MONOTONIC);

    struct memory *memory = &space->memory;
    memory_start_recording(memory);
    error = space_is_polled(space) ? unwind_polled(process, &sample, process->scratch, true)
                                   : unwind_sample(process, &sample, process->scratch);
    unsigned sp = HOST_ARCH == SYM_ARCH_ARM64 ? SYM_ARM64_SP : SYM_X86_RSP;
    int finished = memory_finish_recording(memory, sample.registers.value[sp]);
    if (error || finished)
        return error ? error : finished;
    if (!memory->recording.windows.count && !memory_is_there(memory))
        return SYM_ESRCH;
    sample.flags = 0;
    sample.windows = memory->recording.windows.items;
    sample.window_count = memory->recording.windows.count;
    return sized_copy_out(theirs, &sample, sizeof sample);
}

int sym_capture_decode(sym_process *process, const void *bytes, size_t length,
                       struct sym_sample *theirs)
{
    const struct sym_record *record = bytes;
    if (!record || (uintptr_t)record % 8)
        return SYM_EINVAL;
    if (length < sizeof *record || record->length < sizeof *record || record->length > length)
        return SYM_ETRUNCATED;
    if (record->format != SYM_RECORD_FORMAT)
        return SYM_EUNSUPPORTED;
    struct sym_sample sample = {
        .tid = (int32_t)record->tid,
        .flags = SYM_SAMPLE_NO_LATE_READS | (record->flags & RECORD_FLAGS),
        .time_ns = record->time_ns,
        .thread_pointer = record->thread_pointer,
        .registers.known = record->known,
        .kernel_count = record->kernel_count,
        .window_count = record->window_count,
    };
    memcpy(sample.registers.value, record->registers, sizeof sample.registers.value);
    struct sym_cursor cursor = sym_cursor_of(record + 1, record->length - sizeof *record);
    sample.kernel_chain = (const void *)sym_cursor_take(&cursor, sample.kernel_count * 8);

    struct recording *recording = &process->space.memory.recording;
    recording->windows.count = 0;
    if (!sym_vector_reserve(&recording->windows, sample.window_count))
        return SYM_ENOMEM;
    sample.windows = recording->windows.items;
    for (size_t i = 0; i < sample.window_count; i++) {
        struct sym_window *window = &recording->windows.items[i];
        window->address = sym_cursor_u64(&cursor);
        window->length = sym_cursor_u32(&cursor);
        sym_cursor_u32(&cursor);
        window->bytes = sym_cursor_take(&cursor, (window->length + 7) & ~UINT64_C(7));
    }
    return cursor.failed ? SYM_ETRUNCATED : sized_copy_out(theirs, &sample, sizeof sample);
}
