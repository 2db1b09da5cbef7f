/* Go's table of functions (.gopclntab), which the runtime needs and so stripping leaves. */
#ifndef MODULE_GO_H
#define MODULE_GO_H

#include "module/canvas.h"
#include "module/symbols.h"

bool go_is_present(const struct elf_file *binary);

/* Under the module's lock. Sets `module->go` if there is a table; fails only with SYM_ENOMEM. */
int go_load(struct module *module);
void go_destroy(struct go_table *table);
size_t go_bytes(const struct go_table *table);

int go_symbols(const struct go_table *table, symbol_vector *symbols);

/* Drops DWARF's ranges of Go code. The runtime's table gives the lines of Go's own tracebacks,
 * while the DWARF of some releases, such as 1.19, gives some inlined calls the line of another. */
void go_displace_dwarf(struct module *module, unit_range_vector *ranges);
/* Makes each function a unit, numbered from `*unit_count` on. */
int go_units(const struct go_table *table, unit_range_vector *ranges, size_t *unit_count);
/* Paints the lines and inlined calls of one function. */
int go_paint(struct go_table *table, size_t function, struct canvas *canvas);

#endif
