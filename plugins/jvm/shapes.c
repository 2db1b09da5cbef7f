#include "shapes.h"

#include "jvm.h"

#define MAX_ANALYSED (1U << 17) /* on each side of the pc */
/* An epilogue pops the frame pointer, polls for a safepoint and returns, within this many bytes. */
#define EPILOGUE_REACH 24
#define OSR_PROLOGUE_REACH 24

enum opcode { POP_RBP = 0x5d, RET = 0xc3, LEAVE = 0xc9, JMP = 0xe9 };

struct sym_code_rule shape_of_height(uint64_t bytes)
{
    return (struct sym_code_rule){SYM_RULE_SP, (int32_t)bytes, -8, bytes >= 16 ? -16 : 0};
}

struct sym_code_rule shape_of_frame_pointer(void)
{
    return (struct sym_code_rule){SYM_RULE_FP, 16, -8, -16};
}

struct sym_code_rule shape_by_analysis(struct jvm *jvm, uint64_t begin, uint64_t end,
                                       uint64_t entry, uint64_t pc, bool exact)
{
    struct sym_code_rule rule = {0};
    if (pc < begin || pc > end || begin == end)
        return rule;
    begin = pc - SYM_MIN(pc - begin, MAX_ANALYSED);
    end = pc + SYM_MIN(end - pc, MAX_ANALYSED);
    struct sym_reader reader = jvm_reader(jvm);
    void *bytes = malloc(end - begin);
    struct sym_code code = {sizeof code, bytes, end - begin, begin, entry, SYM_ARCH_X86_64, !exact};
    int error = bytes ? SYM_EFAULT : SYM_ENOMEM;
    if (bytes && sym_read_bytes(&reader, begin, bytes, code.length))
        error = jvm->target.host->analyze_code(&code, pc, &rule);
    free(bytes);
    if (error == SYM_ENOMEM)
        jvm->error = error;
    return error ? (struct sym_code_rule){0} : rule;
}

static bool in_epilogue(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                        struct sym_code_rule *rule)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint8_t bytes[2 * EPILOGUE_REACH] = {0}, *here = bytes + EPILOGUE_REACH;
    size_t ahead = SYM_MIN(blob->code_end - pc, EPILOGUE_REACH);
    sym_read_bytes(&reader, pc - EPILOGUE_REACH, bytes, EPILOGUE_REACH + ahead);
    /* C2 passes an exception on by a jump, after `add rsp, n` and `pop rbp`. */
    const uint8_t *pop = here - (here[0] == JMP);
    if (pop[0] == POP_RBP && pop[1] == JMP && (pop[-2] == 0xc4 || pop[-5] == 0xc4)) {
        *rule = shape_of_height(pop == here ? 16 : 8);
        return true;
    }
    if (!memchr(here, RET, ahead) ||
        (!memchr(bytes, POP_RBP, EPILOGUE_REACH + 1) && !memchr(bytes, LEAVE, EPILOGUE_REACH + 1)))
        return false;
    /* With its entry out of sight, the analysis can only follow the code to the return. */
    *rule = shape_by_analysis(jvm, pc, pc + ahead, blob->entry, pc, true);
    return rule->cfa_register == SYM_X86_RSP && (uint64_t)rule->cfa_offset < blob->frame_size;
}

/* mov rbx, method; jmp adapter */
static bool in_call_stub(const struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
    static const uint16_t load_rbx = 0xbb48;
    static const uint64_t load_length = 10;
    struct sym_reader reader = jvm_reader(jvm);
    if (pc < blob->stubs)
        return false;
    bool at_jump = sym_read_number(&reader, pc, 1) == JMP;
    return sym_read_number(&reader, at_jump ? pc - load_length : pc, 2) == load_rbx;
}

enum method_part shape_in_method(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                 struct sym_code_rule *rule)
{
    if (pc <= blob->entry || !blob->frame_size) {
        *rule = shape_of_height(8);
        return PART_PROLOGUE;
    }
    if (in_call_stub(jvm, blob, pc)) {
        *rule = shape_of_height(8);
        return PART_CALL_STUB;
    }
    if (blob->osr_entry > blob->entry && pc - blob->osr_entry < OSR_PROLOGUE_REACH) {
        *rule = shape_by_analysis(jvm, blob->osr_entry, pc + 16, blob->osr_entry, pc, true);
        if (rule->cfa_offset)
            return PART_PROLOGUE;
    }
    if (pc < blob->frame_complete) {
        *rule = shape_by_analysis(jvm, blob->entry, pc + 16, blob->entry, pc, true);
        return PART_PROLOGUE;
    }
    if (in_epilogue(jvm, blob, pc, rule))
        return PART_EPILOGUE;
    *rule = shape_of_height(blob->frame_size);
    return PART_BODY;
}
