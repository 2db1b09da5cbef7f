/* The capture plan. The stack holds all that the frames need, so it copies only the names of the
 * thread and of the virtual one that it carries: what heap.c will read, in its order. */
#include "carriers.h"
#include "threads.h"

#include <libsym/kit/vector.h>

#define MAX_SEARCHED 3072 /* threads, which keeps the search within SYM_PLAN_STEPS */
#define ZGC_REMAP_BITS 0xf000U

enum plan_register {
    ZERO = SYM_PLAN_ZERO,
    THREAD = SYM_NAMES_RECORD,
    HANDLE = SYM_NAMES_HANDLE,
    NEXT = SYM_NAMES_FIRST_REGISTER,
    LEFT,
    SEARCHED,
    OBJECT,
    GOOD_COLOR,
    A,
};

enum plan_label {
    FAILED = SYM_NAMES_FAILED,
    NEXT_THREAD = SYM_NAMES_FIRST_LABEL,
    FOUND,
    NOT_VIRTUAL,
    OWN_NAME, /* the first of three, for the objects on the way to a name */
    VIRTUAL_NAME = OWN_NAME + 3,
};

/* The way from a handle to a name. */
struct path {
    int handle; /* a register */
    int label, failed;
    uint64_t color_bits;
};

static void load_field(struct sym_planner *p, int to, int from, struct sym_field field, int failed)
{
    uint64_t mask = field.width < 8 ? (UINT64_C(1) << 8 * field.width) - 1 : UINT64_MAX;
    bool is_static = from == ZERO;
    if (is_static)
        sym_planner_set(p, to, ZERO, field.offset);
    sym_planner_op(p, SYM_PLAN_LOAD, to, is_static ? to : from, 0,
                   is_static ? 0 : (int64_t)field.offset, mask, failed);
}

static void unless_sampled(struct sym_planner *p, const struct layout *layout, int label)
{
    load_field(p, A, THREAD, layout->thread.os_thread, label);
    load_field(p, A, A, layout->thread.id, label);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, SYM_PLAN_THREAD_ID, 0, label);
}

/* The newest thread comes first, since that is mostly the one that is missing. */
static void plan_search(struct sym_planner *p, const struct layout *layout)
{
    bool linked = layout->thread.first.width;
    sym_planner_label(p, SYM_NAMES_SEARCH);
    if (linked) {
        load_field(p, NEXT, ZERO, layout->thread.first, FAILED);
    } else {
        load_field(p, A, ZERO, layout->thread.list, FAILED);
        load_field(p, LEFT, A, layout->thread.list_length, FAILED);
        load_field(p, NEXT, A, layout->thread.list_items, FAILED);
        sym_planner_add(p, NEXT, NEXT, LEFT, 8);
    }
    sym_planner_label(p, NEXT_THREAD);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SEARCHED, ZERO, MAX_SEARCHED, FAILED);
    if (linked) {
        sym_planner_set(p, THREAD, NEXT, 0);
        load_field(p, NEXT, THREAD, layout->thread.next, FAILED);
    } else {
        sym_planner_if(p, SYM_PLAN_IF_EQUAL, SEARCHED, LEFT, 0, FAILED);
        sym_planner_add(p, A, NEXT, SEARCHED, -8);
        sym_planner_load(p, THREAD, A, -8, FAILED);
    }
    sym_planner_set(p, SEARCHED, SEARCHED, 1);
    unless_sampled(p, layout, NEXT_THREAD);
    sym_planner_remember(p, SYM_NAMES_KEY, THREAD);
    sym_planner_goto(p, FOUND);
}

/* Sets OBJECT from the whole pointer at `offset` in the latest copy, and ends at `label`. A plan
 * can't search ZGC's forwarding tables, so it follows only a pointer that has the good colour. */
static void plan_wide(struct sym_planner *p, const struct jvm *jvm, const struct path *path,
                      int64_t offset, int label)
{
    if (jvm->options.zgc) {
        sym_planner_field(p, A, offset, path->color_bits);
        sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, GOOD_COLOR, 0, path->failed);
    }
    if (jvm->options.zgc && jvm->options.generational_zgc) {
        /* The address stands above the colour's bit. A plan has no shift, so it takes the upper six
         * bytes, and doubles them for each place that this bit is below the sixteenth. */
        sym_planner_field(p, OBJECT, offset + 2, UINT64_MAX >> 16);
        bool varies = jvm->machine->arch != SYM_ARCH_ARM64;
        for (uint64_t color = 0x8000; varies && color > 0x1000; color >>= 1) {
            sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, ZERO, color, label);
            sym_planner_add(p, OBJECT, OBJECT, OBJECT, 1);
        }
    } else {
        sym_planner_field(p, OBJECT, offset, UINT64_MAX);
    }
    sym_planner_label(p, label);
}

