/* Captures the current thread in an eBPF program, as one record for sym_capture_decode().
 *
 *     struct sym_record_scratch *scratch = sym_capture_begin(pid_namespace);
 *     if (scratch && is_wanted(scratch->record.pid)) {
 *         sym_capture_fill(context, scratch);
 *         sym_capture_submit(scratch, &ring, 0);
 *     }
 *
 * The loader sets the size of the map `sym_scratches` to the number of possible CPUs, and keeps the
 * result of sym_process_capture_plan() in the map `sym_plans`, from when it is ready until the
 * process execs or exits. Before Linux 6.1, the loader must also clear the flags of `sym_plans`.
 * The kernel then allocates all its entries at once, so the loader should lower their number.
 *
 * Needs Linux 5.10 with BTF, a GPL-compatible licence, and -D__TARGET_ARCH_x86 or _arm64. Include
 * it in one source file of a program. A CPU has one scratch buffer, so the programs that use it
 * must not interrupt each other, which perf_event and kprobe programs never do. A uprobe's or a
 * tracepoint's may be preempted, so it must claim a buffer, and pass that to
 * sym_capture_begin_in().
 *
 * The four functions and two maps above, `record` in the scratch buffer, SYM_STACK_MAX,
 * SYM_RUNTIME_STACK_MAX, SYM_RECORD_MAX, SYM_PLANS_MAX and SYM_PLAN_MEMORY_SLOTS are the interface.
 * The rest of the .bpf.h files may change.
 */
#ifndef LIBSYM_CAPTURE_BPF_H
#define LIBSYM_CAPTURE_BPF_H

#ifndef __VMLINUX_H__
#include <linux/bpf.h>
#endif

#include <libsym/plan.bpf.h>
#include <libsym/scratch.bpf.h>
#include <libsym/task.bpf.h>

#ifndef SYM_STACK_MAX
#define SYM_STACK_MAX (256U << 10) /* bytes of stack from its pointer on */
#endif
#ifndef SYM_RUNTIME_STACK_MAX
#define SYM_RUNTIME_STACK_MAX SYM_STACK_MAX /* the same for a process that has a plan; no less */
#endif
#ifndef SYM_PLANS_MAX
#define SYM_PLANS_MAX 8192 /* processes that have a plan */
#endif

/* Of a larger stack, this much of the outer end is copied too. It includes thread-local storage. */
#define SYM_STACK_OUTER (SYM_STACK_MAX / 8 * 3)
#define SYM_KERNEL_CHAIN_MAX 127
#define SYM_URETPROBE_DEPTH 64 /* the kernel's limit */
#define SYM_PAGE 4096ULL
#define SYM_PC_SLOT 32

#if defined(__TARGET_ARCH_x86)
#define SYM_SP_SLOT 7
#define SYM_RED_ZONE 128
#elif defined(__TARGET_ARCH_arm64)
#define SYM_SP_SLOT 31
#define SYM_RED_ZONE 0
#else
#error "define __TARGET_ARCH_x86 or __TARGET_ARCH_arm64"
#endif

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, SYM_PLANS_MAX);
    __type(key, __u32); /* a PID, as in the record */
    __type(value, struct sym_plan);
} sym_plans SEC(".maps");

