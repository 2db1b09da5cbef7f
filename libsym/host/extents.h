/* Where a function without a symbol begins and ends. */
#ifndef HOST_EXTENTS_H
#define HOST_EXTENTS_H

#include "module/module.h"

/* From the module's .eh_frame. SYM_ENOENT if that doesn't cover the ELF address. */
int extent_at(struct module *module, uint64_t address, struct sym_symbol *function);

#endif
