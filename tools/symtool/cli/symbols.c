#include "cli/symbols.h"

#include "cli/cache.h"
#include "cli/debuginfod.h"
#include "cli/linkage.h"
#include "cli/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct symbol_options, name)

const struct option_spec symbol_option_specs[] = {
    {0, "sysroot", "DIR", OPTION_STRING, FIELD(sysroot), "find the target's files under DIR"},
    {0, "debug-dir", "DIR", OPTION_STRINGS, FIELD(debug_dirs),
     "look for debug files here too; may be repeated"},
    {0, "kallsyms", "FILE", OPTION_STRING, FIELD(kallsyms), "a saved copy of /proc/kallsyms"},
    {0, "vmlinux", "FILE", OPTION_STRING, FIELD(vmlinux), "the kernel's ELF file, for its lines"},
    {0, "no-demangle", NULL, OPTION_FLAG, FIELD(no_demangle), "print the linker's names"},
    {0, "no-debug-info", NULL, OPTION_FLAG, FIELD(no_debug_info),
     "use symbol tables only: no lines or inlined calls"},
    {0, "no-cache", NULL, OPTION_FLAG, FIELD(no_cache), "don't read or write cached indexes"},
    {0, "plugin", "FILE", OPTION_STRINGS, FIELD(plugins), "load this plugin too; may be repeated"},
    {0, "set", "PLUGIN.KEY=VALUE", OPTION_STRINGS, FIELD(settings),
     "a plugin's setting; may be repeated"},
    {'v', "verbose", NULL, OPTION_FLAG, FIELD(verbose), "print the library's log"},
    {0},
};

static void log_message(void *user, int level, const char *message)
{
    const struct symbols *symbols = user;
    if (level == SYM_LOG_WARNING)
        message_warning("%s", message);
    else if (symbols->verbose)
        message_info("%s", message);
}

static int find_file(void *user, const struct sym_file_request *request)
{
    return debuginfod_fetch(((struct symbols *)user)->debuginfod, request);
}

/* A mistyped path would otherwise show only as frames with no names. */
static bool path_is_usable(const char *option, const char *path, bool directory)
{
    struct stat status;
    int error = 0;
    if (!path)
        return true;
    if (stat(path, &status) || faccessat(AT_FDCWD, path, directory ? X_OK : R_OK, AT_EACCESS))
        error = errno;
    else if (directory != S_ISDIR(status.st_mode))
        error = directory ? ENOTDIR : EISDIR;
    if (error)
        message_error("cannot read %s: %s; check the path given to --%s", path, strerror(error),
                      option);
    return !error;
}

static int check_options(const struct symbol_options *options)
{
    for (size_t i = 0; i < options->settings.count; i++) {
        if (!strchr(options->settings.items[i], '=')) {
            message_error("--set takes PLUGIN.KEY=VALUE, not '%s'", options->settings.items[i]);
            return STATUS_USAGE;
        }
    }
    bool usable = path_is_usable("sysroot", options->sysroot, true) &&
                  path_is_usable("kallsyms", options->kallsyms, false) &&
                  path_is_usable("vmlinux", options->vmlinux, false);
    for (size_t i = 0; usable && i < options->debug_dirs.count; i++)
        usable = path_is_usable("debug-dir", options->debug_dirs.items[i], true);
    return usable ? STATUS_OK : STATUS_FAILED;
}

static int create_context(struct symbols *symbols, const struct symbol_options *options)
{
    char kallsyms[PATH_MAX + 32], vmlinux[PATH_MAX + 32], cache[PATH_MAX];
    const char *settings[OPTION_MAX_REPEATS + 3] = {0};
    size_t count = options->settings.count;
    memcpy(settings, options->settings.items, count * sizeof *settings);
    if (options->kallsyms) {
        snprintf(kallsyms, sizeof kallsyms, "kernel.kallsyms=%s", options->kallsyms);
        settings[count++] = kallsyms;
    }
    if (options->vmlinux) {
        snprintf(vmlinux, sizeof vmlinux, "kernel.vmlinux=%s", options->vmlinux);
        settings[count] = vmlinux;
    }
    struct sym_context_options context_options = {
        .size = sizeof context_options,
        .flags = (options->no_demangle ? SYM_CONTEXT_NO_DEMANGLE : 0) |
                 (options->files_only ? SYM_CONTEXT_NO_PLUGINS : 0) |
                 (options->no_debug_info ? SYM_CONTEXT_NO_DEBUG_INFO : 0),
        .debug_dirs = options->debug_dirs.items,
        .settings = settings,
        .find_file = symbols->debuginfod ? find_file : NULL,
        .log = log_message,
        .user = symbols,
        .cache_dir = !options->no_cache && cache_find_folder(cache) ? cache : NULL,
        .cache_limit = cache_limit(),
    };
    int error = linkage_create_context(&context_options, &symbols->context);
    return error ? message_error("cannot start libsym: %s", sym_strerror(error)) : STATUS_OK;
}

int symbols_open(struct symbols *symbols, const struct symbol_options *options)
{
    *symbols = (struct symbols){.verbose = options->verbose};
    int status = check_options(options);
    if (status)
        return status;
    if (!options->no_downloads)
        symbols->debuginfod = debuginfod_create(options->debug_file_came);
    status = create_context(symbols, options);
    for (size_t i = 0; !status && i < options->plugins.count; i++)
        status = linkage_load_plugin(symbols->context, options->plugins.items[i]);
    if (status)
        symbols_close(symbols);
    return status;
}

void symbols_close(struct symbols *symbols)
{
    if (symbols->context)
        cache_save_later(symbols->context);
    sym_context_destroy(symbols->context);
    debuginfod_destroy(symbols->debuginfod);
    *symbols = (struct symbols){0};
}
