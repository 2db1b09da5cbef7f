/* The raw dump format of docs/raw-dump.md: a sampler's events as JSON Lines. */
#ifndef SYMTOOL_INPUTS_RAW_DUMP_H
#define SYMTOOL_INPUTS_RAW_DUMP_H

#include "inputs/recordings/reader.h"

extern const struct line_reader raw_dump_reader;

#endif
