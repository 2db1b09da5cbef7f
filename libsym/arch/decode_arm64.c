/* Branches are told from their encodings, because capstone 4 knows none of those that authenticate
 * a pointer. */
#include "arch/decode.h"

#include <libsym/kit/cursor.h>

#define NOP 0xd503201fU

static unsigned whole_register(unsigned name)
{
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return name - ARM64_REG_X0;
    if (name == ARM64_REG_X29)
        return SYM_ARM64_FP;
    if (name == ARM64_REG_X30)
        return SYM_ARM64_LR;
    return name == ARM64_REG_SP ? SYM_ARM64_SP : NO_REGISTER;
}

static unsigned operand_register(const cs_arm64_op *operand)
{
    return operand->type == ARM64_OP_REG ? whole_register(operand->reg) : NO_REGISTER;
}

static uint64_t operand_bit(const cs_arm64_op *operand)
{
    if (operand->type == ARM64_OP_REG && operand->reg >= ARM64_REG_W0 &&
        operand->reg <= ARM64_REG_W30)
        return register_bit(operand->reg - ARM64_REG_W0);
    return register_bit(operand_register(operand));
}

static bool is_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || /* bl */
           (word & 0xfefff000) == 0xd63f0000;   /* blr, blraa, blraaz and their B-key forms */
}

static uint64_t branch_target(uint64_t address, uint32_t word, unsigned shift, unsigned width)
{
    int64_t words = (int32_t)(word << (32 - shift - width)) >> (32 - width);
    return address + (uint64_t)(words * 4);
}

