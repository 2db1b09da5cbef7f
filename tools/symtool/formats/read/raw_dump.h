/* The raw dump format of docs/raw-dump.md: a sampler's events as JSON Lines. */
#ifndef SYMTOOL_FORMATS_READ_RAW_DUMP_H
#define SYMTOOL_FORMATS_READ_RAW_DUMP_H

#include "formats/read/reader.h"

extern const struct line_reader raw_dump_reader;

#endif
