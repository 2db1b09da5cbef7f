/* An interpreted frame hangs from rbp, except while it is built and just after it is left. There,
 * rbp is the caller's, and following it could skip compiled frames unnoticed. Every version uses
 * the same few instructions in those places, so they are found by their bytes. */
#include "jvm.h"

#define LEAVE 0xc9
#define EXIT_REACH 160 /* from `leave` to the jump away, at most */
#define MAX_EXIT_DELAY 16

/* pop rax; lea r14, [rsp + rcx * 8 - 8] */
static const uint8_t pop_return[] = {0x58, 0x4c, 0x8d, 0x74, 0xcc, 0xf8};
/* push rax; push rbp; mov rbp, rsp; push r13 */
static const uint8_t push_frame[] = {0x50, 0x55, 0x48, 0x8b, 0xec, 0x41, 0x55};
enum { AFTER_PUSH_RETURN = 1, AFTER_PUSH_RBP = 2, AFTER_SET_RBP = 5 };

static uint64_t find_bytes(const struct interpreter *interpreter, const struct codelet *codelet,
                           const uint8_t *bytes, size_t length)
{
    const uint8_t *found = memmem(interpreter->code + (codelet->begin - interpreter->begin),
                                  codelet->end - codelet->begin, bytes, length);
    return found ? interpreter->begin + (uint64_t)(found - interpreter->code) : 0;
}

void x86_inspect_entry(const struct interpreter *interpreter, struct codelet *codelet)
{
    codelet->pop = find_bytes(interpreter, codelet, pop_return, sizeof pop_return);
    codelet->push = find_bytes(interpreter, codelet, push_frame, sizeof push_frame);
}

/* Until the frame is built, rbx holds the method and r13 the caller's stack pointer. */
static int step_entering(struct walker *walker, const struct codelet *codelet)
{
    const struct sym_step_frame *frame = &walker->frame;
    struct sym_step_frame *caller = &walker->caller;
    *caller = (struct sym_step_frame){walker_register(walker, SYM_X86_RAX), 0, frame->fp};
    bool found = true;
    if (frame->pc <= codelet->pop || frame->pc == codelet->push + AFTER_PUSH_RETURN)
        found = walker_read(walker, frame->sp, &caller->pc);
    else if (frame->pc == codelet->push + AFTER_PUSH_RBP)
        found = walker_read(walker, frame->sp + 8, &caller->pc);
    else if (frame->pc >= codelet->push + AFTER_SET_RBP)
        found = frame_follow(walker, frame, shape_of_frame_pointer(), caller);
    caller->sp = walker_register(walker, SYM_X86_R13);
    if (frame->pc >= codelet->push + sizeof push_frame)
        found = found && walker_read(walker, frame->fp - 8 * (uint64_t)SLOT_SENDER_SP, &caller->sp);

    const struct method *method = method_at(walker->jvm, walker_register(walker, SYM_X86_RBX));
    int error =
        method ? interpreter_emit_method(walker, method, 0) : interpreter_emit_passage(walker);
    return error ? error : interpreter_check_caller(walker, found);
}

/* The entries of Math.sin, CRC32.update and the like build no frame. */
static int step_frameless(struct walker *walker)
{
    int error = interpreter_emit_passage(walker);
    if (error)
        return error;
    const struct sym_step_frame *frame = &walker->frame;
    struct sym_step_frame *caller = &walker->caller;
    uint64_t sender_sp = walker_register(walker, SYM_X86_R13);
    walker->step->guessed = true;
    /* They push a few words at most. */
    for (uint64_t height = 8; height <= 32; height += 8) {
        *caller = (struct sym_step_frame){0, sender_sp, frame->fp};
        if (walker_read(walker, frame->sp + height - 8, &caller->pc) &&
            sender_sp >= frame->sp + height && frame_is_sound(walker, *caller, true, 2))
            return 0;
    }
    return SYM_REASON_INCONSISTENT_RUNTIME;
}

