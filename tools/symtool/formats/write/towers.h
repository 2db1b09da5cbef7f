/* What stands at the root of each origin's stacks in a flame graph: the process's name, and where
 * several services share that name, its service too, as in "java (checkout)". */
#ifndef SYMTOOL_FORMATS_WRITE_TOWERS_H
#define SYMTOOL_FORMATS_WRITE_TOWERS_H

#include "profile/tables.h"

/* All zeros is empty. */
struct towers {
    SYM_VECTOR(const char *) labels; /* of each origin */
    struct sym_arena arena;
};

/* False when memory ran out. */
bool towers_build(struct towers *towers, const struct tables *tables);
void towers_free(struct towers *towers);

/* Not yet escaped. It lives as long as the towers and the tables do. */
static inline const char *towers_label(const struct towers *towers, uint32_t origin)
{
    return towers->labels.items[origin];
}

#endif
