/* Fetches files by build ID from the servers in DEBUGINFOD_URLS. */
#ifndef SYMTOOL_CLI_DEBUGINFOD_H
#define SYMTOOL_CLI_DEBUGINFOD_H

#include <libsym/sym.h>
#include <stdatomic.h>
#include <stdbool.h>

struct debuginfod;

/* NULL if no server is set or, after a warning, if none can be used.
 *
 * With no `file_came`, a fetch waits for its download, and after one failure the servers are not
 * asked again. A live recording gives that flag. Downloads then go on in the background and are
 * tried again, and the flag is set when one ends that a fetch did not wait for. */
struct debuginfod *debuginfod_create(atomic_bool *file_came);
void debuginfod_destroy(struct debuginfod *debuginfod);

/* How long a fetch waits for such a download, counted from its start; 0 for the usual moment. It
 * holds for fetches that are waiting too. Takes NULL. */
void debuginfod_set_patience(struct debuginfod *debuginfod, uint64_t patience_ns);
/* Whether such a download is under way. Takes NULL. */
bool debuginfod_is_busy(struct debuginfod *debuginfod);

/* A descriptor, SYM_ENOENT, or SYM_EAGAIN if the file may come later. Any thread may call it. */
int debuginfod_fetch(struct debuginfod *debuginfod, const struct sym_file_request *request);

#endif
