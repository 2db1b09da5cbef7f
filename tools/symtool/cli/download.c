/* libdebuginfod brings in libcurl and some thirty other libraries, which take longer to load than a
 * short run takes in all. So it is opened only when a server is set. */
#include "cli/download.h"

#include "cli/linkage.h"
#include "cli/messages.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *download_name(const struct sym_file_request *request)
{
    return request->path ? sym_base_name(request->path) : request->build_id;
}

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* The library has no call for this, but debuginfod-client-config(7) gives its rule. */
static void find_cache(char folder[static PATH_MAX])
{
    const char *chosen = variable("DEBUGINFOD_CACHE_PATH", NULL), *home = variable("HOME", "/");
    const char *caches = variable("XDG_CACHE_HOME", NULL);
    snprintf(folder, PATH_MAX, "%s/.debuginfod_client_cache", home);
    if (chosen)
        snprintf(folder, PATH_MAX, "%s", chosen);
    else if (access(folder, F_OK))
        snprintf(folder, PATH_MAX, "%s%s/debuginfod_client", caches ? caches : home,
                 caches ? "" : "/.cache");
}

/* The size of the cache's entry, or -1 if there is none. An empty entry means "not found". */
static off_t find_entry(const struct sym_file_request *request, char path[static PATH_MAX])
{
    char folder[PATH_MAX];
    struct stat status;
    find_cache(folder);
    snprintf(path, PATH_MAX, "%s/%s/%s", folder, request->build_id,
             request->kind == SYM_FILE_DEBUG ? "debuginfo" : "executable");
    return stat(path, &status) ? -1 : status.st_size;
}

bool download_is_cached(const struct sym_file_request *request)
{
    char path[PATH_MAX];
    return find_entry(request, path) > 0;
}

#ifdef SYMTOOL_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

/* elfutils' own. A server may have to unpack a large package before it sends the first byte. */
#define DEFAULT_TIMEOUT_SECONDS 90

#define FUNCTIONS(X)                                                                               \
    X(begin)                                                                                       \
    X(end)                                                                                         \
    X(find_debuginfo)                                                                              \
    X(find_executable)                                                                             \
    X(set_progressfn)                                                                              \
    X(set_user_data)                                                                               \
    X(get_user_data)

/* Not in `struct download`, since the progress callback needs get_user_data() to find that. */
#define DECLARE(name) __typeof__(debuginfod_##name) *(name);
static struct {
    FUNCTIONS(DECLARE)
} library;

struct download {
    const char *name;
    const atomic_bool *cancelled;
    long timeout_seconds; /* without a byte; none if not above zero */
    long bytes;
    uint64_t advanced_ns, shown_ns;
    bool was_cut;
};

bool download_load_library(void)
{
    void *handle = linkage_open("libdebuginfod.so.1");
#define LOAD(name) &&(library.name = (__typeof__(library.name))dlsym(handle, "debuginfod_" #name))
    bool is_loaded = handle FUNCTIONS(LOAD);
    if (!is_loaded)
        message_warning("DEBUGINFOD_URLS is ignored: %s", LINKAGE_PROBLEM("libdebuginfod1"));
    return is_loaded;
}

/* A non-zero result cancels the download. */
static int on_progress(debuginfod_client *client, long bytes, long total)
{
    struct download *download = library.get_user_data(client);
    uint64_t now = sym_now_ns();
    /* Until the length is known, libdebuginfod may count its polls here instead of bytes. */
    if (total > 0 && bytes != download->bytes) {
        download->bytes = bytes;
        download->advanced_ns = now;
    }
    if (!download->cancelled && now - download->shown_ns > 100 * SYM_MILLISECOND_NS) {
        download->shown_ns = now;
        if (total > 0)
            message_progress("debuginfod: %.1f of %.1f MB for %s", (double)bytes / 1e6,
                             (double)total / 1e6, download->name);
        else
            message_progress("debuginfod: asking for %s", download->name);
    }
    long limit = download->timeout_seconds;
    download->was_cut |=
        (download->cancelled && *download->cancelled) ||
        (limit > 0 && (now - download->advanced_ns) / SYM_SECOND_NS >= (uint64_t)limit);
    return download->was_cut;
}

int download_file(const struct sym_file_request *request, const atomic_bool *cancelled)
{
    debuginfod_client *client = library.begin();
    if (!client)
        return -ENOMEM;
    const char *timeout = variable("DEBUGINFOD_TIMEOUT", NULL);
    struct download download = {
        .name = download_name(request),
        .cancelled = cancelled,
        .timeout_seconds = timeout ? strtol(timeout, NULL, 10) : DEFAULT_TIMEOUT_SECONDS,
        .advanced_ns = sym_now_ns(),
    };
    library.set_user_data(client, &download);
    library.set_progressfn(client, on_progress);
    int fd = (request->kind == SYM_FILE_DEBUG ? library.find_debuginfo : library.find_executable)(
        client, (const unsigned char *)request->build_id, 0, NULL);
    library.end(client);
    if (!cancelled)
        message_progress_end();
    if (fd >= 0 || (!download.was_cut && !download.bytes))
        return fd;
    /* libdebuginfod takes a transfer that was cancelled or broke off for "not found", and would
     * tell every tool so for ten minutes. */
    char path[PATH_MAX];
    if (!find_entry(request, path))
        unlink(path);
    return download.was_cut ? -ETIME : fd == -ENOENT ? -ECONNRESET : fd;
}

#else

bool download_load_library(void)
{
    message_warning("DEBUGINFOD_URLS is ignored; build symtool with -Ddebuginfod=enabled");
    return false;
}

int download_file(const struct sym_file_request *request, const atomic_bool *cancelled)
{
    (void)request, (void)cancelled;
    return -ENOSYS;
}

#endif
