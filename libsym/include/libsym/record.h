/* The record that capture.bpf.h makes of one sample, and sym_capture_decode() reads:
 *
 *   struct sym_record
 *   __u64 kernel_chain[kernel_count]
 *   window_count times: struct sym_record_window, then its bytes, padded to a multiple of 8
 *
 * The first window is the stack's. A thread with no user mode has no `known` register.
 */
#ifndef LIBSYM_RECORD_H
#define LIBSYM_RECORD_H

#ifndef __VMLINUX_H__
#include <linux/types.h>
#endif

#define SYM_RECORD_FORMAT 1
#ifndef SYM_RECORD_MAX
#define SYM_RECORD_MAX (512U << 10) /* bytes in a record; a power of two */
#endif

/* These equal the sample flags of the same names. */
#define SYM_RECORD_PLAN_RAN (1U << 2)
#define SYM_RECORD_PLAN_TRUNCATED (1U << 3)

/* A runtime may keep a large buffer on a thread's stack, whose untouched pages each cost a fault to
 * copy. Its plan can remember the buffer's start under this key, and its end under the next. The
 * thread's later samples leave the buffer out. The ID is SYM_PLAN_THREAD_ID. */
#define SYM_STACK_HOLE_KEY(thread_id) ((1ULL << 62) + 2 * (__u64)(thread_id))

struct sym_record {
    __u32 format; /* SYM_RECORD_FORMAT */
    __u32 length; /* of the whole record */
    __u32 pid, tid;
    __u32 flags;
    __u16 kernel_count, window_count;
    __u64 time_ns;
    __u64 thread_pointer;
    __u64 known; /* with `registers`, as struct sym_registers */
    __u64 registers[33];
    __u64 user[4]; /* the sampler's own */
};

struct sym_record_window {
    __u64 address;
    __u32 length;
    __u32 reserved;
};

#endif
