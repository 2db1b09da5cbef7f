/* Split DWARF. The binary keeps a skeleton of each unit, with its lines and addresses, and the DIEs
 * are in a .dwo file or in a package (.dwp) of them all. A 64-bit ID ties the two together. */
#include "module/units.h"

#include <libsym/kit/text.h>

static const char *const split_section_names[DEBUG_SPLIT_SECTIONS] = {
    ".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str.dwo", ".debug_str_offsets.dwo",
    ".debug_rnglists.dwo"};

struct split_search {
    struct unit *unit;
    const struct unit_view *skeleton;
    uint64_t id;
    struct unit_view view; /* of the split unit, once it is found */
    bool found;
    int error; /* only SYM_ENOMEM */
};

static int load_split_sections(struct dwarf_file *file, struct elf_file *elf)
{
    struct image_section sections[DEBUG_SPLIT_SECTIONS];
    for (size_t i = 0; i < DEBUG_SPLIT_SECTIONS; i++)
        sections[i] = (struct image_section){dwarf_section_names[i],
                                             elf_section(elf, split_section_names[i])};
    return dwarf_file_build(file, elf, sections, DEBUG_SPLIT_SECTIONS);
}

static uint64_t unit_id(struct unit_view *view)
{
    uint64_t id = 0;
    if (view->version < 5)
        return root_number(view, DW_AT_GNU_dwo_id, 0, 0);
    dwarf_cu_info(view->die.cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

/* Keeps the unit's split file only if that holds the unit. Type units may come before it. */
static void check_candidate(struct split_search *search, int error)
{
    struct dwarf *dwarf = search->skeleton->dwarf;
    struct dwarf_file *file = search->unit->split;
    Dwarf *handle = error ? NULL : dwarf_file_handle(dwarf, file);
    size_t header_size;
    for (Dwarf_Off offset = 0, next;
         handle && !search->found &&
         !dwarf_nextcu(handle, offset, &next, &header_size, NULL, NULL, NULL) && next > offset;
         offset = next)
        search->found = unit_view_of(dwarf, file, offset + header_size, next, &search->view) &&
                        dwarf_tag(&search->view.die) == DW_TAG_compile_unit &&
                        unit_id(&search->view) == search->id;
    search->error = only_fatal(error);
    if (!search->found)
        dwarf_file_deinit(file);
}

__attribute__((format(printf, 3, 4))) static struct elf_file *
open_candidate(struct split_search *search, struct root *root, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int fd = open_formatted(search->skeleton->dwarf->module->store, root, path, format, arguments);
    va_end(arguments);
    struct elf_file *elf = NULL;
    struct guard *guard = module_store_guard(search->skeleton->dwarf->module->store);
    search->error = only_fatal(fd < 0 ? fd : elf_file_open(guard, fd, root, path, &elf));
    return elf;
}

static void try_object(struct split_search *search, struct root *root, const char *folder,
                       const char *name)
{
    if (search->found || search->error)
        return;
    struct elf_file *elf = open_candidate(search, root, "%s/%s", folder, name);
    if (!elf)
        return;
    int error = load_split_sections(search->unit->split, elf);
    elf_file_close(elf);
    check_candidate(search, error);
}

/* ---- Packages ---- */

void package_deinit(struct package *package)
{
    elf_file_close(package->elf);
    free(package->index);
    dwarf_file_deinit(&package->contents);
    *package = (struct package){0};
}

static void open_package(struct split_search *search)
{
    struct dwarf *dwarf = search->skeleton->dwarf;
    struct package *package = &dwarf->package;
    const struct module *module = dwarf->module;
    package->elf = open_candidate(search, module->root, "%s.dwp", module->info.path);
    for (size_t i = 0; !package->elf && !search->error && i < module->store->debug_dirs.count; i++)
        package->elf = open_candidate(search, NULL, "%s/%s.dwp", module->store->debug_dirs.items[i],
                                      sym_base_name(module->info.path));
    int error = section_load(package->elf, elf_section(package->elf, ".debug_cu_index"),
                             &package->index, &package->index_size);
    package->contents.spill = dwarf->main.spill;
    if (!error)
        error = load_split_sections(&package->contents, package->elf);
    if (!error)
        error = file_share(&package->elf->file, &module->store->descriptors);
    if (error)
        package_deinit(package);
    search->error = search->error ? search->error : only_fatal(error);
    package->sought = !search->error;
    dwarf->split_bytes += package->contents.size + package->index_size;
}

/* The index is a hash table of IDs, their row numbers, a row of section codes, and then a row of
 * offsets and a row of sizes for each unit. */
static bool find_contributions(const struct package *package, uint64_t id,
                               struct sym_cursor parts[DEBUG_SPLIT_SECTIONS])
{
    struct sym_cursor index = sym_cursor_of(package->index, package->index_size);
    uint16_t version = (uint16_t)sym_cursor_u32(&index);
    uint64_t columns = sym_cursor_u32(&index), units = sym_cursor_u32(&index);
    uint64_t slots = sym_cursor_u32(&index), slot = 0;
    while (slot < slots && sym_cursor_u64(&index) != id && !index.failed)
        slot++;
    sym_cursor_seek(&index, 16 + 8 * slots + 4 * slot);
    uint64_t row = sym_cursor_u32(&index), table = 16 + 12 * slots;
    if (index.failed || slot == slots || !row || row > units || columns > 16)
        return false;
    for (uint64_t column = 0; column < columns; column++) {
        sym_cursor_seek(&index, table + 4 * column);
        uint32_t code = sym_cursor_u32(&index);
        sym_cursor_seek(&index, table + 4 * (row * columns + column));
        uint32_t offset = sym_cursor_u32(&index);
        sym_cursor_seek(&index, table + 4 * ((units + row) * columns + column));
        uint32_t size = sym_cursor_u32(&index);
        enum dwarf_section section = code == DW_SECT_INFO                       ? DEBUG_INFO
                                     : code == DW_SECT_ABBREV                   ? DEBUG_ABBREV
                                     : code == DW_SECT_STR_OFFSETS              ? DEBUG_STR_OFFSETS
                                     : code == DW_SECT_RNGLISTS && version >= 5 ? DEBUG_RNGLISTS
                                                                                : DEBUG_SECTIONS;
        if (section != DEBUG_SECTIONS)
            parts[section] = sym_cursor_slice(&package->contents.sections[section], offset, size);
    }
    parts[DEBUG_STR] = package->contents.sections[DEBUG_STR];
    return !index.failed;
}

/* libdw gets the unit's own DIEs and abbreviations, as if they were a file. */
static void try_package(struct split_search *search)
{
    struct package *package = &search->skeleton->dwarf->package;
    if (!package->sought)
        open_package(search);
    struct sym_cursor parts[DEBUG_SPLIT_SECTIONS] = {0};
    if (!package->index || !find_contributions(package, search->id, parts))
        return;
    struct image_section sections[] = {{".debug_info", NULL, parts[DEBUG_INFO]},
                                       {".debug_abbrev", NULL, parts[DEBUG_ABBREV]}};
    struct dwarf_file *file = search->unit->split;
    memcpy(file->sections, parts, sizeof parts);
    check_candidate(search, dwarf_file_build(file, package->elf, sections, SYM_COUNT(sections)));
}

/* ---- Skeletons ---- */

static void find_split_file(struct split_search *search, const char *name, const char *build_folder)
{
    const struct module *module = search->skeleton->dwarf->module;
    try_package(search);
    if (name[0] == '/' || build_folder)
        try_object(search, module->root, name[0] == '/' ? "" : build_folder, name);
    if (module->binary) {
        char folder[PATH_MAX];
        struct root *root;
        file_folder(&module->binary->file, folder, sizeof folder, &root);
        try_object(search, root, folder, name);
        try_object(search, root, folder, sym_base_name(name));
        root_unref(root);
    }
    for (size_t i = 0; i < module->store->debug_dirs.count; i++)
        try_object(search, NULL, module->store->debug_dirs.items[i], sym_base_name(name));
}

int enter_split_unit(struct unit *unit, struct unit_view *view)
{
    struct dwarf *dwarf = view->dwarf;
    const char *name =
        die_string(view->file, &view->die, view->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name);
    if (!name)
        return 0;
    dwarf->needs_other_files = true;
    /* Names may point into a file that was found before, so it is entered again. */
    bool is_loaded = unit->split && unit->split->is_split;
    if (is_loaded && !dwarf_file_handle(dwarf, unit->split))
        return SYM_ENOMEM;
    if (unit->split && !is_loaded) /* from an attempt that ran out of memory */
        dwarf_file_deinit(unit->split);
    if (!unit->split) {
        if (!(unit->split = sym_arena_alloc(&dwarf->arena, sizeof *unit->split)))
            return SYM_ENOMEM;
        *unit->split = (struct dwarf_file){0};
    }

    struct split_search search = {unit, view, unit_id(view)};
    if (is_loaded)
        check_candidate(&search, 0);
    else
        find_split_file(&search, name, die_string(view->file, &view->die, DW_AT_comp_dir));
    if (!search.found) {
        unit->split = NULL;
        unit->remark = search.error ? 0 : SYM_REASON_NO_SPLIT_DWARF;
        if (!search.error && !dwarf->warned_of_split)
            log_message(&dwarf->module->store->logger, SYM_LOG_WARNING,
                        "%s: inlined calls are left out, as %s is missing or from another build",
                        dwarf->module->info.path, name);
        dwarf->warned_of_split |= !search.error;
        return search.error;
    }

    /* In DWARF 5 a split unit's tables start right after their headers. */
    size_t length_size = search.view.offset_size == 8 ? 12 : 4;
    bool is_standard = search.view.version >= 5;
    unit->split->is_split = true;
    unit->split->offset_size = search.view.offset_size;
    unit->split->string_table_start = (uint8_t)(is_standard ? length_size + 4 : 0);
    search.view.base_address = view->base_address;
    search.view.address_table = view->address_table;
    search.view.range_table =
        is_standard ? length_size + 8 : root_number(view, DW_AT_GNU_ranges_base, 0, 0);
    dwarf->split_bytes += is_loaded ? 0 : unit->split->size;
    *view = search.view;
    return 0;
}
