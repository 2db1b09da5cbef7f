/* The part of the capture plan that takes a function's digest, as identity.c does. Its copies stay
 * in the sample, so that the walker has them however late it runs. */
#include "plan.h"

/* The first of its characters is then the first byte of the latest copy, unless it is a literal. */
void plan_string(struct writer *w, int if_unreadable)
{
    struct sym_planner *p = &w->planner;
    int on_heap = plan_label(w), copy = plan_label(w), done = plan_label(w);
    sym_planner_copy(p, TEXT, 0, STRING_SPAN, if_unreadable);
    sym_planner_field(p, LENGTH, STRING_LENGTH, UINT64_MAX);
    sym_planner_field(p, A, 0, STRING_ON_HEAP | TYPE_MASK);
    unless_is(p, A, TYPE_STRING, on_heap);
    sym_planner_set(p, TEXT, TEXT, w->layout->string_embedded);
    if (w->layout->string_length_mask)
        sym_planner_set(p, LENGTH, ZERO, STRING_SHORT);
    sym_planner_label(p, copy);
    sym_planner_copy_sized(p, TEXT, 0, LENGTH, STRING_MAX, if_unreadable);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);
    sym_planner_goto(p, done);

    sym_planner_label(p, on_heap);
    unless_is(p, A, STRING_ON_HEAP | TYPE_STRING, if_unreadable);
    sym_planner_field(p, TEXT, STRING_POINTER, UINT64_MAX);
    sym_planner_field(p, A, 0, STRING_IS_LITERAL);
    if_is(p, A, 0, copy);
    sym_planner_digest(p, DIGEST, DIGEST, LITERAL_DIGEST);
    sym_planner_label(p, done);
}

/* ---- Classes --------------------------------------------------------------------------------- */

/* These two set TEXT to CLASS's variable whose ID is in VARIABLE. */
static void plan_variable_in_table(struct writer *w, int if_absent)
{
    struct sym_planner *p = &w->planner;
    int next = plan_label(w);
    follow(p, A, CLASS, w->layout->class_extension, UNREADABLE);
    follow(p, A, A, w->layout->extension_variables, UNREADABLE);
    if_is(p, A, 0, if_absent);
    sym_planner_copy(p, A, TABLE_BOUND, TABLE_ENTRIES + 8 - TABLE_BOUND, UNREADABLE);
    sym_planner_field(p, LENGTH, 0, UINT64_MAX);
    sym_planner_field(p, B, TABLE_ENTRIES - TABLE_BOUND, UINT64_MAX);
    sym_planner_set(p, DEPTH, ZERO, 0);
    sym_planner_label(p, next);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, DEPTH, LENGTH, 0, if_absent);
    if_is(p, DEPTH, VARIABLES_MAX, if_absent);
    sym_planner_add(p, A, B, DEPTH, ENTRY_SIZE);
    sym_planner_set(p, DEPTH, DEPTH, 1);
    sym_planner_copy(p, A, 0, ENTRY_SIZE, UNREADABLE);
    sym_planner_field(p, A, ENTRY_KEY, UINT64_MAX);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, VARIABLE, 0, next);
    sym_planner_field(p, A, ENTRY_HASH, UINT64_MAX);
    if_is(p, A, UINT64_MAX, next);
    sym_planner_field(p, TEXT, ENTRY_VALUE, UINT64_MAX);
}