/* leave; pop A; mov rsp, B; and soon a jump. A method returns so, and so does it move to its
 * compiled code or pass an exception on. */
struct exit {
    uint64_t pop;
    unsigned return_register, sp_register;
};

static unsigned dwarf_number(unsigned encoded)
{
    static const uint8_t numbers[] = {SYM_X86_RAX, SYM_X86_RCX, SYM_X86_RDX, SYM_X86_RBX,
                                      SYM_X86_RSP, SYM_X86_RBP, SYM_X86_RSI, SYM_X86_RDI};
    return encoded < SYM_COUNT(numbers) ? numbers[encoded] : encoded;
}

static bool match_pop_and_move(const uint8_t *bytes, struct exit *exit)
{
    bool high = bytes[0] == 0x41;
    bytes += high;
    exit->return_register = dwarf_number((bytes[0] & 7U) + 8 * high);
    exit->sp_register = dwarf_number((bytes[3] & 7U) + 8 * (bytes[1] & 1U));
    return bytes[0] >> 3 == 0x58 >> 3 && (bytes[1] & ~1) == 0x48 && bytes[2] == 0x8b &&
           bytes[3] >> 3 == 0xe0 >> 3;
}

/* To a register, or to the entry that a compiled method's header gives. */
static bool is_jump(const uint8_t *bytes)
{
    return bytes[0] == 0xff && (bytes[1] >> 3 & 7) == 4 && bytes[1] >= 0x80;
}

static bool find_exit(const struct interpreter *interpreter, const struct codelet *codelet,
                      uint64_t pc, struct exit *exit)
{
    const uint8_t *here = interpreter->code + (pc - interpreter->begin);
    const uint8_t *first = here - SYM_MIN(pc - codelet->begin, EXIT_REACH);
    for (const uint8_t *leave = here; (leave = memrchr(first, LEAVE, (size_t)(leave - first)));) {
        const uint8_t *at = leave + 1;
        /* Stores to the thread's record, through r15, may come between. */
        bool delayed = at[0] == 0x41 && at[1] == 0xc6;
        while (delayed && at < leave + MAX_EXIT_DELAY && !match_pop_and_move(at, exit))
            at++;
        if (!match_pop_and_move(at, exit))
            continue;
        exit->pop = interpreter->begin + (uint64_t)(at - interpreter->code);
        while (at < here && !is_jump(at))
            at++;
        return at >= here;
    }
    return false;
}

static int step_leaving(struct walker *walker, const struct exit *exit)
{
    int error = interpreter_emit_passage(walker);
    if (error)
        return error;
    const struct sym_step_frame *frame = &walker->frame;
    struct sym_step_frame *caller = &walker->caller;
    *caller = (struct sym_step_frame){walker_register(walker, exit->return_register),
                                      walker_register(walker, exit->sp_register), frame->fp};
    /* The search for an exception's handler is called with the return address pushed last. */
    bool found = (walker->exact && frame->pc > exit->pop) ||
                 walker_read(walker, frame->sp, &caller->pc) || !walker->exact;
    if (!walker->exact && !frame_is_sound(walker, *caller, true, 1))
        found = walker_read(walker, frame->sp + 8, &caller->pc);
    return interpreter_check_caller(walker, found && caller->sp >= frame->sp);
}

int x86_step_codelet(struct walker *walker, const struct codelet *codelet)
{
    struct jvm *jvm = walker->jvm;
    const struct sym_step_frame *frame = &walker->frame;
    struct exit exit;
    if (find_exit(&jvm->interpreter, codelet, frame->pc, &exit))
        return step_leaving(walker, &exit);
    if (!codelet->enters_method)
        return interpreter_step_complete(walker);
    if (!codelet->push)
        return step_frameless(walker);
    uint64_t fixed_part = 8 * (uint64_t)jvm->layout.bytecode_slot;
    if (frame->pc < codelet->push + sizeof push_frame || frame->fp - frame->sp < fixed_part)
        return step_entering(walker, codelet);
    return interpreter_step_complete(walker);
}
