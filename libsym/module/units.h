/* What the files that read DWARF share.
 *
 * libdw parses the DIEs. Whatever would make it look at another file stays here: the addresses,
 * ranges and strings of split units, and the link to a dwz supplement. */
#ifndef MODULE_UNITS_H
#define MODULE_UNITS_H

#include "module/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_RNGLISTS,
    DEBUG_SPLIT_SECTIONS, /* those above also occur in split files */
    DEBUG_LINE_STR = DEBUG_SPLIT_SECTIONS,
    DEBUG_LINE,
    DEBUG_RANGES,
    DEBUG_ADDR,
    DEBUG_ARANGES,
    DEBUG_SECTIONS
};

struct line_program;
struct outline;

struct dwarf_file {
    struct spill *spill; /* or NULL; set it before the image is built */
    void *image;
    size_t size;
    struct sym_cursor sections[DEBUG_SECTIONS];
    Elf *elf;
    Dwarf *handle;
    /* Of a split file, which holds one unit. */
    bool is_split;
    uint8_t offset_size, string_table_start;
};

struct unit {
    uint64_t offset, die_offset, end; /* in .debug_info */
    struct dwarf_file *split;
    struct outline *outline; /* until it is painted whole */
    uint8_t language, remark;
    bool has_ranges, is_painted_whole;
};

/* A .dwp file. */
struct package {
    bool sought;
    struct elf_file *elf;
    uint8_t *index;
    size_t index_size;
    struct dwarf_file contents;
};

struct code_range {
    uint64_t start, end;
};

typedef SYM_VECTOR(struct code_range) code_range_vector;

struct dwarf {
    struct module *module;
    bool is_unlinked; /* a kernel module or another relocatable file */
    struct dwarf_file main, supplement;
    struct package package;
    SYM_VECTOR(struct unit) units;
    code_range_vector code; /* the executable sections, sorted */
    size_t split_bytes, outline_bytes;
    bool warned_of_split, needs_other_files;

    struct sym_map names;      /* a DIE's address to its name */
    struct sym_map containers; /* a DIE's address to those of its children that qualify a name */
    struct details *details;   /* of a detailed index */
    struct sym_arena arena;
    /* Scratch space, kept here because libdw's way out of a failed allocation skips our frames. */
    code_range_vector ranges;
};

/* A unit while it is being read. */
struct unit_view {
    struct dwarf *dwarf;
    Dwarf_Die die;
    const uint8_t *end;
    const struct dwarf_file *file;
    uint16_t version;
    uint8_t address_size, offset_size;
    uint64_t base_address, address_table, range_table;
};

/* ---- debug_info.c ---- */

extern const char *const dwarf_section_names[DEBUG_SECTIONS];

int dwarf_file_build(struct dwarf_file *file, struct elf_file *elf, struct image_section *sections,
                     size_t count);
void dwarf_file_deinit(struct dwarf_file *file);
/* Opens libdw's handle if it isn't open. NULL on failure. */
Dwarf *dwarf_file_handle(struct dwarf *dwarf, struct dwarf_file *file);

/* Every use of libdw goes through this. Returns what `work` does, or SYM_ENOMEM. */
int with_libdw(struct dwarf *dwarf, int (*work)(struct dwarf *dwarf, void *argument),
               void *argument);

/* False unless it is a readable compilation unit or skeleton. */
bool unit_view_open(struct dwarf *dwarf, const struct unit *unit, struct unit_view *view);

/* Linkers leave the addresses of code that they discarded at or near zero, or at the very top. */
bool dwarf_is_code(const struct dwarf *dwarf, uint64_t address);

/* ---- units.c ---- */

/* Deinitialise the program in any case. */
int open_lines(struct unit_view *view, struct line_program *lines, bool is_detailed);
/* Paints the rows from the program's position up to the offset `end`. */
void paint_lines(struct dwarf *dwarf, struct line_program *lines, size_t end,
                 struct canvas *canvas);

/* ---- attributes.c ---- */

/* Takes the unit's version and sizes from its root DIE. */
bool unit_view_of(struct dwarf *dwarf, const struct dwarf_file *file, uint64_t die_offset,
                  uint64_t end, struct unit_view *view);
/* Then the bases that the root of an ordinary or a skeleton unit states. */
void unit_view_read_bases(struct unit_view *view);

/* A constant, an offset or an index, as it is stored; `otherwise` if there is no such attribute. */
uint64_t attribute_number(const struct unit_view *view, Dwarf_Attribute *attribute,
                          uint64_t otherwise);
uint64_t root_number(struct unit_view *view, unsigned name, unsigned gnu_name, uint64_t otherwise);
/* NULL if the DIE has no such string. */
const char *die_string(const struct dwarf_file *file, Dwarf_Die *die, unsigned name);
/* LANGUAGE_NATIVE if the unit doesn't say. */
enum language root_language(Dwarf_Die *root);

struct code_attributes {
    Dwarf_Attribute low, high, ranges, call_file, call_line; /* `valp` is NULL for an absent one */
    bool is_declaration;
};

/* 0 unless the attribute holds an address. It may be NULL. */
uint64_t attribute_address(const struct unit_view *view, Dwarf_Attribute *attribute);
/* The same for a location that is nothing but an address, as a global variable's is. */
uint64_t location_address(const struct unit_view *view, Dwarf_Attribute *location);

bool read_code_attributes(Dwarf_Die *die, struct code_attributes *attributes);
/* Leaves the DIE's live code in `view->dwarf->ranges`. False when memory ran out. */
bool read_ranges(const struct unit_view *view, struct code_attributes *attributes);

/* ---- scopes.c, names.c and split.c ---- */

int paint_scopes(struct unit_view *view, struct line_program *lines, struct canvas *canvas);
/* Lists the outermost functions without entering them, and then paints one, adding to `work`. */
int list_functions(struct unit_view *view, struct outline *outline);
int paint_function(struct unit_view *view, struct line_program *lines, struct canvas *canvas,
                   void *die, size_t *work);

/* Moves to the DIE's abstract origin or specification, if it has one. */
bool die_follow(Dwarf_Die *die);
int die_name(struct dwarf *dwarf, struct index *index, const struct unit *unit, Dwarf_Die *die,
             uint64_t *name);
enum language die_language(const struct unit *unit, Dwarf_Die *die);

/* If the view is of a skeleton and its split unit is found, turns it into a view of that. */
int enter_split_unit(struct unit *unit, struct unit_view *view);
void package_deinit(struct package *package);

#endif
