/* The part of program.bpf.c for events other than time.
 *
 * Each event has an amount, such as 1 call or 4,096 bytes. A thread's amounts lie end to end on a
 * line, with one random point in each stride (thinning.h). An event that covers a point is
 * captured, and weighs one stride. An event of a stride or more is always captured, and weighs its
 * amount. The stride is chosen before the draw, so totals are right on average however it varies.
 *
 * The kernel may preempt these programs, and they may interrupt each other. So a capture claims its
 * scratch buffer, and falls back on a few spare ones. */

#define MOST_BYTES_SHIFT 40 /* a request for more fails, and is no allocation */
#define MAP_TYPE_AND_ANONYMOUS 0x2f
#define MAP_PRIVATE_AND_ANONYMOUS 0x22
#define DEEPEST_NESTING 8192 /* bytes of stack between an allocator's function and another */

#if defined(__TARGET_ARCH_x86)
enum { ARGUMENT_0 = 14, ARGUMENT_1 = 13, ARGUMENT_2 = 12, ARGUMENT_3 = 11, RESULT = 10 };
enum { LINK /* unused */, PC = 16, CODE_SEGMENT = 17, SP = 19, RETURN_ADDRESS_SIZE = 8 };
#else
enum { ARGUMENT_0, ARGUMENT_1, ARGUMENT_2, ARGUMENT_3, RESULT = 0 };
enum { LINK = 30, SP, PC, RETURN_ADDRESS_SIZE = 0 };
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sched_entity___events {
    __u64 sum_exec_runtime;
};
struct task_struct___events {
    struct sched_entity___events se;
};
#pragma clang attribute pop

/* A call of an allocator's function. */
struct call {
    __u64 pc, sp, returns_to, bytes;
    __u64 length; /* of the function */
};

struct event_thread {
    struct thinning_line line;
    __u64 cpu_ns;       /* at its latest refill */
    __u64 arguments[4]; /* of the call in hand */
    struct call latest; /* with `keeps_blocks`, the outermost that has not returned */
    __u64 serial;       /* of that call's block, if it was captured */
    __u64 result_at;    /* where that call stores its block; 0 if it returns it */
};

struct claim {
    __u64 count;
    __u64 padding[7]; /* to a cache line */
};

MAP(event_controls, BPF_MAP_TYPE_ARRAY, 1, struct program_event_controls);
MAP(paces, BPF_MAP_TYPE_PERCPU_ARRAY, 2, struct thinning_pace); /* the second is for refills */
/* The loader sizes these three. */
MAP(claims, BPF_MAP_TYPE_ARRAY, 1, struct claim);
MAP(event_threads, BPF_MAP_TYPE_LRU_HASH, 1, struct event_thread);
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, struct program_block);
    __type(value, __u64); /* its serial number */
} blocks SEC(".maps");

/* This and other global functions keep their variables out of the frames that capture, since a
 * chain of calls has only 512 bytes of stack. */
__noinline int add_event_thread(__u32 tid)
{
    const struct event_thread fresh = {.line.point = bpf_get_prandom_u32()};
    return bpf_map_update_elem(&event_threads, &tid, &fresh, BPF_NOEXIST);
}

static __always_inline struct event_thread *current_thread(void)
{
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    struct event_thread *thread = bpf_map_lookup_elem(&event_threads, &tid);
    if (thread)
        return thread;
    add_event_thread(tid);
    return bpf_map_lookup_elem(&event_threads, &tid);
}

static __always_inline int is_enabled(void)
{
    const struct program_event_controls *control = only_entry(&event_controls);
    return control && control->enabled;
}

/* ---- Drawing and capturing ------------------------------------------------------------------- */

static __always_inline struct thinning_pace *pace_for(__u32 is_refill)
{
    return bpf_map_lookup_elem(&paces, &is_refill);
}

/* Refills are paced by their threads' CPU time, so that a target which gets only part of a CPU is
 * slowed down no more. */
