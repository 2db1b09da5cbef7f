/* Wall mode's part of program.bpf.c.
 *
 * A thread's stack holds still while it waits, so it can be captured when the wait begins or when
 * the wait ends. A thread that seldom waits is captured at the beginning, which also serves a wait
 * that never ends. Any other wait is judged at its end, when its length is known: a long wait is
 * always captured, and short ones are thinned.
 *
 * A program can read only the current thread's memory, and sched_switch runs in the thread that
 * leaves the CPU. Before Linux 6.16, the scheduler has no tracepoint in the thread that arrives. So
 * on_switch() writes to the CPU's doorbell, a perf event whose wake-up makes the CPU interrupt
 * itself. Interrupts stay off until the switch is complete. That interrupt therefore finds the new
 * thread still inside __schedule(), and on_interrupt() captures it there.
 *
 * Like the timer's program, those two run with interrupts off, so they can share its scratch
 * buffer.
 */

#define PF_EXITING 0x4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sched_info___program {
    unsigned long long run_delay;
};
struct task_struct___program {
    unsigned int __state; /* NOLINT(bugprone-reserved-identifier,cert-dcl*): the kernel's name */
    int on_cpu;
    struct sched_info___program sched_info;
};
struct task_struct___before_5_14 {
    long state;
};
struct bpf_iter_meta___program {
    struct seq_file *seq;
};
struct pt_regs___program {
    unsigned long orig_ax, ip, pc, sp;
    int syscallno;
};
#pragma clang attribute pop

struct processor {
    struct thinning_meter captures;
    __u64 task;      /* the last that was seen to arrive */
    __u32 woken_tid; /* that task, while the end of its wait is yet to be reported */
};

MAP(controls, BPF_MAP_TYPE_ARRAY, 1, struct program_controls);
MAP(processors, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct processor);
MAP(listings, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct sym_record);
/* The loader sizes these two in wall mode. */
MAP(threads, BPF_MAP_TYPE_HASH, 1, struct program_thread);
MAP(doorbells, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 1, __u32);

/* How deep the sampler's PID namespace lies. It is set before `threads` gets an entry. */
int namespace_level;

static __always_inline void *only_entry(void *map)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(map, &zero);
}

/* ---- What the kernel knows of a thread ------------------------------------------------------- */

static __always_inline __u64 run_delay_of(struct task_struct___sym *task)
{
    struct task_struct___program *same = (void *)task;
    return bpf_core_field_exists(same->sched_info.run_delay) ? SYM_READ(same, sched_info.run_delay)
                                                             : 0;
}

static __always_inline int is_on_cpu(struct task_struct___sym *task)
{
    struct task_struct___program *same = (void *)task;
    if (!bpf_core_field_exists(same->on_cpu)) /* the kernel is for one CPU */
        return task->pid == (int)bpf_get_current_pid_tgid();
    return BPF_CORE_READ_BITFIELD_PROBED(same, on_cpu) != 0; /* which takes a field of any size */
}

static __always_inline int is_runnable(struct task_struct___sym *task)
{
    struct task_struct___program *same = (void *)task;
    if (bpf_core_field_exists(same->__state))
        return !SYM_READ(same, __state);
    return !BPF_CORE_READ((struct task_struct___before_5_14 *)task, state);
}

static __always_inline int call_of(struct task_struct___sym *task)
{
    if (is_runnable(task))
        return PROGRAM_CALL_PREEMPTED;
    struct pt_regs___program *registers = sym_user_registers(task);
#if defined(__TARGET_ARCH_x86)
    return (int)SYM_READ(registers, orig_ax);
#else
    return SYM_READ(registers, syscallno);
#endif
}

static __always_inline __u64 position_of(struct task_struct___sym *task)
{
    struct pt_regs___program *registers = sym_user_registers(task);
#if defined(__TARGET_ARCH_x86)
    return SYM_READ(registers, ip) ^ SYM_READ(registers, sp) << 16;
#else
    return SYM_READ(registers, pc) ^ SYM_READ(registers, sp) << 16;
#endif
}

