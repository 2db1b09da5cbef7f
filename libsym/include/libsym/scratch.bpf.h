/* The buffer in which an eBPF program builds one record (record.h), and the way to add a window of
 * the current task's memory to it. Include capture.bpf.h rather than this. */
#ifndef LIBSYM_SCRATCH_BPF_H
#define LIBSYM_SCRATCH_BPF_H

#include <libsym/plan.h>
#include <libsym/record.h>

#include <bpf/bpf_helpers.h>

#define SYM_WINDOW_MAX (64U << 10) /* the most that one call copies */
#define SYM_WINDOW_UNREADABLE (-1)
#define SYM_WINDOW_NO_ROOM (-2)

#define SYM_PLAN_PENDING 512 /* what one sample can add to the plans' memory */

/* A read of user memory costs about as much for 512 bytes as for 8. A plan's copies are small and
 * often neighbours, so they go through a cache of blocks, which lasts for one sample. */
#define SYM_PLAN_BLOCK 512
#define SYM_PLAN_BLOCKS 16

/* All CPUs share the slots with no lock. `check` is the key's hash XOR the value, so a slot that is
 * half written matches no key. */
struct sym_plan_slot {
    __u64 check, value;
};

/* The state of plan.bpf.h. */
struct sym_plan_machine {
    __u64 registers[SYM_PLAN_REGISTERS];
    __u64 next;
    __u64 copy, copy_length; /* the latest copy, in the scratch buffer */
    __u64 pending_count;
    __u64 block_ends[SYM_PLAN_BLOCKS]; /* the address of each one's last byte, or 0 */
    __u64 op_count;
    struct sym_plan_op
        ops[SYM_PLAN_OPS]; /* a copy, since the loader may replace the plan meanwhile */
    struct sym_plan_slot pending[SYM_PLAN_PENDING];
    __u8 blocks[SYM_PLAN_BLOCKS + 1][SYM_PLAN_BLOCK]; /* a padded copy may run into the last */
};

struct sym_record_scratch {
    struct sym_plan_machine machine;
    __u64 cpu;        /* its key in `sym_scratches` */
    __u64 space;      /* tells address spaces apart: it changes with fork, exec and PID reuse */
    __u32 inner_tid;  /* the thread's ID in its own PID namespace */
    __u32 parent_pid; /* while the process still runs the program that it was forked with; else 0 */
    __u64 stack_window; /* the offset of the window that the next piece of stack may extend, or 0 */
    __u64 stack_pointer, stack_end; /* of the stack in use, as far as it was copied */
    union {
        struct sym_record record;
        /* The verifier checks an offset and a length each by itself, hence the slack. */
        __u8 bytes[SYM_RECORD_MAX + sizeof(struct sym_record_window) + SYM_WINDOW_MAX];
    };
};

/* An array, because a per-CPU map refuses values this large. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sym_record_scratch);
} sym_scratches SEC(".maps");

/* The verifier checks a global function once, and not at each call. Before Linux 5.12 such a
 * function can't take a pointer, so it takes the CPU's number. The kernel inlines this look-up. */
static __always_inline struct sym_record_scratch *sym_scratch_of(__u32 cpu)
{
    return bpf_map_lookup_elem(&sym_scratches, &cpu);
}

/* The record's bytes from `offset` on, of which the verifier allows SYM_WINDOW_MAX to be used. */
static __always_inline void *sym_scratch_at(struct sym_record_scratch *scratch, __u64 offset)
{
    __asm__ volatile("" : "+r"(offset)); /* keeps the mask where clang knows it to be needless */
    return scratch->bytes + (offset & (SYM_RECORD_MAX - 1));
}

__noinline int sym_append_window_on(__u64 cpu, __u64 address, __u64 length)
{
    struct sym_record_scratch *scratch = sym_scratch_of(cpu);
    if (!scratch || length > SYM_WINDOW_MAX)
        return SYM_WINDOW_NO_ROOM;
    __u64 start = scratch->record.length;
    __u64 end = start + sizeof(struct sym_record_window) + ((length + 7) & ~7ULL);
    if (end > SYM_RECORD_MAX || scratch->record.window_count == 0xffff)
        return SYM_WINDOW_NO_ROOM;

    struct sym_record_window *window = sym_scratch_at(scratch, start);
    if (bpf_probe_read_user(window + 1, length, (const void *)address))
        return SYM_WINDOW_UNREADABLE;
    *window = (struct sym_record_window){.address = address, .length = length};
    scratch->record.length = end;
    scratch->record.window_count++;
    return start + sizeof *window;
}

/* Copies user memory into a new window. Returns the offset of its bytes, which is a multiple of 8,
 * or SYM_WINDOW_UNREADABLE or SYM_WINDOW_NO_ROOM, and then the record is as it was. */
static __always_inline int sym_append_window(struct sym_record_scratch *scratch, __u64 address,
                                             __u64 length)
{
    return scratch ? sym_append_window_on(scratch->cpu, address, length) : SYM_WINDOW_NO_ROOM;
}

/* sym_scratch_rewind() takes back the windows that were added since sym_scratch_mark(). */
static __always_inline __u64 sym_scratch_mark(const struct sym_record_scratch *scratch)
{
    return (__u64)scratch->record.window_count << 32 | scratch->record.length;
}

static __always_inline void sym_scratch_rewind(struct sym_record_scratch *scratch, __u64 mark)
{
    scratch->record.window_count = mark >> 32;
    scratch->record.length = (__u32)mark;
}

#endif