/* As sym_capture_begin(), in the scratch buffer of any CPU, or in one past the last CPU's. */
static __always_inline struct sym_record_scratch *sym_capture_begin_in(__u32 cpu,
                                                                       __u64 pid_namespace)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    int level = sym_namespace_level(pid_namespace);
    if (!scratch || level < 0)
        return NULL;

    struct task_struct___sym *task = sym_current_task();
    struct task_struct___sym *leader = SYM_READ(task, group_leader);
    struct task_struct___sym *parent = SYM_READ(leader, real_parent);
    struct pid___sym *ids = SYM_READ(task, thread_pid);
    __u64 execs = SYM_READ(task, self_exec_id);
    scratch->cpu = cpu;
    __builtin_memset(&scratch->record, 0, sizeof scratch->record);
    scratch->record.format = SYM_RECORD_FORMAT;
    scratch->record.length = sizeof scratch->record;
    scratch->record.time_ns = bpf_ktime_get_ns();
    scratch->record.pid = sym_task_id(leader, level);
    scratch->record.tid = sym_task_id(task, level);
    scratch->inner_tid = sym_task_id(task, SYM_READ(ids, level));
    scratch->space =
        (SYM_READ(leader, start_time) + execs) * 0x9e3779b97f4a7c15ULL + SYM_READ(task, tgid);
    scratch->parent_pid = execs == SYM_READ(parent, self_exec_id)
                              ? sym_task_id(SYM_READ(parent, group_leader), level)
                              : 0;
    return scratch->record.pid && scratch->record.tid ? scratch : NULL;
}

/* Starts a record, with its time, PID and TID. `pid_namespace` is the inode number of the
 * profiler's /proc/self/ns/pid, or 0 for the machine's. NULL for the idle task, and for one that
 * the namespace can't see. */
static __always_inline struct sym_record_scratch *sym_capture_begin(__u64 pid_namespace)
{
    return sym_capture_begin_in(bpf_get_smp_processor_id(), pid_namespace);
}

#if defined(__TARGET_ARCH_x86)
static __always_inline void sym_copy_registers(struct sym_record *record,
                                               struct task_struct___sym *task)
{
    const void *saved = sym_user_registers(task);
    struct {
        __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
        __u64 orig_ax, ip, cs, flags, sp;
    } r;
    const __u16 compat_code_segment = 0x23;
    if (bpf_probe_read_kernel(&r, sizeof r, saved))
        return;
    __u64 *to = record->registers;
    to[SYM_PC_SLOT] = r.ip;
    record->known = 1ULL << SYM_PC_SLOT;
    if ((__u16)r.cs == compat_code_segment) /* 32-bit code is named, but not unwound */
        return;
    to[0] = r.ax, to[1] = r.dx, to[2] = r.cx, to[3] = r.bx;
    to[4] = r.si, to[5] = r.di, to[6] = r.bp, to[7] = r.sp;
    to[8] = r.r8, to[9] = r.r9, to[10] = r.r10, to[11] = r.r11;
    to[12] = r.r12, to[13] = r.r13, to[14] = r.r14, to[15] = r.r15;
    record->known |= 0xffff;
    record->thread_pointer = SYM_READ(task, thread.fsbase);
}
#else
static __always_inline void sym_copy_registers(struct sym_record *record,
                                               struct task_struct___sym *task)
{
    const void *saved = sym_user_registers(task);
    /* The kernel saves x0 to x30, sp and pc in the record's order. */
    if (bpf_probe_read_kernel(record->registers, sizeof record->registers, saved))
        return;
    record->known = (2ULL << SYM_PC_SLOT) - 1;
    record->thread_pointer = SYM_READ(task, thread.uw.tp_value);
}
#endif

/* Apart from its caller, whose frame is below the plan's in the 512 bytes that a program has. */
__noinline int sym_copy_current_registers(__u64 cpu)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (scratch)
        sym_copy_registers(&scratch->record, sym_current_task());
    return 0;
}

/* Copies stack up to `end` or the end of the page. A read of several pages would fail whole on one
 * that was never touched. Neighbouring pieces share a window. */
__noinline int sym_append_stack_page(__u64 cpu, __u64 address, __u64 end)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return 0;
    __u64 length = SYM_PAGE - (address & (SYM_PAGE - 1));
    if (length > end - address)
        length = end - address;
    __asm__ volatile("" : "+r"(length));
    length &= 2 * SYM_PAGE - 8;

    if (!scratch->stack_window) {
        int offset = sym_append_window_on(cpu, address, length);
        if (offset >= 0)
            scratch->stack_window = offset - sizeof(struct sym_record_window);
        return 0;
    }
    __u64 used = scratch->record.length;
    if (used + length > SYM_RECORD_MAX ||
        bpf_probe_read_user(sym_scratch_at(scratch, used), length, (const void *)address)) {
        scratch->stack_window = 0;
        return 0;
    }
    struct sym_record_window *window = sym_scratch_at(scratch, scratch->stack_window);
    window->length += length;
    scratch->record.length = used + length;
    return 0;
}