/* As sym_task_id(), for a pointer that the verifier knows nothing about. A task outside our
 * namespace gives a meaningless number. */
static __always_inline __u32 probe_task_id(struct task_struct___sym *task)
{
    __u64 level = namespace_level;
    if (!level)
        return BPF_CORE_READ(task, pid);
    struct upid___sym *id = sym_pid_at(BPF_CORE_READ(task, thread_pid), level);
    return BPF_CORE_READ(id, nr);
}

/* ---- Reports --------------------------------------------------------------------------------- */

/* Sends the current thread's stack. The ring's last part is kept for reports without one, so that a
 * flood of waits costs their stacks before it costs their time. */
static __always_inline int capture_wait(void *context, struct program_thread *thread)
{
    const struct program_wait *wait = &thread->wait;
    if (bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) > settings.room_bytes)
        return 0;
    struct sym_record_scratch *scratch = sym_capture_begin(settings.pid_namespace);
    struct program_counts *count = only_entry(&counts);
    if (!scratch || !count)
        return 0;
    sym_capture_fill(context, scratch);
    __u64 *user = scratch->record.user;
    user[PROGRAM_USER_BEGAN] = wait->began_ns;
    user[PROGRAM_USER_ENDED] = wait->ended_ns;
    user[PROGRAM_USER_QUEUED] = wait->queued_ns;
    user[PROGRAM_USER_COUNT_AND_CALL] = (__u64)wait->count << 32 | (__u32)wait->call;
    thread->had_plan = !!(scratch->record.flags & SYM_RECORD_PLAN_RAN);
    long error = sym_capture_submit(scratch, &samples, wake_flag());
    count->busy_ns += bpf_ktime_get_ns() - scratch->record.time_ns;
    return !error;
}

static __always_inline void count_lost(__u32 waits)
{
    struct program_counts *count = only_entry(&counts);
    if (count)
        count->lost += waits;
}

/* The sampler counts the loss of a wait that it holds already. */
static __always_inline void send_wake(const struct program_wait *wait)
{
    struct program_wake wake = {PROGRAM_WAKE_FORMAT, *wait};
    if (bpf_ringbuf_output(&samples, &wake, sizeof wake, wake_flag()) && !wait->captured)
        count_lost(wait->count);
}

/* The current thread, if the end of its wait is yet to be reported. The kernel adds a wait's time
 * in the run queue to `run_delay` only after sched_switch, so that is read here. */
static __always_inline struct program_thread *take_woken(struct processor *processor)
{
    __u32 tid = processor->woken_tid;
    if (!tid)
        return NULL;
    processor->woken_tid = 0;
    struct task_struct___sym *task = sym_current_task();
    struct program_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (!thread || thread->task != (__u64)task || !thread->wait.began_ns || !thread->wait.ended_ns)
        return NULL;
    thread->wait.queued_ns = run_delay_of(task) - thread->run_delay;
    return thread;
}

/* A long wait is captured again if its interpreter has got a plan meanwhile. */
static __always_inline int lacks_stack(const struct program_thread *thread)
{
    __u32 pid = thread->wait.pid;
    return !thread->wait.captured ||
           (thread->was_long && !thread->had_plan && bpf_map_lookup_elem(&sym_plans, &pid));
}

#if defined(__TARGET_ARCH_x86)
SEC("raw_tp/irq_work_entry")
#else
SEC("raw_tp/ipi_entry")
#endif
int on_interrupt(void *context)
{
    struct processor *processor = only_entry(&processors);
    struct program_thread *thread = processor ? take_woken(processor) : NULL;
    if (!thread)
        return 0;
    /* If the doorbell failed, this is a later interrupt, and the thread has moved on. */
    int is_due = lacks_stack(thread) && thread->position == position_of(sym_current_task()) &&
                 !is_skipped(thread->wait.tid, thread->wait.ended_ns);
    if (!is_due || !capture_wait(context, thread))
        send_wake(&thread->wait);
    thread->wait.began_ns = 0;
    return 0;
}

