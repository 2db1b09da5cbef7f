/* The values of attributes, and the code that a DIE covers. */
#include "module/units.h"

/* Every section of an image is followed by at least this many bytes. */
#define LONGEST_NUMBER 10
#define MAX_RANGES (1U << 22)

/* `size` is that of an address or an offset, whichever the form holds. */
static bool stored_number(const Dwarf_Attribute *attribute, size_t size, uint64_t *number)
{
    struct sym_cursor value = sym_cursor_of(attribute->valp, LONGEST_NUMBER);
    switch (attribute->form) {
    case DW_FORM_data1:
    case DW_FORM_addrx1:
    case DW_FORM_strx1:
        size = 1;
        break;
    case DW_FORM_data2:
    case DW_FORM_addrx2:
    case DW_FORM_strx2:
        size = 2;
        break;
    case DW_FORM_addrx3:
    case DW_FORM_strx3:
        size = 3;
        break;
    case DW_FORM_data4:
    case DW_FORM_addrx4:
    case DW_FORM_strx4:
        size = 4;
        break;
    case DW_FORM_data8:
        size = 8;
        break;
    case DW_FORM_addr:
    case DW_FORM_sec_offset:
        break;
    case DW_FORM_udata:
    case DW_FORM_addrx:
    case DW_FORM_strx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        *number = sym_cursor_uleb(&value);
        return true;
    case DW_FORM_sdata:
    case DW_FORM_implicit_const:
        *number = (uint64_t)sym_cursor_sleb(&value);
        return true;
    default:
        return false;
    }
    *number = sym_cursor_uint(&value, size);
    return true;
}

uint64_t attribute_number(const struct unit_view *view, Dwarf_Attribute *attribute,
                          uint64_t otherwise)
{
    if (!attribute || !attribute->valp)
        return otherwise;
    uint64_t number;
    size_t size = attribute->form == DW_FORM_addr ? view->address_size : view->offset_size;
    return stored_number(attribute, size, &number) ? number : otherwise;
}

uint64_t root_number(struct unit_view *view, unsigned name, unsigned gnu_name, uint64_t otherwise)
{
    Dwarf_Attribute storage, *attribute = dwarf_attr(&view->die, name, &storage);
    if (!attribute && gnu_name)
        attribute = dwarf_attr(&view->die, gnu_name, &storage);
    return attribute_number(view, attribute, otherwise);
}

/* Entry `index` of an array of numbers; 0 if it isn't there. */
static uint64_t table_entry(struct sym_cursor section, uint64_t start, uint64_t index, size_t width)
{
    if (!sym_cursor_seek(&section, start) || index > section.length)
        return 0;
    sym_cursor_take(&section, index * width);
    return sym_cursor_uint(&section, width);
}

const char *die_string(const struct dwarf_file *file, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    uint64_t index;
    if (!dwarf_attr(die, name, &attribute))
        return NULL;
    if (!file->is_split || attribute.form == DW_FORM_string)
        return dwarf_formstring(&attribute);
    struct sym_cursor strings = file->sections[DEBUG_STR];
    const struct sym_cursor *offsets = &file->sections[DEBUG_STR_OFFSETS];
    if (!stored_number(&attribute, file->offset_size, &index) ||
        index >= offsets->length / file->offset_size)
        return NULL;
    sym_cursor_seek(&strings,
                    table_entry(*offsets, file->string_table_start, index, file->offset_size));
    return sym_cursor_string(&strings);
}

enum language root_language(Dwarf_Die *root)
{
    enum { LANG_CPP_17 = 0x2a, LANG_CPP_20, LANG_C17, LANG_CPP_23 = 0x3a, LANG_C23 = 0x3e };
    Dwarf_Attribute attribute;
    uint64_t code;
    if (!dwarf_attr(root, DW_AT_language, &attribute) || !stored_number(&attribute, 4, &code))
        return LANGUAGE_NATIVE;
    switch (code) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANG_C17:
    case LANG_C23:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CPP_17:
    case LANG_CPP_20:
    case LANG_CPP_23:
        return LANGUAGE_CPP;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_NATIVE;
    }
}

static uint64_t indexed_address(const struct unit_view *view, uint64_t index)
{
    return table_entry(view->dwarf->main.sections[DEBUG_ADDR], view->address_table, index,
                       view->address_size);
}

static bool is_address(const Dwarf_Attribute *attribute)
{
    unsigned form = attribute->form;
    return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t attribute_address(const struct unit_view *view, Dwarf_Attribute *attribute)
{
    if (!attribute || !is_address(attribute))
        return 0;
    uint64_t number = attribute_number(view, attribute, 0);
    return attribute->form == DW_FORM_addr ? number : indexed_address(view, number);
}

uint64_t location_address(const struct unit_view *view, Dwarf_Attribute *location)
{
    Dwarf_Block block;
    if (!location || dwarf_formblock(location, &block))
        return 0;
    struct sym_cursor code = sym_cursor_of(block.data, block.length);
    uint8_t operation = sym_cursor_u8(&code);
    uint64_t address = 0;
    if (operation == DW_OP_addr)
        address = sym_cursor_uint(&code, view->address_size);
    else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index)
        address = indexed_address(view, sym_cursor_uleb(&code));
    return code.failed || sym_cursor_left(&code) ? 0 : address;
}

