/* Names and paths as GNU's and LLVM's programs spell them. */
#ifndef SYMTOOL_STANDINS_SPELLING_H
#define SYMTOOL_STANDINS_SPELLING_H

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/sym.h>
#include <limits.h>

enum dialect { DIALECT_GNU, DIALECT_LLVM };

enum path_style { PATH_WHOLE, PATH_RELATIVE, PATH_BASE_NAME };

/* Each name is demangled once. All zeros is empty. */
struct spellings {
    struct sym_map by_address;
    struct sym_arena arena;
};

void spellings_free(struct spellings *spellings);

/* With parameters. `name` must last as long as `spellings`, and comes back if it isn't mangled. */
const char *spell_demangled(struct spellings *spellings, const char *name, enum dialect dialect);

/* NULL if the file is unknown. */
const char *spell_path(const struct sym_source_file *file, enum dialect dialect,
                       enum path_style style, char buffer[static PATH_MAX]);

#endif