/* ---- Switches -------------------------------------------------------------------------------- */

/* NULL if the map is full, or has the thread already. */
static __always_inline struct program_thread *add_thread(__u32 tid, int level)
{
    const struct program_thread fresh = {.line.point = bpf_get_prandom_u32()};
    if (namespace_level != level)
        namespace_level = level;
    return bpf_map_update_elem(&threads, &tid, &fresh, BPF_NOEXIST)
               ? NULL
               : bpf_map_lookup_elem(&threads, &tid);
}

static __always_inline void begin_wait(struct program_thread *thread,
                                       struct task_struct___sym *task, __u32 tid, __u64 time_ns)
{
    struct program_wait *wait = &thread->wait;
    if (thread->task != (__u64)task || !wait->pid) {
        thread->task = (__u64)task;
        wait->pid = sym_task_id(SYM_READ(task, group_leader), namespace_level);
        wait->tid = tid;
    }
    thread->position = position_of(task);
    thread->run_delay = run_delay_of(task);
    wait->call = call_of(task);
    wait->ended_ns = wait->queued_ns = 0;
    wait->count = wait->captured = wait->woken = 0;
    wait->began_ns = time_ns;
}

static __always_inline void leave_cpu(void *context, struct processor *processor, int preempted,
                                      __u64 now)
{
    struct task_struct___sym *task = sym_current_task();
    __u32 tid = SYM_READ(task, flags) & (PF_EXITING | SYM_PF_KTHREAD) ? 0 : target_thread();
    if (!tid)
        return;
    struct program_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (!thread)
        thread = add_thread(tid, sym_namespace_level(settings.pid_namespace));
    if (!thread) {
        count_lost(1);
        return;
    }
    if (thread->wait.began_ns && !thread->wait.captured) /* its arrival went unseen */
        count_lost(1);
    begin_wait(thread, task, tid, now);
    if (preempted) /* perhaps on its way to block, and so with a state set */
        thread->wait.call = PROGRAM_CALL_PREEMPTED;
    if (is_skipped(tid, now))
        return;
    /* After a long wait, another is likely, and that would be captured in any case. */
    struct thinning_meter *meter =
        thread->wait.call == PROGRAM_CALL_PREEMPTED ? &thread->preemptions : &thread->blocks;
    if (thread->was_long || thinning_is_calm(meter, &processor->captures, now))
        thread->wait.captured = capture_wait(context, thread);
}

static __always_inline void enter_cpu(void *context, struct processor *processor,
                                      struct task_struct___sym *task, __u64 now)
{
    processor->task = (__u64)task;
    __u32 tid = probe_task_id(task);
    struct program_thread *thread = tid ? bpf_map_lookup_elem(&threads, &tid) : NULL;
    if (!thread || thread->task != (__u64)task || !thread->wait.began_ns)
        return;
    struct program_wait *wait = &thread->wait;
    wait->ended_ns = now > wait->began_ns ? now : wait->began_ns;
    __u64 length = wait->ended_ns - wait->began_ns;
    thread->was_long = length >= PROGRAM_LONG_WAIT_NS;
    if (thread->was_long || wait->captured)
        wait->count = 1;
    else if (!is_skipped(tid, now))
        wait->count =
            thinning_draw(&thread->line, &processor->captures, now, length, bpf_get_prandom_u32());
    if (!wait->count) {
        wait->began_ns = 0;
        return;
    }
    processor->woken_tid = tid;
    bpf_perf_event_output(context, &doorbells, BPF_F_CURRENT_CPU, &tid, sizeof tid);
}

struct switch_arguments {
    __u64 preempted;
    struct task_struct___sym *previous, *next;
};

