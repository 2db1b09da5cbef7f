/* Unwinding the calling thread where it stands. Once warm, that takes no system call. */
#include "self/self.h"

#include "arch/here.h"
#include "unwind/unwind.h"

#include <dlfcn.h>
#include <libsym/kit/clock.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PROBES_AT_ONCE 32U

/* Whether every page can be read, by a byte of each. */
static bool is_readable(uint64_t low, uint64_t end)
{
    char bytes[PROBES_AT_ONCE];
    struct iovec pages[PROBES_AT_ONCE];
    while (low < end) {
        size_t count = 0;
        for (; count < PROBES_AT_ONCE && low < end; low = (low | (MEMORY_PAGE - 1)) + 1)
            pages[count++] = (struct iovec){(void *)low, 1};
        if (syscall(SYS_process_vm_readv, syscall(SYS_gettid), &(struct iovec){bytes, count}, 1L,
                    pages, count, 0L) != (long)count)
            return false;
    }
    return true;
}

/* The stack as far as it can be read in place. The kernel reads the rest, as of a coroutine's. */
static struct sym_window own_stack(struct self *self, uint64_t sp, uint64_t thread_pointer)
{
    uint64_t top = stack_top_above(sp, self->main_top, thread_pointer);
    struct known_stack *known = &self->stacks[sym_plan_mix(0, top) % KNOWN_STACKS];
    uint64_t page = sp & ~(uint64_t)(MEMORY_PAGE - 1);
    if (top && (known->top != top || sp < known->low)) {
        if (is_readable(page, known->top == top ? known->low : top))
            *known = (struct known_stack){page, top};
        else
            top = 0;
    }
    return (struct sym_window){sp, (top ?: page + MEMORY_PAGE) - sp, (const void *)sp};
}

/* `address` is a return address of this thread's, so whatever is loaded there stays. */
static bool is_loaded(const struct space *space, const struct library *library, uint64_t address)
{
#ifdef DLFO_STRUCT_HAS_EH_DBASE /* glibc 2.35 has a look-up that takes no lock */
    struct dl_find_object found;
    if (!_dl_find_object((void *)address, &found) &&
        (uintptr_t)found.dlfo_map_start == library->base)
        return library_digest((const void *)library->probe_address, library->probe_length) ==
               library->probe_digest;
#else
    (void)address;
#endif
    uint8_t probe[MEMORY_PAGE];
    size_t length = library->probe_length;
    return memory_read_now(&space->memory, library->probe_address, probe, length) == length &&
           library_digest(probe, length) == library->probe_digest;
}

static bool is_current(const sym_process *process, const sym_stack *stack)
{
    uint32_t last = 0, checked[8] = {0};
    for (size_t i = 0; i < stack->locations.count; i++) {
        const struct sym_location *location = &stack->locations.items[i];
        if (location->object == last)
            continue;
        last = location->object;
        if (!last && !(location->flags & SYM_LOCATION_GAP) &&
            self_met_new_code(process->self, stack, false))
            return false;
        if (checked[last % SYM_COUNT(checked)] == last)
            continue;
        checked[last % SYM_COUNT(checked)] = last;
        const struct library *library = self_library_of(process->self, location);
        if (library && !is_loaded(&process->space, library,
                                  library->is_ambiguous ? 0 : location->value - 1 + library->bias))
            return false;
    }
    return true;
}

/* An interpreter's frames that have no place among the native ones may come before it. */
static void drop_own_frame(location_vector *locations)
{
    for (size_t i = 0; i < locations->count; i++) {
        struct sym_location *location = &locations->items[i];
        if (!(location->flags & (SYM_LOCATION_LINE | SYM_LOCATION_GAP))) {
            memmove(location, location + 1, (--locations->count - i) * sizeof *location);
            return;
        }
    }
}

static int unwind(sym_process *process, struct sym_sample *thread, sym_stack *stack)
{
    if (process->runtimes.count) { /* only they ask */
        thread->tid = (int32_t)syscall(SYS_gettid);
        thread->time_ns = sym_now_ns();
    }
    return unwind_sample(process, thread, stack) ?: survey_update(process);
}

int self_unwind_here(sym_process *process, struct sym_sample *thread, sym_stack *stack)
{
    struct space *space = &process->space;
    uint64_t sp = thread->registers.value[sym_stack_pointer_slot(SYM_ARCH_NATIVE)];
    thread->thread_pointer = here_thread_pointer();
    struct sym_window window = own_stack(process->self, sp, thread->thread_pointer);
    thread->flags = SYM_SAMPLE_STOPPED;
    thread->pac_mask = ~process->self->code_mask;
    thread->windows = &window;
    thread->window_count = 1;

    uint64_t modules = space->modules_added, generation = space->mappings.generation;
    int error = unwind(process, thread, stack);
    bool has_changed = modules != space->modules_added || generation != space->mappings.generation;
    if (!error && (has_changed || !is_current(process, stack))) {
        error = space_refresh(space) ?: unwind(process, thread, stack);
        self_met_new_code(process->self, stack, !error);
    }
    thread->windows = NULL;
    drop_own_frame(&stack->locations);
    return error;
}
