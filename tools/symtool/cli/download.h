/* One download through libdebuginfod, into the cache that gdb and other tools share. */
#ifndef SYMTOOL_CLI_DOWNLOAD_H
#define SYMTOOL_CLI_DOWNLOAD_H

#include <libsym/sym.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Call it before the others, while there is one thread. Warns if it fails. */
bool download_load_library(void);

/* Whether download_file() would need no server. The request has a build ID, here and below. */
bool download_is_cached(const struct sym_file_request *request);

/* Returns a descriptor or -errno, which is -ETIME after a time-out. A download in the background
 * shows no progress, and ends within a second once `*cancelled` is set; others pass NULL. */
int download_file(const struct sym_file_request *request, const atomic_bool *cancelled);

/* What messages call the file. */
const char *download_name(const struct sym_file_request *request);

#endif
