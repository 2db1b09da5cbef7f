/* Where one build of V8 keeps things. Offsets count from an object's first byte. */
#ifndef NODE_LAYOUT_H
#define NODE_LAYOUT_H

#include <libsym/plugin.h>
#include <stdbool.h>

/* The same in every version that is supported. */
enum {
    HEAP_TAG = 1, /* a pointer to an object is its address plus this */
    MAP_TYPE = 12,
    STRING_LENGTH = 12,
    ARRAY_LENGTH = 8,
    ARRAY_DATA = 16,
    SHARED_DATA = 8,
    DEBUG_INFO_SCRIPT = 24,
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_ID = 64,

    /* From the frame pointer. A frame of V8's own has a marker in place of a context. */
    FRAME_CONTEXT = -8,
    FRAME_FUNCTION = -16,
    FRAME_BYTECODE = -32,
    FRAME_BYTECODE_OFFSET = -40,
    MAX_MARKER = 126,
};

#define MAX_BYTECODES 256

struct layout {
    int32_t function_shared;
    int32_t shared_scope, shared_script, shared_literal_id;
    int32_t scope_locals; /* the slot of the first, counted from ARRAY_LENGTH */
    int32_t bytecode_data, bytecode_positions;
    int32_t stream_header; /* the bytes before the first instruction */
    int32_t code_deoptimization, code_positions, code_flags, code_size;
    int32_t deoptimization_literals, deoptimization_shared, deoptimization_inlinings;
    int32_t position_flag_bits; /* below a code offset; 0 if its sign is the one flag */
    int32_t kind_regexp, kind_baseline;
    int32_t kind_without_positions; /* optimized code that safepoints.c reads; or 0 */
    int32_t frame_wasm, frame_wasm_to_js;
    int32_t frame_regexp; /* 0 where it has no marker */
    int32_t type_script, type_shared, type_scope, type_debug_info, type_bytecode;
    int32_t type_interpreter_data, type_code, type_stream; /* one type, before V8 11 */
    int32_t type_bytes, type_trusted_bytes;

    uint64_t builtins_start, builtins_end;    /* ELF addresses; equal if they weren't found */
    bool names_builtins;                      /* the module has their symbols */
    uint32_t bytecode_count;                  /* 0 if their sizes weren't found */
    uint8_t bytecode_sizes[3][MAX_BYTECODES]; /* with no prefix, a wide and an extra wide one */

    char version[32];
    char refusal[200]; /* empty if the build can be read */
};

/* Reads the module's file alone. */
void layout_load(const struct sym_host *host, uint32_t object, uint32_t arch,
                 struct layout *layout);

#endif