static __always_inline __u64 advance_cpu_clock(struct thinning_pace *pace)
{
    struct event_thread *thread = current_thread();
    __u64 cpu_ns =
        BPF_CORE_READ((struct task_struct___events *)bpf_get_current_task(), se.sum_exec_runtime);
    if (thread) {
        pace->clock_ns += cpu_ns - thread->cpu_ns;
        thread->cpu_ns = cpu_ns;
    }
    return pace->clock_ns;
}

/* Dropping what finds the ring full would favour the events at the start of a burst. So in the
 * ring's second half, the stride doubles with each 32nd. */
__noinline int choose_stride(__u64 amount, __u64 now, __u64 is_refill)
{
    const struct program_event_controls *control = only_entry(&event_controls);
    struct thinning_pace *pace = pace_for(is_refill);
    if (!control || !pace)
        return 1;
    __u64 stride = settings.every;
    if (settings.adapts)
        stride = thinning_stride(pace, is_refill ? advance_cpu_clock(pace) : now, amount, stride,
                                 is_refill);
    __u64 filled = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) / (settings.ring_bytes / 32);
    __u64 doublings = control->doublings + (filled >= 16 ? filled - 15 : 0);
    stride <<= doublings < 31 ? doublings : 31;
    return stride < THINNING_MOST_STRIDE ? stride : THINNING_MOST_STRIDE;
}

/* Linux 5.10 has no atomic operation with a result. Two that add at once may both give up. */
static __always_inline struct claim *try_claim(__u32 index)
{
    struct claim *claim = bpf_map_lookup_elem(&claims, &index);
    if (!claim)
        return NULL;
    __sync_fetch_and_add(&claim->count, 1);
    if (*(volatile __u64 *)&claim->count == 1)
        return claim;
    __sync_fetch_and_add(&claim->count, -1);
    return NULL;
}

/* The index of a scratch buffer that is now the caller's, or -1. */
__noinline int claim_scratch(void)
{
    __u32 cpu = bpf_get_smp_processor_id();
    if (try_claim(cpu))
        return cpu;
    for (__u32 i = 0; i < PROGRAM_SPARE_SCRATCHES; i++)
        if (try_claim(settings.cpu_count + i))
            return settings.cpu_count + i;
    return -1;
}

static __always_inline void count_lost_event(void)
{
    struct program_counts *count = only_entry(&counts);
    if (count)
        __sync_fetch_and_add(&count->lost, 1);
}

/* Returns a number that no other capture has, or 0 if the event was passed over or lost. Each of
 * `amount` stands for `scale`. */
static __always_inline __u64 draw_and_capture(void *context, __u64 now, __u64 amount, __u64 scale,
                                              __u64 kind)
{
    __u64 stride = (__u32)choose_stride(amount, now, kind == PROGRAM_COLLECTED), weight = amount;
    if (amount < stride) {
        struct event_thread *thread = current_thread();
        if (!thread)
            return 0;
        weight = thinning_weigh(&thread->line, amount, stride, bpf_get_prandom_u32());
        if (!weight)
            return 0;
    }
    int index = claim_scratch();
    struct claim *claim = bpf_map_lookup_elem(&claims, &index);
    struct thinning_pace *pace = pace_for(kind == PROGRAM_COLLECTED);
    if (!claim || !pace) {
        count_lost_event();
        return 0;
    }
    pace->captures++;
    __u64 serial = sym_plan_mix(now, bpf_get_current_pid_tgid() << 32) ?: 1;
    struct sym_record_scratch *scratch = sym_capture_begin_in(index, settings.pid_namespace);
    if (scratch) {
        __u64 *user = scratch->record.user;
        user[PROGRAM_USER_WEIGHT] = weight * scale;
        user[PROGRAM_USER_DRAWN] = amount < stride || kind >= PROGRAM_COLLECTED;
        user[PROGRAM_USER_KIND] = kind;
        user[PROGRAM_USER_SERIAL] = serial;
        sym_capture_fill(context, scratch);
    }
    if (!scratch || sym_capture_submit(scratch, &samples, wake_flag())) {
        count_lost_event();
        serial = 0;
    }
    __sync_fetch_and_add(&claim->count, -1);
    return serial;
}