bool unit_view_of(struct dwarf *dwarf, const struct dwarf_file *file, uint64_t die_offset,
                  uint64_t end, struct unit_view *view)
{
    const struct sym_cursor *info = &file->sections[DEBUG_INFO];
    *view =
        (struct unit_view){dwarf, .end = info->bytes + SYM_MIN(end, info->length), .file = file};
    /* Asked for the unit's split DIE, libdw would open a path that the file names. */
    return dwarf_offdie(file->handle, die_offset, &view->die) &&
           !dwarf_cu_info(view->die.cu, &view->version, NULL, NULL, NULL, NULL, &view->address_size,
                          &view->offset_size) &&
           (view->address_size == 4 || view->address_size == 8);
}

void unit_view_read_bases(struct unit_view *view)
{
    Dwarf_Attribute low;
    view->address_table = root_number(view, DW_AT_addr_base, DW_AT_GNU_addr_base, 0);
    view->range_table = root_number(view, DW_AT_rnglists_base, 0, 0);
    view->base_address = attribute_address(view, dwarf_attr(&view->die, DW_AT_low_pc, &low));
}

static int note_attribute(Dwarf_Attribute *attribute, void *argument)
{
    struct code_attributes *attributes = argument;
    switch (attribute->code) {
    case DW_AT_low_pc:
        attributes->low = *attribute;
        break;
    case DW_AT_high_pc:
        attributes->high = *attribute;
        break;
    case DW_AT_ranges:
        attributes->ranges = *attribute;
        break;
    case DW_AT_call_file:
        attributes->call_file = *attribute;
        break;
    case DW_AT_call_line:
        attributes->call_line = *attribute;
        break;
    case DW_AT_declaration:
        attributes->is_declaration = true;
        return DWARF_CB_ABORT;
    default:
        break;
    }
    return DWARF_CB_OK;
}

bool read_code_attributes(Dwarf_Die *die, struct code_attributes *attributes)
{
    *attributes = (struct code_attributes){0};
    return dwarf_getattrs(die, note_attribute, attributes, 0) != -1;
}

static bool keep_range(struct dwarf *dwarf, uint64_t start, uint64_t end)
{
    return start >= end || !dwarf_is_code(dwarf, start) ||
           sym_vector_push(&dwarf->ranges, (struct code_range){start, end});
}

static bool read_old_list(const struct unit_view *view, uint64_t offset)
{
    struct sym_cursor list = view->dwarf->main.sections[DEBUG_RANGES];
    uint64_t base = view->base_address, top = view->address_size == 8 ? UINT64_MAX : UINT32_MAX;
    bool is_dead = false;
    sym_cursor_seek(&list, offset);
    for (size_t i = 0; i < MAX_RANGES; i++) {
        uint64_t start = sym_cursor_uint(&list, view->address_size);
        uint64_t end = sym_cursor_uint(&list, view->address_size);
        if (list.failed || (!start && !end))
            break;
        if (start == top) {
            base = end;
            is_dead = base && !dwarf_is_code(view->dwarf, base);
        } else if (!is_dead && !keep_range(view->dwarf, base + start, base + end)) {
            return false;
        }
    }
    return true;
}

static bool read_list(const struct unit_view *view, uint64_t offset)
{
    struct sym_cursor list = view->file->sections[DEBUG_RNGLISTS];
    uint64_t base = view->base_address;
    bool is_dead = false;
    sym_cursor_seek(&list, offset);
    for (size_t i = 0; i < MAX_RANGES; i++) {
        uint8_t kind = sym_cursor_u8(&list);
        if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
            break;
        uint64_t start = kind >= DW_RLE_base_address ? sym_cursor_uint(&list, view->address_size)
                                                     : sym_cursor_uleb(&list);
        if (kind < DW_RLE_offset_pair)
            start = indexed_address(view, start);
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
            base = start;
            is_dead = !dwarf_is_code(view->dwarf, base);
            continue;
        }
        uint64_t end = kind == DW_RLE_start_end ? sym_cursor_uint(&list, view->address_size)
                                                : sym_cursor_uleb(&list);
        if (kind == DW_RLE_startx_endx) {
            end = indexed_address(view, end);
        } else if (kind == DW_RLE_offset_pair) {
            start += base;
            end = is_dead ? 0 : end + base;
        } else if (kind != DW_RLE_start_end) {
            end += start;
        }
        if (!list.failed && !keep_range(view->dwarf, start, end))
            return false;
    }
    return true;
}

bool read_ranges(const struct unit_view *view, struct code_attributes *attributes)
{
    view->dwarf->ranges.count = 0;
    if (attributes->ranges.valp) {
        uint64_t offset = attribute_number(view, &attributes->ranges, UINT64_MAX);
        if (view->version < 5)
            return read_old_list(view, view->range_table + offset);
        if (attributes->ranges.form == DW_FORM_rnglistx)
            offset = view->range_table + table_entry(view->file->sections[DEBUG_RNGLISTS],
                                                     view->range_table, offset, view->offset_size);
        return read_list(view, offset);
    }
    if (!attributes->low.valp || !attributes->high.valp)
        return true;
    uint64_t start = attribute_address(view, &attributes->low);
    return keep_range(view->dwarf, start,
                      is_address(&attributes->high)
                          ? attribute_address(view, &attributes->high)
                          : start + attribute_number(view, &attributes->high, 0));
}
