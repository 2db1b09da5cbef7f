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
    SCRIPT_FUNCTIONS = 88, /* a weak array, by their numbers */
    STRING_FIRST = 16,     /* its characters, or the string that holds them */
    INTERPRETER_DATA_BYTECODE = 8,
    DEOPTIMIZER_FUNCTION = 8,

    /* From the frame pointer. A frame of V8's own has a marker in place of a context. */
    FRAME_CONTEXT = -8,
    FRAME_FUNCTION = -16,
    FRAME_BYTECODE = -32,
    FRAME_BYTECODE_OFFSET = -40,
    ENTRY_MARKER = 2,
    CONSTRUCT_ENTRY_MARKER = 4,
    MAX_MARKER = 126,
};

/* A string's instance type is a set of fields. */
enum {
    STRING_SEQUENTIAL = 0,
    STRING_CONS = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_THIN = 5,
    STRING_REPRESENTATION = 7,
    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16, /* an external string whose resource alone points to the characters */
    FIRST_NONSTRING = 128,
};

/* Slots of a ScopeInfo. The start is here where the locals begin later. */
enum { SCOPE_LOCAL_COUNT = 2, SCOPE_START = 3 };
#define MAX_INLINE_NAMES 75 /* from this many locals on, one hash table holds their names */

/* What the deoptimizer's builtin does once the new frames have been computed: pop rax;
 * mov rsp, [rax + deoptimizer_caller]; mov edx, [rax + ...]. The mask leaves out that last offset.
 */
#define DEOPTIMIZER_TAIL(layout)                                                                   \
    (UINT64_C(0x508b00608b4858) | (uint64_t)(layout)->deoptimizer_caller << 32)
#define DEOPTIMIZER_TAIL_MASK (UINT64_MAX >> 8)

#define MAX_BYTECODES 256

/* What differs in the code that V8 generates for each machine. */
struct conventions {
    bool is_arm64;
    unsigned fp, root, callee;          /* registers; the last passes a function to its own code */
    unsigned bytecode, bytecode_offset; /* those with which a bytecode's handler starts */
    int32_t entry_previous_exit;        /* from an entry frame's frame pointer */
    int32_t popped_function; /* from the stack pointer, just after a frame has been popped */
};

struct layout {
    struct conventions machine;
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
    int32_t type_bytes, type_trusted_bytes, type_weak_list;
    int32_t deoptimizer_caller; /* in a Deoptimizer: the caller's stack pointer, fp and pc */
    int32_t deoptimizer_tail;   /* from the return address of the call that computes the frames */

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
