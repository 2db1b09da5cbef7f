/* Instructions, reduced to what they do to control flow and to pointers into the stack. */
#ifndef ARCH_DECODE_H
#define ARCH_DECODE_H

#include "arch/machine.h"

#include <capstone.h>
#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/plugin.h>

enum flow {
    FLOW_NEXT,
    FLOW_CALL,      /* of `target`, if that isn't 0 */
    FLOW_BRANCH,    /* to `target`, or on */
    FLOW_JUMP,      /* to `target` */
    FLOW_COMPUTED,  /* a switch or a tail call */
    FLOW_TAIL_CALL, /* through a linkage table */
    FLOW_RETURN,
    FLOW_STOP, /* a trap, or bytes that can't be decoded */
};

enum effect_kind {
    EFFECT_COPY,     /* subject = base + offset */
    EFFECT_CONSTANT, /* subject = offset */
    EFFECT_LOAD,     /* subject = the word at base + offset */
    EFFECT_STORE,    /* the word at base + offset = subject */
    EFFECT_ADD,      /* subject += base */
    EFFECT_SUBTRACT, /* subject -= base */
};

/* Stands for an immediate, or a register that isn't tracked. Its value is never known. */
#define NO_REGISTER 32

struct effect {
    uint8_t kind, subject, base;
    int32_t offset;
};

struct instruction {
    uint64_t target;
    uint64_t clobbered; /* registers that it changes in some other way, after the effects */
    struct effect effects[3];
    uint8_t effect_count;
    uint8_t length; /* never 0 */
    uint8_t flow;
    bool padding;

    /* Notes of the search that last came by. */
    uint32_t search, calls_before;
    int32_t height;
};

/* Decodes each instruction of some code once. */
struct decoder {
    const struct sym_code *code;
    const struct machine *machine;
    csh capstone;
    cs_insn *scratch;
    struct sym_map decoded; /* by address */
    struct sym_arena arena;
    int error;
};

/* On failure there is nothing to release. */
int decoder_init(struct decoder *decoder, const struct sym_code *code);
void decoder_deinit(struct decoder *decoder);
/* NULL outside the code, after too many instructions, and when memory ran out, which sets `error`.
 */
struct instruction *decoder_at(struct decoder *decoder, uint64_t address);

/* ---- For the decoders of each machine ---- */

/* Capstone's reading of the instruction, or NULL. */
const cs_insn *decoder_disassemble(struct decoder *decoder, uint64_t address);
void decode_x86(struct decoder *decoder, uint64_t address, struct instruction *instruction);
void decode_arm64(struct decoder *decoder, uint64_t address, struct instruction *instruction);
bool x86_ends_in_call(const uint8_t *bytes, size_t length);
bool arm64_ends_in_call(const uint8_t *bytes, size_t length);

static inline void add_effect(struct instruction *instruction, enum effect_kind kind,
                              unsigned subject, unsigned base, int64_t offset)
{
    if (offset != (int32_t)offset) {
        kind = kind == EFFECT_CONSTANT ? EFFECT_COPY : kind;
        base = NO_REGISTER;
    }
    instruction->effects[instruction->effect_count++] =
        (struct effect){kind, (uint8_t)subject, (uint8_t)base, (int32_t)offset};
}

#endif
