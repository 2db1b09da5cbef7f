/* The capture plan. It copies what walk.c and frames.c will read, in about their order, notes a
 * digest for each frame as functions.c makes them, and leaves all checking to those. */
#include "frames.h"
#include "functions.h"
#include "objects.h"

#include <libsym/kit/planner.h>

#define FRAMES_CAPTURED 1500
#define LINES_CAPTURED (12 << 10) /* bytes; the rest of a longer table is read later */
#define RANKS_CAPTURED 1024
#define RANKS_SLACK 80 /* the ranks take at most so many bytes more than the code has words */

enum plan_register {
    ZERO = SYM_PLAN_ZERO,
    A = SYM_PLAN_FIRST_FREE,
    B,
    LENGTH,
    THREAD,
    FRAME,
    LAST_FRAME, /* the dummy at the root */
    FRAME_LIMIT,
    ISEQ,
    ENV,
    MAGIC,
    DEPTH,
    IDENTITY,
    METHOD,
    TEXT,
    PATH,
    BODY,
    DIGEST,
    MARK,
};

enum plan_label {
    THREAD_NAME,
    FRAMES,
    AT_FRAME,
    NOT_METHOD,
    HAVE_ISEQ,
    AT_ENV,
    OUTER_ENV,
    NO_METHOD,
    IN_METHOD,
    MARK_METHOD,
    SVAR,
    MARK_SVAR,
    HAVE_METHOD,
    AT_BODY,
    HAVE_PATH,
    NOTE,
    SEND_CODE,
    KEEP,
    UNREADABLE,
    NEXT_FRAME,
    TOO_DEEP,
    DONE,
    FIRST_STRING_LABEL,
};

enum string_label { ON_HEAP, COPY_TEXT, STRING_LABELS };

static void if_is(struct sym_planner *p, int from, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, from, ZERO, value, label);
}

static void unless_is(struct sym_planner *p, int from, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, from, ZERO, value, label);
}

/* Copies a word, and takes its value. */
static void follow(struct sym_planner *p, int to, int from, int64_t offset, int if_unreadable)
{
    sym_planner_copy(p, from, offset, 8, if_unreadable);
    sym_planner_field(p, to, 0, UINT64_MAX);
}

/* Leaves the characters of the string in TEXT as the latest copy. `use` numbers its labels. */
static void plan_string(struct sym_planner *p, const struct layout *layout, int use,
                        int if_unreadable)
{
    int labels = FIRST_STRING_LABEL + use * STRING_LABELS;
    sym_planner_copy(p, TEXT, 0, STRING_SPAN, if_unreadable);
    sym_planner_field(p, LENGTH, STRING_LENGTH, UINT64_MAX);
    sym_planner_field(p, A, 0, STRING_ON_HEAP);
    unless_is(p, A, 0, labels + ON_HEAP);
    sym_planner_set(p, TEXT, TEXT, layout->string_embedded);
    if (layout->string_length_mask)
        sym_planner_set(p, LENGTH, ZERO, STRING_SHORT);
    sym_planner_goto(p, labels + COPY_TEXT);
    sym_planner_label(p, labels + ON_HEAP);
    sym_planner_field(p, TEXT, STRING_POINTER, UINT64_MAX);
    /* A literal never changes, and its page need not be mapped, as after a fork. */
    sym_planner_field(p, A, 0, STRING_IS_LITERAL);
    if_is(p, A, 0, labels + COPY_TEXT);
    sym_planner_set(p, LENGTH, ZERO, 0);
    sym_planner_label(p, labels + COPY_TEXT);
    sym_planner_copy_sized(p, TEXT, 0, LENGTH, STRING_MAX, if_unreadable);
}

static void plan_context(struct sym_planner *p, const struct binary *binary)
{
    sym_planner_set(p, A, ZERO, binary->context_index);
    sym_planner_copy(p, A, 0, 16, DONE);
    sym_planner_field(p, A, 0, UINT64_MAX);
    sym_planner_field(p, LENGTH, 8, UINT64_MAX);
    follow(p, B, SYM_PLAN_THREAD_POINTER, TLS_VECTOR, DONE);
    sym_planner_add(p, B, B, A, TLS_VECTOR_ENTRY);
    follow(p, B, B, 0, DONE);
    sym_planner_add(p, B, B, LENGTH, 1);
    follow(p, B, B, 0, DONE);
    if_is(p, B, 0, DONE);
    sym_planner_copy(p, B, 0, CONTEXT_SPAN, DONE);
    sym_planner_field(p, A, CONTEXT_STACK, UINT64_MAX);
    if_is(p, A, 0, DONE);
    sym_planner_field(p, B, CONTEXT_STACK_WORDS, UINT64_MAX);
    sym_planner_field(p, FRAME, CONTEXT_FRAME, UINT64_MAX);
    sym_planner_field(p, THREAD, CONTEXT_THREAD, UINT64_MAX);
    sym_planner_add(p, LAST_FRAME, A, B, 8);
    sym_planner_set(p, LAST_FRAME, LAST_FRAME, -(uint64_t)binary->layout->frame_size);
}

