/* SFrame, versions 1 to 3: a table that gives only the CFA, the return address and the frame
 * pointer. GNU as writes it with --gsframe. */
#ifndef MODULE_SFRAME_H
#define MODULE_SFRAME_H

#include "arch/machine.h"
#include "module/cfi.h"

#include <libsym/kit/cursor.h>

#define SFRAME_MAX_OPS 4

/* Fills in `row`, which is all zeros and has room for that many operations, for an ELF address.
 * `bytes` is the section, which lies at `table_address`. False where it says nothing that can be
 * used. */
bool sframe_find(const struct machine *machine, struct sym_cursor bytes, uint64_t table_address,
                 uint64_t address, struct cfi_row *row);

#endif
