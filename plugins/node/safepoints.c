/* The numbers here are those of V8 13.6. */
#include "safepoints.h"

#define MAX_SAFEPOINTS 65536
#define MAX_OPERANDS 6
#define MAX_OPERATIONS (1U << 22) /* of all of one code's translations */
#define DATA_TRANSLATIONS 0       /* its index in the deoptimization data */

enum {
    OP_LAST_INTERPRETED_FRAME = 1, /* its bytecode offset, and its function as a literal */
    OP_LAST_SCRIPT_FRAME = 3,
    OP_BEGIN = 14, /* this and the next: how far back its model is, frames, and script frames */
    OP_MATCH = 44, /* as many operations as in the model; a higher opcode is this and its count */
};

static const uint8_t operand_counts[OP_MATCH] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                                 3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                                 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2};

struct operation {
    uint8_t opcode;
    uint64_t operands[MAX_OPERANDS];
};

struct translation {
    struct sym_cursor own, model;
    uint64_t matching;     /* operations that are still to come from the model */
    uint64_t model_behind; /* those of the model that have been replaced, and not yet passed */
};

struct decoder {
    struct heap *heap;
    struct code *code;
    uint64_t data, literals;
    struct sym_cursor translations;
    size_t operations;
};

static int64_t signed_operand(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

static struct operation take_operands(struct sym_cursor *cursor, uint8_t opcode)
{
    struct operation operation = {.opcode = opcode};
    cursor->failed |= opcode >= OP_MATCH;
    for (size_t i = 0; !cursor->failed && i < operand_counts[opcode]; i++)
        operation.operands[i] = sym_cursor_uleb(cursor);
    return operation;
}

static struct operation next_operation(struct translation *translation)
{
    struct sym_cursor *model = &translation->model;
    if (!translation->matching) {
        uint8_t opcode = sym_cursor_u8(&translation->own);
        if (opcode < OP_MATCH) {
            translation->model_behind++;
            return take_operands(&translation->own, opcode);
        }
        translation->matching =
            opcode > OP_MATCH ? opcode - OP_MATCH - 1U : sym_cursor_uleb(&translation->own);
        for (; translation->model_behind; translation->model_behind--)
            take_operands(model, sym_cursor_u8(model));
    }
    translation->matching--;
    return take_operands(model, sym_cursor_u8(model));
}

/* A translation has the outermost frame first. Returns the position in the innermost. */
static struct position translate(struct decoder *decoder, uint64_t start)
{
    struct heap *heap = decoder->heap;
    struct code *code = decoder->code;
    struct translation translation = {decoder->translations, decoder->translations};
    sym_cursor_seek(&translation.own, start);
    struct operation begin = next_operation(&translation);
    heap_require(heap, (begin.opcode & ~1) == OP_BEGIN);
    sym_cursor_seek(&translation.model, start - begin.operands[0]);

    struct position position = {-1, -1};
    bool is_outermost = true;
    for (int64_t frames = signed_operand(begin.operands[2]); frames > 0;) {
        struct operation operation = next_operation(&translation);
        if (!heap_require(heap, !translation.own.failed && !translation.model.failed &&
                                    ++decoder->operations < MAX_OPERATIONS))
            break;
        frames -= operation.opcode <= OP_LAST_SCRIPT_FRAME;
        if (operation.opcode > OP_LAST_INTERPRETED_FRAME)
            continue;
        const struct function *function = function_read(
            heap, heap_element(heap, decoder->literals, signed_operand(operation.operands[1])));
        if (!heap_require(heap, function && (!is_outermost || function == code->function)))
            break;
        if (!is_outermost) {
            heap_allocated(
                heap, sym_vector_push(&code->inlinings, (struct inlining){function, position}));
            position.inlining = (int32_t)code->inlinings.count - 1;
        }
        is_outermost = false;
        position.character =
            positions_find(&function->positions, signed_operand(operation.operands[0])).character;
    }
    return position;
}

static void add_call(struct decoder *decoder, uint64_t return_offset, uint64_t entry)
{
    struct heap *heap = decoder->heap;
    int64_t slot = heap->layout->deoptimization_inlinings + DATA_ENTRIES +
                   ENTRY_SIZE * (int64_t)(uint32_t)entry + ENTRY_TRANSLATION;
    struct position position =
        translate(decoder, (uint32_t)heap_integer(heap, decoder->data, ARRAY_DATA + 8 * slot));
    heap_require(heap, return_offset && return_offset <= decoder->code->size);
    positions_add(heap, &decoder->code->positions, (int64_t)return_offset - 1, position);
    positions_add(heap, &decoder->code->positions, (int64_t)return_offset,
                  (struct position){-1, -1});
}

/* The table follows the instructions. */
void safepoints_read(struct heap *heap, uint64_t object, uint64_t data, struct code *code)
{
    const struct layout *layout = heap->layout;
    size_t size = sym_read_u32(&heap->reader, field_address(object, layout->code_size + 4)), length;
    uint8_t *table = heap_copy(heap, code->start + code->size, size);
    uint8_t *translations = heap_bytes(heap, heap_element(heap, data, DATA_TRANSLATIONS), &length);
    struct decoder decoder = {heap,
                              code,
                              data,
                              heap_element(heap, data, layout->deoptimization_literals),
                              sym_cursor_of(translations, length),
                              0};

    struct sym_cursor cursor = sym_cursor_of(table, table ? size : 0);
    sym_cursor_take(&cursor, 4);
    uint32_t count = sym_cursor_u32(&cursor), widths = sym_cursor_u32(&cursor);
    sym_cursor_take(&cursor, 4);
    bool has_entries = widths & 1;
    size_t registers_width = widths >> 1 & 7, pc_width = widths >> 4 & 7;
    size_t entry_width = widths >> 7 & 7;
    heap_require(heap, count <= MAX_SAFEPOINTS);
    while (has_entries && count-- && heap_require(heap, !cursor.failed)) {
        uint64_t return_offset = sym_cursor_uint(&cursor, pc_width);
        uint64_t entry = sym_cursor_uint(&cursor, entry_width); /* plus one */
        sym_cursor_take(&cursor, pc_width + 1 + registers_width);
        if (entry && entry <= code->returns.count)
            code->returns.items[entry - 1] = (uint32_t)return_offset;
        if (entry)
            add_call(&decoder, return_offset, entry - 1);
    }
    free(translations);
    free(table);
}
