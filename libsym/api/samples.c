/* Capturing and unwinding. */
#include "arch/machine.h"
#include "process/record.h"
#include "self/self.h"
#include "unwind/planned.h"
#include "unwind/unwind.h"

#include <libsym/kit/clock.h>

#define SAMPLE_FLAGS                                                                               \
    (SYM_SAMPLE_STOPPED | SYM_SAMPLE_NO_LATE_READS | SYM_SAMPLE_FRAME_POINTERS | RECORD_FLAGS)
#define CHECK_PAUSE SYM_MILLISECOND_NS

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
    if (process->self && sample_own_window(sample, WINDOW_OF_MODULES))
        return self_unwind(process, sample, stack);
    planned_note_unwound(process, sample);
    const struct space *space = &process->space;
    if (!space_is_polled(space))
        return unwind_sample(process, sample, stack);
    bool check = sample->time_ns ? sample->time_ns > space->checked_ns
                                 : sym_now_ns() - space->checked_ns > CHECK_PAUSE;
    return unwind_polled(process, sample, stack, check);
}

/* The pages that an unwinding of the stopped thread reads are exactly what a later one needs, for
 * any runtime and at any depth. */
int sym_capture(sym_process *process, int32_t tid, struct sym_sample *theirs)
{
    struct space *space = &process->space;
    if (!space_is_live(space) || space->arch != SYM_ARCH_NATIVE)
        return SYM_EINVAL;
    struct sym_sample sample = {.size = sizeof sample};
    int error = machine_read_thread(tid, &sample);
    if (error)
        return error;
    if (!process->scratch && (error = sym_stack_create(&process->scratch)))
        return error;
    sample.tid = tid;
    sample.flags = SYM_SAMPLE_STOPPED;
    sample.time_ns = sym_now_ns();
    if (planned_capture(process, &sample))
        return sized_copy_out(theirs, &sample, sizeof sample);

    struct memory *memory = &space->memory;
    memory_start_recording(memory);
    error = space_is_polled(space) ? unwind_polled(process, &sample, process->scratch, true)
                                   : unwind_sample(process, &sample, process->scratch);
    unsigned sp = sym_stack_pointer_slot(SYM_ARCH_NATIVE);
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
    struct sym_sample sample;
    int error = record_check(bytes, length);
    error = error ?: record_decode(bytes, &process->space.memory.recording.windows, &sample);
    return error ?: sized_copy_out(theirs, &sample, sizeof sample);
}
