/* The part of the capture plan that copies the thread's name, threading._active[id]._name. It takes
 * the way of objects.c through dictionaries, and remembers where it arrived, so that it searches
 * only for a thread's first sample. The plan is made before `threading` is imported, so it finds
 * that module too.
 *
 * One search serves all four dictionaries. A plan has no calls, so the length of the wanted key
 * says where to go on. */
#include "objects.h"
#include "plan.h"

#define MAX_SEARCHED 2048 /* entries of one dictionary, which keeps within SYM_PLAN_STEPS */
#define TAIL_LENGTH 6     /* a key is known by its length and its last bytes, the NUL included */
#define BY_THREAD_ID 0    /* in place of a length */

#define MODULE_KEY "threading"
#define REGISTRY_KEY "_active"
#define NAME_KEY "_name"
#define LENGTH_OF(key) (sizeof(key) - 1)

enum name_register {
    INTERP = FIRST_OWN_REGISTER,
    OBJECT,
    DICT,
    KEYS,
    VALUES,
    ENTRY, /* points at an entry's key, after its hash and before its value */
    STRIDE,
    INDEX,
    COUNT,
    TAIL,
    SLOT,
    KEY,
};

enum name_label {
    FIND_THREAD = FIRST_NAME_LABEL,
    NEXT_INTERP,
    SEARCH_MODULES,
    HAVE_REGISTRY,
    HAVE_THREAD,
    OWN_DICT,
    AT_DICT,
    AT_KEYS,
    SEARCH,
    DOUBLE,
    HAVE_INDICES,
    HAVE_STRIDE,
    NEXT_ENTRY,
    BY_HASH,
    MATCHED,
    FOUND_REGISTRY,
    FOUND_NAME,
    HAVE_SLOT,
    NAME_DONE,
    NAME_STRING_LABELS,
};

static void load_masked(struct sym_planner *p, int to, int from, int64_t offset, uint64_t mask,
                        int if_unreadable)
{
    sym_planner_op(p, SYM_PLAN_LOAD, to, from, 0, offset, mask, if_unreadable);
}

static void want(struct sym_planner *p, const char *key)
{
    uint64_t tail = 0;
    memcpy(&tail, key + strlen(key) + 1 - TAIL_LENGTH, TAIL_LENGTH);
    sym_planner_set(p, LENGTH, ZERO, strlen(key));
    sym_planner_set(p, TAIL, ZERO, tail);
}

/* Leaves the Thread of ENTRY in OBJECT, if it is the sampled one's. A thread's ID is its own hash.
 */
static void plan_entry(struct sym_planner *p, int otherwise)
{
    sym_planner_load(p, A, ENTRY, -8, otherwise);
    sym_planner_add(p, A, SYM_PLAN_THREAD_POINTER, A, -1);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, THREAD_ID_REACH - 1, otherwise);
    sym_planner_load(p, OBJECT, ENTRY, 8, otherwise);
    if_equal(p, OBJECT, ZERO, 0, otherwise);
}

/* Under the main interpreter's address it remembers the registry, or else how many modules there
 * were when `threading` was not among them. */
static void plan_registry(struct sym_planner *p, const struct binary *binary)
{
    const struct layout *layout = &binary->layout;
    sym_planner_label(p, FIND_THREAD);
    sym_planner_set(p, A, ZERO, binary->runtime + layout->runtime_interpreters);
    sym_planner_load(p, A, A, 0, NAME_DONE);
    sym_planner_label(p, NEXT_INTERP);
    sym_planner_set(p, INTERP, A, 0);
    sym_planner_load(p, A, INTERP, layout->interp_next, NAME_DONE);
    if_not_equal(p, A, ZERO, 0, NEXT_INTERP);
    sym_planner_load(p, OBJECT, INTERP, layout->interp_modules, NAME_DONE);
    sym_planner_load(p, COUNT, OBJECT, layout->dict_used, NAME_DONE);
    sym_planner_recall(p, DICT, INTERP, SEARCH_MODULES);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, DICT, ZERO, ITEMS_MAX, HAVE_REGISTRY);
    if_equal(p, DICT, COUNT, 0, NAME_DONE);
    sym_planner_label(p, SEARCH_MODULES);
    sym_planner_remember(p, INTERP, COUNT);
    sym_planner_set(p, DICT, OBJECT, 0);
    want(p, MODULE_KEY);
    sym_planner_goto(p, AT_DICT);

    sym_planner_label(p, FOUND_REGISTRY);
    sym_planner_remember(p, INTERP, DICT);
    sym_planner_label(p, HAVE_REGISTRY);
    sym_planner_set(p, LENGTH, ZERO, BY_THREAD_ID);
    sym_planner_goto(p, AT_DICT);
}

