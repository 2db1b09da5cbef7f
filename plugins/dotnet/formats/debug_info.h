/* The runtime's map from a method's machine code to its IL, which it calls the bounds. */
#ifndef DOTNET_FORMATS_DEBUG_INFO_H
#define DOTNET_FORMATS_DEBUG_INFO_H

#include "formats/span.h"

#define MAX_DEBUG_HEADER_SIZE 24

enum bounds_format {
    BOUNDS_NIBBLES, /* up to .NET 9 */
    BOUNDS_PACKED,  /* entries of a fixed number of bits */
};

/* Reads the sizes that open a method's debug information. `offset` counts from the cursor's start.
 * False if there are no bounds. */
bool debug_info_find_bounds(struct sym_cursor header, uint64_t *offset, uint32_t *size);
/* From .NET 10 on, a method that a profiler may have rewritten has bounds for its new IL just
 * before those. Returns their size, or 0. */
uint32_t debug_info_rewritten_size(struct sym_cursor header);

/* The IL offset for an offset in the machine code: 0 in the prologue, and IL_OFFSET_LAST in an
 * epilogue. False where the compiler recorded none. The offset is then that of the nearest code
 * before it that has one, or IL_OFFSET_UNKNOWN if the bounds are malformed. */
bool debug_info_il_offset(struct sym_cursor bounds, enum bounds_format format,
                          uint32_t native_offset, uint32_t *il_offset);

#endif
