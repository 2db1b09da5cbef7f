/* The tables in which HotSpot describes its own structures, for debuggers. */
#ifndef JVM_TABLES_H
#define JVM_TABLES_H

#include "target.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/vector.h>

enum table { TABLE_FIELDS, TABLE_TYPES, TABLE_CONSTANTS, TABLE_COUNT };

struct table_entry {
    const char *name; /* a field's is "Type::member" */
    const char *type; /* of a field */
    uint64_t value;   /* an offset or address, a size, or the constant */
};

struct tables {
    SYM_VECTOR(struct table_entry) entries[TABLE_COUNT];
    struct sym_arena strings;
};

/* SYM_EAGAIN until the library's initialisers have run. Free the tables whatever the result. */
int tables_read(const struct target *target, struct tables *tables);
void tables_free(struct tables *tables);

/* NULL if the VM has no such entry. */
const struct table_entry *tables_find(const struct tables *tables, enum table table,
                                      const char *name);
/* Its width is 0 if the VM has no such field. */
struct sym_field tables_field(const struct tables *tables, const char *name);

#endif
