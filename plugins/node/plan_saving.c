/* A function may be dead by the time its sample is unwound. So when the plan first meets one, it
 * saves the words that functions.c will read: the names, the position table, and the text of a
 * short script. Whatever is too long for that is read from the live heap, if it is still there. */
#include "plan.h"

#define MAX_SAMPLE_BYTES (24U << 10) /* past which new functions wait for another sample */
#define MAX_STRING 8192              /* characters */
#define MAX_TABLE 2048               /* bytes */
#define HEADER 32                    /* of a string or an array */
#define CODE_BYTES 40                /* as far as is read of bytecode, and of what leads to it */
#define SCOPE_TAIL 4                 /* slots after the locals */

struct saver {
    struct builder *builder;
    struct sym_planner *p;
    int object; /* a second entry of `range`: saves OBJECT up to END, and leaves its type in A */
    struct routine string; /* saves the string in OBJECT */
    int end;
};

static void save_object(struct saver *saver, int64_t bytes)
{
    sym_planner_set(saver->p, END, OBJECT, (uint64_t)(bytes - HEAP_TAG));
    plan_call_at(saver->builder, &saver->builder->range, saver->object);
}

static void save_string(struct saver *saver, int holder, int64_t offset)
{
    load_field(saver->p, OBJECT, holder, offset, UINT64_MAX, saver->end);
    plan_call(saver->builder, &saver->string);
}

static void save_script(struct saver *saver)
{
    struct sym_planner *p = saver->p;
    int is_new = saver->builder->next_label++, done = saver->builder->next_label++;
    sym_planner_set(p, OBJECT, SCRIPT, 0);
    save_object(saver, SCRIPT_ID + 8);
    save_string(saver, SCRIPT, SCRIPT_NAME);
    load_field(p, OBJECT, SCRIPT, SCRIPT_SOURCE, UINT64_MAX, saver->end);
    sym_planner_op(p, SYM_PLAN_ADD, B, SCRIPT_IDS, SYM_PLAN_THREAD_ID, THREAD_FACTOR, UINT64_MAX,
                   -1);
    sym_planner_recall(p, A, B, is_new);
    save_object(saver, HEADER); /* the identity has its length */
    sym_planner_goto(p, done);
    sym_planner_label(p, is_new);
    sym_planner_remember(p, B, ZERO);
    plan_call(saver->builder, &saver->string);
    sym_planner_label(p, done);
}

/* As positions_read_bytecode(). */
static void save_positions(struct saver *saver)
{
    struct sym_planner *p = saver->p;
    const struct layout *layout = saver->builder->layout;
    int again = saver->builder->next_label++, other = saver->builder->next_label++;
    int done = saver->builder->next_label++;
    load_field(p, OBJECT, SHARED, SHARED_DATA, UINT64_MAX, done);
    sym_planner_label(p, again);
    save_object(saver, CODE_BYTES);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, (uint64_t)layout->type_code, other);
    load_field(p, OBJECT, OBJECT, layout->code_deoptimization, UINT64_MAX, done);
    sym_planner_goto(p, again);
    sym_planner_label(p, other);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, ZERO, (uint64_t)layout->type_bytecode, done);
    load_field(p, OBJECT, OBJECT, layout->bytecode_positions, UINT64_MAX, done);
    load_field(p, A, OBJECT, ARRAY_LENGTH + 4, UINT32_MAX, done);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, MAX_TABLE, done);
    sym_planner_op(p, SYM_PLAN_ADD, END, OBJECT, A, 1, ARRAY_DATA - HEAP_TAG, -1);
    plan_call_at(saver->builder, &saver->builder->range, saver->object);
    sym_planner_label(p, done);
}

/* As read_scope(). PC, which has been noted by now, points to the slots after the locals. */
static void save_names(struct saver *saver)
{
    struct sym_planner *p = saver->p;
    const struct layout *layout = saver->builder->layout;
    int hashed = saver->builder->next_label++;
    load_field(p, OBJECT, SHARED, layout->shared_scope, UINT64_MAX, saver->end);
    save_object(saver, ARRAY_LENGTH + 8 * (SCOPE_START + 1));
    load_field(p, A, OBJECT, ARRAY_LENGTH + 8 * SCOPE_LOCAL_COUNT + 4, UINT32_MAX, saver->end);
    sym_planner_op(p, SYM_PLAN_ADD, PC, OBJECT, A, 8,
                   ARRAY_LENGTH + 8 * ((uint64_t)layout->scope_locals + 1), -1);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, MAX_INLINE_NAMES - 1, hashed);
    sym_planner_op(p, SYM_PLAN_ADD, PC, PC, A, 8, (uint64_t)-8, -1);
    sym_planner_label(p, hashed);
    sym_planner_set(p, B, PC, (uint64_t)-HEAP_TAG);
    sym_planner_set(p, END, B, 8 * SCOPE_TAIL);
    plan_call(saver->builder, &saver->builder->range);
    save_string(saver, PC, 0);
    save_string(saver, PC, 16);
}

