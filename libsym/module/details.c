#include "module/details.h"

#define MAX_LINKS 8
#define MAX_DIE_DEPTH 64
#define AT_GNU_DISCRIMINATOR 0x2136 /* libdw 0.188 has no name for it */

struct variable {
    uint64_t address;
    uint64_t die_offset;
    uint64_t details; /* in the pool, once it was asked for */
    size_t unit;
};

struct details {
    struct sym_map file_lists; /* a unit's number to the header of its line program */
    size_t file_list_bytes;
    SYM_VECTOR(struct variable) variables;
    size_t listed_units; /* whose variables are there; they are sorted after the last */
};

static void destroy_file_list(void *program)
{
    line_program_deinit(program);
    free(program);
}

void details_destroy(struct details *details)
{
    if (!details)
        return;
    sym_map_free_with(&details->file_lists, destroy_file_list);
    sym_vector_free(&details->variables);
    free(details);
}

size_t details_bytes(const struct details *details)
{
    return details
               ? details->file_list_bytes + details->variables.capacity * sizeof(struct variable)
               : 0;
}

static struct details *details_of(struct dwarf *dwarf)
{
    return dwarf->details ?: (dwarf->details = calloc(1, sizeof *dwarf->details));
}

void details_paint_lines(struct dwarf *dwarf, struct line_program *lines, size_t end,
                         struct canvas *canvas)
{
    struct pool *pool = &canvas->index->pool;
    struct line_row row;
    while (lines->code.position < end && line_program_next_detailed(lines, &row)) {
        if (!canvas_overlaps(canvas, row.start, row.end) || !dwarf_is_code(dwarf, row.sequence))
            continue;
        uint32_t position = pool_allocate(pool, sizeof(struct position));
        if (!position)
            return;
        *(struct position *)pool_at(pool, position) =
            (struct position){row.line, row.column, row.discriminator};
        canvas_paint_line(canvas, row.start, row.end, line_program_file(lines, row.file, pool),
                          position);
    }
}

/* A file's number counts in the unit of the DIE that states it, which after link-time optimisation
 * is not that of the code. NULL for a DIE of a dwz supplement, whose lines are not loaded. */
static const struct unit *unit_holding(const struct dwarf *dwarf, const struct unit *unit,
                                       const Dwarf_Die *die)
{
    const struct sym_cursor *info = &dwarf->main.sections[DEBUG_INFO];
    uint64_t offset = (uintptr_t)die->addr - (uintptr_t)info->bytes;
    if (unit->split || offset >= info->length)
        return unit->split ? unit : NULL;
    size_t count = sym_count_up_to(dwarf->units.items, dwarf->units.count, sizeof *unit, offset);
    return count ? &dwarf->units.items[count - 1] : NULL;
}

static int find_file(struct index *index, const struct unit *unit, uint64_t number, uint32_t *file)
{
    struct dwarf *dwarf = index->dwarf;
    struct details *details = details_of(dwarf);
    if (!details)
        return SYM_ENOMEM;
    uint64_t key = (uint64_t)(unit - dwarf->units.items);
    struct line_program *list = sym_map_get_pointer(&details->file_lists, key);
    struct unit_view view;
    if (!list) {
        if (!dwarf_file_handle(dwarf, &dwarf->main) ||
            !unit_view_of(dwarf, &dwarf->main, unit->die_offset, unit->end, &view))
            return 0;
        struct line_program header;
        int error = only_fatal(open_lines(&view, &header, true));
        list = error ? NULL : malloc(sizeof *list);
        if (!list || !sym_map_put_pointer(&details->file_lists, key, list)) {
            line_program_deinit(&header);
            free(list);
            return SYM_ENOMEM;
        }
        *list = header;
        details->file_list_bytes += sizeof *list + (list->files.capacity + list->folders.capacity) *
                                                       sizeof(struct line_file);
    }
    *file = line_program_file(list, number, &index->pool);
    return 0;
}

static uint64_t die_number(const struct unit_view *view, Dwarf_Die *die, unsigned name,
                           uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    return attribute_number(view, dwarf_attr(die, name, &attribute), otherwise);
}

/* Each fact comes from the first DIE that states it, along the origins and specifications. */
static int read_declaration(struct index *index, const struct unit *unit,
                            const struct unit_view *view, Dwarf_Die die,
                            struct scope_details *found)
{
    const struct dwarf_file *file = unit->split ?: &index->dwarf->main;
    bool has_file = false;
    size_t links = 0;
    do {
        found->name = found->name ?: die_string(file, &die, DW_AT_name);
        found->linkage_name = found->linkage_name ?: die_string(file, &die, DW_AT_linkage_name);
        found->linkage_name =
            found->linkage_name ?: die_string(file, &die, DW_AT_MIPS_linkage_name);
        if (!found->start_line)
            found->start_line = (uint32_t)die_number(view, &die, DW_AT_decl_line, 0);
        uint64_t number =
            has_file ? UINT64_MAX : die_number(view, &die, DW_AT_decl_file, UINT64_MAX);
        const struct unit *owner =
            number == UINT64_MAX ? NULL : unit_holding(index->dwarf, unit, &die);
        has_file |= number != UINT64_MAX;
        if (owner && find_file(index, owner, number, &found->start_file))
            return SYM_ENOMEM;
    } while (++links < MAX_LINKS && die_follow(&die));
    return 0;
}

