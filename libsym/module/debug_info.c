/* Opening a module's DWARF, and finding which unit covers what. */
#include "module/details.h"
#include "module/outline.h"

#include <setjmp.h>

#define LIBDW_BYTES_PER_UNIT 1024 /* an estimate: libdw doesn't tell */

const char *const dwarf_section_names[DEBUG_SECTIONS] = {
    ".debug_info",     ".debug_abbrev", ".debug_str",    ".debug_str_offsets", ".debug_rnglists",
    ".debug_line_str", ".debug_line",   ".debug_ranges", ".debug_addr",        ".debug_aranges",
};

/* ---- Files and handles ---- */

/* libdw exits when an allocation fails, unless a handler leaves it first, and the handler is given
 * no argument. This is set only for the length of one call of with_libdw(). */
static _Thread_local jmp_buf *way_out;

__attribute__((noreturn)) static void leave_libdw(void)
{
    longjmp(*way_out, 1);
}

static void close_handle(struct dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->handle);
    elf_end(file->elf);
    file->handle = NULL;
    file->elf = NULL;
}

/* A handle that was left halfway is not used again. */
int with_libdw(struct dwarf *dwarf, int (*work)(struct dwarf *dwarf, void *argument),
               void *argument)
{
    jmp_buf here;
    if (setjmp(here)) {
        way_out = NULL;
        for (size_t i = 0; i < dwarf->units.count; i++)
            close_handle(dwarf->units.items[i].split);
        close_handle(&dwarf->main);
        close_handle(&dwarf->supplement);
        return SYM_ENOMEM;
    }
    way_out = &here;
    int error = work(dwarf, argument);
    way_out = NULL;
    return error;
}

static Dwarf *open_handle(struct dwarf_file *file)
{
    if (file->image && !file->elf)
        file->elf = elf_memory(file->image, file->size);
    if (file->elf && !file->handle &&
        (file->handle = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL)))
        dwarf_new_oom_handler(file->handle, leave_libdw);
    return file->handle;
}

Dwarf *dwarf_file_handle(struct dwarf *dwarf, struct dwarf_file *file)
{
    if (!file->handle && open_handle(file) && file == &dwarf->main &&
        open_handle(&dwarf->supplement))
        dwarf_setalt(file->handle, dwarf->supplement.handle);
    return file->handle;
}

int dwarf_file_build(struct dwarf_file *file, struct elf_file *elf, struct image_section *sections,
                     size_t count)
{
    int error = image_build(file->spill, elf, sections, count, &file->image, &file->size);
    for (size_t i = 0; i < count && !error; i++)
        file->sections[i] = sections[i].contents;
    return error;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    close_handle(file);
    spill_free(file->spill, file->image);
    *file = (struct dwarf_file){0};
}

static int load_file(struct dwarf_file *file, struct elf_file *elf, size_t count)
{
    struct image_section sections[DEBUG_SECTIONS];
    for (size_t i = 0; i < count; i++)
        sections[i] = (struct image_section){dwarf_section_names[i],
                                             elf_section(elf, dwarf_section_names[i])};
    /* libdw refuses a file with neither DIEs nor lines, and a supplement may hold only strings. */
    if (!sections[DEBUG_INFO].source)
        sections[DEBUG_INFO].contents = sym_cursor_of("", 1);
    return dwarf_file_build(file, elf, sections, count);
}

static int load_supplement(struct dwarf *dwarf, struct elf_file *debug)
{
    struct elf_file *elf;
    int error = search_supplement(dwarf->module, debug, &elf);
    if (!error)
        error = load_file(&dwarf->supplement, elf, DEBUG_LINE_STR + 1);
    elf_file_close(elf);
    dwarf->needs_other_files = error && elf_section(debug, ".gnu_debugaltlink");
    return only_fatal(error);
}

/* ---- Which unit covers what ---- */

static const struct code_range *code_holding(const struct dwarf *dwarf, uint64_t address)
{
    const struct code_range *code = dwarf->code.items;
    size_t count = sym_count_up_to(code, dwarf->code.count, sizeof *code, address);
    /* A linker moves the DWARF of code that it discards to zero. */
    bool is_kept = address || dwarf->is_unlinked;
    return is_kept && count && address < code[count - 1].end ? &code[count - 1] : NULL;
}

bool dwarf_is_code(const struct dwarf *dwarf, uint64_t address)
{
    return code_holding(dwarf, address);
}

static int list_code(struct dwarf *dwarf, const struct elf_file *elf)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const GElf_Shdr *section = &elf->sections[i];
        struct code_range range = {section->sh_addr, section->sh_addr + section->sh_size};
        if (elf_is_code(section) && range.start < range.end &&
            !sym_vector_push(&dwarf->code, range))
            return SYM_ENOMEM;
    }
    sym_vector_sort(&dwarf->code, sym_compare_keys);
    return 0;
}

static bool add_range(struct dwarf *dwarf, unit_range_vector *ranges, size_t unit, uint64_t start,
                      uint64_t end)
{
    const struct code_range *code = code_holding(dwarf, start);
    if (!code || end <= start)
        return true;
    dwarf->units.items[unit].has_ranges = true;
    return sym_vector_push(ranges,
                           (struct unit_range){start, SYM_MIN(end, code->end), (uint32_t)unit});
}

static int list_units(struct dwarf *dwarf)
{
    Dwarf *handle = dwarf_file_handle(dwarf, &dwarf->main);
    if (!handle)
        return SYM_EFORMAT;
    size_t header_size, size = dwarf->main.sections[DEBUG_INFO].length;
    struct spill_scan scan = {dwarf->main.spill};
    for (Dwarf_Off offset = 0, next;
         !dwarf_nextcu(handle, offset, &next, &header_size, NULL, NULL, NULL) && next > offset &&
         next <= size;
         offset = next, spill_scan_step(&scan))
        if (!sym_vector_push(&dwarf->units, (struct unit){offset, offset + header_size, next}))
            return SYM_ENOMEM;
    return dwarf->units.count ? 0 : SYM_EFORMAT;
}

