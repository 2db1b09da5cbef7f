/* A module's unwinding rules. */
#ifndef MODULE_CFI_H
#define MODULE_CFI_H

#include "module/module.h"

struct cfi;

/* Reads nothing yet, and does not call the module. NULL when memory ran out. */
struct cfi *cfi_create(struct module *module);
void cfi_destroy(struct cfi *cfi);
size_t cfi_bytes(const struct cfi *cfi);

/* Whether the module describes most of its code. */
bool cfi_present(struct cfi *cfi);

#endif
