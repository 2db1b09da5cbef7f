#ifndef FUZZ_TARGETS_CHANNELS_H
#define FUZZ_TARGETS_CHANNELS_H

#include "fuzz.h"

bool run_control(const uint8_t *data, size_t size);
bool run_request(const uint8_t *data, size_t size);

#endif