static void plan_thread(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_copy(p, THREAD, 0, layout->thread_context + 8, DONE);
    sym_planner_field(p, A, layout->thread_ractor, UINT64_MAX);
    sym_planner_copy(p, A, layout->ractor_running, 8, THREAD_NAME);
    sym_planner_label(p, THREAD_NAME);
    follow(p, TEXT, THREAD, layout->thread_name, FRAMES);
    sym_planner_field(p, A, 0, ~(uint64_t)(SYM_READER_PAGE - 1));
    if_is(p, A, 0, FRAMES); /* nil */
    plan_string(p, layout, 0, FRAMES);
}

/* From the environment that is the latest copy, sets IDENTITY and METHOD. */
static void plan_method(struct sym_planner *p)
{
    sym_planner_set(p, DEPTH, ZERO, 0);
    sym_planner_set(p, IDENTITY, ZERO, BY_BODY);
    sym_planner_label(p, AT_ENV);
    if_is(p, MAGIC, MAGIC_BLOCK, OUTER_ENV);
    sym_planner_set(p, IDENTITY, ZERO, BY_TEXT);
    sym_planner_label(p, OUTER_ENV);
    sym_planner_field(p, A, ENV_FLAGS, ENV_LOCAL);
    unless_is(p, A, 0, NO_METHOD);
    sym_planner_set(p, DEPTH, DEPTH, 1);
    if_is(p, DEPTH, ENV_DEPTH_MAX, NEXT_FRAME);
    sym_planner_field(p, ENV, ENV_OUTER, ENV_POINTER_MASK);
    sym_planner_copy(p, ENV, -ENV_FLAGS, ENV_SPAN, NEXT_FRAME);
    sym_planner_field(p, MAGIC, ENV_FLAGS, MAGIC_MASK);
    if_is(p, MAGIC, MAGIC_METHOD, IN_METHOD);
    if_is(p, MAGIC, MAGIC_CFUNC, IN_METHOD);
    sym_planner_goto(p, AT_ENV);

    sym_planner_label(p, NO_METHOD);
    sym_planner_mark(p, MARK);
    sym_planner_goto(p, AT_BODY);
}

static void plan_body(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_label(p, AT_BODY);
    sym_planner_rewind(p, MARK);
    sym_planner_copy(p, ISEQ, 0, ISEQ_BODY + 8, UNREADABLE);
    sym_planner_field(p, BODY, ISEQ_BODY, UINT64_MAX);
    sym_planner_copy(p, BODY, 0, layout->body_lines + 8, UNREADABLE);
    sym_planner_digest(p, DIGEST, DIGEST, body_identity(layout));
    if_is(p, IDENTITY, BY_BODY, NOTE);

    sym_planner_field(p, TEXT, layout->body_label, UINT64_MAX);
    sym_planner_field(p, PATH, layout->body_path, UINT64_MAX);
    plan_string(p, layout, 1, UNREADABLE);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);
    sym_planner_set(p, TEXT, PATH, 0);
    sym_planner_copy(p, PATH, 0, ARRAY_POINTER + 8, UNREADABLE);
    sym_planner_field(p, A, 0, TYPE_MASK);
    unless_is(p, A, TYPE_ARRAY, HAVE_PATH);
    sym_planner_field(p, TEXT, ARRAY_EMBEDDED, UINT64_MAX);
    sym_planner_field(p, A, 0, ARRAY_EMBEDS);
    unless_is(p, A, 0, HAVE_PATH);
    sym_planner_field(p, A, ARRAY_POINTER, UINT64_MAX);
    follow(p, TEXT, A, 0, UNREADABLE);
    sym_planner_label(p, HAVE_PATH);
    plan_string(p, layout, 2, UNREADABLE);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);
}

/* The top level of a file, and the code of an eval(), are garbage as soon as they have run. So the
 * first sample of such code keeps its names and lines. */
static void plan_sending(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_recall(p, A, DIGEST, SEND_CODE);
    sym_planner_goto(p, NOTE);
    sym_planner_label(p, SEND_CODE);
    sym_planner_remember(p, DIGEST, DIGEST);
    sym_planner_copy(p, BODY, 0, BODY_SPAN, KEEP);
    sym_planner_field(p, LENGTH, layout->body_line_count, UINT32_MAX);
    sym_planner_add(p, LENGTH, ZERO, LENGTH, (int)layout->line_size);
    sym_planner_field(p, A, layout->body_lines, UINT64_MAX);
    sym_planner_field(p, B, layout->body_ranks, UINT64_MAX);
    sym_planner_field(p, TEXT, BODY_WORDS, UINT32_MAX);
    sym_planner_copy_sized(p, A, 0, LENGTH, LINES_CAPTURED, KEEP);
    if_is(p, B, 0, KEEP);
    sym_planner_set(p, LENGTH, TEXT, RANKS_SLACK);
    sym_planner_copy_sized(p, B, 0, LENGTH, RANKS_CAPTURED, KEEP);
}

