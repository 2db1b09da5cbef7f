/* What is read of Lua's private structures, on a 64-bit machine. Pointers are the target's. */
#ifndef LUA_LAYOUT_H
#define LUA_LAYOUT_H

#include <stdint.h>

enum tag { TAG_SHORT_STRING = 4, TAG_STATE = 8, TAG_PROTO = 10, TAG_LONG_STRING = 20 };

enum value_tag { VALUE_SHORT_STRING = 0x44, VALUE_CLOSURE = 0x46 };

enum call_flags {
    CALL_C = 1 << 1,
    CALL_FRESH = 1 << 2,      /* luaV_execute was called for it, and returns when it does */
    CALL_IN_HOOK = 1 << 3,    /* its callee is a hook */
    CALL_TAIL = 1 << 5,       /* it has replaced the function that its caller called */
    CALL_FINALIZING = 1 << 7, /* its callee is a finalizer */
};

struct call_info {
    uint64_t function; /* a struct value */
    uint64_t top, previous, next;
    uint64_t saved_pc; /* just past the instruction that last called anything */
    uint8_t unread[22];
    uint16_t flags;
};

struct lua_state {
    uint64_t next_object;
    uint8_t tag, marked, status; /* a status of 0: neither suspended nor dead */
    uint8_t unread[21];
    uint64_t call; /* the innermost */
    uint64_t unread_pointers[6];
    uint64_t error_jump; /* on the machine's stack, during a protected call or a resume */
    struct call_info base_call;
};

struct value {
    uint64_t pointer;
    uint8_t tag, unread[7];
};

#define CLOSURE_PROTO 24 /* an offset */

/* What the compiler made of a function. */
struct proto {
    uint64_t next_object;
    uint8_t tag, unread[7];
    uint32_t upvalue_count, constant_count, code_count, delta_count;
    uint32_t child_count, local_count, absolute_count, first_line;
    uint32_t last_line, padding;
    uint64_t constants, code, children, upvalues, deltas, absolutes, locals, source;
};

/* The words of a proto that never change: all but the collector's two. */
#define PROTO_IDENTITY (~UINT64_C(3))

/* An instruction's line is a signed byte to add to the previous one's, or with this, absolute. */
#define DELTA_ABSOLUTE (-128)

struct absolute_line {
    uint32_t pc, line;
};

struct local {
    uint64_t name;
    uint32_t start_pc, end_pc;
};

#define UPVALUE_SIZE 16 /* it begins with its name */

/* The characters follow. */
struct string {
    uint64_t next_object;
    uint8_t tag, marked, extra, short_length;
    uint32_t hash;
    uint64_t long_length;
};

enum opcode {
    OP_MOVE = 0,
    OP_GETUPVAL = 9,
    OP_GETTABUP = 11,
    OP_GETFIELD = 14,
    OP_SELF = 20,
    OP_JMP = 56,
    OP_CALL = 68,
    OP_TAILCALL = 69,
    OP_TFORPREP = 75,
    OP_EXTRAARG = 82,
    OPCODE_COUNT
};

#define OPCODE(instruction) ((instruction)&0x7f)
#define ARG_A(instruction) ((instruction) >> 7 & 0xff)
#define ARG_K(instruction) ((instruction) >> 15 & 1)
#define ARG_B(instruction) ((instruction) >> 16 & 0xff)
#define ARG_C(instruction) ((instruction) >> 24)
#define ARG_BX(instruction) ((instruction) >> 15)
#define ARG_JUMP(instruction) (((instruction) >> 7) - 0xffffff)

#endif