/* The time at which a target's event begins to be handled, or 0 for any other event. */
static __always_inline __u64 begin_event(void)
{
    __u32 tid = is_enabled() ? target_thread() : 0;
    __u64 now = tid ? bpf_ktime_get_ns() : 0;
    return tid && !is_skipped(tid, now) ? now : 0;
}

/* Time for which the program was preempted is no cost of its own. */
static __always_inline void end_event(__u64 began_ns, int traps, int steps)
{
    const __u64 longest_ns = 500000;
    struct program_counts *count = only_entry(&counts);
    __u64 taken_ns = bpf_ktime_get_ns() - began_ns;
    if (!count)
        return;
    count->busy_ns += taken_ns < longest_ns ? taken_ns : 0;
    count->traps[0] += traps && !steps;
    count->traps[1] += traps && steps;
}

static __always_inline void take_one(void *context, __u64 scale, int traps)
{
    __u64 now = begin_event();
    if (!now)
        return;
    draw_and_capture(context, now, 1, scale, PROGRAM_PLAIN);
    end_event(now, traps, 0);
}

/* ---- Counters, tracepoints and probes -------------------------------------------------------- */

struct counter_context {
#if defined(__TARGET_ARCH_x86)
    __u64 registers[21];
#else
    __u64 registers[34];
#endif
    __u64 sample_period;
};

SEC("perf_event")
int on_counter(struct counter_context *context)
{
    take_one(context, context->sample_period, 0);
    return 0;
}

/* With 0, no other user of perf would get the tracepoint's events. */
SEC("tracepoint")
int on_tracepoint(void *context)
{
    take_one(context, 1, 0);
    return 1;
}

SEC("raw_tp")
int on_raw_tracepoint(void *context)
{
    take_one(context, 1, 0);
    return 0;
}

/* A 32-bit program's calls have other numbers. */
SEC("raw_tp")
int on_raw_call(__u64 *arguments)
{
    if (arguments[1] != settings.call)
        return 0;
#if defined(__TARGET_ARCH_x86)
    const __u16 compat_code_segment = 0x23;
    __u16 segment = 0;
    bpf_probe_read_kernel(&segment, sizeof segment, (__u64 *)arguments[0] + CODE_SEGMENT);
    if (segment == compat_code_segment)
        return 0;
#endif
    take_one(arguments, 1, 0);
    return 0;
}

SEC("kprobe")
int on_kprobe(void *context)
{
    take_one(context, 1, 0);
    return 0;
}

SEC("uprobe")
int on_uprobe(void *context)
{
    take_one(context, 1, 1);
    return 0;
}

/* ---- Allocators ------------------------------------------------------------------------------ */

static __always_inline struct program_block block_at(__u64 address)
{
    return (struct program_block){address, bpf_get_current_pid_tgid() >> 32};
}

static __always_inline void send_free(__u64 serial)
{
    struct program_free notice = {PROGRAM_WAKE_FORMAT, serial};
    bpf_ringbuf_output(&samples, &notice, sizeof notice, wake_flag());
}

__noinline int end_block(__u64 address)
{
    struct program_block block = block_at(address);
    const __u64 *serial = address ? bpf_map_lookup_elem(&blocks, &block) : NULL;
    if (!serial)
        return 0;
    send_free(*serial);
    bpf_map_delete_elem(&blocks, &block);
    return 0;
}

static __always_inline __u64 bytes_of(union program_site site, const __u64 *arguments)
{
    __u64 bytes = arguments[sym_plan_index(site.size_argument, 4)];
    if (site.kind == PROGRAM_CALLOC)
        return (bytes | arguments[0]) >> MOST_BYTES_SHIFT || (bytes >> 20 && arguments[0] >> 20)
                   ? 0
                   : bytes * arguments[0];
    if (site.kind == PROGRAM_MMAP &&
        (!arguments[2] || (arguments[3] & MAP_TYPE_AND_ANONYMOUS) != MAP_PRIVATE_AND_ANONYMOUS))
        return 0;
    if (site.kind != PROGRAM_BUFFERED)
        return bytes;
    __u64 buffer[2];
    bpf_probe_read_user(buffer, sizeof buffer, (const void *)arguments[1]);
    if (buffer[0] + bytes <= buffer[1])
        return 0;
    return bytes > site.buffer_bytes ? bytes : site.buffer_bytes;
}

