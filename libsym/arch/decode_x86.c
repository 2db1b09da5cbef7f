#include "arch/decode.h"

#include <libsym/kit/vector.h>

#define SP SYM_X86_RSP
#define FP SYM_X86_RBP

/* Each register's names, the widest first, in the order of DWARF's numbers. */
static const uint16_t names[][4] = {
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

static unsigned number_of(unsigned name, size_t widths)
{
    for (unsigned number = 0; number < SYM_COUNT(names); number++)
        for (size_t width = 0; width < widths; width++)
            if (names[number][width] == name)
                return number;
    return NO_REGISTER;
}

static unsigned whole_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? number_of(operand->reg, 1) : NO_REGISTER;
}

static unsigned base_register(const cs_x86_op *operand)
{
    if (operand->type != X86_OP_MEM || operand->mem.index || operand->mem.segment)
        return NO_REGISTER;
    return number_of(operand->mem.base, 1);
}

/* The bytes from a ModRM byte to the end of the displacement, or 0 if they are cut short. */
static size_t modrm_length(const uint8_t *bytes, size_t left)
{
    if (!left)
        return 0;
    unsigned mode = bytes[0] >> 6, base = bytes[0] & 7;
    size_t length = 1;
    if (mode != 3 && base == 4) {
        if (left < 2)
            return 0;
        base = bytes[length++] & 7;
    }
    length += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return length <= left ? length : 0;
}

/* Capstone 4 knows only part of AVX-512. No such instruction moves the stack or branches, so its
 * length is all that matters. 0 if this isn't a VEX or EVEX instruction. */
static size_t vector_length(const uint8_t *bytes, size_t left)
{
    size_t prefix = bytes[0] == 0x62 ? 4 : bytes[0] == 0xc4 ? 3 : bytes[0] == 0xc5 ? 2 : 0;
    if (!prefix || left <= prefix)
        return 0;
    unsigned map = prefix == 2 ? 1 : bytes[1] & 7, opcode = bytes[prefix];
    size_t operands = modrm_length(bytes + prefix + 1, left - prefix - 1);
    bool immediate =
        map == 3 ||
        (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || (opcode >= 0xc2 && opcode <= 0xc6)));
    return operands ? prefix + 1 + operands + immediate : 0;
}

static bool decode_flow(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *operand = decoded->detail->x86.operands;
    switch (decoded->id) {
    case X86_INS_CALL:
        instruction->flow = FLOW_CALL;
        instruction->target = operand->type == X86_OP_IMM ? (uint64_t)operand->imm : 0;
        /* Code calls the next instruction to learn its own address. */
        if (instruction->target == decoded->address + decoded->size) {
            instruction->flow = FLOW_NEXT;
            add_effect(instruction, EFFECT_COPY, SP, SP, -8);
        }
        return true;
    case X86_INS_RET:
        instruction->flow = FLOW_RETURN;
        return true;
    case X86_INS_JMP:
        instruction->target = (uint64_t)operand->imm;
        if (operand->type == X86_OP_IMM)
            instruction->flow = FLOW_JUMP;
        else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            instruction->flow = FLOW_TAIL_CALL;
        else
            instruction->flow = FLOW_COMPUTED;
        return true;
    case X86_INS_INT3:
        instruction->padding = true;
        instruction->flow = FLOW_STOP;
        return true;
    case X86_INS_HLT:
    case X86_INS_UD0:
    case X86_INS_UD2:
#if CS_API_MAJOR >= 5
    case X86_INS_UD1:
#else
    case X86_INS_UD2B:
#endif
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRETQ:
        instruction->flow = FLOW_STOP;
        return true;
    default:
        break;
    }
    for (size_t i = 0; i < decoded->detail->groups_count; i++) {
        uint8_t group = decoded->detail->groups[i];
        if (group == X86_GRP_JUMP || group == X86_GRP_BRANCH_RELATIVE) {
            instruction->flow = FLOW_BRANCH;
            instruction->target = (uint64_t)operand->imm;
            return true;
        }
    }
    return false;
}

static bool decode_move(const cs_x86_op *to, const cs_x86_op *from, struct instruction *instruction)
{
    if (to->type == X86_OP_MEM)
        add_effect(instruction, EFFECT_STORE, whole_register(from), base_register(to),
                   to->mem.disp);
    else if (whole_register(to) == NO_REGISTER)
        return false;
    else if (from->type == X86_OP_MEM)
        add_effect(instruction, EFFECT_LOAD, whole_register(to), base_register(from),
                   from->mem.disp);
    else if (from->type == X86_OP_IMM)
        add_effect(instruction, EFFECT_CONSTANT, whole_register(to), NO_REGISTER, from->imm);
    else
        add_effect(instruction, EFFECT_COPY, whole_register(to), whole_register(from), 0);
    return true;
}

