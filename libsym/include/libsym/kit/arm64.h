/* The few arm64 instructions that plugins look for in a runtime's code. Each is one little-endian
 * word. Registers go by their numbers, and 31 is the stack pointer or zero. */
#ifndef LIBSYM_KIT_ARM64_H
#define LIBSYM_KIT_ARM64_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SYM_A64_RET 0xd65f03c0U
#define SYM_A64_PUSH_RECORD 0xa9bf7bfdU /* stp x29, x30, [sp, #-16]! */
#define SYM_A64_POP_RECORD 0xa8c17bfdU  /* ldp x29, x30, [sp], #16 */
#define SYM_A64_SET_FP 0x910003fdU      /* mov x29, sp */
#define SYM_A64_RESET_SP 0x910003bfU    /* mov sp, x29 */

/* The instruction so many after the one at `code`, or before it. */
static inline uint32_t sym_a64_at(const void *code, ptrdiff_t index)
{
    uint32_t word;
    memcpy(&word, (const char *)code + 4 * index, sizeof word);
    return word;
}

static inline int64_t sym_a64_signed(uint32_t word, unsigned shift, unsigned width)
{
    return (int32_t)(word << (32 - shift - width)) >> (32 - width);
}

static inline bool sym_a64_is_b(uint32_t word)
{
    return (word & 0xfc000000) == 0x14000000;
}

static inline bool sym_a64_is_bl(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000;
}

static inline bool sym_a64_is_br(uint32_t word)
{
    return (word & 0xfffffc1f) == 0xd61f0000;
}

static inline bool sym_a64_is_blr(uint32_t word)
{
    return (word & 0xfffffc1f) == 0xd63f0000;
}

/* Whether the next instruction can be reached only by a jump. */
static inline bool sym_a64_ends_block(uint32_t word)
{
    return sym_a64_is_b(word) || sym_a64_is_br(word) || word == SYM_A64_RET;
}

/* Of a b or a bl. */
static inline uint64_t sym_a64_target(uint64_t address, uint32_t word)
{
    return address + (uint64_t)(4 * sym_a64_signed(word, 0, 26));
}

/* An ldp or stp of two whole registers at the stack pointer. */
static inline bool sym_a64_is_stack_pair(uint32_t word)
{
    return (word & 0xfe0003e0) == 0xa80003e0;
}

/* Such a pair, of x29 and x30. */
static inline bool sym_a64_stores_record(uint32_t word)
{
    return sym_a64_is_stack_pair(word) && (word & 0x407c1f) == 0x00781d;
}

static inline bool sym_a64_loads_record(uint32_t word)
{
    return sym_a64_is_stack_pair(word) && (word & 0x407c1f) == 0x40781d;
}

/* Where such a pair lies, from the stack pointer as it was before. */
static inline int32_t sym_a64_pair_offset(uint32_t word)
{
    return (word >> 23 & 3) == 1 ? 0 : 8 * (int32_t)sym_a64_signed(word, 15, 7);
}

/* The constant that the instruction takes from the stack pointer: negative if it adds one. */
static inline int32_t sym_a64_pushed(uint32_t word)
{
    if ((word & 0xbf8003ff) == 0x910003ff) { /* add or sub sp, sp, #n */
        int32_t size = (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
        return word >> 30 & 1 ? size : -size;
    }
    if (sym_a64_is_stack_pair(word) && word >> 23 & 1)
        return -8 * (int32_t)sym_a64_signed(word, 15, 7);
    return 0;
}

#endif