static void plan_reference(struct sym_planner *p, const struct jvm *jvm, const struct path *path,
                           int64_t offset, int label)
{
    if (!jvm->options.compressed_oops) {
        plan_wide(p, jvm, path, offset, label);
        return;
    }
    sym_planner_field(p, OBJECT, offset, UINT32_MAX);
    sym_planner_op(p, SYM_PLAN_ADD, OBJECT, ZERO, OBJECT, INT64_C(1) << jvm->heap.oop_shift,
                   jvm->heap.oop_base, -1);
}

/* Loads GOOD_COLOR, and returns the bits of a pointer that must equal it; 0 if they are unknown. */
static uint64_t plan_good_color(struct sym_planner *p, const struct jvm *jvm)
{
    bool generational = jvm->options.generational_zgc;
    const struct zgc_layout *layout = generational ? &jvm->layout.zgc : &jvm->layout.legacy_zgc;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t globals = sym_read_field(&reader, 0, layout->globals);
    uint64_t variable =
        sym_read_field(&reader, globals, generational ? layout->load_good_mask : layout->good_mask);
    uint64_t offset_mask =
        sym_read_pointer(&reader, sym_read_field(&reader, globals, layout->offset_mask));
    load_field(p, GOOD_COLOR, ZERO, (struct sym_field){variable, 8}, FAILED);
    return reader.failed ? 0 : generational ? ZGC_REMAP_BITS : ~offset_mask;
}

static void plan_name(struct sym_planner *p, const struct jvm *jvm, const struct path *path)
{
    const struct heap *heap = &jvm->heap;
    uint32_t width = (uint32_t)jvm->names.field_width;
    int failed = path->failed;
    sym_planner_copy(p, path->handle, 0, 8, failed);
    plan_wide(p, jvm, path, 0, path->label);
    if (path->label == VIRTUAL_NAME) {
        sym_planner_copy(p, OBJECT, (int64_t)heap->thread_address, 8, failed);
        sym_planner_copy(p, OBJECT, (int64_t)heap->thread_id, 8, failed);
    }
    sym_planner_copy(p, OBJECT, (int64_t)heap->thread_name, width, failed);
    plan_reference(p, jvm, path, 0, path->label + 1);
    sym_planner_copy(p, OBJECT, 0,
                     (uint32_t)SYM_MAX(heap->string_value + width, heap->string_coder + 1), failed);
    plan_reference(p, jvm, path, (int64_t)heap->string_value, path->label + 2);
    sym_planner_copy(p, OBJECT, (int64_t)heap->array_length, 4, failed);
    sym_planner_field(p, A, 0, UINT32_MAX);
    if (!heap->string_coder)
        sym_planner_add(p, A, A, A, 1);
    sym_planner_copy_sized(p, OBJECT, (int64_t)heap->array_data, A, 2 * MAX_THREAD_NAME, failed);
}

/* With nothing mounted, both of the thread's handles hold its own object. */
static void plan_virtual_name(struct sym_planner *p, const struct jvm *jvm, uint64_t color_bits)
{
    load_field(p, NEXT, THREAD, jvm->layout.thread.mounted, NOT_VIRTUAL);
    sym_planner_load(p, OBJECT, NEXT, 0, NOT_VIRTUAL);
    sym_planner_load(p, A, HANDLE, 0, NOT_VIRTUAL);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, A, OBJECT, 0, NOT_VIRTUAL);
    plan_name(p, jvm, &(struct path){NEXT, VIRTUAL_NAME, NOT_VIRTUAL, color_bits});
    sym_planner_set(p, A, ZERO, carrier_note(jvm));
    sym_planner_note(p, A, NEXT);
    sym_planner_label(p, NOT_VIRTUAL);
}

int threads_capture_plan(struct jvm *jvm, struct sym_plan *plan)
{
    const struct layout *layout = &jvm->layout;
    if (!heap_prepare(jvm))
        return SYM_ENOENT;
    struct sym_planner planner, *p = &planner;
    sym_planner_init(p, plan);
    sym_thread_names_plan_begin(&jvm->names, p);
    plan_search(p, layout);
    sym_planner_label(p, SYM_NAMES_CHECK);
    unless_sampled(p, layout, SYM_NAMES_STALE);
    sym_planner_label(p, FOUND);
    if (layout->thread.handle.width)
        sym_planner_load(p, HANDLE, THREAD,
                         (int64_t)(layout->thread.object.offset + layout->thread.handle.offset),
                         FAILED);
    else
        sym_planner_set(p, HANDLE, THREAD, layout->thread.object.offset);
    uint64_t color_bits = jvm->options.zgc ? plan_good_color(p, jvm) : 0;
    if (jvm->options.zgc && !color_bits)
        return SYM_ENOENT;
    plan_name(p, jvm, &(struct path){HANDLE, OWN_NAME, FAILED, color_bits});
    if (layout->thread.mounted.width)
        plan_virtual_name(p, jvm, color_bits);
    return sym_thread_names_plan_end(&jvm->names, p);
}
