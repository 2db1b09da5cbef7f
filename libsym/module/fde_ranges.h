/* The code that each entry of .eh_frame describes: a function, or a part of one that the compiler
 * moved away. libdw gives only the bounds of a row. */
#ifndef MODULE_FDE_RANGES_H
#define MODULE_FDE_RANGES_H

#include <libelf.h>
#include <libsym/kit/vector.h>

struct fde_range {
    uint64_t start, end;
};

typedef SYM_VECTOR(struct fde_range) fde_ranges;

/* Fills `ranges`, which is empty, in the order of addresses. `image` is from module_unwind_image().
 * Returns 0, or SYM_ENOMEM and leaves it empty. */
int fde_ranges_list(Elf *image, fde_ranges *ranges);

#endif
