/* The capture plan. It copies what frames.c and functions.c will read, and leaves all checking to
 * them. A function's names are kept only in the first sample that has their digest. */
#include "runtime.h"

#include <libsym/kit/planner.h>

#define FRAMES_CAPTURED 1100
#define RESUMER_CAPTURED (64U << 10) /* bytes of its machine stack */

enum plan_register {
    ZERO = SYM_PLAN_ZERO,
    A = SYM_PLAN_FIRST_FREE,
    GLOBALS,
    FRAME,
    PREVIOUS,  /* the next frame of the list itself */
    GENERATOR, /* the next to look at, while the delegating ones are being copied */
    FRAMES,
    OP,
    FUNCTION,
    LAST_FUNCTION,
    TYPE,
    NAME,
    SCOPE,
    FILE_NAME,
    FIRST_LINE,
    LAST_FILE,
    FILE_DIGEST, /* of LAST_FILE */
    FILE_MARK,   /* MARK, when that was last read */
    DIGEST,
    MARK,
    /* Once the frames are done */
    CONTEXT = FRAME,
    FIBER_CLASS = SCOPE,
    STACK = OP,
    STACK_END = FUNCTION,
};

enum plan_label {
    HAVE_OPS,
    AT_LIST,
    AT_FRAME,
    HAVE_FRAME,
    HAVE_FILE,
    READ_NAME,
    DIGESTED,
    INTERNAL,
    UNKNOWN,
    NOTE_FUNCTION,
    HAVE_FUNCTION,
    COPY_OP,
    NEXT_FRAME,
    NO_FUNCTION,
    NEXT_GENERATOR,
    END_GENERATORS,
    UNMAPPED,
    TOO_DEEP,
    END_FRAMES,
    AT_FIBER,
    AT_STACK,
    DONE,
};

static void if_equal(struct sym_planner *p, int from, int with, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, from, with, value, label);
}

static void if_not_equal(struct sym_planner *p, int from, int with, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, from, with, value, label);
}

/* As read_string() in functions.c. */
static void plan_string(struct sym_planner *p, int string, int digest)
{
    sym_planner_copy(p, string, 0, sizeof(struct php_string), UNMAPPED);
    sym_planner_field(p, A, offsetof(struct php_string, length), UINT64_MAX);
    sym_planner_copy_sized(p, string, sizeof(struct php_string), A, NAME_BYTES, UNMAPPED);
    sym_planner_digest(p, digest, digest, UINT64_MAX);
}

/* What does not depend on the frames: the request's label, the instructions that binary_check()
 * looks for, and those that may be the running one. */
static void plan_globals(struct sym_planner *p, const struct runtime *runtime)
{
    const struct binary *binary = &runtime->binary;
    const struct layout *layout = binary->layout;
    uint16_t label = runtime->labels_path ? layout->request_uri : layout->request_script;
    sym_planner_set(p, GLOBALS, ZERO, binary->globals);
    sym_planner_copy(p, GLOBALS, layout->globals_trampoline_op, OP_SIZE, DONE);
    sym_planner_copy(p, GLOBALS, layout->globals_thrown_at,
                     (uint32_t)(layout->globals_exception_op + OP_SIZE - layout->globals_thrown_at),
                     DONE);
    sym_planner_register(p, OP, ZERO, binary->op_register, HAVE_OPS);
    sym_planner_copy(p, OP, OP_TAIL, sizeof(struct php_op_tail), HAVE_OPS);
    sym_planner_label(p, HAVE_OPS);

    sym_planner_set(p, A, ZERO, binary->request);
    sym_planner_copy(p, A, 0, label + 8U, AT_LIST);
    sym_planner_field(p, A, REQUEST_SERVER, UINT64_MAX);
    if_equal(p, A, ZERO, 0, AT_LIST);
    sym_planner_field(p, NAME, label, UINT64_MAX);
    if_equal(p, NAME, ZERO, 0, AT_LIST);
    sym_planner_field(p, A, label, SYM_READER_PAGE - 1);
    sym_planner_copy(p, GLOBALS, layout->globals_active, 1, AT_LIST);
    /* Up to the end of its page first, since the next may not be there. */
    sym_planner_op(p, SYM_PLAN_ADD, A, ZERO, A, -1, SYM_READER_PAGE, -1);
    sym_planner_copy_sized(p, NAME, 0, A, LABEL_BYTES, AT_LIST);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, LABEL_BYTES - 1, AT_LIST);
    sym_planner_copy(p, NAME, 0, LABEL_BYTES, AT_LIST);
}

/* Notes FUNCTION's digest. Neighbours often share their file, whose name is then read once. A user
 * function's usual way runs straight through. */
