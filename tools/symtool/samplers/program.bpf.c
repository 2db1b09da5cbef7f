/* The bpf sampler's programs. They run on every CPU's timer and, in wall mode, at every context
 * switch, and capture only the targets. */
#include "program.h"

#include <libsym/capture.bpf.h>

#define MAX_UNKNOWN_ANCESTORS 8
#define WINDOW_SHIFT 27 /* 134 ms */
#define THREAD_CAPTURES_PER_WINDOW 32
#define CPU_CAPTURES_PER_WINDOW 128
#define MAX_REWEIGHTED_NS 250000000
#define PF_EXITING 0x4

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings SEC(".rodata.settings");

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sched_info___program {
    unsigned long long run_delay;
};
struct task_struct___program {
    unsigned int __state; /* NOLINT(bugprone-reserved-identifier,cert-dcl*): the kernel's name */
    struct sched_info___program sched_info;
};
struct bpf_iter_meta___program {
    struct seq_file *seq;
};
struct pt_regs___program {
    unsigned long orig_ax;
    int syscallno;
};
#pragma clang attribute pop

struct processor {
    __u64 switched_ns; /* when its current thread came onto it */
    struct program_meter waits;
};

#define MAP(name, map_type, entries, value_type)                                                   \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, entries);                                                              \
        __type(key, __u32);                                                                        \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

MAP(counts, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct program_counts);
MAP(processors, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct processor);
MAP(listings, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct sym_record);
MAP(cgroups, BPF_MAP_TYPE_CGROUP_ARRAY, 1, __u32);
/* The loader sizes these two if they are needed. `skipped` says until when, for each thread. */
MAP(skipped, BPF_MAP_TYPE_LRU_HASH, 1, __u64);
MAP(threads, BPF_MAP_TYPE_HASH, 1, struct program_thread);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} samples SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PROGRAM_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u8);
} targets SEC(".maps");

/* ---- Targets --------------------------------------------------------------------------------- */

/* The sampler hears of a new child a moment late. Until then, its ancestry makes it a target. */
static __always_inline int is_listed(int level)
{
    struct task_struct___sym *process = sym_current_task()->group_leader;
    for (int i = 0; i <= MAX_UNKNOWN_ANCESTORS; i++) {
        __u32 pid = sym_task_id(process, level);
        if (bpf_map_lookup_elem(&targets, &pid))
            return 1;
        if (settings.filter != PROGRAM_TREE || process->start_time < settings.began_ns)
            break;
        process = process->real_parent->group_leader;
    }
    return 0;
}

/* The current thread's ID if it belongs to a target, else 0. */
__noinline int target_thread(void)
{
    struct task_struct___sym *task = sym_current_task();
    if (!task->pid || (settings.main_threads_only && task->pid != task->tgid))
        return 0;
    if (settings.filter == PROGRAM_CGROUP && bpf_current_task_under_cgroup(&cgroups, 0) != 1)
        return 0;
    int level = sym_namespace_level(settings.pid_namespace);
    if (level < 0 || (settings.filter <= PROGRAM_LISTED && !is_listed(level)))
        return 0;
    if (settings.excluded_pid && sym_task_id(task->group_leader, level) == settings.excluded_pid)
        return 0;
    return sym_task_id(task, level);
}

static __always_inline int is_skipped(__u32 tid, __u64 now)
{
    const __u64 *until = settings.skips_threads ? bpf_map_lookup_elem(&skipped, &tid) : NULL;
    return until && now < *until;
}

static __always_inline __u64 wake_flag(void)
{
    __u64 waiting = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
    return waiting < settings.wake_bytes ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP;
}

static __always_inline long capture(void *context, const struct program_wait *wait)
{
    struct sym_record_scratch *scratch = sym_capture_begin(settings.pid_namespace);
    if (!scratch)
        return 0;
    sym_capture_fill(context, scratch);
    if (wait) {
        scratch->record.time_ns = wait->began_ns;
        scratch->record.user[PROGRAM_USER_STRIDE] = wait->stride;
        scratch->record.user[PROGRAM_USER_QUEUED] = wait->queued_ns;
        scratch->record.user[PROGRAM_USER_LONG] = wait->long_ns;
        scratch->record.user[PROGRAM_USER_CALL] = wait->call;
    }
    return sym_capture_submit(scratch, &samples, wake_flag());
}

/* ---- Waits ----------------------------------------------------------------------------------- */

