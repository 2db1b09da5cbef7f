/* The capture plan. It copies what walk.c and frames.c will read, in about their order, and notes
 * each frame's digest. identity_plan.c takes the digests that are not remembered. */
#include "plan.h"

#include "frames.h"

#include <libsym/record.h>

#define FRAMES_CAPTURED 1500

static void plan_context(struct sym_planner *p, const struct binary *binary, int done)
{
    sym_planner_set(p, A, ZERO, binary->context_index);
    sym_planner_copy(p, A, 0, 16, done);
    sym_planner_field(p, A, 0, UINT64_MAX);
    sym_planner_field(p, LENGTH, 8, UINT64_MAX);
    if (!binary->is_arm64) {
        follow(p, B, SYM_PLAN_THREAD_POINTER, TLS_VECTOR, done);
        sym_planner_add(p, B, B, A, TLS_VECTOR_ENTRY);
        follow(p, B, B, 0, done);
    }
    sym_planner_add(p, B, binary->is_arm64 ? SYM_PLAN_THREAD_POINTER : B, LENGTH, 1);
    follow(p, B, B, 0, done);
    if_is(p, B, 0, done);
    sym_planner_copy(p, B, 0, CONTEXT_SPAN, done);
    sym_planner_field(p, A, CONTEXT_STACK, UINT64_MAX);
    if_is(p, A, 0, done);
    sym_planner_field(p, B, CONTEXT_STACK_WORDS, UINT64_MAX);
    sym_planner_field(p, FRAME, CONTEXT_FRAME, UINT64_MAX);
    sym_planner_field(p, THREAD, CONTEXT_THREAD, UINT64_MAX);
    sym_planner_add(p, LAST_FRAME, A, B, 8);
    /* The VM's stack lies on the machine's in a fiber, and up to 3.2 in any thread but the first.
     */
    sym_planner_op(p, SYM_PLAN_ADD, B, ZERO, SYM_PLAN_THREAD_ID, 2, SYM_STACK_HOLE_KEY(0), -1);
    sym_planner_remember(p, B, A);
    sym_planner_set(p, B, B, 1);
    sym_planner_remember(p, B, LAST_FRAME);
    sym_planner_set(p, LAST_FRAME, LAST_FRAME, -(uint64_t)binary->layout->frame_size);
}

static void plan_thread(struct writer *w, int done)
{
    struct sym_planner *p = &w->planner;
    const struct layout *layout = w->layout;
    int name = plan_label(w), end = plan_label(w);
    sym_planner_copy(p, THREAD, 0, layout->thread_context + 8, done);
    sym_planner_field(p, A, layout->thread_ractor, UINT64_MAX);
    sym_planner_copy(p, A, layout->ractor_running, 8, name);
    sym_planner_label(p, name);
    follow(p, TEXT, THREAD, layout->thread_name, end);
    sym_planner_field(p, A, 0, ~(uint64_t)(SYM_READER_PAGE - 1));
    if_is(p, A, 0, end); /* nil */
    plan_string(w, end);
    sym_planner_label(p, end);
}

struct frame_labels {
    int in_method, have_method, recall, next;
};

/* A frame that is not a method's. Its environment is the latest copy. */
static void plan_other_frame(struct writer *w, const struct frame_labels *to)
{
    struct sym_planner *p = &w->planner;
    int have_iseq = plan_label(w), at_env = plan_label(w), outer_env = plan_label(w),
        no_method = plan_label(w);
    if_is(p, MAGIC, MAGIC_IFUNC, to->next);
    if_is(p, MAGIC, MAGIC_DUMMY, to->next);
    unless_is(p, MAGIC, MAGIC_CFUNC, have_iseq);
    sym_planner_set(p, ISEQ, ZERO, 0);
    sym_planner_goto(p, to->in_method);

    sym_planner_label(p, have_iseq);
    sym_planner_set(p, DEPTH, ZERO, 0);
    sym_planner_set(p, KEY_KIND, ZERO, KEY_BLOCK);
    sym_planner_set(p, B, MAGIC, 0);
    sym_planner_label(p, at_env);
    if_is(p, B, MAGIC_BLOCK, outer_env);
    sym_planner_set(p, KEY_KIND, ZERO, KEY_NONE);
    sym_planner_label(p, outer_env);
    sym_planner_field(p, A, ENV_FLAGS, ENV_LOCAL);
    unless_is(p, A, 0, no_method);
    sym_planner_set(p, DEPTH, DEPTH, 1);
    if_is(p, DEPTH, ENV_DEPTH_MAX, to->next);
    sym_planner_field(p, A, ENV_OUTER, ENV_POINTER_MASK);
    sym_planner_copy(p, A, -ENV_FLAGS, ENV_SPAN, to->next);
    sym_planner_field(p, B, ENV_FLAGS, MAGIC_MASK);
    if_is(p, B, MAGIC_METHOD, to->in_method);
    if_is(p, B, MAGIC_CFUNC, to->in_method);
    sym_planner_goto(p, at_env);

    sym_planner_label(p, no_method);
    sym_planner_mark(p, MARK);
    sym_planner_set(p, METHOD, ZERO, 0);
    sym_planner_set(p, KEY_KIND, ZERO, KEY_NONE);
    sym_planner_goto(p, IDENTIFY);
}