static void plan_function(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_copy(p, FUNCTION, 0, sizeof(struct php_function), DONE);
    sym_planner_field(p, TYPE, offsetof(struct php_function, type), UINT8_MAX);
    sym_planner_field(p, NAME, offsetof(struct php_function, name), UINT64_MAX);
    sym_planner_field(p, SCOPE, offsetof(struct php_function, scope), UINT64_MAX);
    if_equal(p, TYPE, ZERO, FUNCTION_INTERNAL, INTERNAL);
    int source = layout->function_file - layout->function_op_count;
    sym_planner_copy(p, FUNCTION, layout->function_op_count,
                     (uint32_t)source + sizeof(struct php_source), DONE);
    sym_planner_mark(p, MARK);
    sym_planner_field(p, FILE_NAME, source + (int)offsetof(struct php_source, file), UINT64_MAX);
    sym_planner_field(p, FIRST_LINE, source + (int)offsetof(struct php_source, first_line),
                      UINT32_MAX);
    if_equal(p, FILE_NAME, LAST_FILE, 0, HAVE_FILE);
    sym_planner_set(p, LAST_FILE, FILE_NAME, 0);
    sym_planner_set(p, FILE_MARK, MARK, 0);
    sym_planner_set(p, FILE_DIGEST, ZERO, 0);
    plan_string(p, FILE_NAME, FILE_DIGEST);
    sym_planner_label(p, HAVE_FILE);
    sym_planner_add(p, DIGEST, FILE_DIGEST, FIRST_LINE, 1);

    sym_planner_label(p, READ_NAME);
    if_equal(p, NAME, ZERO, 0, DIGESTED);
    plan_string(p, NAME, DIGEST);
    if_equal(p, SCOPE, ZERO, 0, DIGESTED);
    sym_planner_copy(p, SCOPE, CLASS_NAME, 8, UNMAPPED);
    sym_planner_field(p, NAME, 0, UINT64_MAX);
    sym_planner_set(p, DIGEST, DIGEST, 1);
    plan_string(p, NAME, DIGEST);
    sym_planner_label(p, DIGESTED);
    sym_planner_recall(p, A, DIGEST, UNKNOWN);
    sym_planner_rewind(p, MARK);
    sym_planner_label(p, NOTE_FUNCTION);
    sym_planner_note(p, FUNCTION, DIGEST);
}

/* The other ways through plan_function(). */
static void plan_other_functions(struct sym_planner *p)
{
    sym_planner_label(p, INTERNAL);
    sym_planner_mark(p, MARK);
    sym_planner_set(p, DIGEST, ZERO, INTERNAL_DIGEST);
    sym_planner_goto(p, READ_NAME);

    /* The file's name may have been copied for a neighbour alone, and taken back. */
    sym_planner_label(p, UNKNOWN);
    sym_planner_remember(p, DIGEST, DIGEST);
    if_equal(p, TYPE, ZERO, FUNCTION_INTERNAL, NOTE_FUNCTION);
    if_equal(p, FILE_MARK, MARK, 0, NOTE_FUNCTION);
    plan_string(p, FILE_NAME, A);
    sym_planner_goto(p, NOTE_FUNCTION);

    sym_planner_label(p, UNMAPPED);
    sym_planner_set(p, LAST_FILE, ZERO, 0);
    sym_planner_set(p, DIGEST, ZERO, NO_DIGEST);
    sym_planner_goto(p, NOTE_FUNCTION);
}

/* From a frame with no function. If it is a generator's placeholder, the frames of those that
 * delegate come before the list goes on. */
static void plan_delegators(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_label(p, NO_FUNCTION);
    sym_planner_field(p, GENERATOR, offsetof(struct php_frame, object), UINT64_MAX);
    if_not_equal(p, FRAME, GENERATOR, layout->generator_placeholder, END_GENERATORS);
    sym_planner_label(p, NEXT_GENERATOR);
    sym_planner_copy(p, GENERATOR, layout->generator_frame, 8, DONE);
    sym_planner_field(p, FRAME, 0, UINT64_MAX);
    sym_planner_copy(p, GENERATOR, layout->generator_delegate, 8, DONE);
    sym_planner_field(p, GENERATOR, 0, UINT64_MAX);
    if_equal(p, GENERATOR, ZERO, 0, AT_FRAME);
    sym_planner_copy(p, FRAME, 0, sizeof(struct php_frame), DONE);
    sym_planner_goto(p, HAVE_FRAME);
    sym_planner_label(p, END_GENERATORS);
    sym_planner_set(p, GENERATOR, ZERO, 0);
    sym_planner_goto(p, AT_FRAME);
}

