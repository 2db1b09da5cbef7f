#include "cli/linkage.h"
#include "cli/messages.h"

#include <dlfcn.h>
#include <stdio.h>

int linkage_create_context(const struct sym_context_options *options, sym_context **context)
{
    return sym_context_create(options, context);
}

int linkage_load_plugin(sym_context *context, const char *path)
{
    int error = sym_context_load_plugin(context, path);
    if (!error)
        return STATUS_OK;
    return message_error("cannot load the plugin %s: %s; give the path of a shared object built "
                         "against this libsym's plugin.h",
                         path, sym_strerror(error));
}

void *linkage_open(const char *library)
{
    return dlopen(library, RTLD_LAZY | RTLD_NODELETE);
}

const char *linkage_problem(const char *package, char *text, size_t size)
{
    snprintf(text, size, "%s; install %s", dlerror(), package);
    return text;
}
