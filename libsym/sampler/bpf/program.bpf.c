/* The bpf sampler's programs. They run on every CPU's timer and, in wall mode, at every context
 * switch (program_waits.bpf.h), or else at an event (program_events.bpf.h). They capture only the
 * targets. */

/* Before 3.11 each of Python's frames has a call of the eval loop, and it allows a thousand. */
#define SYM_RUNTIME_STACK_MAX (704U << 10)
#define SYM_RECORD_MAX (1U << 20)

#include "program.h"

#include <libsym/capture.bpf.h>

#define MAX_UNKNOWN_ANCESTORS 8

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings SEC(".rodata.settings");

#define MAP(name, map_type, entries, value_type)                                                   \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, entries);                                                              \
        __type(key, __u32);                                                                        \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

MAP(counts, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct program_counts);
MAP(cgroups, BPF_MAP_TYPE_CGROUP_ARRAY, 1, __u32);
/* The loader sizes this if it is needed. It says until when each thread is skipped. */
MAP(skipped, BPF_MAP_TYPE_LRU_HASH, 1, __u64);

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
    struct task_struct___sym *task = sym_current_task(), *process = SYM_READ(task, group_leader);
    for (int i = 0; i <= MAX_UNKNOWN_ANCESTORS; i++) {
        __u32 pid = sym_task_id(process, level);
        if (bpf_map_lookup_elem(&targets, &pid))
            return 1;
        if (settings.filter != PROGRAM_TREE || SYM_READ(process, start_time) < settings.began_ns)
            break;
        task = SYM_READ(process, real_parent);
        process = SYM_READ(task, group_leader);
    }
    return 0;
}

/* The current thread's ID if it belongs to a target, else 0. */
__noinline int target_thread(void)
{
    struct task_struct___sym *task = sym_current_task();
    int id = SYM_READ(task, pid);
    if (!id || (settings.main_threads_only && id != SYM_READ(task, tgid)))
        return 0;
    if (settings.filter == PROGRAM_CGROUP && bpf_current_task_under_cgroup(&cgroups, 0) != 1)
        return 0;
    int level = sym_namespace_level(settings.pid_namespace);
    if (level < 0 || (settings.filter <= PROGRAM_LISTED && !is_listed(level)))
        return 0;
    if (settings.excluded_pid &&
        sym_task_id(SYM_READ(task, group_leader), level) == settings.excluded_pid)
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

SEC("perf_event")
int on_timer(void *context)
{
    __u64 now = bpf_ktime_get_ns();
    __u32 zero = 0;
    struct program_counts *count = bpf_map_lookup_elem(&counts, &zero);
    if (!count)
        return 0;
    __u32 tid = target_thread();
    struct sym_record_scratch *scratch =
        tid && !is_skipped(tid, now) ? sym_capture_begin(settings.pid_namespace) : NULL;
    if (scratch) {
        sym_capture_fill(context, scratch);
        count->lost += sym_capture_submit(scratch, &samples, wake_flag()) != 0;
    }
    count->busy_ns += bpf_ktime_get_ns() - now;
    return 0;
}

#include "program_waits.bpf.h"

#include "program_events.bpf.h"