__noinline int sym_append_stack(__u64 cpu, __u64 address, __u64 end)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch)
        return 0;
    scratch->stack_window = 0;
    address &= ~7ULL;
    for (int page = 0; page <= SYM_RUNTIME_STACK_MAX / SYM_PAGE && address < end; page++) {
        sym_append_stack_page(cpu, address, end);
        address = (address | (SYM_PAGE - 1)) + 1;
    }
    return 0;
}

/* On x86-64 a C library's control block points to itself. Go's thread pointer is in its heap. */
static __always_inline int sym_is_control_block(__u64 address)
{
    __u64 first = address;
#if defined(__TARGET_ARCH_x86)
    bpf_probe_read_user(&first, sizeof first, (const void *)address);
#endif
    return first == address;
}

/* The start, or with `which` 1 the end, of the hole that the thread's plan has named; else 0. */
static __always_inline __u64 sym_stack_hole(struct sym_record_scratch *scratch, __u64 which)
{
    __u64 hash = sym_plan_mix(scratch->space, SYM_STACK_HOLE_KEY(scratch->inner_tid) + which);
    volatile struct sym_plan_slot *slot = sym_plan_slot_of(hash);
    if (!slot)
        return 0;
    __u64 value = slot->value;
    return (slot->check ^ value) == hash ? value : 0;
}

/* The main thread's stack ends at its arguments. glibc and musl put any other thread's control
 * block just above its stack, so that one ends at the thread pointer. Returns that end if the copy
 * falls short of it, else 0. */
static __always_inline __u64 sym_copy_stack(struct sym_record_scratch *scratch, __u64 arguments,
                                            __u64 limit)
{
    const __u64 main_reach = 128 << 20, thread_reach = 8 << 20;
    __u64 low = scratch->record.registers[SYM_SP_SLOT] - SYM_RED_ZONE;
    __u64 main_top = arguments + 16, thread_top = scratch->record.thread_pointer;
    __u64 used = main_top - low;
    if (used > main_reach && thread_top - low > SYM_STACK_MAX / 4 &&
        !sym_is_control_block(thread_top))
        thread_top = 0;
    if (thread_top - low < used && thread_top - low <= thread_reach)
        used = thread_top - low;
    scratch->stack_pointer = low + SYM_RED_ZONE;
    __u64 hole = used > limit ? sym_stack_hole(scratch, 0) : 0;
    if (hole - low < limit)
        limit = hole - low;
    if (used <= main_reach) {
        scratch->stack_end = low + (used < limit ? used : limit);
        sym_append_stack(scratch->cpu, low, scratch->stack_end);
        return used <= limit ? 0 : low + used;
    }
    /* A signal stack or a coroutine's, of unknown size. Its frames may lead back to the thread's
     * own stack, so the outer part of that goes along. */
    __u64 top = scratch->record.pid == scratch->record.tid ? main_top : thread_top;
    scratch->stack_end = hole - low == limit ? hole : low + SYM_STACK_MAX / 4;
    sym_append_stack(scratch->cpu, low, scratch->stack_end);
    if (top)
        sym_append_stack(scratch->cpu, top - SYM_STACK_MAX / 8, top);
    return 0;
}

/* On x86-64, a uretprobe swaps a return address on the stack for that of a trampoline, and the
 * kernel keeps the true one. This puts each back, in the copy: the window at `offset`. */
