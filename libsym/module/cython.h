/* Cython's functions, under the names and at the lines of their .pyx files. */
#ifndef MODULE_CYTHON_H
#define MODULE_CYTHON_H

#include "module/internal.h"

#include <libsym/kit/text.h>

enum extension { EXTENSION_UNKNOWN, EXTENSION_NOT, EXTENSION_IS };

/* Rewrites the frames from `first` on, which are this module's, unless it is no extension of
 * Python's. Returns 0 or SYM_ENOMEM. */
int cython_rewrite(struct module *module, frame_vector *frames, size_t first);
void cython_destroy(struct cython *cython);
size_t cython_bytes(const struct cython *cython);

/* ---- Names (cython_names.c) ---- */

enum cython_role {
    CYTHON_OTHER,    /* shown as it is */
    CYTHON_FUNCTION, /* the programmer's */
    CYTHON_WRAPPER,  /* only leads to one of those, which has a symbol of its own */
    CYTHON_HOST,     /* leads to one that was inlined, so it stands for that if no DWARF says so */
    CYTHON_GLUE,     /* as a wrapper if there is DWARF, and otherwise shown as it is */
};

/* The module's symbols, which settle what one name alone leaves open. */
struct cython_symbols {
    char module[256];        /* the last part of its name */
    struct sym_map siblings; /* a kind, scope and number or name; to the function's name */
    struct sym_arena names;
};

int cython_symbols_read(struct module *module, struct cython_symbols *symbols);
/* For all roles but the first and the last, it writes the function's qualified name. */
enum cython_role cython_demangle(const struct cython_symbols *symbols, const char *c_name,
                                 struct sym_text *name);

/* ---- Lines (cython_lines.c) ---- */

/* From this line of the C file on, the code is for that line of that file. */
struct cython_row {
    uint64_t c_line;
    const char *file; /* NULL for code that Cython made up */
    uint32_t line;
};

struct cython_lines {
    const char *c_file; /* as the DWARF names it; NULL if there are no rows */
    SYM_VECTOR(struct cython_row) rows;
    struct sym_arena names;
};

/* Reads the C file that Cython wrote, if it is still there. `init` is the frame at the start of the
 * module's PyInit function. Returns 0 or SYM_ENOMEM. */
int cython_lines_read(struct module *module, const struct sym_frame *init,
                      struct cython_lines *lines);

#endif