int details_describe(struct index *index, const struct unit *unit, Dwarf_Die *die, uint64_t *offset)
{
    /* A skeleton has the table of addresses that its split unit uses. */
    struct unit_view view;
    if (!unit_view_open(index->dwarf, unit, &view))
        return 0;
    Dwarf_Attribute low;
    struct scope_details found = {
        .start_address = attribute_address(&view, dwarf_attr(die, DW_AT_low_pc, &low)),
        .call_column = (uint32_t)die_number(&view, die, DW_AT_call_column, 0),
        .call_discriminator = (uint32_t)die_number(&view, die, AT_GNU_DISCRIMINATOR, 0),
    };
    if (read_declaration(index, unit, &view, *die, &found) ||
        !(*offset = pool_allocate(&index->pool, sizeof found)))
        return SYM_ENOMEM;
    *(struct scope_details *)pool_at(&index->pool, (uint32_t)*offset) = found;
    return 0;
}

/* ---- Variables ---- */

static bool add_variables(struct details *details, const struct unit_view *view, Dwarf_Die *parent,
                          size_t depth)
{
    Dwarf_Die die, next;
    Dwarf_Attribute location;
    for (int ended = dwarf_child(parent, &die); !ended; die = next) {
        int tag = dwarf_tag(&die);
        uint64_t address = tag == DW_TAG_variable
                               ? location_address(view, dwarf_attr(&die, DW_AT_location, &location))
                               : 0;
        struct variable variable = {address, dwarf_dieoffset(&die), 0, details->listed_units};
        if (address && !sym_vector_push(&details->variables, variable))
            return false;
        bool holds_variables = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                               tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                               tag == DW_TAG_inlined_subroutine;
        if (holds_variables && depth < MAX_DIE_DEPTH &&
            !add_variables(details, view, &die, depth + 1))
            return false;
        ended = dwarf_siblingof(&die, &next) || next.addr <= die.addr;
    }
    return true;
}

/* The first unit that has a variable comes last, where a search ends. */
static int compare_variables(const void *left, const void *right)
{
    const struct variable *a = left, *b = right;
    return sym_compare_keys(a, b) ?: (a->unit < b->unit) - (a->unit > b->unit);
}

/* After a failure, the next call goes on from the unit that failed. */
static int list_variables(struct dwarf *dwarf, struct details *details)
{
    for (; details->listed_units < dwarf->units.count; details->listed_units++) {
        struct unit *unit = &dwarf->units.items[details->listed_units];
        struct unit_view view;
        if (unit_view_open(dwarf, unit, &view) &&
            (enter_split_unit(unit, &view) || !add_variables(details, &view, &view.die, 0)))
            return SYM_ENOMEM;
    }
    sym_vector_sort(&details->variables, compare_variables);
    return 0;
}

struct variable_search {
    struct index *index;
    uint64_t address, *offset;
};

static int find_variable(struct dwarf *dwarf, void *argument)
{
    struct variable_search *search = argument;
    struct details *details = details_of(dwarf);
    if (!details || (details->listed_units < dwarf->units.count && list_variables(dwarf, details)))
        return SYM_ENOMEM;
    size_t count = sym_count_up_to(details->variables.items, details->variables.count,
                                   sizeof(struct variable), search->address);
    struct variable *variable = count ? &details->variables.items[count - 1] : NULL;
    if (!variable || variable->address != search->address)
        return SYM_ENOENT;
    const struct unit *unit = &dwarf->units.items[variable->unit];
    Dwarf *handle = dwarf_file_handle(dwarf, unit->split ?: &dwarf->main);
    Dwarf_Die die;
    if (!variable->details && handle && dwarf_offdie(handle, variable->die_offset, &die) &&
        details_describe(search->index, unit, &die, &variable->details))
        return SYM_ENOMEM;
    *search->offset = variable->details;
    return variable->details ? 0 : SYM_ENOENT;
}

int details_find_variable(struct index *index, uint64_t address, uint64_t *offset)
{
    struct variable_search search = {index, address, offset};
    int error = index->dwarf ? with_libdw(index->dwarf, find_variable, &search) : SYM_ENOENT;
    index->pool.exhausted = false;
    return error;
}
