/* What differs between the installed symtool (linkage_shared.c) and the static one
 * (linkage_static.c), which can load no library. */
#ifndef CLI_LINKAGE_H
#define CLI_LINKAGE_H

#include <libsym/sym.h>

/* As sym_context_create() and sym_context_load_plugin(). The second prints why it failed, and
 * returns a status. */
int linkage_create_context(const struct sym_context_options *options, sym_context **context);
int linkage_load_plugin(sym_context *context, const char *path);

/* A handle for dlsym(), which lasts for good; or NULL. */
void *linkage_open(const char *library);
/* The cause and the remedy, after linkage_open() or dlsym() has failed. Returns `text`. */
const char *linkage_problem(const char *package, char *text, size_t size);

#define LINKAGE_PROBLEM(package) linkage_problem(package, (char[512]){0}, 512)

#endif
