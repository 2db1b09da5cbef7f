#include "host/plugins.h"

#include <dirent.h>
#include <dlfcn.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <unistd.h>

static void unload(const struct plugin *plugin)
{
    if (plugin->hooks.destroy)
        plugin->hooks.destroy(plugin->state);
    if (plugin->library)
        dlclose(plugin->library);
}

int plugins_add(sym_context *context, const struct sym_plugin *hooks, void *library)
{
    struct plugin plugin = {.state = &context->host, .library = library};
    int error = sized_copy_in(&plugin.hooks, sizeof plugin.hooks, hooks);
    if (error)
        return error;
    if (!plugin.hooks.name || context->processes)
        return SYM_EINVAL;
    if (plugin.hooks.abi != SYM_PLUGIN_ABI)
        return SYM_EUNSUPPORTED;
    size_t slot = 0;
    while (slot < context->plugin_count &&
           strcmp(context->plugins[slot].hooks.name, plugin.hooks.name) != 0)
        slot++;
    if (slot == MAX_PLUGINS)
        return SYM_ELIMIT;
    if (plugin.hooks.create && (error = plugin.hooks.create(&context->host, &plugin.state)))
        return error;
    if (slot < context->plugin_count)
        unload(&context->plugins[slot]);
    else
        context->plugin_count++;
    context->plugins[slot] = plugin;
    sym_map_free(&context->probed);
    return 0;
}

int plugins_load(sym_context *context, const char *path)
{
    /* A resolved path, because dlopen would search for a bare name. */
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return SYM_ENOENT;
    void *library = dlopen(resolved, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        log_message(&context->logger, SYM_LOG_WARNING, "can't load a plugin: %s", dlerror());
        return SYM_EFORMAT;
    }
    const struct sym_plugin *(*entry)(void) =
        (const struct sym_plugin *(*)(void))dlsym(library, "sym_plugin_v1");
    int error = entry ? plugins_add(context, entry(), library) : SYM_EFORMAT;
    if (error) {
        log_message(&context->logger, SYM_LOG_WARNING, "%s is no plugin for this libsym: %s", path,
                    sym_strerror(error));
        dlclose(library);
    }
    return error;
}

/* Beside the shared library, wherever that was moved. Linked statically, there is only the place
 * that the build was configured for. */
static void find_directory(char directory[PATH_MAX])
{
    Dl_info info;
    char library[PATH_MAX];
    snprintf(directory, PATH_MAX, "%s/%s", SYM_LIBDIR, SYM_PLUGIN_SUBDIR);
    if (!dladdr((void *)find_directory, &info) || !info.dli_fname ||
        !sym_starts_with(sym_base_name(info.dli_fname), "libsym.so") ||
        !realpath(info.dli_fname, library))
        return;
    int folder = (int)(sym_base_name(library) - library);
    snprintf(directory, PATH_MAX, "%.*slibsymcore.a", folder, library);
    bool in_build_tree = access(directory, F_OK) == 0;
    snprintf(directory, PATH_MAX, "%.*s%s", folder, library,
             in_build_tree ? "../plugins" : SYM_PLUGIN_SUBDIR);
}

static int is_plugin(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && sym_ends_with(entry->d_name, ".so");
}

int plugins_load_installed(sym_context *context)
{
    char directory[PATH_MAX], path[PATH_MAX];
    find_directory(directory);
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_plugin, alphasort), error = 0;
    if (count <= 0)
        log_message(&context->logger, SYM_LOG_WARNING,
                    "no plugins in %s: only native frames will have names", directory);
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%s", directory, entries[i]->d_name);
        if (plugins_load(context, path) == SYM_ENOMEM)
            error = SYM_ENOMEM;
        free(entries[i]);
    }
    free((void *)entries);
    return error;
}

void plugins_unload(sym_context *context)
{
    while (context->plugin_count)
        unload(&context->plugins[--context->plugin_count]);
}