/* From the instance in OBJECT to its KEYS and VALUES, or else to its DICT. */
static void plan_attributes(struct sym_planner *p, const struct layout *layout)
{
    sym_planner_load(p, B, OBJECT, layout->object_type, NAME_DONE);
    if (layout->values_style == VALUES_NONE) {
        sym_planner_load(p, A, B, layout->type_dict_offset, NAME_DONE);
        sym_planner_add(p, A, A, OBJECT, 1);
        sym_planner_load(p, DICT, A, 0, NAME_DONE);
        return;
    }
    if (layout->values_style == VALUES_POINTER) {
        sym_planner_load(p, VALUES, OBJECT, layout->managed_values, NAME_DONE);
        sym_planner_set(p, A, VALUES, 0);
    } else if (layout->values_style == VALUES_TAGGED) {
        sym_planner_load(p, VALUES, OBJECT, layout->managed_dict, NAME_DONE);
        sym_planner_set(p, VALUES, VALUES, 1);
        load_masked(p, A, OBJECT, layout->managed_dict, 1, NAME_DONE);
    } else {
        load_masked(p, A, B, layout->type_flags, (uint32_t)layout->flag_inline_values, NAME_DONE);
        if_equal(p, A, ZERO, 0, OWN_DICT);
        sym_planner_load(p, VALUES, B, layout->type_basic_size, NAME_DONE);
        sym_planner_add(p, VALUES, VALUES, OBJECT, 1);
        load_masked(p, A, VALUES, layout->values_valid, UINT8_MAX, NAME_DONE);
    }
    if_equal(p, A, ZERO, 0, OWN_DICT);
    sym_planner_load(p, KEYS, B, layout->type_cached_keys, NAME_DONE);
    sym_planner_goto(p, AT_KEYS);
    sym_planner_label(p, OWN_DICT);
    sym_planner_load(p, DICT, OBJECT, layout->managed_dict, NAME_DONE);
}

/* Sets STRIDE and COUNT for KEYS, and ENTRY to one stride before its first entry. */
static void plan_entries(struct sym_planner *p, const struct layout *layout)
{
    if (layout->keys_size) { /* an index takes 1, 2 or 4 bytes, as the table's size needs */
        sym_planner_load(p, A, KEYS, layout->keys_size, NAME_DONE);
        sym_planner_add(p, B, ZERO, A, 4);
        sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, UINT16_MAX, HAVE_INDICES);
        sym_planner_add(p, B, ZERO, A, 2);
        sym_planner_if(p, SYM_PLAN_IF_ABOVE, A, ZERO, UINT8_MAX, HAVE_INDICES);
        sym_planner_set(p, B, A, 0);
    } else {
        load_masked(p, A, KEYS, layout->keys_index_bytes, 63, NAME_DONE);
        sym_planner_set(p, B, ZERO, 1);
        sym_planner_label(p, DOUBLE);
        sym_planner_add(p, B, B, B, 1);
        sym_planner_set(p, A, A, UINT64_MAX);
        if_not_equal(p, A, ZERO, 0, DOUBLE);
    }
    sym_planner_label(p, HAVE_INDICES);
    sym_planner_op(p, SYM_PLAN_ADD, ENTRY, KEYS, B, 1, (uint64_t)layout->keys_indices - 16, -1);
    if (!layout->keys_size) {
        sym_planner_set(p, STRIDE, ZERO, 16);
        load_masked(p, A, KEYS, layout->keys_kind, UINT8_MAX, NAME_DONE);
        if_not_equal(p, A, ZERO, KEYS_GENERAL, HAVE_STRIDE);
    }
    sym_planner_set(p, STRIDE, ZERO, 24);
    sym_planner_label(p, HAVE_STRIDE);
    sym_planner_load(p, COUNT, KEYS, layout->keys_count, NAME_DONE);
}

