/* One process's PHP, and what the plugin's files offer each other. */
#ifndef LIBSYM_PHP_RUNTIME_H
#define LIBSYM_PHP_RUNTIME_H

#include "layout.h"

#include <libsym/kit/map.h>
#include <libsym/kit/reader.h>

#define NAME_BYTES 1000 /* of a name or a file that are read; all count in its digest */
#define LABEL_BYTES 255
#define INTERNAL_DIGEST 1 /* what the digest of a function with no file starts from */
#define CACHED_MAX 65536  /* entries in each cache, before it starts afresh */
#define NO_DIGEST 0       /* the plan's note for a function whose names were not all in memory */

struct extent {
    uint64_t start, length;
};

static inline bool extent_holds(struct extent extent, uint64_t address)
{
    return address - extent.start < extent.length;
}

/* What is known from attaching on. Addresses are absolute. */
struct binary {
    uint32_t object;
    uint64_t bias;
    bool is_arm64;
    unsigned frame_register, op_register; /* of the hybrid VM */
    char version[32];
    const struct layout *layout;         /* NULL if this PHP can't be read */
    const char *remedy;                  /* for that */
    bool is_checked;                     /* the layout has been seen to fit the process */
    uint64_t globals, request, sapi;     /* executor_globals, sapi_globals and sapi_module */
    uint64_t frameless, frameless_code;  /* zend_flf_functions and zend_flf_handlers */
    struct extent loop, cold_loop;       /* execute_ex, and the part that the compiler split off */
    struct extent execute, call, resume; /* the functions that call it */
    uint64_t fiber_root;                 /* the return address of a fiber's first function, or 0 */
    uint64_t fiber_class;                /* zend_ce_fiber */
    struct extent fiber_switch;          /* zend_fiber_switch_context */
    struct sym_code_rule loop_rule;      /* a `cfa_offset` of 0 if unknown */
};

static inline bool calls_loop(const struct binary *binary, uint64_t pc)
{
    return extent_holds(binary->execute, pc) || extent_holds(binary->call, pc) ||
           extent_holds(binary->resume, pc);
}

/* A function's names, which are kept under their digest. */
struct function {
    uint64_t digest;
    uint32_t first_line;
    const char *file; /* NULL for an internal function */
    char name[];      /* empty for the top level of a file */
};

/* An internal function that is called without a frame. */
struct frameless {
    const struct function *function; /* NULL if it can't be read */
    struct extent code;
};

/* A frame of PHP's list. */
struct call {
    uint64_t address;
    const struct function *function; /* NULL if it was freed before it could be read */
    struct extent ops;
    struct php_op_tail op; /* all zeros if the saved instruction is not the function's */
    uint32_t flags;        /* enum sym_frame_flags */
    bool is_user, is_generator, is_delegating;
    bool is_top; /* it was the first frame of a call of execute_ex */
};

struct runtime {
    const struct sym_host *host;
    sym_process *process;
    struct binary binary;
    bool labels_path;
    enum {
        SAPI_UNKNOWN,
        SAPI_COMMAND_LINE,
        SAPI_SERVER
    } sapi;                   /* known from the first request on */
    struct sym_map functions; /* a digest to its struct function */
    size_t function_bytes;
    SYM_VECTOR(struct frameless) frameless;
    struct sym_map objects;   /* a digest, mixed with how it was called, to the interned frame */
    struct sym_map machinery; /* an ELF address to 1, or to 2 if views should fold it */
    struct sym_map regexes;   /* a pc to where its regular expression's code began when last seen */
    struct extent regex_caller; /* pcre2_jit_match, once it has been met */
    uint32_t jit_object, regex_object;

    /* Of the current walk, and kept so that a warm one allocates nothing. */
    SYM_VECTOR(struct call) calls;
    SYM_VECTOR(size_t) loops; /* the native frames that are calls of execute_ex */
};

static inline struct sym_reader reader_of(const struct runtime *runtime, int mode)
{
    return sym_reader_of(runtime->host, runtime->process, mode);
}

/* ---- binary.c ---- */

/* Leaves `layout` NULL, with a remedy, for a PHP that can't be read. */
void binary_inspect(const struct sym_host *host, const struct sym_mapped_module *module,
                    uint32_t arch, struct binary *binary);
/* Compares the layout with the process, once the engine has started, and drops one that differs. */
void binary_check(struct runtime *runtime);

/* ---- prologue.c ---- */

#define PROLOGUE_MAX 64

/* The rule for the body of the function that begins with these PROLOGUE_MAX bytes. It is
 * from the stack pointer even if there is a frame pointer, which a JIT may reuse. All zeros if
 * unknown. */
struct sym_code_rule prologue_rule(const uint8_t *code);
struct sym_code_rule arm64_prologue_rule(const uint8_t *code);

/* ---- regex.c ---- */

/* If the frame is of a regular expression that PCRE compiled, moves `step` to its caller. */
bool regex_find_caller(struct runtime *runtime, sym_walk *walk, const struct sym_mapping *mapping,
                       struct sym_step *step);

/* ---- fibers.c ---- */

#define FIBERS_MAX 16 /* that have resumed each other */

/* The `step` of the frame at `fiber_root`. */
int fiber_step(const struct runtime *runtime, sym_walk *walk, struct sym_step *step);

/* ---- functions.c ---- */

/* SYM_ENOENT if the function has been freed since the sample, and SYM_EFAULT if it is unreadable.
 * SYM_READ_WAS_LATE if no digest vouches for its names. The result lasts until functions_forget().
 */
int function_find(struct runtime *runtime, struct sym_reader *reader,
                  const struct sym_sample *sample, uint64_t address, bool is_user,
                  const struct function **function);
/* `caller` may be NULL. */
int function_intern(struct runtime *runtime, const struct call *call, const struct call *caller,
                    uint32_t kind, uint32_t *object);
void functions_forget(struct runtime *runtime);

/* ---- frameless.c ---- */

/* SYM_ENOENT if the instruction makes no such call. */
int frameless_find(struct runtime *runtime, const struct sym_sample *sample,
                   const struct php_op_tail *op, struct frameless *found);

/* ---- frames.c ---- */

/* How the list that is now in `calls` ended. */
struct frame_list {
    uint32_t gap;     /* an enum sym_reason, or 0 if it reached its root */
    size_t innermost; /* how many calls are on the running machine stack */
    size_t on_stack;  /* how many are on those that were unwound; the rest resumed a fiber */
    bool in_fiber;    /* the list goes on past those */
};

/* `resumers` is as in struct native_stack. */
int frames_read(struct runtime *runtime, struct sym_reader *reader, const struct sym_sample *sample,
                size_t resumers, struct frame_list *list);

/* ---- native.c ---- */

struct native_stack {
    struct sym_native_frame *frames;
    size_t count;
    size_t base;     /* the outermost frame of PHP's module that can be an anchor, or `count` */
    size_t resumers; /* how many times it goes on from a fiber's stack to another */
    size_t innermost_loops; /* on the running stack */
    /* A function that calls execute_ex is running, and is not inside that call. */
    bool is_entering, is_resuming; /* any of them, and zend_generator_resume */
};

/* Fills `loops`, and flags the engine's own frames. */
int native_review(struct runtime *runtime, sym_walk *walk, struct native_stack *stack);

/* ---- Hooks ---- */

int runtime_step(void *attached, sym_walk *walk, struct sym_step *step);
int runtime_walk(void *attached, sym_walk *walk);
int runtime_capture_plan(void *attached, struct sym_plan *plan);

#endif
