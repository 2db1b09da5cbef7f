/* The page: one file that holds its script, its styles and the profile. Its sources are in web/. */
#ifndef SYMTOOL_FORMATS_WRITE_HTML_H
#define SYMTOOL_FORMATS_WRITE_HTML_H

#include "formats/write/format.h"

/* The profile as the JSON that web/src/model/profile.js describes and reads. It holds no `<`, so it
 * is safe inside a script element. False when memory ran out. */
bool html_write_data(const struct view *view);

/* The page with no profile in it, which asks the server that it came from instead. */
void html_write_served_page(struct writer *out);

#endif