/* The latest copy is the class's flags. */
static void plan_variable_by_shape(struct writer *w, int if_absent)
{
    struct sym_planner *p = &w->planner;
    int next = plan_label(w);
    sym_planner_field(p, LENGTH, OBJECT_SHAPE, UINT32_MAX);
    sym_planner_load(p, B, THREAD, w->layout->thread_vm, UNREADABLE);
    follow(p, B, B, w->layout->vm_shapes, UNREADABLE);
    sym_planner_set(p, DEPTH, ZERO, 0);
    sym_planner_label(p, next);
    if_is(p, LENGTH, NO_SHAPE, if_absent);
    if_is(p, DEPTH, VARIABLES_MAX, if_absent);
    sym_planner_set(p, DEPTH, DEPTH, 1);
    sym_planner_add(p, A, B, LENGTH, SHAPE_SIZE);
    sym_planner_copy(p, A, 0, SHAPE_SIZE, UNREADABLE);
    sym_planner_field(p, LENGTH, SHAPE_PARENT, UINT32_MAX);
    sym_planner_field(p, A, SHAPE_NAME, UINT64_MAX);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, VARIABLE, 0, next);
    sym_planner_field(p, LENGTH, SHAPE_NEXT_INDEX, UINT32_MAX);
    follow(p, A, CLASS, w->layout->class_variables, UNREADABLE);
    sym_planner_add(p, A, A, LENGTH, 8);
    follow(p, TEXT, A, -8, UNREADABLE);
}

/* As class_read_name(). VARIABLE is first 0, and then the ID or the offset of the attribute that is
 * wanted. Goes on if the class has the name of a constant, and otherwise jumps. */
static void plan_class(struct writer *w, int if_nameless)
{
    struct sym_planner *p = &w->planner;
    const struct layout *layout = w->layout;
    uint64_t attached = layout->class_attached ?: w->class_ids.attached;
    int at_class = plan_label(w), no_class = plan_label(w), named = plan_label(w),
        look_up = plan_label(w), have_path = plan_label(w);
    sym_planner_set(p, VARIABLE, ZERO, 0);
    sym_planner_label(p, at_class);
    sym_planner_copy(p, CLASS, 0, 8, UNREADABLE);
    sym_planner_field(p, A, 0, TYPE_MASK);
    if_is(p, A, TYPE_MODULE, named);
    unless_is(p, A, TYPE_CLASS, no_class);
    sym_planner_field(p, A, 0, layout->singleton_flag);
    if_is(p, A, 0, named);
    unless_is(p, VARIABLE, 0, if_nameless);
    sym_planner_set(p, DIGEST, DIGEST, 1);
    sym_planner_set(p, VARIABLE, ZERO, attached);
    sym_planner_goto(p, look_up);

    sym_planner_label(p, no_class);
    if_is(p, VARIABLE, 0, UNREADABLE);
    if_is(p, A, TYPE_MOVED, UNREADABLE);
    sym_planner_goto(p, if_nameless);

    sym_planner_label(p, named);
    sym_planner_set(p, VARIABLE, ZERO, layout->class_path ?: w->class_ids.path);
    sym_planner_label(p, look_up);
    if (layout->class_path) {
        sym_planner_add(p, A, CLASS, VARIABLE, 1);
        follow(p, TEXT, A, 0, UNREADABLE);
    } else if (layout->vm_shapes) {
        plan_variable_by_shape(w, if_nameless);
    } else {
        plan_variable_in_table(w, if_nameless);
    }
    sym_planner_set(p, A, ZERO, SYM_READER_PAGE);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, TEXT, 0, if_nameless); /* nil or false */
    unless_is(p, VARIABLE, attached, have_path);
    sym_planner_set(p, CLASS, TEXT, 0);
    sym_planner_goto(p, at_class);

    sym_planner_label(p, have_path);
    plan_string(w, UNREADABLE);
    sym_planner_field(p, A, 0, UINT8_MAX);
    sym_planner_set(p, A, A, -(uint64_t)'A');
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, 'Z' - 'A', if_nameless);
}

/* ---- Code ------------------------------------------------------------------------------------ */

static void plan_body(struct sym_planner *p, int iseq)
{
    sym_planner_copy(p, iseq, 0, ISEQ_BODY + 8, UNREADABLE);
    sym_planner_field(p, A, 0, IMEMO_MASK);
    unless_is(p, A, IMEMO_ISEQ, UNREADABLE);
    sym_planner_field(p, A, ISEQ_BODY, UINT64_MAX);
    sym_planner_copy(p, A, 0, BODY_SPAN, UNREADABLE);
}