SEC("raw_tp/sched_switch")
int on_switch(struct switch_arguments *arguments)
{
    const struct program_controls *control = only_entry(&controls);
    struct processor *processor = only_entry(&processors);
    if (!control || !processor || control->watch == PROGRAM_WATCH_NOTHING)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    struct program_thread *unreported = take_woken(processor);
    if (unreported) {
        send_wake(&unreported->wait);
        unreported->wait.began_ns = 0;
    }
    enter_cpu(arguments, processor, arguments->next, now);
    if (control->watch == PROGRAM_WATCH_WAITS)
        leave_cpu(arguments, processor, (__u8)arguments->preempted, now);
    return 0;
}

/* Some kernels leave out sched_switch when certain tasks leave a CPU. Where this tracepoint exists,
 * it finds the thread that arrived unseen. Interrupts are on here, so it only rings the doorbell.
 */
SEC("raw_tp/sched_exit_tp")
int on_arrival(void *context)
{
    struct processor *processor = only_entry(&processors);
    __u64 task = bpf_get_current_task();
    if (!processor || processor->task == task)
        return 0;
    const struct program_controls *control = only_entry(&controls);
    if (control && control->watch != PROGRAM_WATCH_NOTHING)
        enter_cpu(context, processor, (void *)task, bpf_ktime_get_ns());
    return 0;
}

/* ---- Threads that are off their CPUs --------------------------------------------------------- */

/* In these programs, the current task is the sampler. */
struct listing_context {
    struct bpf_iter_meta___program *meta;
    struct task_struct___sym *task;
};

/* The task's ID if it is a user thread of one of `targets`, else 0. */
static __always_inline __u32 listed_thread(struct task_struct___sym *task, int level)
{
    if (level < 0 || !task->mm || task->flags & (PF_EXITING | SYM_PF_KTHREAD) ||
        (settings.main_threads_only && task->pid != task->tgid))
        return 0;
    __u32 pid = sym_task_id(task->group_leader, level);
    return bpf_map_lookup_elem(&targets, &pid) ? sym_task_id(task, level) : 0;
}

/* Begins a wait for each thread that has been off its CPU since before it became a target. */
SEC("iter/task")
int adopt_waits(struct listing_context *context)
{
    const struct program_controls *control = only_entry(&controls);
    struct task_struct___sym *task = context->task;
    int level = sym_namespace_level(settings.pid_namespace);
    if (!control || !task || task->start_time > control->adopt_from_ns)
        return 0;
    __u32 tid = listed_thread(task, level);
    struct program_thread *thread = tid && !is_on_cpu(task) ? add_thread(tid, level) : NULL;
    if (!thread)
        return 0;
    begin_wait(thread, task, tid, control->adopt_from_ns);
    if (is_on_cpu(task)) /* it woke too early for on_switch() to find the entry */
        thread->wait.began_ns = 0;
    return 0;
}

SEC("iter/task")
int mark_woken(struct listing_context *context)
{
    struct task_struct___sym *task = context->task;
    __u32 tid = task ? sym_task_id(task, namespace_level) : 0;
    struct program_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (task && thread && thread->task == (__u64)task)
        thread->wait.woken =
            thread->wait.call != PROGRAM_CALL_PREEMPTED && call_of(task) == PROGRAM_CALL_PREEMPTED;
    return 0;
}

/* Writes a record with no windows for each thread. /proc has only two of a blocked thread's
 * registers, and ptrace would interrupt its call. */
SEC("iter/task")
int list_registers(struct listing_context *context)
{
    struct sym_record *record = only_entry(&listings);
    struct task_struct___sym *task = context->task;
    if (!record || !task)
        return 0;
    record->tid = listed_thread(task, sym_namespace_level(settings.pid_namespace));
    if (!record->tid)
        return 0;
    record->known = 0;
    sym_copy_registers(record, task);
    bpf_seq_write(context->meta->seq, record, sizeof *record);
    return 0;
}
