/* /proc shows a blocked thread's stack pointer and instruction pointer, and its memory holds still
 * while it stays blocked. Most stacks unwind from those alone, which spares the thread a stop that
 * could fail its call with EINTR. */
#include "sampler/ptrace/snapshot.h"

#include "process/procfs.h"
#include "sampler/ptrace/tracer.h"
#include <libsym/kit/perf.h>

#include <libsym/kit/clock.h>
#include <sys/ptrace.h>

#define SP sym_stack_pointer_slot(SYM_ARCH_NATIVE)
#define BLOCKED_ATTEMPTS 3
#define STOP_PATIENCE_NS (2 * SYM_SECOND_NS)
#define LEAST_PATIENCE_NS (100 * SYM_MILLISECOND_NS)
#define STUCK_PATIENCE_NS (500 * SYM_MILLISECOND_NS)
#define STOP_POLL_NS (SYM_MILLISECOND_NS / 20)

/* What was read of a blocked thread, besides the snapshot's locations. */
struct blocked {
    int64_t call;
    uint64_t arguments[2];
    uint64_t sp, pc;
    size_t kernel_count;
};

static int64_t count_switches(int32_t pid, int32_t tid)
{
    return procfs_status(pid, tid, "voluntary_ctxt_switches") +
           procfs_status(pid, tid, "nonvoluntary_ctxt_switches");
}

/* The file holds "running", or the call, its arguments if it is not -1, and the two pointers. */
static bool read_position(int32_t pid, int32_t tid, struct blocked *blocked)
{
    char text[256], *rest;
    procfs_read(pid, tid, "syscall", text, sizeof text);
    *blocked = (struct blocked){.call = strtoll(text, &rest, 10)};
    for (size_t i = 0; i < SYM_COUNT(blocked->arguments); i++)
        blocked->arguments[i] = strtoull(rest, &rest, 16);
    for (const char *field = text; (field = strchr(field, ' ')); field++) {
        blocked->sp = blocked->pc;
        blocked->pc = strtoull(field, NULL, 16);
    }
    return blocked->pc != 0;
}

static int add_locations(struct snapshot *snapshot)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(snapshot->stack, &count);
    for (size_t i = 0; i < count; i++)
        if (!sym_vector_push(&snapshot->locations, locations[i]))
            return SYM_ENOMEM;
    return 0;
}

static int add_gap(struct snapshot *snapshot, enum sym_reason reason)
{
    struct sym_location gap = {.value = reason, .flags = SYM_LOCATION_GAP};
    return sym_vector_push(&snapshot->locations, gap) ? 0 : SYM_ENOMEM;
}

/* The name is all that the frame needs. Finding its address means reading kallsyms, which is worth
 * the time only for a line or a module, and fails where two functions have one name. */
static int add_kernel_frame(struct snapshot *snapshot, char *name, const char *rest)
{
    struct sym_address address = {.size = sizeof address,
                                  .symbol = name,
                                  .value = strtoull(rest, NULL, 16),
                                  .space = SYM_SPACE_KERNEL,
                                  .kind = SYM_ADDRESS_RETURN};
    if ((snapshot->kernel_lines || strchr(rest, '[')) &&
        !sym_locate(snapshot->context, NULL, &address, snapshot->stack))
        return add_locations(snapshot);
    name[strcspn(name, ".")] = '\0'; /* the compiler's suffix, as in ".isra.0" */
    struct sym_location location;
    if (sym_locate_name(snapshot->context, name, &location))
        return add_gap(snapshot, SYM_REASON_NO_KERNEL_SYMBOLS);
    location.flags |= SYM_LOCATION_KERNEL;
    return sym_vector_push(&snapshot->locations, location) ? 0 : SYM_ENOMEM;
}

/* Lines are like "[<0>] do_nanosleep+0x6a/0x170". Only root may read them. */
static int add_kernel_stack(struct snapshot *snapshot, int32_t tid)
{
    char text[8192], *rest = text;
    procfs_read(snapshot->pid, tid, "stack", text, sizeof text);
    int error = 0;
    for (char *line; !error && (line = strsep(&rest, "\n"));) {
        char *name = strchr(line, ' '), *offset = strchr(line, '+');
        if (!name || !offset || offset < name)
            continue;
        *offset = '\0';
        error = add_kernel_frame(snapshot, name + 1, offset + 1);
    }
    return error;
}

static int add_user_stack(struct snapshot *snapshot, const struct sym_sample *sample)
{
    int error = sym_unwind(snapshot->process, sample, snapshot->stack);
    snapshot->thread_flags = sym_stack_thread_flags(snapshot->stack);
    return error ? error : add_locations(snapshot);
}

