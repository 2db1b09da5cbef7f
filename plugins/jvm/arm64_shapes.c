/* Compiled frames and adapters on arm64, at instructions that the VM does not describe. Outside a
 * method's body the link register holds the return address. Inside, that register is left over from
 * some call, and would lead to a sound frame all the same. So only the code can tell. */
#include "jvm.h"

#include <libsym/kit/arm64.h>

#define REACH 16 /* instructions that are read on each side of the pc */
#define MAX_PROLOGUE 256
#define MAX_ADAPTER 1024

#define ISB 0xd5033fdfU
#define JUMP_TO_X8 0xd61f0100U
#define SUBTRACT_X8 0xcb2863ffU /* sub sp, sp, x8: for a frame of 4 KB or more */
#define ADD_X8 0x8b2863ffU

static struct sym_code_rule in_registers(uint64_t height)
{
    return (struct sym_code_rule){SYM_RULE_SP, (int32_t)height, 0, 0};
}

/* Follows the straight code from an entry, whose first instruction the VM may have patched. False
 * if the frame is built by the pc. */
static bool in_prologue(struct jvm *jvm, const struct blob *blob, uint64_t entry, uint64_t pc,
                        struct sym_code_rule *rule)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint32_t code[MAX_PROLOGUE] = {0};
    if (pc - entry > sizeof code ||
        (pc > entry && !sym_read_bytes(&reader, entry, code, pc - entry)))
        return false;
    uint64_t height = 0;
    bool saved = false;
    for (size_t i = 0; i < (pc - entry) / 4; i++) {
        height =
            code[i] == SUBTRACT_X8 ? blob->frame_size : height + (uint64_t)sym_a64_pushed(code[i]);
        saved |= sym_a64_stores_record(code[i]);
        if (saved && height >= blob->frame_size)
            return false;
    }
    *rule = saved ? shape_of_height(height) : in_registers(height);
    return true;
}

/* A small frame ends with `ldp x29, x30, [sp, #n]; add sp, sp, #m`, and any other by raising the
 * stack pointer and popping those two. Then come a poll, and the return or a jump. */
static bool in_epilogue(const struct blob *blob, const uint32_t *here, struct sym_code_rule *rule)
{
    int32_t size = (int32_t)blob->frame_size;
    for (const uint32_t *at = here; at > here - REACH; at--) {
        if (at < here && sym_a64_ends_block(*at))
            return false;
        if (*at == SYM_A64_POP_RECORD &&
            (size == 16 || at[-1] == SYM_A64_RESET_SP || at[-1] == ADD_X8 ||
             sym_a64_pushed(at[-1]) == 16 - size)) {
            *rule = at == here ? shape_of_height(16) : in_registers(0);
            return true;
        }
        if (sym_a64_loads_record(*at) && sym_a64_pair_offset(*at) == size - 16 &&
            sym_a64_pushed(at[1]) == -size) {
            *rule = at == here ? shape_of_height(blob->frame_size)
                               : in_registers(at + 1 == here ? blob->frame_size : 0);
            return true;
        }
    }
    return false;
}

/* adr x8, poll; str x8, [x28, #n]; b handler: where a return's poll leads. */
static bool in_poll_stub(const uint32_t *here)
{
    for (const uint32_t *at = here - 2; at <= here; at++)
        if ((at[0] & 0x9f00001f) == 0x10000008 && (at[1] & 0xffc003ff) == 0xf9000388 &&
            sym_a64_is_b(at[2]))
            return true;
    return false;
}

/* A call reaches an interpreted callee by `isb`, moves and a jump, and a distant one by `ldr x8,
 * target; br x8`. The handlers that lie among these stubs begin otherwise. */
static bool in_call_stub(const uint32_t *here)
{
    const uint32_t *load = here - (*here == JUMP_TO_X8);
    if ((load[0] & 0xff00001f) == 0x58000008 && load[1] == JUMP_TO_X8)
        return true;
    for (const uint32_t *at = here; at > here - REACH && (at == here || !sym_a64_ends_block(*at));
         at--)
        if (*at == ISB)
            return true;
    return false;
}

enum method_part arm64_shape_in_method(struct jvm *jvm, const struct blob *blob, uint64_t pc,
                                       struct sym_code_rule *rule)
{
    *rule = in_registers(0);
    if (pc <= blob->entry || !blob->frame_size)
        return PART_PROLOGUE;
    struct sym_reader reader = jvm_reader(jvm);
    uint32_t code[2 * REACH] = {0}, *here = code + REACH;
    sym_read_bytes(&reader, pc - 4 * REACH, code,
                   4 * REACH + SYM_MIN(blob->code_end - pc, 4 * REACH));
    if (pc >= blob->stubs && in_call_stub(here))
        return PART_CALL_STUB;
    bool by_osr = blob->osr_entry > blob->entry && pc >= blob->osr_entry;
    if (in_prologue(jvm, blob, by_osr ? blob->osr_entry : blob->entry, pc, rule))
        return PART_PROLOGUE;
    if (in_poll_stub(here) || in_epilogue(blob, here, rule))
        return PART_EPILOGUE;
    *rule = shape_of_height(blob->frame_size);
    return pc < blob->frame_complete ? PART_PROLOGUE : PART_BODY;
}

/* An adapter that leads into the interpreter copies the stack pointer to a register before it makes
 * room for arguments. One that first patches its caller builds a frame for that. All others are
 * called by the interpreter, or by an adapter of the first kind. */
bool arm64_leave_adapter(struct walker *walker)
{
    const struct sym_step_frame *frame = &walker->frame;
    struct sym_reader reader = jvm_reader(walker->jvm);
    unsigned sender = arm64_sender_register(walker->jvm);
    struct sym_code_rule rule = in_registers(0);
    bool has_copied = false;
    for (uint64_t back = 4; back <= 4 * MAX_ADAPTER; back += 4) {
        uint32_t word = sym_read_u32(&reader, frame->pc - back);
        has_copied = word == (0x910003e0 | sender); /* mov xN, sp */
        if (word == SYM_A64_PUSH_RECORD)
            rule = back == 4 ? shape_of_height(16) : shape_of_frame_pointer();
        if (!word || has_copied || sym_a64_ends_block(word) || word == SYM_A64_PUSH_RECORD ||
            word == SYM_A64_POP_RECORD)
            break;
        rule.cfa_offset += sym_a64_pushed(word);
    }
    struct walker trial = *walker;
    struct sym_step_frame *caller = &walker->caller;
    if (!frame_follow(&trial, frame, rule, caller))
        return false;
    if (!has_copied && frame_is_sound(&trial, *caller, true, GUESS_PROOF))
        return true;
    caller->sp = walker_register(walker, sender);
    return caller->sp - frame->sp < MAX_STACK_ARGUMENTS &&
           frame_is_sound(&trial, *caller, true, GUESS_PROOF);
}
