#include "cli/cache.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_ours(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/* Under sudo, HOME may be another user's, and nothing of root's should appear there. */
static bool enter(char path[PATH_MAX], const char *name)
{
    size_t length = strlen(path);
    if (!is_ours(path) ||
        (size_t)snprintf(path + length, PATH_MAX - length, "/%s", name) >= PATH_MAX - length)
        return false;
    mkdir(path, 0700);
    return is_ours(path);
}

bool cache_find_folder(char folder[PATH_MAX])
{
    const char *off = getenv("SYMTOOL_NO_CACHE"), *base = getenv("XDG_CACHE_HOME");
    bool in_home = !base || base[0] != '/';
    if (in_home)
        base = getenv("HOME");
    if ((off && *off && strcmp(off, "0") != 0) || !base || base[0] != '/' ||
        snprintf(folder, PATH_MAX, "%s", base) >= PATH_MAX)
        return false;
    return (!in_home || enter(folder, ".cache")) && enter(folder, "symtool");
}

uint64_t cache_limit(void)
{
    const char *megabytes = getenv("SYMTOOL_CACHE_MB");
    uint64_t value = megabytes ? strtoull(megabytes, NULL, 10) : 0;
    return value < UINT32_MAX ? value << 20 : 0;
}

void cache_save_later(sym_context *context)
{
    struct sym_stats stats = {.size = sizeof stats};
    if (sym_context_stats(context, &stats) || !stats.unsaved_indexes || fork() != 0)
        return;
    /* Whoever reads our output must see its end now. */
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(nothing, fd) < 0)
            _exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpriority(PRIO_PROCESS, 0, PRIO_MAX);
    _exit(sym_context_save_cache(context) != 0);
}
