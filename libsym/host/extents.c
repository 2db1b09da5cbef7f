#include "host/extents.h"

#include "module/cfi.h"

int extent_at(struct module *module, uint64_t address, struct sym_symbol *function)
{
    struct cfi *cfi = module_cfi(module);
    uint64_t start, end;
    int error = cfi ? cfi_find_bounds(cfi, address, &start, &end) : SYM_ENOMEM;
    if (!error)
        *function = (struct sym_symbol){.address = start, .length = end - start};
    return error;
}
