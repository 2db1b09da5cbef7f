/* What the files of the core library's program share. */
#ifndef FUZZ_TARGETS_LIBRARY_H
#define FUZZ_TARGETS_LIBRARY_H

#include "fuzz.h"

#include <libsym/sym.h>

bool run_elf(const uint8_t *data, size_t size);
size_t mutate_elf(uint8_t *data, size_t size, size_t capacity, uint64_t random);
bool run_jit_object(const uint8_t *data, size_t size);
bool run_cache(const uint8_t *data, size_t size);

/* Whether it has a name. */
static inline bool touch_frame(const struct sym_frame *frame)
{
    REQUIRE(frame->function || frame->reason);
    fuzz_touch(frame->raw);
    fuzz_touch(frame->file);
    fuzz_touch(frame->module);
    fuzz_touch(frame->language);
    return fuzz_touch(frame->function);
}

#endif
