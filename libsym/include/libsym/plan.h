/* A capture plan: which of a process's bytes an eBPF sampler copies at the interrupt.
 *
 * A plan is a short program for a register machine that knows no runtime. It follows pointers in
 * the sampled process and adds windows to the sample, which the plugin's walker then reads as if
 * the thread were still stopped. A plugin writes it (kit/planner.h helps), a profiler passes it on
 * unread, and plan.bpf.h runs it. No plan can harm the target or the kernel: it only reads, and it
 * is cut off, though not before SYM_PLAN_STEPS operations.
 *
 * Names are too long to copy with every sample, and may be freed before they can be read later. So
 * a plan digests them, notes the digest in the sample, and keeps the bytes only if it does not
 * recall that digest. It may forget at any time, and a profiler may drop a sample, so the walker
 * must be ready both for bytes that it has and for a digest that it lacks.
 *
 * The plans of a process's runtimes run one after another, and share the notes' numbers and the
 * keys of what is remembered. So derive both from an address that the runtime owns.
 */
#ifndef LIBSYM_PLAN_H
#define LIBSYM_PLAN_H

#ifndef __VMLINUX_H__
#include <linux/types.h>
#endif

#define SYM_PLAN_FORMAT 1
#define SYM_PLAN_OPS 512 /* of all of a process's runtimes together */
#define SYM_PLAN_STEPS 32768
#define SYM_PLAN_DIGEST_MAX 1024 /* bytes of one window that count in a digest */

/* A note is a window of 8 bytes at an address that no process has. Its number is below 2^59. */
#define SYM_PLAN_NOTE_ADDRESS(number) (1ULL << 63 | (__u64)(number) << 3)

/* Registers have 64 bits. Those from SYM_PLAN_FIRST_FREE on start at zero. */
enum sym_plan_register {
    SYM_PLAN_ZERO, /* never write to it */
    SYM_PLAN_THREAD_POINTER,
    SYM_PLAN_THREAD_ID, /* in the process's own PID namespace */
    SYM_PLAN_STACK_POINTER,
    SYM_PLAN_STACK_END, /* of the stack copy that begins there */
    SYM_PLAN_FIRST_FREE = 8,
    SYM_PLAN_REGISTERS = 32
};

/* `to`, `from` and `with` stand for the contents of the registers that they number. */
enum sym_plan_code {
    SYM_PLAN_STOP,  /* a `value` other than 0 marks the sample SYM_SAMPLE_PLAN_TRUNCATED */
    SYM_PLAN_ADD,   /* to = from + with * offset + value */
    SYM_PLAN_LOAD,  /* to = (the target's word at from + offset) & value; jumps if unreadable */
    SYM_PLAN_COPY,  /* adds a window of `value` bytes at from + offset; jumps if unreadable. If
                     * `with` numbers a register but SYM_PLAN_ZERO, the length is at most that. */
    SYM_PLAN_FIELD, /* to = (the word at `offset` in the latest copy) & value */

    SYM_PLAN_IF_EQUAL,     /* jumps if from == with + value */
    SYM_PLAN_IF_NOT_EQUAL, /* jumps if from != with + value */
    SYM_PLAN_IF_ABOVE,     /* jumps if from > with + value, unsigned */

    SYM_PLAN_MARK,   /* to = how far the sample has got */
    SYM_PLAN_REWIND, /* takes back the windows that were added since the mark in `from` */

    SYM_PLAN_DIGEST,   /* to = sym_plan_digest(from, the latest copy, its length, value) */
    SYM_PLAN_NOTE,     /* adds the note numbered `from`, which holds `with` */
    SYM_PLAN_REMEMBER, /* keeps `with` under the key `from`, for this process's later samples */
    SYM_PLAN_RECALL,   /* to = what is kept under the key `from`; jumps if nothing is */

    SYM_PLAN_REGISTER, /* to = the thread's register (enum sym_register) numbered from + value;
                        * jumps past the last. One that the machine lacks is 0. */
    SYM_PLAN_NEXT, /* the host's: as SYM_PLAN_STOP, but then clears the free registers and jumps,
                    * to the next runtime's plan */
};

struct sym_plan_op {
    __u8 code; /* enum sym_plan_code */
    __u8 to, from, with;
    __u16 jump; /* the index of an operation */
    __s16 offset;
    __u64 value;
};

struct sym_plan {
    __u32 format; /* SYM_PLAN_FORMAT; a runner ignores a plan of any other */
    __u32 op_count;
    struct sym_plan_op ops[SYM_PLAN_OPS];
};

static __inline__ __attribute__((always_inline)) __u64 sym_plan_mix(__u64 digest, __u64 word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15ULL;
    return digest ^ digest >> 32;
}

/* Digests `length` bytes, which are padded to whole words with anything. Word N counts if bit N of
 * `chosen` is set, and the top bit stands for all later words too. */
static __inline__ __attribute__((always_inline)) __u64
sym_plan_digest(__u64 digest, const __u64 *words, __u64 length, __u64 chosen)
{
    __u64 whole = length / 8, i;
    for (i = 0; i < SYM_PLAN_DIGEST_MAX / 8 && i < whole; i++) {
        if (chosen & 1)
            digest = sym_plan_mix(digest + 1, words[i]);
        chosen = (__u64)((__s64)chosen >> 1);
    }
    if (i < SYM_PLAN_DIGEST_MAX / 8 && length % 8 && chosen & 1)
        digest = sym_plan_mix(digest + 1, words[i] & ((1ULL << length % 8 * 8) - 1));
    return digest;
}

#endif
