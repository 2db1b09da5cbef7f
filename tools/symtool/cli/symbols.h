/* The options that say where symbols are, and the sym_context that follows from them. */
#ifndef SYMTOOL_CLI_SYMBOLS_H
#define SYMTOOL_CLI_SYMBOLS_H

#include "cli/options.h"

#include <libsym/sym.h>
#include <stdatomic.h>

/* All zeros is the default. */
struct symbol_options {
    const char *sysroot; /* not the context's: the command gives it to its processes */
    const char *kallsyms, *vmlinux;
    struct option_strings debug_dirs, plugins, settings;
    bool no_demangle, no_debug_info, no_cache, verbose;
    bool files_only, no_downloads; /* the first loads no plugins */
    atomic_bool *debug_file_came;  /* as for debuginfod_create() */
};

extern const struct option_spec symbol_option_specs[];

struct symbols {
    sym_context *context;
    struct debuginfod *debuginfod;
    bool verbose;
};

/* Says what is wrong and returns an exit status. `symbols` must not move until it is closed. */
int symbols_open(struct symbols *symbols, const struct symbol_options *options);
void symbols_close(struct symbols *symbols);

#endif
