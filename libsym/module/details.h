/* What a detailed index has that the ordinary one lacks: columns, discriminators and declarations.
 *
 * It is a second index of the module, painted by the same code, so that the look-ups which don't
 * ask for these are no slower and no larger. Three of its fields are offsets in the pool instead: a
 * file is a struct sym_source_file, a row's line a struct position, and a scope's name a struct
 * scope_details. Go's own units keep their ordinary meaning. Its strings point into the DWARF, so
 * it is never cached. */
#ifndef MODULE_DETAILS_H
#define MODULE_DETAILS_H

#include "module/lines.h"
#include "module/units.h"

struct position {
    uint32_t line, column, discriminator;
};

struct scope_details {
    const char *name, *linkage_name;
    uint64_t start_address;
    uint32_t start_file, start_line;
    uint32_t call_column, call_discriminator;
};

/* All of these run under the index lock. The first two take NULL too. */
void details_destroy(struct details *details);
size_t details_bytes(const struct details *details);

/* As paint_lines(). */
void details_paint_lines(struct dwarf *dwarf, struct line_program *lines, size_t end,
                         struct canvas *canvas);
/* Inside with_libdw(). Gives the offset of the struct scope_details of a DIE of that unit. */
int details_describe(struct index *index, const struct unit *unit, Dwarf_Die *die,
                     uint64_t *offset);
/* The same for the variable that starts at an address, or SYM_ENOENT. */
int details_find_variable(struct index *index, uint64_t address, uint64_t *offset);

#endif
