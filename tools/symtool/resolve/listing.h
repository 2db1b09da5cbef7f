/* Lists of mappings: /proc/PID/maps, which hs_err and glibc quote, and gdb's `info proc mappings`.
 */
#ifndef SYMTOOL_RESOLVE_LISTING_H
#define SYMTOOL_RESOLVE_LISTING_H

#include <libsym/kit/arena.h>
#include <libsym/kit/vector.h>
#include <libsym/sym.h>
#include <time.h>

struct listed_file {
    const char *path;
    uint64_t code_size; /* of its executable mappings, or 0 if unknown */
    bool verified;      /* the list shows that this machine's file is the mapped one */
};

/* The address space that a list describes. Set the first three, and zero the rest. */
struct listing {
    sym_process *process;                 /* or NULL */
    bool has_root;                        /* the user has said where its files are */
    struct timespec saved;                /* when the list was written, if that is known */
    SYM_VECTOR(struct listed_file) files; /* those that hold code */
    struct sym_arena arena;
    uint64_t last_start;
    size_t count;
};

/* Takes a line without its prefixes and indentation. The path points into it. A mapping whose
 * permissions were not printed is both executable and writable. */
bool listing_parse(const char *text, struct sym_mapping *mapping);

/* These return 0 or SYM_ENOMEM. The second is for a process that knows its own mappings. */
int listing_add(struct listing *listing, const struct sym_mapping *mapping);
int listing_read_process(struct listing *listing);

/* The file of this absolute path, or else the only one of this path's file name; or NULL. */
const struct listed_file *listing_find(const struct listing *listing, const char *path);

/* Destroys the process too. */
void listing_clear(struct listing *listing);

#endif
