/* libdebuginfod brings in libcurl and some thirty other libraries, which take longer to load than a
 * short run takes in all. So it is opened only when a server is set. */
#include "cli/debuginfod.h"

#include "cli/clock.h"
#include "cli/messages.h"

#include <stdlib.h>

static bool servers_are_set(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    while (urls && *urls == ' ')
        urls++;
    return urls && *urls;
}

#ifdef SYMTOOL_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <libsym/kit/text.h>
#include <stdatomic.h>

#define DEFAULT_TIMEOUT_SECONDS 10

struct debuginfod {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_find_executable) *find_executable;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_set_user_data) *set_user_data;
    long timeout_seconds; /* without a byte; none if not above zero */
    atomic_bool given_up;
};

struct download {
    const struct debuginfod *debuginfod;
    const char *name;
    long bytes;
    uint64_t advanced_ns, shown_ns;
    bool timed_out;
};

/* The progress callback is given only the client, and needs this to find anything else. */
static __typeof__(debuginfod_get_user_data) *get_user_data;

#define LOAD(field, name) ((field) = (__typeof__(field))dlsym(library, "debuginfod_" name))

struct debuginfod *debuginfod_create(void)
{
    struct debuginfod *debuginfod = servers_are_set() ? calloc(1, sizeof *debuginfod) : NULL;
    if (!debuginfod)
        return NULL;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library || !LOAD(debuginfod->begin, "begin") || !LOAD(debuginfod->end, "end") ||
        !LOAD(debuginfod->find_debuginfo, "find_debuginfo") ||
        !LOAD(debuginfod->find_executable, "find_executable") ||
        !LOAD(debuginfod->set_progressfn, "set_progressfn") ||
        !LOAD(debuginfod->set_user_data, "set_user_data") ||
        !LOAD(get_user_data, "get_user_data")) {
        message_warning("DEBUGINFOD_URLS is ignored: %s; install libdebuginfod1", dlerror());
        free(debuginfod);
        return NULL;
    }
    const char *timeout = getenv("DEBUGINFOD_TIMEOUT");
    debuginfod->timeout_seconds = timeout ? strtol(timeout, NULL, 10) : DEFAULT_TIMEOUT_SECONDS;
    return debuginfod;
}

/* A non-zero result cancels the download. */
static int on_progress(debuginfod_client *client, long bytes, long total)
{
    struct download *download = get_user_data(client);
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    /* Until the length is known, libdebuginfod may count its polls here instead of bytes. */
    if (total > 0 && bytes != download->bytes) {
        download->bytes = bytes;
        download->advanced_ns = now;
    }
    if (now - download->shown_ns > 100 * MILLISECOND_NS) {
        download->shown_ns = now;
        if (total > 0)
            message_progress("debuginfod: %.1f of %.1f MB for %s", (double)bytes / 1e6,
                             (double)total / 1e6, download->name);
        else
            message_progress("debuginfod: asking for %s", download->name);
    }
    long limit = download->debuginfod->timeout_seconds;
    download->timed_out = limit > 0 && (now - download->advanced_ns) / SECOND_NS >= (uint64_t)limit;
    return download->timed_out;
}

int debuginfod_fetch(struct debuginfod *debuginfod, const struct sym_file_request *request)
{
    debuginfod_client *client =
        request->build_id && !debuginfod->given_up ? debuginfod->begin() : NULL;
    if (!client)
        return -ENOENT;
    struct download download = {
        .debuginfod = debuginfod,
        .name = request->path ? sym_base_name(request->path) : request->build_id,
        .advanced_ns = clock_ns(CLOCK_MONOTONIC),
    };
    debuginfod->set_user_data(client, &download);
    debuginfod->set_progressfn(client, on_progress);
    int fd = (request->kind == SYM_FILE_DEBUG ? debuginfod->find_debuginfo
                                              : debuginfod->find_executable)(
        client, (const unsigned char *)request->build_id, 0, NULL);
    debuginfod->end(client);
    message_progress_end();
    if (download.timed_out)
        fd = -ETIME;
    /* A server that is down would otherwise cost a time-out for every module. */
    if (fd < 0 && fd != -ENOENT && fd != -EFBIG && !atomic_exchange(&debuginfod->given_up, true))
        message_warning("debuginfod failed for %s (%s) and is not asked again; check "
                        "DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT",
                        download.name, fd == -ETIME ? "timed out" : strerror(-fd));
    return fd;
}

#else

struct debuginfod *debuginfod_create(void)
{
    if (servers_are_set())
        message_warning("DEBUGINFOD_URLS is ignored; build symtool with -Ddebuginfod=enabled");
    return NULL;
}

int debuginfod_fetch(struct debuginfod *debuginfod, const struct sym_file_request *request)
{
    (void)debuginfod;
    (void)request;
    return -1;
}

#endif

void debuginfod_destroy(struct debuginfod *debuginfod)
{
    free(debuginfod);
}
