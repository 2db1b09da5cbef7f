/* Fetches files by build ID from the servers in DEBUGINFOD_URLS. */
#ifndef SYMTOOL_CLI_DEBUGINFOD_H
#define SYMTOOL_CLI_DEBUGINFOD_H

#include <libsym/sym.h>

struct debuginfod;

/* NULL if no server is set or, after a warning, if none can be used. */
struct debuginfod *debuginfod_create(void);
void debuginfod_destroy(struct debuginfod *debuginfod);

/* A descriptor, or a negative number. Any thread may call it. */
int debuginfod_fetch(struct debuginfod *debuginfod, const struct sym_file_request *request);

#endif
