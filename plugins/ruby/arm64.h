/* Finding what libruby doesn't export, in its arm64 code. All addresses are ELF addresses, and 0
 * says that the code did not tell. */
#ifndef RUBY_ARM64_H
#define RUBY_ARM64_H

#include "runtime.h"

#include <libsym/kit/arm64.h>

/* The TLS descriptor of ruby_current_ec. */
uint64_t arm64_find_descriptor(const struct sym_host *host, uint32_t object);
/* The variable that the code at `address` begins by finding. */
uint64_t arm64_first_variable(const struct sym_host *host, uint32_t object, uint64_t address,
                              const uint8_t *code, size_t length);

#endif