/* Searches DICT, or KEYS and VALUES, for what want() asked for, and goes on as the key requires. */
static void plan_lookup(struct sym_planner *p, const struct binary *binary)
{
    const struct layout *layout = &binary->layout;
    sym_planner_label(p, AT_DICT);
    sym_planner_load(p, KEYS, DICT, layout->dict_keys, NAME_DONE);
    sym_planner_load(p, VALUES, DICT, layout->dict_values, NAME_DONE);
    if_not_equal(p, LENGTH, ZERO, LENGTH_OF(NAME_KEY), SEARCH);
    sym_planner_label(p, AT_KEYS); /* the name's slot moves only if one of these three does */
    sym_planner_add(p, KEY, OBJECT, KEYS, 1021);
    sym_planner_add(p, KEY, KEY, VALUES, 32749);
    sym_planner_recall(p, SLOT, KEY, SEARCH);
    sym_planner_goto(p, HAVE_SLOT);

    sym_planner_label(p, SEARCH);
    plan_entries(p, layout);
    sym_planner_set(p, INDEX, ZERO, UINT64_MAX);
    sym_planner_label(p, NEXT_ENTRY);
    sym_planner_set(p, INDEX, INDEX, 1);
    if_equal(p, INDEX, COUNT, 0, NAME_DONE);
    if_equal(p, INDEX, ZERO, MAX_SEARCHED, NAME_DONE);
    sym_planner_add(p, ENTRY, ENTRY, STRIDE, 1);
    if_equal(p, LENGTH, ZERO, BY_THREAD_ID, BY_HASH);
    sym_planner_load(p, A, ENTRY, 0, NAME_DONE);
    sym_planner_load(p, B, A, layout->string_length, NEXT_ENTRY);
    if_not_equal(p, B, LENGTH, 0, NEXT_ENTRY);
    sym_planner_add(p, A, A, LENGTH, 1);
    load_masked(p, B, A, layout->string_ascii_data + 1 - TAIL_LENGTH,
                (UINT64_C(1) << 8 * TAIL_LENGTH) - 1, NEXT_ENTRY);
    if_not_equal(p, B, TAIL, 0, NEXT_ENTRY);
    sym_planner_set(p, SLOT, ENTRY, 8);
    if_equal(p, VALUES, ZERO, 0, MATCHED);
    sym_planner_op(p, SYM_PLAN_ADD, SLOT, VALUES, INDEX, 8, (uint64_t)layout->values_items, -1);

    sym_planner_label(p, MATCHED);
    if_equal(p, LENGTH, ZERO, LENGTH_OF(NAME_KEY), FOUND_NAME);
    sym_planner_load(p, DICT, SLOT, 0, NAME_DONE);
    if_equal(p, LENGTH, ZERO, LENGTH_OF(REGISTRY_KEY), FOUND_REGISTRY);
    sym_planner_remember(p, INTERP, ZERO); /* the module may still be without its registry */
    sym_planner_load(p, DICT, DICT, layout->module_dict, NAME_DONE);
    want(p, REGISTRY_KEY);
    sym_planner_goto(p, AT_DICT);

    sym_planner_label(p, BY_HASH);
    plan_entry(p, NEXT_ENTRY);
    sym_planner_remember(p, KEY, ENTRY);
    sym_planner_goto(p, HAVE_THREAD);
}

void plan_thread_name(struct sym_planner *p, const struct binary *binary)
{
    sym_planner_set(p, KEY, SYM_PLAN_THREAD_ID, binary->runtime);
    sym_planner_recall(p, ENTRY, KEY, FIND_THREAD);
    plan_entry(p, FIND_THREAD);
    sym_planner_label(p, HAVE_THREAD);
    want(p, NAME_KEY);
    plan_attributes(p, &binary->layout);
    plan_lookup(p, binary);
    plan_registry(p, binary);

    sym_planner_label(p, FOUND_NAME);
    sym_planner_remember(p, KEY, SLOT);
    sym_planner_label(p, HAVE_SLOT);
    sym_planner_load(p, OBJECT, SLOT, 0, NAME_DONE);
    sym_planner_set(p, SLOT, OBJECT, 0);
    plan_string(p, binary, SLOT, NAME_STRING_LABELS, NAME_DONE);
    sym_planner_set(p, KEY, ZERO, binary->runtime);
    sym_planner_note(p, KEY, OBJECT);
    sym_planner_label(p, NAME_DONE);
}
