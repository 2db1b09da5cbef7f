/* Numbers distinct runs of bytes from 0 up, and keeps one copy of each. All zeros is empty. */
#ifndef SYMTOOL_PROFILE_INTERN_H
#define SYMTOOL_PROFILE_INTERN_H

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/kit/vector.h>

#define NO_ID UINT32_MAX

struct interned {
    const void *bytes; /* aligned to 8, followed by a NUL, and never moved */
    size_t length;
};

struct intern_table {
    SYM_VECTOR(struct interned) entries;
    struct sym_map ids; /* hash -> number + 1 */
    struct sym_arena arena;
};

/* NO_ID when memory ran out. */
uint32_t intern(struct intern_table *table, const void *bytes, size_t length);
void intern_table_free(struct intern_table *table);

#endif
