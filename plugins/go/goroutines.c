/* Lists the goroutines that wait, or that wait to run. One that runs, or is in a system call or in
 * C code, has a thread, whose stack shows it. */
#include "runtime.h"

#include <inttypes.h>
#include <libsym/kit/vector.h>
#include <stdio.h>

#define MAX_GOROUTINES (1 << 24)
#define ATTEMPTS 4
#define STATUS_SCANNED 0x1000 /* added while the garbage collector reads the stack */

enum status { RUNNABLE = 1, WAITING = 4, COPYING_STACK = 8, PREEMPTED = 9, LEAKED = 10 };

/* All that a goroutine can't run without changing. */
struct goroutine {
    uint64_t id, stack_high, sp, pc, bp;
    uint32_t status, wait_reason;
};

struct listing {
    const struct runtime *runtime;
    uint64_t wait_reasons;
    int (*visit)(void *user, const struct sym_runtime_thread *);
    void *user;
};

static bool read_goroutine(const struct runtime *runtime, uint64_t g, struct goroutine *goroutine)
{
    const struct layout *layout = &runtime->layout;
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_CURRENT);
    *goroutine = (struct goroutine){
        .id = sym_read_u64(&reader, g + layout->g_id),
        .stack_high = sym_read_u64(&reader, g + G_STACK_HIGH),
        .sp = sym_read_u64(&reader, g + layout->sched_sp),
        .pc = sym_read_u64(&reader, g + layout->sched_pc),
        .bp = sym_read_u64(&reader, g + layout->sched_bp),
        .status = sym_read_u32(&reader, g + layout->g_status) & ~(uint32_t)STATUS_SCANNED,
        .wait_reason = sym_read_u8(&reader, g + layout->g_wait_reason),
    };
    /* The collector's workers call themselves waiting while they run on their thread's stack. */
    bool has_thread = sym_read_u64(&reader, g + layout->g_m);
    uint32_t status = goroutine->status;
    return !reader.failed && !has_thread &&
           (status == RUNNABLE || status == WAITING || status == COPYING_STACK ||
            status == PREEMPTED || status == LEAKED);
}

/* As the header of Go's own traceback. */
static void spell_name(const struct listing *listing, const struct goroutine *goroutine, char *name,
                       size_t size)
{
    const struct runtime *runtime = listing->runtime;
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
    bool waits = goroutine->status == WAITING || goroutine->status == LEAKED;
    char reason[64] = "";
    if (waits && listing->wait_reasons) {
        uint64_t string = listing->wait_reasons + 16 * (uint64_t)goroutine->wait_reason;
        uint64_t length = sym_read_u64(&reader, string + 8);
        sym_read_bytes(&reader, sym_read_u64(&reader, string), reason,
                       SYM_MIN(length, sizeof reason - 1));
    }
    const char *state = *reason && !reader.failed            ? reason
                        : waits                              ? "waiting"
                        : goroutine->status == COPYING_STACK ? "copystack"
                        : goroutine->status == PREEMPTED     ? "preempted"
                                                             : "runnable";
    snprintf(name, size, "goroutine %" PRIu64 " [%s]", goroutine->id, state);
}

/* A goroutine that has not yet run is at its function's entry, and any other is in a call. */
static int unwind(const struct runtime *runtime, const struct goroutine *goroutine,
                  struct sym_runtime_thread *task)
{
    const struct sym_host *host = runtime->host;
    struct sym_step start = {.size = sizeof start};
    struct sym_symbol function;
    uint64_t address = goroutine->pc - runtime->bias;
    start.exact = !host->symbol_at(host->context, runtime->object, address, &function) &&
                  function.address == address;
    sym_register_set(&start.registers, SYM_REGISTER_PC, goroutine->pc);
    sym_register_set(&start.registers, SYM_X86_RSP, goroutine->sp);
    sym_register_set(&start.registers, SYM_X86_RBP, goroutine->bp);
    return host->unwind_task(runtime->process, &start, &task->locations, &task->location_count);
}

/* The process runs on, so a stack counts only if its goroutine is the same before and after. */
static int list_goroutine(const struct listing *listing, uint64_t g)
{
    const struct runtime *runtime = listing->runtime;
    struct sym_runtime_thread task = {.size = sizeof task, .flags = SYM_THREAD_TASK};
    struct goroutine before, after;
    if (!read_goroutine(runtime, g, &after))
        return 0;
    bool held_still = false;
    for (int attempt = 0; !held_still && attempt < ATTEMPTS; attempt++) {
        before = after;
        int error = unwind(runtime, &before, &task);
        runtime->host->forget_reads(runtime->process);
        if (error || !read_goroutine(runtime, g, &after))
            return error;
        held_still = !memcmp(&before, &after, sizeof before) && after.status != COPYING_STACK;
    }
    struct sym_location gap = sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME);
    if (!held_still) {
        task.locations = &gap;
        task.location_count = 1;
    }
    char name[128];
    spell_name(listing, &after, name, sizeof name);
    task.name = name;
    return listing->visit(listing->user, &task);
}

int goroutines_list(void *state, uint32_t flags,
                    int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    const struct runtime *runtime = state;
    if (!(flags & SYM_LIST_TASKS) || *runtime->refusal)
        return 0;
    struct listing listing = {runtime, layout_find_wait_reasons(runtime), visit, user};
    /* The array is replaced as it grows, so each look at it starts from the slice. A g stays at its
     * index for good. */
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_CURRENT);
    uint64_t count = sym_read_u64(&reader, runtime->all_goroutines + 8), batch[512];
    count = SYM_MIN(count, MAX_GOROUTINES);
    int result = 0;
    for (uint64_t first = 0; !result && first < count; first += SYM_COUNT(batch)) {
        size_t size = SYM_MIN(count - first, SYM_COUNT(batch));
        uint64_t array = sym_read_u64(&reader, runtime->all_goroutines);
        sym_read_bytes(&reader, array + 8 * first, batch, 8 * size);
        if (reader.failed)
            return SYM_EFAULT;
        for (size_t i = 0; !result && i < size; i++)
            result = list_goroutine(&listing, batch[i]);
    }
    return result;
}