/* From the body that is the latest copy. A method's label is the name of its ID. */
static void plan_label_text(struct writer *w)
{
    struct sym_planner *p = &w->planner;
    int at_body = plan_label(w), found = plan_label(w), no_id = plan_label(w);
    if (w->layout->merges_rescue) {
        sym_planner_set(p, DEPTH, ZERO, 0);
        sym_planner_label(p, at_body);
        sym_planner_field(p, A, BODY_TYPE, UINT32_MAX);
        sym_planner_set(p, A, A, -(uint64_t)BODY_OF_RESCUE);
        sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, BODY_OF_EVAL - BODY_OF_RESCUE, found);
        if_is(p, DEPTH, EVAL_DEPTH_MAX, found);
        sym_planner_set(p, DEPTH, DEPTH, 1);
        sym_planner_field(p, B, w->layout->body_parent_iseq, UINT64_MAX);
        if_is(p, B, 0, found);
        plan_body(p, B);
        sym_planner_goto(p, at_body);
        sym_planner_label(p, found);
    }
    sym_planner_field(p, TEXT, w->layout->body_label, UINT64_MAX);
    sym_planner_field(p, A, BODY_TYPE, UINT32_MAX);
    unless_is(p, A, BODY_OF_METHOD, no_id);
    if_is(p, ID, 0, no_id);
    sym_planner_note(p, TEXT, ID);
    sym_planner_label(p, no_id);
    plan_string(w, UNREADABLE);
}

static void plan_path(struct writer *w)
{
    struct sym_planner *p = &w->planner;
    int found = plan_label(w);
    sym_planner_set(p, TEXT, PATH, 0);
    sym_planner_copy(p, PATH, 0, ARRAY_POINTER + 8, UNREADABLE);
    sym_planner_field(p, A, 0, TYPE_MASK);
    unless_is(p, A, TYPE_ARRAY, found);
    sym_planner_field(p, TEXT, ARRAY_EMBEDDED, UINT64_MAX);
    sym_planner_field(p, A, 0, ARRAY_EMBEDS);
    unless_is(p, A, 0, found);
    sym_planner_field(p, A, ARRAY_POINTER, UINT64_MAX);
    follow(p, TEXT, A, 0, UNREADABLE);
    sym_planner_label(p, found);
    plan_string(w, UNREADABLE);
}

/* LENGTH bytes of it. */
static void plan_table(struct writer *w, int table)
{
    struct sym_planner *p = &w->planner;
    int next = plan_label(w);
    sym_planner_add(p, B, table, LENGTH, 1);
    sym_planner_label(p, next);
    sym_planner_add(p, LENGTH, B, table, -1);
    sym_planner_copy_sized(p, table, 0, LENGTH, SYM_PLAN_DIGEST_MAX, UNREADABLE);
    sym_planner_digest(p, DIGEST, DIGEST, UINT64_MAX);
    sym_planner_set(p, table, table, SYM_PLAN_DIGEST_MAX);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, B, table, 0, next);
}

/* A plan can't divide, so it counts out the size of the ranks. */
static void plan_lines(struct writer *w, int done)
{
    struct sym_planner *p = &w->planner;
    int direct = plan_label(w), block = plan_label(w), counted = plan_label(w);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, WORDS, ZERO, WORDS_DIGESTED, done);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, COUNT, WORDS, 0, done);
    sym_planner_add(p, LENGTH, ZERO, COUNT, (int)w->layout->line_size);
    plan_table(w, LINES);
    sym_planner_set(p, A, ZERO, 2);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, COUNT, 0, done);
    sym_planner_set(p, A, ZERO, 0);
    sym_planner_set(p, LENGTH, ZERO, 0);
    sym_planner_label(p, direct);
    sym_planner_set(p, LENGTH, LENGTH, 8);
    sym_planner_set(p, A, A, DIRECT_PER_WORD);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, WORDS, UINT64_MAX, counted);
    unless_is(p, A, DIRECT_POSITIONS, direct);
    sym_planner_label(p, block);
    sym_planner_set(p, LENGTH, LENGTH, BLOCK_SIZE);
    sym_planner_set(p, A, A, BLOCK_POSITIONS);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, WORDS, A, 0, block);
    sym_planner_label(p, counted);
    plan_table(w, RANKS);
}