/* libdw's reader gives up on the whole section at the first odd set, and parses every unit. */
static int read_aranges(struct dwarf *dwarf, unit_range_vector *ranges)
{
    struct sym_cursor section = dwarf->main.sections[DEBUG_ARANGES];
    while (sym_cursor_left(&section)) {
        size_t start = section.position, offset_size;
        struct sym_cursor set = take_contribution(&section, &offset_size);
        size_t prefix = section.position - start - set.length;
        uint16_t version = sym_cursor_u16(&set);
        uint64_t offset = sym_cursor_uint(&set, offset_size);
        size_t width = sym_cursor_u8(&set);
        size_t found =
            sym_count_up_to(dwarf->units.items, dwarf->units.count, sizeof(struct unit), offset);
        if (version != 2 || sym_cursor_u8(&set) || (width != 4 && width != 8) || !found ||
            dwarf->units.items[found - 1].offset != offset)
            continue;
        sym_cursor_take(&set, (0 - (prefix + set.position)) % (2 * width));
        while (sym_cursor_left(&set) >= 2 * width) {
            uint64_t address = sym_cursor_uint(&set, width);
            if (!add_range(dwarf, ranges, found - 1, address,
                           address + sym_cursor_uint(&set, width)))
                return SYM_ENOMEM;
        }
    }
    return 0;
}

bool unit_view_open(struct dwarf *dwarf, const struct unit *unit, struct unit_view *view)
{
    if (!dwarf_file_handle(dwarf, &dwarf->main) ||
        !unit_view_of(dwarf, &dwarf->main, unit->die_offset, unit->end, view))
        return false;
    int tag = dwarf_tag(&view->die);
    if (tag != DW_TAG_compile_unit && tag != DW_TAG_skeleton_unit)
        return false;
    unit_view_read_bases(view);
    return true;
}

/* clang writes no .debug_aranges, so units that it doesn't mention are asked themselves. */
static int cover_units(struct dwarf *dwarf, void *ranges)
{
    int error = list_units(dwarf);
    if (!error)
        error = read_aranges(dwarf, ranges);
    struct spill_scan scan = {dwarf->main.spill};
    for (size_t i = 0; i < dwarf->units.count && !error; i++, spill_scan_step(&scan)) {
        struct unit_view view;
        struct code_attributes attributes;
        if (dwarf->units.items[i].has_ranges ||
            !unit_view_open(dwarf, &dwarf->units.items[i], &view) ||
            !read_code_attributes(&view.die, &attributes))
            continue;
        bool stored = read_ranges(&view, &attributes);
        for (size_t j = 0; j < dwarf->ranges.count && stored; j++)
            stored = add_range(dwarf, ranges, i, dwarf->ranges.items[j].start,
                               dwarf->ranges.items[j].end);
        error = stored ? 0 : SYM_ENOMEM;
    }
    return error;
}

int debug_info_open(struct module *module, struct dwarf **opened, unit_range_vector *ranges,
                    size_t *unit_count)
{
    struct elf_file *elf = module_file_with(module, ".debug_info");
    if (!elf || (elf->header.e_type == ET_REL && !relocation_is_supported(elf)))
        return SYM_ENOENT;
    struct dwarf *dwarf = calloc(1, sizeof *dwarf);
    if (!dwarf)
        return SYM_ENOMEM;
    dwarf->module = module;
    dwarf->main.spill = dwarf->supplement.spill = &module->store->spill;
    dwarf->is_unlinked = elf->header.e_type == ET_REL;
    int error = list_code(dwarf, elf);
    if (!error)
        error = load_file(&dwarf->main, elf, DEBUG_SECTIONS);
    if (!error)
        error = load_supplement(dwarf, elf);
    if (!error)
        error = with_libdw(dwarf, cover_units, ranges);
    if (error) {
        debug_info_close(dwarf);
        return error;
    }
    *opened = dwarf;
    *unit_count = dwarf->units.count;
    return 0;
}

void debug_info_close(struct dwarf *dwarf)
{
    if (!dwarf)
        return;
    for (size_t i = 0; i < dwarf->units.count; i++) {
        struct dwarf_file *split = dwarf->units.items[i].split;
        if (split)
            dwarf_file_deinit(split);
        outline_destroy(dwarf->units.items[i].outline);
    }
    dwarf_file_deinit(&dwarf->main);
    dwarf_file_deinit(&dwarf->supplement);
    package_deinit(&dwarf->package);
    details_destroy(dwarf->details);
    sym_vector_free(&dwarf->units);
    sym_vector_free(&dwarf->code);
    sym_vector_free(&dwarf->ranges);
    sym_map_free(&dwarf->names);
    sym_map_free(&dwarf->containers);
    sym_arena_free(&dwarf->arena);
    free(dwarf);
}

size_t debug_info_bytes(const struct dwarf *dwarf)
{
    if (!dwarf)
        return 0;
    return sizeof *dwarf + dwarf->main.size + dwarf->supplement.size + dwarf->split_bytes +
           dwarf->outline_bytes + details_bytes(dwarf->details) +
           dwarf->units.count * (sizeof(struct unit) + LIBDW_BYTES_PER_UNIT) + dwarf->arena.bytes +
           (dwarf->names.capacity + dwarf->containers.capacity) * sizeof(struct sym_map_slot);
}

bool debug_info_stands_alone(const struct dwarf *dwarf)
{
    return !dwarf->needs_other_files;
}
