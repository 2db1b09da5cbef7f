/* Where CRuby keeps things. generate_layouts.py checks the constants against each
 * version's headers, and writes the rows of `struct layout`. */
#ifndef RUBY_LAYOUT_H
#define RUBY_LAYOUT_H

#include <stdint.h>

enum {
    /* rb_execution_context_t */
    CONTEXT_STACK = 0,
    CONTEXT_STACK_WORDS = 8,
    CONTEXT_FRAME = 16,
    CONTEXT_TAG = 24,
    CONTEXT_THREAD = 48,
    CONTEXT_SPAN = 56,

    THREAD_NEXT = 0,

    /* rb_control_frame_t */
    FRAME_PC = 0,
    FRAME_ISEQ = 16,
    FRAME_ENV = 32,
    FRAME_SPAN = 40,

    /* An environment's pointer is to the last of three words. These count from the first. */
    ENV_METHOD = 0,
    ENV_OUTER = 8,
    ENV_FLAGS = 16,
    ENV_SPAN = 24,

    /* Its flags */
    MAGIC_MASK = 0x7fff0001,
    MAGIC_METHOD = 0x11110001,
    MAGIC_BLOCK = 0x22220001,
    MAGIC_TOP = 0x44440001,
    MAGIC_CFUNC = 0x55550001,
    MAGIC_IFUNC = 0x66660001,
    MAGIC_RESCUE = 0x78880001,
    MAGIC_DUMMY = 0x79990001,
    ENV_LOCAL = 0x2,
    ENV_FINISH = 0x20,

    /* The flags that begin every object */
    TYPE_MASK = 0x1f,
    TYPE_CLASS = 2,
    TYPE_MODULE = 3,
    TYPE_STRING = 5,
    TYPE_ARRAY = 7,
    TYPE_MOVED = 0x1e,
    IMEMO_MASK = 0xf01f,
    IMEMO_SVAR = 0x201a,
    IMEMO_MENT = 0x601a,
    IMEMO_ISEQ = 0x701a,

    SVAR_METHOD = 8,
    METHOD_DEFINITION = 16,
    METHOD_OWNER = 32,
    METHOD_SPAN = 40,
    DEFINITION_FLAGS = 0,
    DEFINITION_CODE = 8,
    DEFINITION_ID = 32,
    DEFINITION_SERIAL = 40,
    DEFINITION_SPAN = 48,

    ISEQ_BODY = 16,
    BODY_TYPE = 0,
    BODY_WORDS = 4,
    BODY_CODE = 8,
    BODY_SPAN = 192,

    /* A body's types */
    BODY_OF_METHOD = 1,
    BODY_OF_RESCUE = 4,
    BODY_OF_ENSURE = 5,
    BODY_OF_EVAL = 6,

    STRING_ON_HEAP = 0x2000,
    STRING_IS_LITERAL = 0x40000000, /* STR_NOFREE, which no header has */
    STRING_LENGTH = 16,
    STRING_LENGTH_SHIFT = 14,
    STRING_POINTER = 24,
    STRING_SPAN = 32,
    STRING_SHORT = 24, /* the room for characters that 3.1 has in the object */
    ARRAY_EMBEDS = 0x2000,
    ARRAY_LENGTH = 16,
    ARRAY_LENGTH_SHIFT = 15,
    ARRAY_EMBEDDED = 16,
    ARRAY_POINTER = 32,

    /* An ID is a serial number, shifted left over its kind. */
    ID_SCOPE_BITS = 4,
    ID_STATIC_LOCAL = 1,

    /* st_table, for 3.1. A deleted entry's hash is all ones. */
    TABLE_BOUND = 40,
    TABLE_ENTRIES = 48,
    ENTRY_HASH = 0,
    ENTRY_KEY = 8,
    ENTRY_VALUE = 16,
    ENTRY_SIZE = 24,

    /* rb_shape_t, for 3.2 */
    OBJECT_SHAPE = 4,
    SHAPE_SIZE = 32,
    SHAPE_NAME = 8,
    SHAPE_NEXT_INDEX = 16,
    SHAPE_PARENT = 28,
};

/* A member that a version lacks is 0. */
struct layout {
    uint32_t version;     /* 304 is 3.4 */
    uint32_t first_patch; /* the row is of this release and those after it */
    uint32_t fits_arm64;
    uint32_t frame_size;
    uint32_t thread_ractor, thread_vm, thread_context, thread_name;
    uint32_t thread_native;  /* a struct of its own, from 3.2 */
    uint32_t native_id;      /* the pthread_t, in that or else in the thread */
    uint32_t ractor_running; /* the thread that holds the lock */
    uint32_t ractor_main, ractor_threads;
    uint32_t body_path, body_label, body_first_line, first_line_is_tagged;
    uint32_t body_lines, body_line_count, body_ranks, body_parent_iseq, body_local_iseq;
    uint32_t line_size;
    uint32_t merges_rescue; /* a backtrace shows a rescue clause in place of its method */
    uint32_t string_embedded, string_length_mask, array_length_mask;
    uint32_t last_operator; /* IDs up to this one are their own serial numbers */
    uint32_t singleton_flag;
    uint32_t class_extension, extension_variables; /* 3.1 */
    uint32_t class_variables, vm_shapes;           /* 3.2 */
    uint32_t class_path, class_attached;
    uint64_t sharing_mask; /* the flags that say that a definition has been copied or aliased */
};

#endif
