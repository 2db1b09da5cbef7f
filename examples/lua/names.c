/* Naming a callee by the instruction that loaded it. */
#include "functions.h"

#define LOCALS_MAX 32768

static bool read_name(const struct runtime *runtime, uint64_t string, char *name)
{
    size_t length;
    return read_string(runtime, string, name, &length) && length;
}

/* The locals that are in scope at a pc occupy the first registers, in order. */
static bool name_local(const struct runtime *runtime, const struct proto *proto, uint32_t number,
                       uint32_t pc, char *name)
{
    for (uint64_t i = 0; i < SYM_MIN(proto->local_count, LOCALS_MAX); i++) {
        struct local local;
        if (!read_stable(runtime, proto->locals + i * sizeof local, &local, sizeof local) ||
            local.start_pc > pc)
            return false;
        if (pc < local.end_pc && !number--)
            return read_name(runtime, local.name, name);
    }
    return false;
}

static bool name_upvalue(const struct runtime *runtime, const struct proto *proto, uint64_t number,
                         char *name)
{
    uint64_t string;
    return number < proto->upvalue_count &&
           read_stable(runtime, proto->upvalues + number * UPVALUE_SIZE, &string, sizeof string) &&
           read_name(runtime, string, name);
}

static bool name_constant(const struct runtime *runtime, const struct proto *proto, uint64_t number,
                          char *name)
{
    struct value value;
    return number < proto->constant_count &&
           read_stable(runtime, proto->constants + number * sizeof value, &value, sizeof value) &&
           value.tag == VALUE_SHORT_STRING && read_name(runtime, value.pointer, name);
}

/* The arguments go to higher registers, so the last instruction before a call that has the callee's
 * register as its first operand is the one that loaded it. False if a jump may have skipped that
 * one, as in `(a or b)()`. */
static bool find_load(const uint32_t *code, uint32_t call, uint32_t *load)
{
    uint32_t pc = call;
    do {
        if (!pc--)
            return false;
    } while (OPCODE(code[pc]) == OP_JMP || OPCODE(code[pc]) == OP_EXTRAARG ||
             ARG_A(code[pc]) != ARG_A(code[call]));
    for (uint32_t from = 0; from < pc; from++) {
        uint32_t target = from + 1 + ARG_JUMP(code[from]);
        if (OPCODE(code[from]) == OP_JMP && target > pc && target <= call)
            return false;
    }
    *load = pc;
    return true;
}

bool name_of_callee(const struct runtime *runtime, const struct function *caller, uint32_t pc,
                    char name[STRING_MAX + 1])
{
    const struct proto *proto = &caller->proto;
    uint32_t opcode = OPCODE(caller->code[pc]), load;
    if ((opcode != OP_CALL && opcode != OP_TAILCALL) || !find_load(caller->code, pc, &load))
        return false;
    uint32_t instruction = caller->code[load];
    switch (OPCODE(instruction)) {
    case OP_MOVE:
        return name_local(runtime, proto, ARG_B(instruction), load, name);
    case OP_GETUPVAL:
        return name_upvalue(runtime, proto, ARG_B(instruction), name);
    case OP_SELF:
        return ARG_K(instruction) && name_constant(runtime, proto, ARG_C(instruction), name);
    case OP_GETTABUP:
    case OP_GETFIELD:
        return name_constant(runtime, proto, ARG_C(instruction), name);
    default:
        return false;
    }
}