/* One of an allocator's functions may call another, as musl's calloc() calls malloc(). It may also
 * jump there, as glibc's realloc() does for NULL. Where returns are probed, the depth tells. */
static __always_inline int is_nested(const struct call *outer, const struct call *call)
{
    if (settings.keeps_blocks)
        return outer->sp - call->sp < DEEPEST_NESTING;
    if (call->sp != outer->sp)
        return call->sp < outer->sp && call->returns_to - outer->pc <= outer->length;
    return call->pc != outer->pc && call->returns_to == outer->returns_to &&
           call->bytes == outer->bytes;
}

/* Makes the current call the thread's latest. True if its bytes are an allocation. */
__noinline int note_call(__u64 cookie, __u64 pc, __u64 sp, __u64 link)
{
    union program_site site = {.cookie = cookie};
    struct event_thread *thread = current_thread();
    if (!thread)
        return 0;
    const __u64 *arguments = thread->arguments;
    struct call call = {pc, sp, link, bytes_of(site, arguments), site.length};
    if (RETURN_ADDRESS_SIZE)
        bpf_probe_read_user(&call.returns_to, sizeof call.returns_to, (const void *)sp);
    int nested = site.kind < PROGRAM_COLLECTED && is_nested(&thread->latest, &call);
    if (!nested || !settings.keeps_blocks)
        thread->latest = call;
    if (nested)
        return 0;
    thread->serial = 0;
    thread->result_at = site.kind == PROGRAM_POSIX_MEMALIGN ? arguments[0] : 0;
    return call.bytes && !(call.bytes >> MOST_BYTES_SHIFT);
}

static __always_inline void take_allocation(__u64 *registers, union program_site site, __u64 now)
{
    if (settings.keeps_blocks && (site.kind == PROGRAM_FREE || site.kind == PROGRAM_REALLOC))
        end_block(registers[ARGUMENT_0]);
    struct event_thread *thread = site.kind == PROGRAM_FREE ? NULL : current_thread();
    if (!thread)
        return;
    thread->arguments[0] = registers[ARGUMENT_0];
    thread->arguments[1] = registers[ARGUMENT_1];
    thread->arguments[2] = registers[ARGUMENT_2];
    thread->arguments[3] = registers[ARGUMENT_3];
    if (note_call(site.cookie, registers[PC], registers[SP], registers[LINK]))
        thread->serial = draw_and_capture(registers, now, thread->latest.bytes, 1, site.kind);
}

/* A thread that a pattern doesn't want may free what a wanted thread allocated. */
SEC("uprobe")
int on_allocator(__u64 *registers)
{
    union program_site site = {.cookie = bpf_get_attach_cookie(registers)};
    __u64 now = site.kind == PROGRAM_FREE ? is_enabled() ? bpf_ktime_get_ns() : 0 : begin_event();
    if (!now)
        return 0;
    take_allocation(registers, site, now);
    end_event(now, 1, site.steps);
    return 0;
}

SEC("uretprobe")
int on_allocated(__u64 *registers)
{
    __u64 now = bpf_ktime_get_ns(), address = registers[RESULT], sp = registers[SP];
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    struct event_thread *thread = bpf_map_lookup_elem(&event_threads, &tid);
    if (!thread || !thread->latest.sp || sp < thread->latest.sp + RETURN_ADDRESS_SIZE)
        return 0;
    __u64 serial = sp == thread->latest.sp + RETURN_ADDRESS_SIZE ? thread->serial : 0;
    thread->latest.sp = thread->serial = 0;
    if (serial && thread->result_at) {
        int failed = (int)address;
        address = 0;
        if (!failed)
            bpf_probe_read_user(&address, sizeof address, (const void *)thread->result_at);
    }
    struct program_block block = block_at(address);
    if (serial && address + 1 <= 1) { /* NULL, or mmap()'s -1 */
        send_free(serial);
    } else if (serial && bpf_map_update_elem(&blocks, &block, &serial, BPF_ANY)) {
        send_free(serial);
        count_lost_event();
    }
    end_event(now, 1, 0);
    return 0;
}
