/* The tables of a mapped ReadyToRun image, whose methods were compiled ahead of time. Addresses
 * count from the image's start. */
#ifndef DOTNET_FORMATS_READY_TO_RUN_H
#define DOTNET_FORMATS_READY_TO_RUN_H

#include "formats/debug_info.h"
#include "formats/unwind_codes.h"

struct ready_to_run {
    struct span image;
    struct span functions, exceptions, debug_info;
    uint32_t thunks_start, thunks_size;
    uint32_t major_version;
};

bool ready_to_run_parse(struct ready_to_run *tables, struct span image, uint64_t header);

/* The function that holds an address, and its index. */
bool ready_to_run_find_function(const struct ready_to_run *tables, uint32_t address,
                                struct runtime_function *function, uint32_t *index);

/* If the function that starts at `funclet` is an exception handler: where its method starts. */
bool ready_to_run_find_parent(const struct ready_to_run *tables, uint32_t funclet,
                              uint32_t *method);

/* As debug_info_il_offset(), for the method that starts at `method`. */
bool ready_to_run_il_offset(const struct ready_to_run *tables, uint32_t method,
                            uint32_t native_offset, uint32_t *il_offset);

#endif
