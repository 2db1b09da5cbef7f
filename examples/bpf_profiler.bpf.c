/* The eBPF half of bpf_profiler.c: it captures whichever thread its perf event interrupts. */
#include <libsym/capture.bpf.h>

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile __u64 pid_namespace SEC(".rodata.namespace");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4 << 20);
} samples SEC(".maps");

SEC("perf_event")
int on_timer(void *context)
{
    struct sym_record_scratch *scratch = sym_capture_begin(pid_namespace);
    if (scratch) {
        sym_capture_fill(context, scratch);
        sym_capture_submit(scratch, &samples, 0);
    }
    return 0;
}
