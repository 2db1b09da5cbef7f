/* Plays a tape (tests/replay) of a process whose memory has been changed. */
#ifndef FUZZ_TARGETS_TAPES_H
#define FUZZ_TARGETS_TAPES_H

#include "fuzz.h"

#include <libsym/plugin.h>

/* Whether it gave frames and no gap. */
bool run_tape(const struct sym_plugin *plugin, const uint8_t *data, size_t size);
size_t mutate_tape(uint8_t *data, size_t size, size_t capacity, uint64_t random);

#endif