/* As identity_read_code(). */
static void plan_code(struct writer *w, int done)
{
    struct sym_planner *p = &w->planner;
    const struct layout *layout = w->layout;
    int outside = plan_label(w), settled = plan_label(w);
    plan_body(p, ISEQ);
    sym_planner_digest(p, DIGEST, DIGEST, body_digest(layout));
    sym_planner_field(p, A, layout->body_local_iseq, UINT64_MAX);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, CODE, 0, outside);
    sym_planner_set(p, DIGEST, DIGEST, 1);
    sym_planner_goto(p, settled);
    sym_planner_label(p, outside);
    sym_planner_set(p, KEY_KIND, ZERO, KEY_NONE);
    sym_planner_set(p, ID, ZERO, 0);
    sym_planner_label(p, settled);
    sym_planner_field(p, PATH, layout->body_path, UINT64_MAX);
    sym_planner_field(p, LINES, layout->body_lines, UINT64_MAX);
    sym_planner_field(p, RANKS, layout->body_ranks, UINT64_MAX);
    sym_planner_field(p, COUNT, layout->body_line_count, UINT32_MAX);
    sym_planner_field(p, WORDS, BODY_WORDS, UINT32_MAX);
    plan_label_text(w);
    plan_path(w);
    plan_lines(w, done);
}

void plan_identity(struct writer *w)
{
    struct sym_planner *p = &w->planner;
    int at_class = plan_label(w), by_name = plan_label(w), at_code = plan_label(w),
        digested = plan_label(w), send = plan_label(w);
    sym_planner_label(p, IDENTIFY);
    sym_planner_set(p, DIGEST, MAGIC, 0);
    sym_planner_set(p, CODE, ZERO, UINT64_MAX);
    if_is(p, METHOD, 0, at_code);
    sym_planner_copy(p, METHOD, 0, METHOD_SPAN, UNREADABLE);
    sym_planner_field(p, CLASS, METHOD_OWNER, UINT64_MAX);
    sym_planner_field(p, A, METHOD_DEFINITION, UINT64_MAX);
    sym_planner_copy(p, A, 0, DEFINITION_SPAN, UNREADABLE);
    sym_planner_field(p, CODE, DEFINITION_CODE, UINT64_MAX);
    sym_planner_field(p, ID, DEFINITION_ID, UINT64_MAX);
    unless_is(p, ISEQ, 0, at_class);
    sym_planner_digest(p, DIGEST, DIGEST, NATIVE_DIGEST);
    sym_planner_label(p, at_class);
    plan_class(w, by_name);
    if_is(p, SHARING, 0, at_code);

    sym_planner_label(p, by_name);
    if_is(p, KEY_KIND, KEY_NONE, at_code);
    sym_planner_add(p, KEY, KEY, DIGEST, 1);
    sym_planner_recall(p, DIGEST, KEY, at_code);
    sym_planner_goto(p, NOTE);

    sym_planner_label(p, at_code);
    if_is(p, ISEQ, 0, digested);
    plan_code(w, digested);
    sym_planner_label(p, digested);
    unless_is(p, KEY_KIND, KEY_NONE, send);
    sym_planner_set(p, KEY, DIGEST, 0);
    sym_planner_recall(p, A, KEY, send);
    sym_planner_goto(p, NOTE);
    sym_planner_label(p, send);
    sym_planner_remember(p, KEY, DIGEST);
    sym_planner_goto(p, KEEP);
}
