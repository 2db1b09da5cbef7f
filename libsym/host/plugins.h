/* Loading plugins, and the services that they call. */
#ifndef HOST_PLUGINS_H
#define HOST_PLUGINS_H

#include "host/context.h"

void services_init(sym_context *context);

/* A plugin with the name of an earlier one takes its place. */
int plugins_add(sym_context *context, const struct sym_plugin *hooks, void *library);
int plugins_load(sym_context *context, const char *path);
/* Those beside this library. One that can't be loaded is logged and left out. */
int plugins_load_installed(sym_context *context);
void plugins_unload(sym_context *context);

/* As sym_object_open(). */
int context_open_module(sym_context *context, const struct sym_object_options *options,
                        uint32_t *object);

#endif