__noinline int sym_undo_uretprobes(__u64 cpu, __u64 offset)
{
#if defined(__TARGET_ARCH_x86)
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    struct task_struct___sym *task = sym_current_task();
    if (!scratch || !bpf_core_field_exists(task->utask) || !SYM_READ(task, utask) ||
        offset >= scratch->record.length)
        return 0;
    const struct sym_record_window *window = sym_scratch_at(scratch, offset);
    struct return_instance___sym *probe = BPF_CORE_READ(task, utask, return_instances);
    __u64 trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
    for (int i = 0; i < SYM_URETPROBE_DEPTH && probe; i++) {
        __u64 at = BPF_CORE_READ(probe, stack) - window->address;
        __u64 *slot = sym_scratch_at(scratch, offset + sizeof *window + at);
        if (at < window->length && !(at % 8) && *slot == trampoline)
            *slot = BPF_CORE_READ(probe, orig_ret_vaddr);
        probe = BPF_CORE_READ(probe, next);
    }
#endif
    return 0;
}

/* Adds the kernel chain, the user registers, the stack in use and the plan's windows. `context` is
 * the program's argument. */
static __always_inline void sym_capture_fill(void *context, struct sym_record_scratch *scratch)
{
    struct sym_record *record = &scratch->record;
    long bytes = bpf_get_stack(context, scratch->bytes + sizeof *record,
                               SYM_KERNEL_CHAIN_MAX * sizeof(__u64), 0);
    if (bytes > 0) {
        record->kernel_count = (__u64)bytes / sizeof(__u64);
        record->length += bytes;
    }

    /* Until exec has set `start_code`, the saved registers are still the previous program's. */
    struct task_struct___sym *task = sym_current_task();
    struct mm_struct___sym *memory = SYM_READ(task, mm);
    if (SYM_READ(task, flags) & SYM_PF_KTHREAD || !memory || !SYM_READ(memory, start_code))
        return;
    sym_copy_current_registers(scratch->cpu);
    if (!record->registers[SYM_PC_SLOT]) { /* a worker that the kernel runs for the process */
        record->known = 0;
        return;
    }
    if (!(record->known >> SYM_SP_SLOT & 1))
        return;
    struct sym_plan *plan = bpf_map_lookup_elem(&sym_plans, &record->pid);
    if (!plan && scratch->parent_pid)
        plan = bpf_map_lookup_elem(&sym_plans, &scratch->parent_pid);
    __u64 first_window = record->length;
    __u64 limit = SYM_STACK_MAX;
    if (plan)
        limit = SYM_RUNTIME_STACK_MAX;
    __u64 top = sym_copy_stack(scratch, SYM_READ(memory, start_stack), limit);
    sym_undo_uretprobes(scratch->cpu, first_window);
    if (plan)
        sym_plan_run(scratch, plan);

    /* A stack may be so large because of one huge frame, over which the unwinder then steps. The
     * plan's windows matter more, so this gets the room that they left. */
    if (top) {
        __u64 outer = top - SYM_STACK_OUTER, hole_end = sym_stack_hole(scratch, 1);
        if (hole_end - outer < SYM_STACK_OUTER && sym_stack_hole(scratch, 0) <= outer)
            outer = hole_end;
        sym_append_stack(scratch->cpu, outer > scratch->stack_end ? outer : scratch->stack_end,
                         top);
    }
}

/* Copies the record into a BPF_MAP_TYPE_RINGBUF, with the flags of bpf_ringbuf_output(). Returns 0,
 * or a negative number if the sample was lost. */
static __always_inline long sym_capture_submit(struct sym_record_scratch *scratch, void *ring,
                                               __u64 flags)
{
    __u64 length = scratch->record.length;
    __asm__ volatile("" : "+r"(length));
    if (length > SYM_RECORD_MAX)
        return -1;
    long error = bpf_ringbuf_output(ring, scratch->bytes, length, flags);
    if (!error && scratch->record.flags & SYM_RECORD_PLAN_RAN)
        sym_plan_commit(scratch->cpu);
    return error;
}

#endif
