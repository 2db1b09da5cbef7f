/* One pass over a unit's DIEs that paints its functions and the calls inlined into them. */
#include "module/outline.h"

#define MAX_DIE_DEPTH 512

struct walk {
    struct unit_view *view;
    struct line_program *lines;
    struct canvas *canvas;
    bool types_hold_code; /* C++ compilers define methods outside their class, unless it is local */
    struct outline *outline; /* without a canvas, functions are only listed here */
    size_t visits;
    int error;
};

/* What the children of a DIE are inside. */
struct level {
    uint32_t scope;
    uint16_t inline_depth;
    bool in_function;
};

/* Gives the new scope, or 0 if none of the DIE's code is this unit's. */
static uint32_t paint_die(struct walk *walk, Dwarf_Die *die, struct code_attributes *attributes,
                          uint32_t parent)
{
    const code_range_vector *ranges = &walk->view->dwarf->ranges;
    if (!read_ranges(walk->view, attributes))
        walk->error = SYM_ENOMEM;
    uint32_t scope = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const struct code_range *range = &ranges->items[i];
        if (!scope && canvas_overlaps(walk->canvas, range->start, range->end)) {
            uint64_t file = attribute_number(walk->view, &attributes->call_file, UINT64_MAX);
            const uint8_t *info = walk->view->file->sections[DEBUG_INFO].bytes;
            scope = canvas_add_scope(
                walk->canvas, name_pending((uint64_t)((const uint8_t *)die->addr - info)), parent,
                line_program_file(walk->lines, file, &walk->canvas->index->pool),
                (uint32_t)attribute_number(walk->view, &attributes->call_line, 0));
        }
        if (scope)
            canvas_paint_scope(walk->canvas, range->start, range->end, scope);
    }
    return scope;
}

static void list_function(struct walk *walk, Dwarf_Die *die, struct code_attributes *attributes)
{
    const code_range_vector *ranges = &walk->view->dwarf->ranges;
    bool stored = read_ranges(walk->view, attributes);
    for (size_t i = 0; stored && i < ranges->count; i++)
        stored = sym_vector_push(&walk->outline->functions,
                                 (struct outline_function){ranges->items[i], die->addr});
    if (!stored)
        walk->error = SYM_ENOMEM;
}

/* Turns `level` into that of the DIE's children, and tells whether they may have code. */
static bool visit(struct walk *walk, Dwarf_Die *die, struct level *level)
{
    struct code_attributes attributes;
    walk->visits++;
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        if (!read_code_attributes(die, &attributes) || attributes.is_declaration)
            return false;
        if (walk->outline)
            list_function(walk, die, &attributes);
        if (!walk->canvas)
            return false;
        /* One without code of its own can still hold a nested function or a lambda. */
        *level = (struct level){paint_die(walk, die, &attributes, 0), 0, true};
        return true;
    case DW_TAG_inlined_subroutine:
        if (!level->scope || level->inline_depth++ >= MAX_INLINE_DEPTH ||
            !read_code_attributes(die, &attributes))
            return false;
        level->scope = paint_die(walk, die, &attributes, level->scope);
        return level->scope;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return level->in_function || walk->types_hold_code;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return true;
    default:
        return false;
    }
}

static int walk_children(struct walk *walk, Dwarf_Die *parent, struct level inside)
{
    const struct unit_view *view = walk->view;
    struct level levels[MAX_DIE_DEPTH];
    levels[0] = inside;
    size_t depth = 0;
    Dwarf_Die die, next;
    int result = dwarf_child(parent, &die);
    if (result)
        return result < 0 ? SYM_EFORMAT : walk->error;
    while (!walk->error) {
        struct level level = levels[depth];
        if (visit(walk, &die, &level) && depth + 1 < MAX_DIE_DEPTH && !dwarf_child(&die, &next)) {
            levels[++depth] = level;
            die = next;
            continue;
        }
        /* At the end of a list, libdw gives the address of its terminator. Going on from there
         * spares it from skipping each parent's children a second time. */
        result = dwarf_siblingof(&die, &next);
        if (result > 0 && !next.addr)
            return walk->error;
        if (result < 0 || next.addr <= die.addr)
            return SYM_EFORMAT;
        uint8_t *at = next.addr;
        for (; at < view->end && !*at; at++)
            if (!depth--)
                return walk->error;
        if (at >= view->end)
            return walk->error;
        die = (Dwarf_Die){.addr = at, .cu = view->die.cu};
    }
    return walk->error;
}

static struct walk walk_of(struct unit_view *view, struct line_program *lines,
                           struct canvas *canvas)
{
    enum language language = root_language(&view->die);
    return (struct walk){view, lines, canvas, language != LANGUAGE_C && language != LANGUAGE_CPP};
}

int paint_scopes(struct unit_view *view, struct line_program *lines, struct canvas *canvas)
{
    struct walk walk = walk_of(view, lines, canvas);
    return walk_children(&walk, &view->die, (struct level){0});
}

int list_functions(struct unit_view *view, struct outline *outline)
{
    struct walk walk = walk_of(view, NULL, NULL);
    walk.outline = outline;
    return walk_children(&walk, &view->die, (struct level){0});
}

int paint_function(struct unit_view *view, struct line_program *lines, struct canvas *canvas,
                   void *die, size_t *work)
{
    struct walk walk = walk_of(view, lines, canvas);
    Dwarf_Die function = {.addr = die, .cu = view->die.cu};
    struct level level = {0};
    int error = visit(&walk, &function, &level) ? walk_children(&walk, &function, level) : 0;
    *work += walk.visits;
    return error;
}
