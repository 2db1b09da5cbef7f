/* --by: lines, files or modules in the place of functions. The page does the same in
 * web/src/model/groups.js. */
#ifndef SYMTOOL_FORMATS_WRITE_GROUPS_H
#define SYMTOOL_FORMATS_WRITE_GROUPS_H

#include "formats/write/names.h"

/* Gives each frame its group of the view's grouping as its function. A frame with no line keeps
 * its function, one with no file goes by its module, and one with no module by its language. False
 * when memory ran out. */
bool names_group(struct names *names, const struct view *view);

/* "FUNCTION", "LINE", "FILE" or "MODULE". */
const char *grouping_heading(enum grouping grouping);

/* Writes the frame's file, which it must have. The JVM gives only a base name, so there the
 * package's folders come first. */
void frame_write_file(struct writer *out, const struct sym_frame *frame);

#endif