static bool decode_effects(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *first = &decoded->detail->x86.operands[0], *second = first + 1;
    unsigned subject = decoded->detail->x86.op_count ? whole_register(first) : NO_REGISTER;
    bool adds = decoded->id == X86_INS_ADD;
    switch (decoded->id) {
    case X86_INS_NOP:
        instruction->padding = true;
        return true;
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
        add_effect(instruction, EFFECT_STORE, subject, SP, -8);
        add_effect(instruction, EFFECT_COPY, SP, SP, -8);
        return true;
    case X86_INS_LEAVE:
        add_effect(instruction, EFFECT_COPY, SP, FP, 8);
        add_effect(instruction, EFFECT_LOAD, FP, FP, 0);
        return true;
    case X86_INS_POP:
    case X86_INS_POPFQ:
        add_effect(instruction, EFFECT_LOAD, subject, SP, 0);
        if (subject != SP)
            add_effect(instruction, EFFECT_COPY, SP, SP, 8);
        return true;
    case X86_INS_ENTER:
        instruction->clobbered = register_bit(SP) | register_bit(FP);
        return true;
    case X86_INS_MOV:
        return decode_move(first, second, instruction);
    case X86_INS_LEA:
        if (subject != NO_REGISTER)
            add_effect(instruction, EFFECT_COPY, subject, base_register(second), second->mem.disp);
        return subject != NO_REGISTER;
    case X86_INS_ADD:
    case X86_INS_SUB:
        if (subject != NO_REGISTER && second->type == X86_OP_IMM)
            add_effect(instruction, EFFECT_COPY, subject, subject,
                       adds ? (int32_t)second->imm : -(int64_t)(int32_t)second->imm);
        else if (subject != NO_REGISTER)
            add_effect(instruction, adds ? EFFECT_ADD : EFFECT_SUBTRACT, subject,
                       whole_register(second), 0);
        return subject != NO_REGISTER;
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_BT:
        return true;
    default:
        return false;
    }
}

/* Capstone's access flags have holes, so a first operand always counts as written. */
static uint64_t written_registers(const cs_detail *detail)
{
    uint64_t written = 0;
    for (size_t i = 0; i < detail->regs_write_count; i++)
        written |= register_bit(number_of(detail->regs_write[i], SYM_COUNT(*names)));
    for (size_t i = 0; i < detail->x86.op_count; i++) {
        const cs_x86_op *operand = &detail->x86.operands[i];
        if (operand->type == X86_OP_REG && (i == 0 || (operand->access & CS_AC_WRITE)))
            written |= register_bit(number_of(operand->reg, SYM_COUNT(*names)));
    }
    return written;
}

void decode_x86(struct decoder *decoder, uint64_t address, struct instruction *instruction)
{
    uint64_t offset = address - decoder->code->address;
    const uint8_t *bytes = (const uint8_t *)decoder->code->bytes + offset;
    const cs_insn *decoded = bytes[0] == 0x62 ? NULL : decoder_disassemble(decoder, address);
    if (!decoded) {
        size_t length = vector_length(bytes, decoder->code->length - offset);
        instruction->length = length ? (uint8_t)length : 1;
        instruction->flow = length ? FLOW_NEXT : FLOW_STOP;
        return;
    }
    instruction->length = (uint8_t)decoded->size;
    if (decoded->size == 2 && !bytes[0] && !bytes[1]) {
        /* Zeros are an addition that no compiler emits. */
        instruction->flow = FLOW_STOP;
        instruction->padding = true;
    } else if (!decode_flow(decoded, instruction) && !decode_effects(decoded, instruction)) {
        instruction->clobbered = written_registers(decoded->detail);
    }
}

bool x86_ends_in_call(const uint8_t *bytes, size_t length)
{
    if (length >= 5 && bytes[length - 5] == 0xe8)
        return true;
    /* An indirect call is 0xff, with 2 in the middle field of its ModRM byte. */
    for (size_t size = 2; size <= 7 && size <= length; size++) {
        const uint8_t *call = bytes + length - size;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            modrm_length(call + 1, size - 1) == size - 1)
            return true;
    }
    return false;
}