static void plan_frames(struct sym_planner *p, const struct binary *binary)
{
    const struct layout *layout = binary->layout;
    sym_planner_label(p, AT_LIST);
    sym_planner_copy(p, GLOBALS, layout->globals_frame, 8, DONE);
    sym_planner_field(p, PREVIOUS, 0, UINT64_MAX);
    sym_planner_label(p, AT_FRAME);
    if_equal(p, PREVIOUS, ZERO, 0, END_FRAMES);
    sym_planner_set(p, FRAME, PREVIOUS, 0);
    sym_planner_copy(p, FRAME, 0, sizeof(struct php_frame), DONE);
    sym_planner_field(p, PREVIOUS, offsetof(struct php_frame, previous), UINT64_MAX);
    sym_planner_label(p, HAVE_FRAME);
    if_equal(p, FRAMES, ZERO, FRAMES_CAPTURED, TOO_DEEP);
    sym_planner_set(p, FRAMES, FRAMES, 1);
    sym_planner_field(p, FUNCTION, offsetof(struct php_frame, function), UINT64_MAX);
    if_equal(p, FUNCTION, ZERO, 0, NO_FUNCTION);
    sym_planner_field(p, OP, offsetof(struct php_frame, op), UINT64_MAX);
    if_equal(p, FUNCTION, LAST_FUNCTION, 0, HAVE_FUNCTION);
    sym_planner_set(p, LAST_FUNCTION, FUNCTION, 0);
    plan_function(p, layout);

    sym_planner_label(p, HAVE_FUNCTION);
    if_equal(p, TYPE, ZERO, FUNCTION_INTERNAL, NEXT_FRAME);
    if_not_equal(p, OP, GLOBALS, layout->globals_exception_op, COPY_OP);
    sym_planner_load(p, OP, GLOBALS, layout->globals_thrown_at, NEXT_FRAME);
    sym_planner_label(p, COPY_OP);
    sym_planner_copy(p, OP, OP_TAIL, sizeof(struct php_op_tail), NEXT_FRAME);
    sym_planner_label(p, NEXT_FRAME);
    if_equal(p, GENERATOR, ZERO, 0, AT_FRAME);
    sym_planner_goto(p, NEXT_GENERATOR);
}

/* What fibers.c reads, and the machine stacks of a fiber's resumers, page by page until one ends.
 */
static void plan_resumers(struct sym_planner *p, const struct binary *binary)
{
    sym_planner_copy(p, GLOBALS, binary->layout->globals_main_context, CURRENT_CONTEXT + 8, DONE);
    sym_planner_field(p, A, 0, UINT64_MAX);
    sym_planner_field(p, CONTEXT, CURRENT_CONTEXT, UINT64_MAX);
    if_equal(p, CONTEXT, A, 0, DONE);
    sym_planner_set(p, A, ZERO, binary->fiber_class);
    sym_planner_copy(p, A, 0, 8, DONE);
    sym_planner_field(p, FIBER_CLASS, 0, UINT64_MAX);
    sym_planner_set(p, FRAMES, ZERO, 0);
    sym_planner_label(p, AT_FIBER);
    if_equal(p, FRAMES, ZERO, FIBERS_MAX, DONE);
    sym_planner_set(p, FRAMES, FRAMES, 1);
    sym_planner_copy(p, CONTEXT, CONTEXT_KIND, 8, DONE);
    sym_planner_field(p, A, 0, UINT64_MAX);
    if_not_equal(p, A, FIBER_CLASS, 0, DONE);
    sym_planner_copy(p, CONTEXT, binary->layout->fiber_caller, 8, DONE);
    sym_planner_field(p, CONTEXT, 0, UINT64_MAX);
    sym_planner_copy(p, CONTEXT, CONTEXT_SP, 8, DONE);
    sym_planner_field(p, STACK, 0, ~(uint64_t)(SYM_READER_PAGE - 1));
    sym_planner_set(p, STACK_END, STACK, RESUMER_CAPTURED);
    sym_planner_label(p, AT_STACK);
    sym_planner_copy(p, STACK, 0, SYM_READER_PAGE, AT_FIBER);
    sym_planner_set(p, STACK, STACK, SYM_READER_PAGE);
    if_not_equal(p, STACK, STACK_END, 0, AT_STACK);
    sym_planner_goto(p, AT_FIBER);
}

int runtime_capture_plan(void *attached, struct sym_plan *plan)
{
    const struct runtime *runtime = attached;
    if (!runtime->binary.layout)
        return SYM_ENOENT;
    struct sym_planner planner, *p = &planner;
    sym_planner_init(p, plan);
    plan_globals(p, runtime);
    plan_frames(p, &runtime->binary);
    plan_other_functions(p);
    plan_delegators(p, runtime->binary.layout);
    sym_planner_label(p, TOO_DEEP);
    sym_planner_stop(p, true);
    sym_planner_label(p, END_FRAMES);
    if (runtime->binary.fiber_root)
        plan_resumers(p, &runtime->binary);
    sym_planner_label(p, DONE);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_EUNSUPPORTED;
}
