/* The files of kernel modules, for source lines and inlined calls. */
#ifndef KERNEL_MODULES_H
#define KERNEL_MODULES_H

#include "kallsyms.h"

#include <libsym/kit/map.h>

/* All zeros is empty. */
struct modules {
    bool listed;
    SYM_VECTOR(const char *) paths; /* of the .ko files that go with vmlinux */
    struct sym_arena names;
    struct sym_map sought; /* the modules that have been looked for, by the hashes of their names */
    struct sym_map places; /* a function's start, to its file's object and its address in that */
};

/* Moves a location in this function of a module into the module's file. `image` is the path of
 * vmlinux. SYM_ENOENT if no file has the module's functions where the table does. */
int modules_locate(struct modules *modules, const struct sym_host *host,
                   const struct kallsyms *table, const struct kernel_symbol *function,
                   const char *image, bool running, struct sym_location *location);

/* For a table that has been read again, in which a module may lie elsewhere. */
void modules_forget_places(struct modules *modules);
void modules_free(struct modules *modules);

#endif
