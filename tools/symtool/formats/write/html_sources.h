/* --source: the source code around the sampled lines, for the page. */
#ifndef SYMTOOL_FORMATS_WRITE_HTML_SOURCES_H
#define SYMTOOL_FORMATS_WRITE_HTML_SOURCES_H

#include "formats/write/format.h"

/* Writes `,"sources":[...]`, as web/src/model/listing.js describes. False when memory ran out. */
bool page_write_sources(const struct view *view);

#endif