/* The usual frame, a method's, runs straight through. */
static void plan_frames(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_label(p, FRAMES);
    sym_planner_set(p, FRAME_LIMIT, FRAME, (uint64_t)FRAMES_CAPTURED * layout->frame_size);
    sym_planner_label(p, AT_FRAME);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, FRAME, LAST_FRAME, UINT64_MAX, DONE);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, FRAME, FRAME_LIMIT, 0, TOO_DEEP);
    sym_planner_copy(p, FRAME, 0, FRAME_SPAN, DONE);
    sym_planner_field(p, ISEQ, FRAME_ISEQ, UINT64_MAX);
    sym_planner_field(p, ENV, FRAME_ENV, UINT64_MAX);
    sym_planner_copy(p, ENV, -ENV_FLAGS, ENV_SPAN, NEXT_FRAME);
    sym_planner_field(p, MAGIC, ENV_FLAGS, MAGIC_MASK);
    sym_planner_set(p, DIGEST, ISEQ, 0);
    sym_planner_set(p, IDENTITY, ZERO, BY_METHOD);
    unless_is(p, MAGIC, MAGIC_METHOD, NOT_METHOD);

    sym_planner_label(p, IN_METHOD);
    sym_planner_field(p, METHOD, ENV_METHOD, UINT64_MAX);
    sym_planner_copy(p, METHOD, METHOD_DEFINITION, METHOD_KEPT, MARK_METHOD);
    sym_planner_label(p, MARK_METHOD);
    sym_planner_mark(p, MARK);
    sym_planner_copy(p, METHOD, 0, METHOD_SPAN, UNREADABLE);
    sym_planner_field(p, A, 0, IMEMO_MASK);
    if_is(p, A, IMEMO_SVAR, SVAR);
    sym_planner_label(p, HAVE_METHOD);
    sym_planner_digest(p, DIGEST, DIGEST, METHOD_IDENTITY);
    sym_planner_field(p, A, METHOD_DEFINITION, UINT64_MAX);
    sym_planner_copy(p, A, 0, DEFINITION_SPAN, UNREADABLE);
    sym_planner_digest(p, DIGEST, DIGEST, DEFINITION_IDENTITY);
    unless_is(p, IDENTITY, BY_METHOD, AT_BODY);
    sym_planner_label(p, NOTE);
    sym_planner_rewind(p, MARK);
    sym_planner_label(p, KEEP);
    sym_planner_note(p, FRAME, DIGEST);
    sym_planner_label(p, NEXT_FRAME);
    sym_planner_set(p, FRAME, FRAME, layout->frame_size);
    sym_planner_goto(p, AT_FRAME);

    sym_planner_label(p, SVAR);
    sym_planner_field(p, METHOD, SVAR_METHOD, UINT64_MAX);
    sym_planner_copy(p, METHOD, METHOD_DEFINITION, METHOD_KEPT, MARK_SVAR);
    sym_planner_label(p, MARK_SVAR);
    sym_planner_mark(p, MARK);
    sym_planner_copy(p, METHOD, 0, METHOD_SPAN, UNREADABLE);
    sym_planner_goto(p, HAVE_METHOD);

    sym_planner_label(p, NOT_METHOD);
    if_is(p, MAGIC, MAGIC_IFUNC, NEXT_FRAME);
    if_is(p, MAGIC, MAGIC_DUMMY, NEXT_FRAME);
    unless_is(p, MAGIC, MAGIC_CFUNC, HAVE_ISEQ);
    sym_planner_set(p, DIGEST, ZERO, 0);
    sym_planner_goto(p, IN_METHOD);
    sym_planner_label(p, HAVE_ISEQ);
    plan_method(p);
    plan_body(p, layout);
    plan_sending(p, layout);
    sym_planner_goto(p, KEEP);

    /* The collector protects the pages that it compacts. No function has this digest. */
    sym_planner_label(p, UNREADABLE);
    sym_planner_set(p, DIGEST, ZERO, 1);
    sym_planner_goto(p, NOTE);
}

int runtime_capture_plan(void *attached, struct sym_plan *plan)
{
    const struct binary *binary = &((const struct runtime *)attached)->binary;
    if (!binary->layout)
        return SYM_ENOENT;
    struct sym_planner planner, *p = &planner;
    sym_planner_init(p, plan);
    plan_context(p, binary);
    plan_thread(p, binary->layout);
    plan_frames(p, binary->layout);
    sym_planner_label(p, TOO_DEEP);
    sym_planner_stop(p, true);
    sym_planner_label(p, DONE);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_EUNSUPPORTED;
}
