/* An interpreted frame hangs from x29, except while it is built and just after it is left. There,
 * the return address is in the link register, and the caller's stack pointer in another. */
#include "jvm.h"

#include <libsym/kit/arm64.h>

#define METHOD_REGISTER 12
#define OPERANDS_REGISTER 20 /* takes the caller's stack pointer as a method returns */
#define EXIT_REACH 32        /* instructions from popping the frame to the jump away, at most */
#define MAX_EXIT_DELAY 4     /* and to restoring the stack pointer */

#define SAVE_RECORD 0xa9057bfdU /* stp x29, x30, [sp, #80] */
#define SAVE_SENDER 0xa90403ffU /* stp xzr, xN, [sp, #64] */
#define SECOND_OF_PAIR 0x7c00U

static uint32_t word_at(const struct interpreter *interpreter, uint64_t address)
{
    return sym_a64_at(interpreter->code + (address - interpreter->begin), 0);
}

/* mov sp, xN, or the same with alignment. Returns N, or 0. */
static unsigned restores_sp(uint32_t word)
{
    uint32_t operation = word & ~0x3e0U;
    return operation == 0x9100001f || operation == 0x927cec1f ? word >> 5 & 31 : 0;
}

/* mov xD, xN */
static bool is_move(uint32_t word)
{
    return (word & 0xffe0ffe0) == 0xaa0003e0;
}

void arm64_inspect_entry(const struct interpreter *interpreter, struct codelet *codelet)
{
    for (uint64_t at = codelet->begin; at < codelet->end && !codelet->save_sender; at += 4) {
        uint32_t word = word_at(interpreter, at);
        if (word == SAVE_RECORD)
            codelet->push = at;
        else if (codelet->push && (word & ~SECOND_OF_PAIR) == SAVE_SENDER)
            codelet->save_sender = at;
    }
}

unsigned arm64_sender_register(const struct jvm *jvm)
{
    return jvm->layout.version < 20 ? 13 : 19;
}

/* An interpreted caller may have given its unused stack to the callee, and needs only x29. */
static int finish(struct walker *walker, bool found, uint64_t sender_sp)
{
    walker->caller.sp = SYM_MAX(walker->caller.sp, sender_sp);
    return interpreter_check_caller(walker, found);
}

static int step_entering(struct walker *walker, const struct codelet *codelet)
{
    struct jvm *jvm = walker->jvm;
    const struct method *method = method_at(jvm, walker_register(walker, METHOD_REGISTER));
    int error =
        method ? interpreter_emit_method(walker, method, 0) : interpreter_emit_passage(walker);
    if (error)
        return error;
    struct sym_code_rule rule =
        walker->frame.pc > codelet->push + 4 ? shape_of_frame_pointer() : jvm->machine->no_frame;
    unsigned sender = word_at(&jvm->interpreter, codelet->save_sender) >> 10 & 31;
    return finish(walker, frame_follow(walker, &walker->frame, rule, &walker->caller),
                  walker_register(walker, sender));
}

/* The entries of Math.sin, CRC32.update and the like build no frame. One that calls first restores
 * the stack pointer, and moves the return address to a register that calls preserve. */
static int step_frameless(struct walker *walker, const struct codelet *codelet)
{
    int error = interpreter_emit_passage(walker);
    if (error)
        return error;
    struct jvm *jvm = walker->jvm;
    struct sym_step_frame frame = walker->frame;
    unsigned sender = arm64_sender_register(jvm);
    for (uint64_t at = frame.pc; at > codelet->begin && frame.pc - at < 4 * EXIT_REACH;) {
        uint32_t word = word_at(&jvm->interpreter, at -= 4);
        if (sym_a64_ends_block(word))
            break;
        if (word == SYM_A64_PUSH_RECORD) /* for a collector's barrier */
            return SYM_REASON_INCONSISTENT_RUNTIME;
        if (is_move(word) && (word >> 16 & 31) == SYM_ARM64_LR)
            frame.link = walker_register(walker, word & 31);
        if (restores_sp(word))
            sender = SYM_ARM64_SP;
    }
    return finish(walker, frame_follow(walker, &frame, jvm->machine->no_frame, &walker->caller),
                  walker_register(walker, sender));
}

/* The frame's record is popped, the stack pointer restored, and soon comes a jump. A method returns
 * so, and so does it move to its compiled code or pass an exception on. */
struct exit {
    struct sym_code_rule rule;
    unsigned sender; /* the register that holds the caller's stack pointer */
};

/* Where the stack pointer is restored after the pop at `pop`, or 0 if it is not. */
static uint64_t find_restore(const struct interpreter *interpreter, uint64_t pop)
{
    for (uint64_t at = pop + 4; at <= pop + 4 * MAX_EXIT_DELAY; at += 4)
        if (restores_sp(word_at(interpreter, at)) == OPERANDS_REGISTER)
            return at;
    return 0;
}

static bool find_exit(const struct interpreter *interpreter, const struct codelet *codelet,
                      uint64_t pc, struct exit *exit)
{
    uint64_t pop = pc;
    while (word_at(interpreter, pop) != SYM_A64_POP_RECORD)
        if (pop - codelet->begin < 4 || pc - pop == 4 * EXIT_REACH ||
            sym_a64_ends_block(word_at(interpreter, pop -= 4)))
            return false;
    uint64_t restore = find_restore(interpreter, pop);
    if (!restore)
        return false;
    *exit = (struct exit){pc == pop ? shape_of_height(16) : (struct sym_code_rule){SYM_RULE_SP},
                          pc > restore ? SYM_ARM64_SP : OPERANDS_REGISTER};
    for (uint64_t at = pc; at < restore; at += 4) {
        uint32_t word = word_at(interpreter, at);
        if (is_move(word) && (word & 31) == OPERANDS_REGISTER)
            exit->sender = word >> 16 & 31;
    }
    /* The search for an exception's handler is called with the link register pushed first. */
    for (uint64_t at = restore; at < pc; at += 4) {
        exit->rule.cfa_offset += sym_a64_pushed(word_at(interpreter, at));
        exit->rule.return_offset = exit->rule.cfa_offset ? -8 : 0;
    }
    return true;
}

int arm64_step_codelet(struct walker *walker, const struct codelet *codelet)
{
    const struct sym_step_frame *frame = &walker->frame;
    struct exit exit;
    if (find_exit(&walker->jvm->interpreter, codelet, frame->pc, &exit)) {
        int error = interpreter_emit_passage(walker);
        return error ? error
                     : finish(walker, frame_follow(walker, frame, exit.rule, &walker->caller),
                              walker_register(walker, exit.sender));
    }
    if (codelet->enters_method && !codelet->save_sender)
        return step_frameless(walker, codelet);
    if (codelet->enters_method && frame->pc <= codelet->save_sender)
        return step_entering(walker, codelet);
    return interpreter_step_complete(walker);
}
