/* Finds files by their names alone, in trees that the user named. */
#ifndef SYMTOOL_RESOLVE_FOLDERS_H
#define SYMTOOL_RESOLVE_FOLDERS_H

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>

struct folder_file {
    const struct folder_file *next; /* of the same name, or NULL */
    const char *top;                /* the tree that holds it */
    const char *path;               /* from there, beginning with a slash */
};

/* All zeros is empty. */
struct folders {
    struct sym_map files; /* by the hash of their name */
    struct sym_arena arena;
};

/* Lists a tree, up to a limit. `top` outlives the list. False when memory ran out. */
bool folders_add(struct folders *folders, const char *top);
const struct folder_file *folders_find(const struct folders *folders, const char *name);
void folders_free(struct folders *folders);

#endif
