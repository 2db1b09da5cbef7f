/* The buffer in which an eBPF program builds one record (record.h), and the way to add a window of
 * the current task's memory to it. Include capture.bpf.h rather than this. */
#ifndef LIBSYM_SCRATCH_BPF_H
#define LIBSYM_SCRATCH_BPF_H

#include <libsym/record.h>

#include <bpf/bpf_helpers.h>

#define SYM_WINDOW_MAX (64U << 10) /* the most that one call copies */
#define SYM_WINDOW_UNREADABLE (-1)
#define SYM_WINDOW_NO_ROOM (-2)

struct sym_record_scratch {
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

/* The record's bytes from `offset` on, of which the verifier allows SYM_WINDOW_MAX to be used. */
static __always_inline void *sym_scratch_at(struct sym_record_scratch *scratch, __u64 offset)
{
    __asm__ volatile("" : "+r"(offset)); /* keeps the mask where clang knows it to be needless */
    return scratch->bytes + (offset & (SYM_RECORD_MAX - 1));
}

/* Copies user memory into a new window. Returns the offset of its bytes, which is a multiple of 8,
 * or SYM_WINDOW_UNREADABLE or SYM_WINDOW_NO_ROOM, and then the record is as it was. This function
 * is global so that the verifier checks it once, and not at each call. */
__noinline int sym_append_window(struct sym_record_scratch *scratch, __u64 address, __u64 length)
{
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
