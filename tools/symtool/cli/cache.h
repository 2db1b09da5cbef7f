/* symtool's cache of indexes, in $XDG_CACHE_HOME/symtool. */
#ifndef SYMTOOL_CLI_CACHE_H
#define SYMTOOL_CLI_CACHE_H

#include <libsym/sym.h>
#include <limits.h>
#include <stdbool.h>

/* Makes the folder if need be. False if SYMTOOL_NO_CACHE is set, or there is no place of ours. */
bool cache_find_folder(char folder[PATH_MAX]);
/* From SYMTOOL_CACHE_MB; 0 for the library's default. */
uint64_t cache_limit(void);

/* Leaves the writing to a child of the lowest priority, so that this command can end now. No other
 * thread may be running. */
void cache_save_later(sym_context *context);

#endif