/* The latest copy is no method's entry. Like an entry, an svar stays in the sample. */
static void plan_svar(struct sym_planner *p, const struct frame_labels *to)
{
    unless_is(p, A, IMEMO_SVAR, UNREADABLE);
    sym_planner_field(p, METHOD, SVAR_METHOD, UINT64_MAX);
    sym_planner_copy(p, METHOD, 0, METHOD_SPAN, UNREADABLE);
    sym_planner_mark(p, MARK);
    sym_planner_field(p, A, 0, IMEMO_MASK);
    if_is(p, A, IMEMO_MENT, to->have_method);
    sym_planner_goto(p, UNREADABLE);
}

static void plan_block_key(struct sym_planner *p, const struct frame_labels *to)
{
    if_is(p, KEY_KIND, KEY_NONE, IDENTIFY);
    sym_planner_load(p, A, ISEQ, ISEQ_BODY, UNREADABLE);
    sym_planner_copy(p, A, 0, BODY_CODE + 8, UNREADABLE);
    sym_planner_digest(p, KEY, KEY, BLOCK_KEY);
    sym_planner_goto(p, to->recall);
}

/* The usual frame, a method's, runs straight through. The method's entry stays in the sample, since
 * UnboundMethod#bind makes one for a single call. */
static void plan_frames(struct writer *w, int done)
{
    struct sym_planner *p = &w->planner;
    const struct frame_labels to = {plan_label(w), plan_label(w), plan_label(w), plan_label(w)};
    int at_frame = plan_label(w), other = plan_label(w), svar = plan_label(w),
        block = plan_label(w), no_entry = plan_label(w), too_deep = plan_label(w);
    sym_planner_set(p, FRAME_LIMIT, FRAME, (uint64_t)FRAMES_CAPTURED * w->layout->frame_size);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, FRAME, LAST_FRAME, UINT64_MAX, done);
    sym_planner_label(p, at_frame);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, FRAME, FRAME_LIMIT, 0, too_deep);
    sym_planner_copy(p, FRAME, 0, FRAME_SPAN, done);
    sym_planner_field(p, ISEQ, FRAME_ISEQ, UINT64_MAX);
    sym_planner_field(p, A, FRAME_ENV, UINT64_MAX);
    sym_planner_copy(p, A, -ENV_FLAGS, ENV_SPAN, to.next);
    sym_planner_field(p, MAGIC, ENV_FLAGS, MAGIC_MASK);
    sym_planner_set(p, KEY_KIND, ZERO, KEY_METHOD);
    unless_is(p, MAGIC, MAGIC_METHOD, other);

    sym_planner_label(p, to.in_method);
    sym_planner_field(p, METHOD, ENV_METHOD, UINT64_MAX);
    sym_planner_copy(p, METHOD, 0, METHOD_SPAN, no_entry);
    sym_planner_mark(p, MARK);
    sym_planner_field(p, A, 0, IMEMO_MASK);
    unless_is(p, A, IMEMO_MENT, svar);
    sym_planner_label(p, to.have_method);
    sym_planner_digest(p, KEY, ISEQ, METHOD_KEY);
    sym_planner_field(p, A, METHOD_DEFINITION, UINT64_MAX);
    sym_planner_copy(p, A, 0, DEFINITION_SPAN, UNREADABLE);
    sym_planner_digest(p, KEY, KEY, DEFINITION_KEY);
    sym_planner_field(p, SHARING, DEFINITION_FLAGS, w->layout->sharing_mask);
    unless_is(p, KEY_KIND, KEY_METHOD, block);
    sym_planner_label(p, to.recall);
    unless_is(p, SHARING, 0, IDENTIFY);
    sym_planner_recall(p, DIGEST, KEY, IDENTIFY);
    sym_planner_label(p, NOTE);
    sym_planner_rewind(p, MARK);
    sym_planner_label(p, KEEP);
    sym_planner_note(p, FRAME, DIGEST);
    sym_planner_label(p, to.next);
    sym_planner_set(p, FRAME, FRAME, w->layout->frame_size);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, LAST_FRAME, FRAME, 0, at_frame);
    sym_planner_stop(p, false);

    sym_planner_label(p, other);
    plan_other_frame(w, &to);
    sym_planner_label(p, svar);
    plan_svar(p, &to);
    sym_planner_label(p, block);
    plan_block_key(p, &to);
    /* The collector protects the pages that it compacts. */
    sym_planner_label(p, no_entry);
    sym_planner_mark(p, MARK);
    sym_planner_label(p, UNREADABLE);
    sym_planner_set(p, DIGEST, ZERO, UNREADABLE_DIGEST);
    sym_planner_goto(p, NOTE);
    sym_planner_label(p, too_deep);
    sym_planner_stop(p, true);
}

int runtime_capture_plan(void *attached, struct sym_plan *plan)
{
    struct runtime *runtime = attached;
    const struct binary *binary = &runtime->binary;
    if (!binary->layout)
        return SYM_ENOENT;
    runtime->names_searches = 0; /* the host spaces these calls out */
    if (!class_find_ids(runtime))
        return SYM_EAGAIN;
    struct writer w = {.layout = binary->layout, .class_ids = runtime->class_ids};
    struct sym_planner *p = &w.planner;
    sym_planner_init(p, plan);
    int done = plan_label(&w);
    plan_context(p, binary, done);
    plan_thread(&w, done);
    plan_frames(&w, done);
    plan_identity(&w);
    sym_planner_label(p, done);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_EUNSUPPORTED;
}
