/* Compiled frames and adapters on x86-64, at instructions that the VM does not describe. */
#include "jvm.h"

/* An epilogue pops the frame pointer, polls for a safepoint and returns, within this many bytes. */
#define EPILOGUE_REACH 24
#define OSR_PROLOGUE_REACH 24

enum opcode { POP_RBP = 0x5d, RET = 0xc3, LEAVE = 0xc9, JMP = 0xe9 };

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

enum method_part x86_shape_in_method(struct jvm *jvm, const struct blob *blob, uint64_t pc,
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
        if (shape_is_known(*rule))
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

/* An adapter holds the return address on the top of the stack or in rax. One that leads into the
 * interpreter has the caller's stack pointer in r13, or just below it while it patches the call. */
bool x86_leave_adapter(struct walker *walker)
{
    const struct sym_step_frame *frame = &walker->frame;
    uint64_t rax = walker->exact ? walker_register(walker, SYM_X86_RAX) : 0;
    uint64_t r13 = walker_register(walker, SYM_X86_R13), on_top = 0, at_r13 = 0;
    struct walker trial = *walker;
    if (walker->exact)
        walker_read(&trial, frame->sp, &on_top);
    walker_read(&trial, r13, &at_r13);
    const struct sym_step_frame candidates[] = {
        {on_top, frame->sp + 8, frame->fp}, {on_top, r13, frame->fp},
        {rax, frame->sp, frame->fp},        {rax, r13, frame->fp},
        {at_r13, r13 + 8, frame->fp},
    };
    for (size_t i = 0; i < SYM_COUNT(candidates); i++) {
        walker->caller = candidates[i];
        if (walker->caller.sp - frame->sp < MAX_STACK_ARGUMENTS &&
            frame_is_sound(&trial, walker->caller, true, GUESS_PROOF))
            return true;
    }
    return false;
}
