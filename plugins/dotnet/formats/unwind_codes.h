/* The Windows x64 unwind codes that the runtime's compilers emit on Linux too. They describe the
 * prologue only: an epilogue is recognised by its instructions. */
#ifndef DOTNET_FORMATS_UNWIND_CODES_H
#define DOTNET_FORMATS_UNWIND_CODES_H

#include <libsym/kit/cursor.h>
#include <libsym/plugin.h>

#define UNWIND_HEADER_SIZE 4
#define MAX_UNWIND_INFO_SIZE (UNWIND_HEADER_SIZE + 2 * 255)
/* How much code around an instruction tells whether it is in an epilogue. */
#define EPILOGUE_LOOK_BEHIND 8
#define EPILOGUE_LOOK_AHEAD 24

/* A method's body or one of its funclets, in addresses that count from its code range's start. */
struct runtime_function {
    uint32_t begin, end, unwind_info;
};

/* An instruction within a function. */
struct function_point {
    uint32_t offset, function_size;
    /* Stands at the instruction, with what there is of the function around it. A return address is
     * never in an epilogue, and needs none. */
    struct sym_cursor code;
};

/* The whole size of the unwind information that has this header. */
size_t unwind_info_size(const uint8_t header[UNWIND_HEADER_SIZE]);

/* False if the codes are malformed, or of a kind that the runtime doesn't emit for managed code. */
bool unwind_find_rule(struct sym_cursor info, const struct function_point *point,
                      struct sym_code_rule *rule);

#endif
