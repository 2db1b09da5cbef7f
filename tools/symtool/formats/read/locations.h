/* What the locations of pprof and OTLP have in common. */
#ifndef SYMTOOL_FORMATS_READ_LOCATIONS_H
#define SYMTOOL_FORMATS_READ_LOCATIONS_H

#include "formats/read/printed.h"

struct input_mapping {
    uint64_t id, memory_start, file_offset;
};

/* Gives a frame a function's two names, either of which may be NULL. It also gives it the language
 * that they or its file show, if it has none. */
void location_set_names(struct printed_stack *stack, struct sym_frame *frame, const char *name,
                        const char *system_name);

/* Pushes the frames of a location that has no lines, named from the files here if possible. `place`
 * has its address, and its module if it has a mapping. `objects` remembers each mapping's file. */
void location_push_unnamed(struct printed_stack *stack, struct sym_map *objects,
                           struct input_mapping mapping, const struct sym_frame *place);

#endif