/* A string that V8 has compiled or named something by is flat: if it has parts, the first has all
 * of its characters. */
static void write_string_routine(struct saver *saver)
{
    struct sym_planner *p = saver->p;
    int flat = saver->builder->next_label++, done = saver->builder->next_label++;
    sym_planner_label(p, saver->string.entry);
    save_object(saver, HEADER);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, FIRST_NONSTRING - 1, done);
    load_field(p, A, NUMBER, MAP_TYPE, STRING_REPRESENTATION, done);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, STRING_SEQUENTIAL, flat);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, STRING_EXTERNAL, done);
    load_field(p, OBJECT, OBJECT, STRING_FIRST, UINT64_MAX, done);
    sym_planner_goto(p, saver->string.entry);

    sym_planner_label(p, flat);
    load_field(p, A, OBJECT, STRING_LENGTH, UINT32_MAX, done);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, MAX_STRING, done);
    sym_planner_set(p, B, OBJECT, STRING_FIRST - HEAP_TAG);
    sym_planner_add(p, END, B, A, 1);
    int narrow = saver->builder->next_label++;
    load_field(p, NUMBER, NUMBER, MAP_TYPE, STRING_ONE_BYTE, done);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, NUMBER, ZERO, 0, narrow);
    sym_planner_add(p, END, END, A, 1);
    sym_planner_label(p, narrow);
    plan_call(saver->builder, &saver->builder->range);
    sym_planner_label(p, done);
    plan_return(saver->builder, &saver->string);
}

/* The entry for an object leaves its map in NUMBER, as object_type() finds it. */
static void write_range_routine(struct saver *saver)
{
    struct sym_planner *p = saver->p;
    struct builder *builder = saver->builder;
    int typed = builder->next_label++, has_map = builder->next_label++;
    int unreadable = builder->next_label++, done = builder->next_label++;
    sym_planner_label(p, saver->object);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, SAVED_BYTES, ZERO, 2 * MAX_SAMPLE_BYTES, saver->end);
    sym_planner_set(p, B, OBJECT, (uint64_t)-HEAP_TAG);

    sym_planner_label(p, builder->range.entry);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, B, END, (uint64_t)-1, typed);
    sym_planner_load(p, A, B, 0, typed);
    note(p, NOTE_WORD, B, A);
    sym_planner_set(p, B, B, 8);
    sym_planner_set(p, SAVED_BYTES, SAVED_BYTES, 8);
    sym_planner_goto(p, builder->range.entry);

    sym_planner_label(p, typed);
    load_field(p, END, OBJECT, 0, UINT64_MAX, unreadable);
    load_field(p, A, OBJECT, 0, HEAP_TAG, unreadable);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, HEAP_TAG, has_map);
    sym_planner_load(p, A, END, 0, unreadable);
    note(p, NOTE_WORD, END, A);
    sym_planner_set(p, END, A, 0);
    sym_planner_label(p, has_map);
    sym_planner_set(p, B, END, MAP_TYPE / 8 * 8 - HEAP_TAG);
    sym_planner_load(p, A, B, 0, unreadable);
    note(p, NOTE_WORD, B, A);
    sym_planner_set(p, NUMBER, END, 0);
    load_field(p, A, END, MAP_TYPE, UINT16_MAX, unreadable);
    sym_planner_goto(p, done);
    sym_planner_label(p, unreadable);
    sym_planner_set(p, A, ZERO, UINT64_MAX);
    sym_planner_label(p, done);
    plan_return(builder, &builder->range);
}

void plan_save_function(struct builder *builder, int end)
{
    struct sym_planner *p = &builder->planner;
    struct saver saver = {builder, p, builder->next_label++, {0}, end};
    saver.string = plan_routine(builder, STRING_CALLER);
    if (builder->is_short) {
        sym_planner_goto(p, end);
    } else {
        sym_planner_if(p, SYM_PLAN_IF_ABOVE, SAVED_BYTES, ZERO, MAX_SAMPLE_BYTES, end);
        sym_planner_remember(p, B, ZERO);
        note(p, NOTE_SHARED, SLOT, SHARED);
        sym_planner_set(p, OBJECT, SHARED, 0);
        save_object(&saver, (builder->layout->shared_literal_id | 7) + 1);
        save_script(&saver);
        save_positions(&saver);
        save_names(&saver);
        sym_planner_goto(p, end);
        write_string_routine(&saver);
    }
    write_range_routine(&saver);
}
