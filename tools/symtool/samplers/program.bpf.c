/* The bpf sampler's program. It runs on every CPU's timer, and captures only the targets. */
#include "program.h"

#include <libsym/capture.bpf.h>

#define MAX_UNKNOWN_ANCESTORS 8

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings SEC(".rodata.settings");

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

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct program_counts);
} counts SEC(".maps");

/* The sampler hears of a new child a moment late. Until then, its ancestry makes it a target. */
__noinline int is_target(void)
{
    int level = sym_namespace_level(settings.pid_namespace);
    struct task_struct___sym *process = sym_current_task()->group_leader;
    for (int i = 0; level >= 0 && i <= MAX_UNKNOWN_ANCESTORS; i++) {
        __u32 pid = sym_task_id(process, level);
        if (bpf_map_lookup_elem(&targets, &pid))
            return 1;
        if (process->start_time < settings.began_ns)
            break;
        process = process->real_parent->group_leader;
    }
    return 0;
}

static __always_inline long capture(void *context)
{
    struct sym_record_scratch *scratch = sym_capture_begin(settings.pid_namespace);
    if (!scratch)
        return 0;
    sym_capture_fill(context, scratch);
    __u64 waiting = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
    return sym_capture_submit(
        scratch, &samples, waiting < settings.wake_bytes ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP);
}

SEC("perf_event")
int on_timer(void *context)
{
    __u64 start = bpf_ktime_get_ns();
    __u32 zero = 0;
    struct program_counts *count = bpf_map_lookup_elem(&counts, &zero);
    if (!count)
        return 0;
    if (is_target() && capture(context))
        count->lost++;
    count->busy_ns += bpf_ktime_get_ns() - start;
    return 0;
}
