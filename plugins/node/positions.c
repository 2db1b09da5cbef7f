#include "positions.h"

#define ENTRY_OFFSET (-1) /* of the stack check before a function's first bytecode */
#define PREFIXES 4        /* the first bytecodes: wide and extra wide, and both for the debugger */

struct position position_unpack(uint64_t packed)
{
    if (packed & 1) /* a line of V8's own source */
        return (struct position){-1, -1};
    return (struct position){(int32_t)(packed >> 1 & 0x3fffffff) - 1,
                             (int32_t)(packed >> 31 & 0xffff) - 1};
}

static uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

void positions_add(struct heap *heap, struct positions *positions, int64_t offset,
                   struct position position)
{
    struct position_row row = {(int32_t)offset, position};
    if (heap_require(heap, offset <= INT32_MAX))
        heap_allocated(heap, sym_vector_push(&positions->rows, row));
}

void positions_read(struct heap *heap, uint64_t table, struct positions *positions)
{
    if (!heap_is_bytes(heap, table))
        return;
    size_t length;
    uint8_t *bytes = heap_bytes(heap, table, &length);
    struct sym_cursor cursor = sym_cursor_of(bytes, length);
    int32_t flag_bits = heap->layout->position_flag_bits;
    int64_t offset = ENTRY_OFFSET;
    for (uint64_t packed = 0; sym_cursor_left(&cursor) && !heap->reader.failed;) {
        uint64_t advance = sym_cursor_uleb(&cursor);
        packed += unzigzag(sym_cursor_uleb(&cursor));
        offset += (uint32_t)(advance >> (flag_bits ?: 1));
        heap_require(heap, !cursor.failed);
        positions_add(heap, positions, offset, position_unpack(packed));
        positions->digest = sym_plan_mix(sym_plan_mix(positions->digest, advance), packed) | 1;
    }
    free(bytes);
}

static uint64_t find_bytecode(struct heap *heap, uint64_t data)
{
    const struct layout *layout = heap->layout;
    if (heap_type(heap, data) == layout->type_code)
        data = heap_field(heap, data, layout->code_deoptimization);
    if (heap_type(heap, data) == layout->type_interpreter_data)
        data = heap_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return heap_type(heap, data) == layout->type_bytecode ? data : 0;
}

void positions_read_bytecode(struct heap *heap, uint64_t data, struct positions *positions)
{
    uint64_t bytecode = find_bytecode(heap, data);
    if (bytecode)
        positions_read(heap, heap_field(heap, bytecode, heap->layout->bytecode_positions),
                       positions);
}

/* 0 if it makes no sense. */
static size_t instruction_size(const struct layout *layout, const uint8_t *bytes, size_t left)
{
    size_t prefix = left && bytes[0] < PREFIXES;
    if (left <= prefix || bytes[prefix] >= layout->bytecode_count)
        return 0;
    size_t size = prefix + layout->bytecode_sizes[prefix ? 1 + bytes[0] % 2 : 0][bytes[prefix]];
    return size <= left ? size : 0;
}

/* The Code has the length of its prologue, and then of what each bytecode was compiled to. */
void positions_read_baseline(struct heap *heap, uint64_t code, struct positions *positions)
{
    const struct layout *layout = heap->layout;
    struct positions source = {0};
    positions_read_bytecode(heap, code, &source);
    positions->digest = source.digest;
    if (source.digest && layout->bytecode_count) {
        uint64_t bytecode = find_bytecode(heap, code);
        size_t size = (uint32_t)heap_integer(heap, bytecode, ARRAY_LENGTH), length;
        uint8_t *bytes = heap_copy(heap, field_address(bytecode, layout->bytecode_data), size);
        uint8_t *table = heap_bytes(heap, heap_field(heap, code, layout->code_positions), &length);
        struct sym_cursor lengths = sym_cursor_of(table, length);
        positions_add(heap, positions, 0, positions_find(&source, ENTRY_OFFSET));
        int64_t pc = (uint32_t)sym_cursor_uleb(&lengths);
        for (size_t at = 0; sym_cursor_left(&lengths) && !heap->reader.failed;) {
            struct position position = positions_find(&source, (int64_t)at);
            if (position.character !=
                positions->rows.items[positions->rows.count - 1].position.character)
                positions_add(heap, positions, pc, position);
            pc += (uint32_t)sym_cursor_uleb(&lengths);
            size_t step = instruction_size(layout, bytes + at, size - at);
            heap_require(heap, step && !lengths.failed);
            at += step;
        }
        free(table);
        free(bytes);
    }
    sym_vector_free(&source.rows);
}

struct position positions_find(const struct positions *positions, int64_t offset)
{
    size_t low = 0, high = positions->rows.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (positions->rows.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? positions->rows.items[low - 1].position : (struct position){-1, -1};
}
