/* A static program that called dlopen() would bring in the host's C library beside its own. */
#include "cli/linkage.h"
#include "cli/messages.h"

#include <libsym/kit/vector.h>
#include <stdio.h>

/* The build defines SYMTOOL_PLUGINS as PLUGIN(name) for each plugin, in the order of their names.
 */
#define PLUGIN(name) const struct sym_plugin *sym_plugin_##name(void);
SYMTOOL_PLUGINS
#undef PLUGIN

int linkage_create_context(const struct sym_context_options *options, sym_context **context)
{
#define PLUGIN(name) {#name, sym_plugin_##name()},
    const struct {
        const char *name;
        const struct sym_plugin *hooks;
    } plugins[] = {SYMTOOL_PLUGINS};
    size_t count = options->flags & SYM_CONTEXT_NO_PLUGINS ? 0 : SYM_COUNT(plugins);
    struct sym_context_options bare = *options;
    bare.flags |= SYM_CONTEXT_NO_PLUGINS;
    int error = sym_context_create(&bare, context);
    for (size_t i = 0; !error && i < count; i++) {
        error = sym_context_add_plugin(*context, plugins[i].hooks);
        if (error && error != SYM_ENOMEM) { /* as with a file, the others still serve */
            message_warning("the plugin %s did not start: %s", plugins[i].name,
                            sym_strerror(error));
            error = 0;
        }
    }
    return error;
}

int linkage_load_plugin(sym_context *context, const char *path)
{
    (void)context;
    return message_error("cannot load the plugin %s: %s", path, LINKAGE_PROBLEM("it"));
}

void *linkage_open(const char *library)
{
    (void)library;
    return NULL;
}

const char *linkage_problem(const char *package, char *text, size_t size)
{
    snprintf(text, size, "this symtool is static and can't load %s; use an installed symtool",
             package);
    return text;
}

/* The linker sends libsym's own call here, which is never made. glibc's would make it warn. */
void *__wrap_dlopen(const char *library, int flags); /* NOLINT(bugprone-reserved-*,cert-dcl*) */
void *__wrap_dlopen(const char *library, int flags)  /* NOLINT(bugprone-reserved-*,cert-dcl*) */
{
    (void)flags;
    return linkage_open(library);
}