static bool decode_flow(uint64_t address, uint32_t word, struct instruction *instruction)
{
    unsigned through = word >> 5 & 31;
    if (is_call(word)) {
        instruction->flow = FLOW_CALL;
    } else if ((word & 0xfc000000) == 0x14000000) { /* b */
        instruction->flow = FLOW_JUMP;
        instruction->target = branch_target(address, word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        instruction->flow = FLOW_BRANCH; /* b.cond, cbz, cbnz */
        instruction->target = branch_target(address, word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        instruction->flow = FLOW_BRANCH;
        instruction->target = branch_target(address, word, 5, 14);
    } else if (word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff) { /* ret, retaa, retab */
        instruction->flow = FLOW_RETURN;
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br; a linkage table's goes through x17 */
        instruction->flow = through == 17 ? FLOW_TAIL_CALL : FLOW_COMPUTED;
    } else if (word >> 16 == 0 || (word & 0xff80001f) == 0xd4000000) { /* udf, brk, hlt */
        instruction->flow = FLOW_STOP;
        instruction->padding = word == 0;
    } else {
        return false;
    }
    return true;
}

/* Any load or store: `memory` is the index of its memory operand. */
static void decode_access(const cs_insn *decoded, size_t memory, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *place = &detail->operands[memory];
    unsigned base = whole_register(place->mem.base);
    unsigned id = decoded->id;
    bool loads = id == ARM64_INS_LDR || id == ARM64_INS_LDUR || id == ARM64_INS_LDP;
    bool stores = id == ARM64_INS_STR || id == ARM64_INS_STUR || id == ARM64_INS_STP;

    for (size_t i = 0; i < memory; i++) {
        unsigned subject = operand_register(&detail->operands[i]);
        bool plain = subject != NO_REGISTER && !place->mem.index && i < 2;
        if (plain && (stores || (loads && (subject != base || i + 1 == memory))))
            add_effect(instruction, loads ? EFFECT_LOAD : EFFECT_STORE, subject, base,
                       place->mem.disp + 8 * (int64_t)i);
        else if (decoded->mnemonic[0] != 's')
            instruction->clobbered |= operand_bit(&detail->operands[i]);
    }
    if (memory + 1 == detail->op_count) {
        if (detail->writeback)
            add_effect(instruction, EFFECT_COPY, base, base, place->mem.disp);
    } else if (place[1].type == ARM64_OP_IMM) {
        add_effect(instruction, EFFECT_COPY, base, base, place[1].imm);
    } else {
        instruction->clobbered |= register_bit(base);
    }
}

static int64_t shifted(const cs_arm64_op *operand)
{
    return (int64_t)((uint64_t)operand->imm << (operand->shift.value & 63));
}

static void decode_operation(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *operands = detail->operands;
    unsigned id = decoded->id;
    if (!detail->op_count || id == ARM64_INS_CMP || id == ARM64_INS_CMN || id == ARM64_INS_TST ||
        id == ARM64_INS_CCMP || id == ARM64_INS_CCMN)
        return;

    unsigned subject = operand_register(&operands[0]);
    bool adds = id == ARM64_INS_ADD;
    bool sums = detail->op_count == 3 && (adds || id == ARM64_INS_SUB);
    bool moves = detail->op_count == 2 && (id == ARM64_INS_MOV || id == ARM64_INS_MOVZ);
    if (subject == NO_REGISTER || !(sums || moves)) {
        instruction->clobbered = operand_bit(&operands[0]);
    } else if (moves && operands[1].type == ARM64_OP_IMM) {
        add_effect(instruction, EFFECT_CONSTANT, subject, NO_REGISTER, shifted(&operands[1]));
    } else if (moves) {
        add_effect(instruction, EFFECT_COPY, subject, operand_register(&operands[1]), 0);
    } else if (operands[2].type == ARM64_OP_IMM) {
        add_effect(instruction, EFFECT_COPY, subject, operand_register(&operands[1]),
                   adds ? shifted(&operands[2]) : -shifted(&operands[2]));
    } else {
        bool plain = operand_register(&operands[1]) == subject && !operands[2].shift.value;
        add_effect(instruction, adds ? EFFECT_ADD : EFFECT_SUBTRACT, subject,
                   plain ? operand_register(&operands[2]) : NO_REGISTER, 0);
    }
}

/* An instruction that is newer than capstone. Nearly all write the register in their lowest bits.
 */
static void decode_unknown(uint32_t word, struct instruction *instruction)
{
    bool is_vector = (word & 0x1e000000) == 0x04000000 || (word & 0x0e000000) == 0x0e000000;
    bool adds_vector_length = (word & 0xffa0f800) == 0x04205000; /* addvl, addpl */
    bool accesses_memory = (word & 0x0a000000) == 0x08000000;    /* 31 is the zero register */
    if (adds_vector_length || (!is_vector && !(accesses_memory && (word & 31) == 31)))
        instruction->clobbered = register_bit(word & 31);
}

void decode_arm64(struct decoder *decoder, uint64_t address, struct instruction *instruction)
{
    struct sym_cursor cursor = sym_cursor_of(decoder->code->bytes, decoder->code->length);
    sym_cursor_seek(&cursor, address - decoder->code->address);
    uint32_t word = sym_cursor_u32(&cursor);
    instruction->length = 4;
    instruction->padding = word == NOP;
    bool is_hint = (word & 0xfffff01f) == NOP; /* also paciasp, autiasp and bti */
    if (is_hint || decode_flow(address, word, instruction))
        return;

    const cs_insn *decoded = decoder_disassemble(decoder, address);
    if (!decoded) {
        decode_unknown(word, instruction);
        return;
    }
    for (size_t i = 0; i < decoded->detail->arm64.op_count; i++) {
        if (decoded->detail->arm64.operands[i].type == ARM64_OP_MEM) {
            decode_access(decoded, i, instruction);
            return;
        }
    }
    decode_operation(decoded, instruction);
}

bool arm64_ends_in_call(const uint8_t *bytes, size_t length)
{
    uint32_t word = 0;
    if (length >= sizeof word)
        memcpy(&word, bytes + length - sizeof word, sizeof word);
    return is_call(word);
}
