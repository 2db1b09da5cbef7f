/* A module's DWARF, as the index uses it. All of this runs under the index lock. */
#ifndef MODULE_DEBUG_INFO_H
#define MODULE_DEBUG_INFO_H

#include "module/canvas.h"

struct dwarf;

/* Loads the sections and appends the ranges of the units, which are numbered from 0. SYM_ENOENT if
 * the module has no DWARF. */
int debug_info_open(struct module *module, struct dwarf **dwarf, unit_range_vector *ranges,
                    size_t *unit_count);
void debug_info_close(struct dwarf *dwarf);
size_t debug_info_bytes(const struct dwarf *dwarf);
/* False if what was read so far depends on split units, or on a supplement that is missing. */
bool debug_info_stands_alone(const struct dwarf *dwarf);

/* Paints the lines and scopes of the canvas's unit. The scopes' names are left pending. */
int debug_info_paint(struct dwarf *dwarf, struct canvas *canvas);
/* The same for a canvas of one span, in a large unit. After a failure, paint the whole unit. */
bool debug_info_may_paint_span(const struct dwarf *dwarf, uint32_t unit);
int debug_info_paint_span(struct dwarf *dwarf, struct canvas *canvas);

/* These take the origin of a pending name in a unit that was painted. With origin 0, the language
 * is the unit's. */
int debug_info_name(struct dwarf *dwarf, struct index *index, uint32_t unit, uint64_t origin,
                    uint64_t *name);
int debug_info_language(struct dwarf *dwarf, uint32_t unit, uint64_t origin,
                        enum language *language);

#endif
