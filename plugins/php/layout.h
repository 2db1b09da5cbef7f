/* The Zend engine's structures. generate_layouts.py checks all that is fixed here against each
 * version's headers, and measures the rest. */
#ifndef LIBSYM_PHP_LAYOUT_H
#define LIBSYM_PHP_LAYOUT_H

#include <stdint.h>

/* The offsets that differ between versions: a row of layouts.inc. */
struct layout {
    uint16_t major, minor;
    uint16_t globals_frame, globals_active;
    uint16_t globals_thrown_at, globals_exception_op, globals_trampoline_op;
    uint16_t request_script, request_uri;
    uint16_t function_op_count, function_ops, function_file;
    uint16_t generator_frame, generator_delegate, generator_placeholder;
    uint16_t op_frameless;         /* the first of FRAMELESS_OPS codes, or 0 */
    uint16_t globals_main_context; /* 0 before 8.1, which has no fibers */
    uint16_t fiber_caller;         /* from the fiber's context, to its resumer's */
};

/* The beginning of a zend_execute_data. */
struct php_frame {
    uint64_t op; /* saved before anything that can call or throw */
    uint64_t unread[2];
    uint64_t function;
    uint64_t object;
    uint32_t flags, argument_count;
    uint64_t previous;
};

#define FRAME_TOP (1U << 17) /* C called it, so a user function has an execute_ex of its own */
#define FRAME_GENERATOR (1U << 24)

/* The beginning of a zend_function. */
struct php_function {
    uint8_t type, unread[3];
    uint32_t flags;
    uint64_t name, scope;
};

enum { FUNCTION_INTERNAL = 1, FUNCTION_USER = 2, FUNCTION_EVAL = 4 };
#define FUNCTION_TRAMPOLINE (1U << 18)

/* In a user function, at `function_file`. */
struct php_source {
    uint64_t file;
    uint32_t first_line, last_line;
};

/* A zend_string, up to its characters. */
struct php_string {
    uint32_t references, type;
    uint64_t hash, length;
};

#define TYPE_MASK 0xf
#define TYPE_STRING 6
#define STRING_PERMANENT (1U << 8) /* it outlasts the request */

/* An instruction, or opline, from OP_TAIL on. */
struct php_op_tail {
    uint32_t extended, line;
    uint8_t code, unread[3];
};

#define OP_SIZE 32
#define OP_TAIL 20
#define FRAMELESS_OPS 4
enum { OP_INCLUDE = 73, OP_HANDLE_EXCEPTION = 149, OP_CALL_TRAMPOLINE = 158 };

/* The `extended` of an OP_INCLUDE. */
enum {
    INCLUDE_EVAL = 1,
    INCLUDE_PLAIN = 2,
    INCLUDE_ONCE = 4,
    INCLUDE_REQUIRE = 8,
    INCLUDE_REQUIRE_ONCE = 16,
};

/* A zend_fiber_context is a machine stack. */
#define CURRENT_CONTEXT 8 /* in the globals, from `globals_main_context` */
#define CONTEXT_SP 0      /* while it is not running */
#define CONTEXT_KIND 8    /* the class Fiber, unless it is the main one or an extension's */

#define CLASS_NAME 8
#define REQUEST_SERVER 0 /* in sapi_globals; null before the first request */
#define SAPI_NAME 0
#define VM_HYBRID 4

#endif