static __always_inline __u64 time_queued(void)
{
    struct task_struct___program *task = (void *)bpf_get_current_task_btf();
    return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

static __always_inline int current_call(void)
{
    struct task_struct___program *task = (void *)bpf_get_current_task_btf();
    if (!task->__state)
        return PROGRAM_CALL_PREEMPTED;
    struct pt_regs___program *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
#if defined(__TARGET_ARCH_x86)
    return (int)BPF_CORE_READ(registers, orig_ax);
#else
    return BPF_CORE_READ(registers, syscallno);
#endif
}

/* Counts one switch. Returns N such that capturing one in N keeps to the allowance. */
static __always_inline __u32 stride_for(struct program_meter *meter, __u64 now, __u32 allowance)
{
    __u64 window = now >> WINDOW_SHIFT;
    if (window != meter->window) {
        meter->previous_count = window == meter->window + 1 ? meter->count : 0;
        meter->count = 0;
        meter->window = window;
    }
    meter->count++;
    __u32 rate = meter->count > meter->previous_count ? meter->count : meter->previous_count;
    return rate > allowance ? (rate - 1) / allowance + 1 : 1;
}

/* A program runs only in the thread that leaves a CPU. So the end of a wait is seen at the thread's
 * next tick or switch, and its time is that of the CPU's last switch. Returns the thread's entry.
 */
static __always_inline struct program_thread *end_wait(__u32 tid, __u64 switched_ns, __u64 now)
{
    struct program_wake wake = {PROGRAM_WAKE_FORMAT, tid, switched_ns ? switched_ns : now};
    struct program_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread) {
        wake.wait = thread->wait;
        thread->wait.began_ns = 0;
        if (wake.time_ns < wake.wait.began_ns)
            wake.time_ns = now;
        if (!wake.wait.began_ns ||
            (!wake.wait.stride && wake.time_ns - wake.wait.began_ns <= wake.wait.long_ns))
            return thread;
    } else if (!(sym_current_task()->flags & (PF_EXITING | SYM_PF_KTHREAD))) {
        const struct program_thread fresh = {0};
        bpf_map_update_elem(&threads, &tid, &fresh, BPF_NOEXIST);
        thread = bpf_map_lookup_elem(&threads, &tid);
    } else {
        return NULL;
    }
    wake.queued_ns = time_queued();
    bpf_ringbuf_output(&samples, &wake, sizeof wake, wake_flag());
    return thread;
}

static __always_inline void begin_wait(struct program_wait *wait, __u64 now)
{
    wait->call = current_call();
    wait->long_ns = MAX_REWEIGHTED_NS;
    wait->queued_ns = time_queued();
    wait->stride = 0;
    wait->began_ns = now;
    if (!wait->pid)
        wait->pid = sym_task_id(sym_current_task()->group_leader,
                                sym_namespace_level(settings.pid_namespace));
}

/* A wait is captured at random, before its length is known, so reweighting is unbiased. */
static __always_inline void draw_stride(struct program_thread *thread, struct processor *processor,
                                        __u64 now)
{
    struct program_wait *wait = &thread->wait;
    __u32 stride =
        stride_for(wait->call == PROGRAM_CALL_PREEMPTED ? &thread->preemptions : &thread->blocks,
                   now, THREAD_CAPTURES_PER_WINDOW);
    wait->long_ns = MAX_REWEIGHTED_NS / stride;
    if (bpf_get_prandom_u32() % stride)
        return;
    __u32 shared_stride = stride_for(&processor->waits, now, CPU_CAPTURES_PER_WINDOW);
    if (bpf_get_prandom_u32() % shared_stride == 0)
        wait->stride = stride * shared_stride;
}

SEC("perf_event")
int on_switch(void *context)
{
    __u64 now = bpf_ktime_get_ns();
    __u32 zero = 0;
    struct program_counts *count = bpf_map_lookup_elem(&counts, &zero);
    struct processor *processor = bpf_map_lookup_elem(&processors, &zero);
    if (!count || !processor)
        return 0;
    __u64 switched_ns = processor->switched_ns;
    processor->switched_ns = now;
    __u32 tid = target_thread();
    struct program_thread *thread = tid ? end_wait(tid, switched_ns, now) : NULL;
    if (!thread || sym_current_task()->flags & PF_EXITING)
        return 0;
    begin_wait(&thread->wait, now);
    if (is_skipped(tid, now)) /* the sampler finds its wait if it gets a wanted name meanwhile */
        return 0;
    draw_stride(thread, processor, now);
    if (thread->wait.stride && capture(context, &thread->wait)) {
        thread->wait.stride = 0;
        count->lost++;
    }
    thread->wait.capture_ns = thread->wait.stride ? bpf_ktime_get_ns() - now : 0;
    count->busy_ns += thread->wait.capture_ns;
    count->uncaptured += !thread->wait.stride;
    return 0;
}

struct listing_context {
    struct bpf_iter_meta___program *meta;
    struct task_struct___sym *task;
};

/* Writes a record with no windows for each thread of `targets`. /proc has only two of a blocked
 * thread's registers, and ptrace would interrupt its call. The current task is the sampler. */
SEC("iter/task")
int list_registers(struct listing_context *context)
{
    __u32 zero = 0;
    struct sym_record *record = bpf_map_lookup_elem(&listings, &zero);
    struct task_struct___sym *task = context->task;
    int level = sym_namespace_level(settings.pid_namespace);
    if (!record || !task || !task->mm || level < 0)
        return 0;
    record->pid = sym_task_id(task->group_leader, level);
    if (!bpf_map_lookup_elem(&targets, &record->pid))
        return 0;
    record->tid = sym_task_id(task, level);
    record->known = 0;
    sym_copy_registers(record, task);
    bpf_seq_write(context->meta->seq, record, sizeof *record);
    return 0;
}

SEC("perf_event")
int on_timer(void *context)
{
    __u64 now = bpf_ktime_get_ns();
    __u32 zero = 0;
    struct program_counts *count = bpf_map_lookup_elem(&counts, &zero);
    const struct processor *processor = bpf_map_lookup_elem(&processors, &zero);
    if (!count || !processor)
        return 0;
    __u32 tid = target_thread();
    if (tid && settings.wall)
        end_wait(tid, processor->switched_ns, now);
    if (tid && !is_skipped(tid, now) && capture(context, NULL))
        count->lost++;
    count->busy_ns += bpf_ktime_get_ns() - now;
    return 0;
}