/* SYM_EAGAIN if the thread runs, or ran meanwhile. */
static int read_blocked(struct snapshot *snapshot, int32_t tid, struct blocked *blocked)
{
    snapshot->locations.count = 0;
    int64_t switches = count_switches(snapshot->pid, tid);
    if (!read_position(snapshot->pid, tid, blocked))
        return SYM_EAGAIN;
    int error = add_kernel_stack(snapshot, tid);
    blocked->kernel_count = snapshot->locations.count;

    struct sym_sample sample = {.size = sizeof sample, .tid = tid, .flags = SYM_SAMPLE_STOPPED};
    sample.registers.known = 1ULL << SP | 1ULL << SYM_REGISTER_PC;
    sample.registers.value[SP] = blocked->sp;
    sample.registers.value[SYM_REGISTER_PC] = blocked->pc;
    if (blocked->call >= 0) { /* it tells a runtime which lock the thread waits for */
        sample.registers.known |= 1ULL << FIRST_ARGUMENT;
        sample.registers.value[FIRST_ARGUMENT] = blocked->arguments[0];
    }
    const struct sym_record *saved = snapshot->saved;
    if (saved && saved->known && saved->registers[SP] == blocked->sp &&
        saved->registers[SYM_REGISTER_PC] == blocked->pc) {
        sample.registers.known = saved->known;
        memcpy(sample.registers.value, saved->registers, sizeof saved->registers);
        sample.thread_pointer = saved->thread_pointer;
    }
    if (!error)
        error = add_user_stack(snapshot, &sample);

    /* In this order: a thread that woke is either still running, or has been switched out since. */
    struct blocked after;
    bool still =
        read_position(snapshot->pid, tid, &after) && count_switches(snapshot->pid, tid) == switches;
    return still ? error : SYM_EAGAIN;
}

static bool is_whole(const struct snapshot *snapshot, const struct blocked *blocked)
{
    for (size_t i = blocked->kernel_count; i < snapshot->locations.count; i++)
        if (snapshot->locations.items[i].flags & (SYM_LOCATION_GAP | SYM_FRAME_GUESSED))
            return false;
    return true;
}

int snapshot_take_blocked(struct snapshot *snapshot, int32_t tid)
{
    struct blocked blocked;
    int error = read_blocked(snapshot, tid, &blocked);
    snapshot->call = blocked.call;
    memcpy(snapshot->arguments, blocked.arguments, sizeof snapshot->arguments);
    return error;
}

static bool is_uninterruptible(const struct snapshot *snapshot, int32_t tid)
{
    struct thread_stat stat;
    return procfs_thread_stat(snapshot->pid, tid, &stat) && stat.state == 'D';
}

/* A thread that only lacks a CPU is waited for longer than one that is stuck. */
static bool is_out_of_patience(const struct snapshot *snapshot, int32_t tid, uint64_t waited_ns)
{
    uint64_t total_ns = snapshot->wasted_ns + waited_ns;
    return (total_ns > STOP_PATIENCE_NS && waited_ns > LEAST_PATIENCE_NS) ||
           (total_ns > STUCK_PATIENCE_NS && is_uninterruptible(snapshot, tid));
}

/* A thread in an uninterruptible wait doesn't stop. It is released when the tracer ends. */
static int capture_stopped(struct snapshot *snapshot, int32_t tid, struct sym_sample *sample)
{
    if (is_out_of_patience(snapshot, tid, 0))
        return SYM_EAGAIN;
    if (tracer_request(PTRACE_SEIZE, tid, 0) || tracer_request(PTRACE_INTERRUPT, tid, 0))
        return procfs_thread_lives(snapshot->pid, tid) ? SYM_EPERM : SYM_ESRCH;
    siginfo_t report;
    for (uint64_t start = sym_now_ns(); !tracer_peek(tid, &report);) {
        uint64_t now = sym_now_ns();
        if (is_out_of_patience(snapshot, tid, now - start)) {
            snapshot->wasted_ns += now - start;
            return SYM_EAGAIN;
        }
        sym_sleep_until(now + STOP_POLL_NS);
    }
    if (report.si_code != CLD_TRAPPED)
        return SYM_ESRCH;
    int error = sym_capture(snapshot->process, tid, sample);
    tracer_request(PTRACE_DETACH, tid, tracer_stop_signal(&report));
    return error;
}

/* A call that will be restarted may have its instruction pointer moved back onto it. */
static bool is_at(const struct sym_registers *registers, const struct blocked *blocked)
{
    return registers->value[SP] == blocked->sp &&
           blocked->pc - registers->value[SYM_REGISTER_PC] <= 4;
}

int snapshot_take(struct snapshot *snapshot, int32_t tid)
{
    struct blocked blocked;
    int error = SYM_EAGAIN;
    for (int attempt = 0; attempt < BLOCKED_ATTEMPTS && error == SYM_EAGAIN; attempt++)
        error = read_blocked(snapshot, tid, &blocked);
    if (!error && is_whole(snapshot, &blocked))
        return 0;

    struct sym_sample sample = {.size = sizeof sample};
    int stop_error = capture_stopped(snapshot, tid, &sample);
    if (stop_error)
        return error ? stop_error : 0; /* a stack with a gap is better than none */
    snapshot->locations.count =
        !error && is_at(&sample.registers, &blocked) ? blocked.kernel_count : 0;
    return add_user_stack(snapshot, &sample);
}
