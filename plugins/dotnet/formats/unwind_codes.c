#include "formats/unwind_codes.h"

#define CHAINED (4 << 3)
#define MAX_FRAME_SIZE (1 << 30)

enum operation {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME,
    SAVE,
    SAVE_FAR,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR,
    SET_FRAME_LARGE = 11, /* the runtime's own extension */
};

/* Registers are numbered as in instructions. */
enum { NO_REGISTER = -1, RBP = 5 };

enum opcode {
    REX_B = 0x41,
    REX_W = 0x48,
    POP = 0x58,
    ADD_LONG = 0x81,
    ADD_SHORT = 0x83,
    RETURN = 0xc3,
    JUMP = 0xe9,
    JUMP_SHORT = 0xeb,
    INDIRECT = 0xff,
};
#define ADD_TO_RSP 0xc4
#define JUMP_THROUGH_RIP 0x25

/* The frame as far as the prologue has built it. Heights count up from the stack pointer. */
struct frame_shape {
    int64_t size;         /* up to the return address */
    int64_t saved_fp;     /* negative if the register still holds the caller's */
    int64_t fp_points_at; /* negative unless the frame is addressed through it */
    int first_pushed;
};

size_t unwind_info_size(const uint8_t header[UNWIND_HEADER_SIZE])
{
    return UNWIND_HEADER_SIZE + 2U * header[2];
}

static int64_t read_operand(struct sym_cursor *codes, enum operation operation, unsigned detail)
{
    switch (operation) {
    case PUSH:
    case SET_FRAME:
        return 0;
    case ALLOCATE_SMALL:
        return detail * 8 + 8;
    case ALLOCATE_LARGE:
        return detail ? sym_cursor_u32(codes) : sym_cursor_u16(codes) * 8U;
    case SAVE:
    case SAVE_VECTOR:
        return sym_cursor_u16(codes) * 8;
    case SAVE_FAR:
    case SAVE_VECTOR_FAR:
        return sym_cursor_u32(codes);
    case SET_FRAME_LARGE:
        return (int64_t)sym_cursor_u32(codes) * 16;
    }
    codes->failed = true;
    return 0;
}

/* The codes run from the prologue's last step to its first. Each has the offset where its step
 * ends. Those of on-stack replacement code include steps at offset 0, which describe the frame that
 * it took over: so both come off as one. */
static bool read_shape(struct sym_cursor info, uint32_t offset, struct frame_shape *shape)
{
    *shape = (struct frame_shape){0, -1, -1, NO_REGISTER};
    uint8_t version = (uint8_t)sym_cursor_u16(&info);
    uint8_t count = sym_cursor_u8(&info), frame = sym_cursor_u8(&info);
    struct sym_cursor codes = sym_cursor_slice(&info, UNWIND_HEADER_SIZE, 2U * count);
    if ((version & 7) != 1 || version & CHAINED)
        return false;
    while (sym_cursor_left(&codes)) {
        uint8_t done_at = sym_cursor_u8(&codes), code = sym_cursor_u8(&codes);
        enum operation operation = code & 15;
        int detail = code >> 4;
        int64_t operand = read_operand(&codes, operation, (unsigned)detail);
        if (offset < done_at)
            continue;
        if (operation == PUSH) {
            if (detail == RBP)
                shape->saved_fp = shape->size;
            shape->first_pushed = detail;
            shape->size += 8;
        } else if (operation == ALLOCATE_LARGE || operation == ALLOCATE_SMALL) {
            shape->size += operand;
        } else if (operation == SET_FRAME || operation == SET_FRAME_LARGE) {
            codes.failed |= (frame & 15) != RBP;
            shape->fp_points_at =
                shape->size + (operation == SET_FRAME ? (frame >> 4) * 16 : operand);
        } else if ((operation == SAVE || operation == SAVE_FAR) && detail == RBP) {
            shape->saved_fp = operand;
        }
    }
    return !codes.failed && shape->size < MAX_FRAME_SIZE && shape->saved_fp < shape->size &&
           shape->fp_points_at <= shape->size;
}

/* Whether the instruction before the cursor is the one that would take the last of the frame down.
 */
static bool follows_teardown(const struct sym_cursor *code, const struct frame_shape *shape)
{
    if (shape->first_pushed != NO_REGISTER)
        return code->position && code->bytes[code->position - 1] == POP + (shape->first_pushed & 7);
    size_t length = shape->size < 128 ? 4 : 7;
    struct sym_cursor add = sym_cursor_slice(code, code->position - length, length);
    return sym_cursor_u8(&add) == REX_W &&
           sym_cursor_u8(&add) == (length == 4 ? ADD_SHORT : ADD_LONG) &&
           sym_cursor_u8(&add) == ADD_TO_RSP;
}

/* A jump leaves if it goes outside the function or to its start. An indirect one that leaves has a
 * REX.W prefix or goes through a fixed cell, which tells it from a switch. */
static bool is_tail_call(struct sym_cursor code, const struct function_point *point)
{
    uint8_t opcode = sym_cursor_u8(&code);
    if (opcode == JUMP || opcode == JUMP_SHORT) {
        int64_t distance =
            opcode == JUMP ? (int32_t)sym_cursor_u32(&code) : (int8_t)sym_cursor_u8(&code);
        int64_t target = point->offset + (int64_t)(code.position - point->code.position) + distance;
        return !code.failed && (target <= 0 || target >= point->function_size);
    }
    bool wide = (opcode & 0xf8) == REX_W;
    if (wide)
        opcode = sym_cursor_u8(&code);
    uint8_t operand = sym_cursor_u8(&code);
    return opcode == INDIRECT && (wide ? (operand >> 3 & 7) == 4 : operand == JUMP_THROUGH_RIP);
}

/* An epilogue frees the frame, pops registers, and leaves. Until the first of those has run, the
 * body's rule holds. After it, what is left to pop is the frame. */
static bool read_epilogue(const struct function_point *point, struct frame_shape *shape)
{
    struct frame_shape left = {0, -1, -1, NO_REGISTER};
    struct sym_cursor code = point->code;
    for (;;) {
        struct sym_cursor next = code;
        uint8_t opcode = sym_cursor_u8(&next);
        if (opcode == RETURN)
            break;
        bool extended = opcode == REX_B;
        if (extended)
            opcode = sym_cursor_u8(&next);
        if ((opcode & 0xf8) != POP) {
            if (is_tail_call(code, point) && follows_teardown(&code, shape))
                break;
            /* The compiler pops nowhere else, so this is an epilogue of an unknown form. */
            return !left.size;
        }
        if (!extended && opcode == POP + RBP)
            left.saved_fp = left.size;
        left.size += 8;
        code = next;
    }
    *shape = left;
    return true;
}

bool unwind_find_rule(struct sym_cursor info, const struct function_point *point,
                      struct sym_code_rule *rule)
{
    struct frame_shape shape;
    if (!read_shape(info, point->offset, &shape) ||
        (sym_cursor_left(&point->code) && !read_epilogue(point, &shape)))
        return false;
    int64_t cfa = shape.size + 8;
    bool from_fp = shape.fp_points_at >= 0;
    *rule = (struct sym_code_rule){
        .cfa_register = from_fp ? SYM_RULE_FP : SYM_RULE_SP,
        .cfa_offset = (int32_t)(from_fp ? cfa - shape.fp_points_at : cfa),
        .return_offset = -8,
        .fp_offset = shape.saved_fp < 0 ? 0 : (int32_t)(shape.saved_fp - cfa),
    };
    return true;
}
