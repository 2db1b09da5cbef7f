/* When to ask the servers. In a live recording, one thread works through the wanted files. It
 * only fills the cache, and a fetch takes the file from there. */
#include "cli/debuginfod.h"

#include "cli/download.h"
#include "cli/messages.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* So that a quick server's names are there from the first sample. */
#define PATIENCE_NS (800 * SYM_MILLISECOND_NS)
#define FIRST_DELAY_NS (2 * SYM_SECOND_NS)
#define LONGEST_DELAY_NS (300 * SYM_SECOND_NS)
#define ABSENT_DELAY_NS (660 * SYM_SECOND_NS) /* the cache says "not found" for ten minutes */
#define MOST_TRIES_UNASKED 8                  /* after which the module has probably gone */
#define MOST_WANTED 1024

struct wanted {
    char build_id[129], name[NAME_MAX + 1];
    uint32_t kind;
    uint32_t tries_left;
    uint64_t due_ns;
    bool was_tried, was_put_off;
};

struct debuginfod {
    atomic_bool *file_came; /* NULL if there is no background */
    atomic_bool is_failing, is_ending;

    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t changed;
    pthread_t thread;
    bool has_thread;
    uint64_t patience_ns;             /* or 0 */
    SYM_VECTOR(struct wanted) wanted; /* only the thread removes any */
    uint64_t busy_since_ns;           /* when the download in hand began, or 0 */
    uint64_t delay_ns, resume_ns;     /* while the servers fail */
};

struct debuginfod *debuginfod_create(atomic_bool *file_came)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")] || !download_load_library())
        return NULL;
    struct debuginfod *debuginfod = malloc(sizeof *debuginfod);
    if (debuginfod)
        *debuginfod = (struct debuginfod){.file_came = file_came,
                                          .lock = PTHREAD_MUTEX_INITIALIZER,
                                          .changed = PTHREAD_COND_INITIALIZER};
    return debuginfod;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
    if (!debuginfod)
        return;
    pthread_mutex_lock(&debuginfod->lock);
    debuginfod->is_ending = true;
    pthread_cond_broadcast(&debuginfod->changed);
    pthread_mutex_unlock(&debuginfod->lock);
    if (debuginfod->has_thread)
        pthread_join(debuginfod->thread, NULL);
    sym_vector_free(&debuginfod->wanted);
    free(debuginfod);
}

void debuginfod_set_patience(struct debuginfod *debuginfod, uint64_t patience_ns)
{
    if (!debuginfod)
        return;
    pthread_mutex_lock(&debuginfod->lock);
    debuginfod->patience_ns = patience_ns;
    pthread_cond_broadcast(&debuginfod->changed);
    pthread_mutex_unlock(&debuginfod->lock);
}

bool debuginfod_is_busy(struct debuginfod *debuginfod)
{
    if (!debuginfod)
        return false;
    pthread_mutex_lock(&debuginfod->lock);
    bool is_busy = debuginfod->busy_since_ns && !debuginfod->is_failing;
    pthread_mutex_unlock(&debuginfod->lock);
    return is_busy;
}

static bool is_fault(int result)
{
    return result < 0 && result != -ENOENT && result != -EFBIG;
}

/* The log gets a line when the servers begin to fail, not for each file. */
static void note_fault(struct debuginfod *debuginfod, const char *name, int result)
{
    if (!debuginfod->is_ending && !atomic_exchange(&debuginfod->is_failing, true))
        message_warning("debuginfod failed for %s (%s) and is %s; check DEBUGINFOD_URLS, or raise "
                        "DEBUGINFOD_TIMEOUT",
                        name, result == -ETIME ? "timed out" : strerror(-result),
                        debuginfod->file_came ? "tried again later" : "not asked again");
}

/* Under the lock, as the next four are. False once the time has come. */
static bool await_change(struct debuginfod *debuginfod, uint64_t until_ns)
{
    struct timespec until = {(time_t)(until_ns / SYM_SECOND_NS), (long)(until_ns % SYM_SECOND_NS)};
    return !pthread_cond_clockwait(&debuginfod->changed, &debuginfod->lock, CLOCK_MONOTONIC,
                                   &until);
}

static struct wanted *find_wanted(struct debuginfod *debuginfod,
                                  const struct sym_file_request *request)
{
    for (size_t i = 0; i < debuginfod->wanted.count; i++) {
        struct wanted *wanted = &debuginfod->wanted.items[i];
        if (wanted->kind == request->kind && !strcmp(wanted->build_id, request->build_id))
            return wanted;
    }
    return NULL;
}

static size_t find_next(const struct debuginfod *debuginfod)
{
    size_t next = 0;
    for (size_t i = 1; i < debuginfod->wanted.count; i++)
        if (debuginfod->wanted.items[i].due_ns < debuginfod->wanted.items[next].due_ns)
            next = i;
    return next;
}

/* A file that fails goes to the back of the queue, so that it can't keep the others waiting. */
static void note_result(struct debuginfod *debuginfod, size_t index, int result)
{
    struct wanted *wanted = &debuginfod->wanted.items[index];
    uint64_t now_ns = sym_now_ns();
    if (is_fault(result)) {
        note_fault(debuginfod, wanted->name, result);
        debuginfod->delay_ns =
            SYM_MIN(SYM_MAX(2 * debuginfod->delay_ns, FIRST_DELAY_NS), LONGEST_DELAY_NS);
        wanted->due_ns = debuginfod->resume_ns = now_ns + debuginfod->delay_ns;
    } else {
        if (result >= 0 && atomic_exchange(&debuginfod->is_failing, false))
            message_info("debuginfod answers again");
        debuginfod->delay_ns = 0;
        wanted->due_ns = now_ns + ABSENT_DELAY_NS;
    }
    if (result >= 0 && wanted->was_put_off)
        *debuginfod->file_came = true;
    wanted->was_tried = true;
    if (result >= 0 || !--wanted->tries_left || debuginfod->wanted.count == MOST_WANTED)
        *wanted = debuginfod->wanted.items[--debuginfod->wanted.count];
    pthread_cond_broadcast(&debuginfod->changed);
}

static void try_download(struct debuginfod *debuginfod, size_t index)
{
    struct wanted wanted = debuginfod->wanted.items[index];
    struct sym_file_request request = {sizeof request, wanted.name, wanted.build_id, wanted.kind};
    debuginfod->busy_since_ns = sym_now_ns();
    pthread_mutex_unlock(&debuginfod->lock);
    int result = download_file(&request, &debuginfod->is_ending);
    if (result >= 0)
        close(result);
    pthread_mutex_lock(&debuginfod->lock);
    debuginfod->busy_since_ns = 0;
    note_result(debuginfod, index, result);
}

static void *work(void *argument)
{
    struct debuginfod *debuginfod = argument;
    pthread_mutex_lock(&debuginfod->lock);
    while (!debuginfod->is_ending) {
        size_t next = find_next(debuginfod);
        if (!debuginfod->wanted.count)
            pthread_cond_wait(&debuginfod->changed, &debuginfod->lock);
        else if (!await_change(debuginfod, SYM_MAX(debuginfod->wanted.items[next].due_ns,
                                                   debuginfod->resume_ns)) &&
                 !debuginfod->is_ending)
            try_download(debuginfod, next);
    }
    pthread_mutex_unlock(&debuginfod->lock);
    return NULL;
}

/* Under the lock. Waits a moment for the download, unless the servers are slow or failing. */
static struct wanted *enqueue(struct debuginfod *debuginfod, const struct sym_file_request *request)
{
    uint64_t now_ns = sym_now_ns();
    struct wanted fresh = {
        .kind = request->kind, .tries_left = MOST_TRIES_UNASKED, .due_ns = now_ns};
    snprintf(fresh.build_id, sizeof fresh.build_id, "%s", request->build_id);
    snprintf(fresh.name, sizeof fresh.name, "%s", download_name(request));
    debuginfod->has_thread =
        debuginfod->has_thread || !pthread_create(&debuginfod->thread, NULL, work, debuginfod);
    if (!debuginfod->has_thread || debuginfod->wanted.count == MOST_WANTED ||
        !sym_vector_push(&debuginfod->wanted, fresh))
        return NULL;
    pthread_cond_broadcast(&debuginfod->changed);
    uint64_t since_ns = debuginfod->busy_since_ns ? debuginfod->busy_since_ns : now_ns;
    struct wanted *wanted = find_wanted(debuginfod, request);
    for (bool waits = !debuginfod->delay_ns; waits && wanted && !wanted->was_tried;) {
        waits = await_change(debuginfod, since_ns + (debuginfod->patience_ns ?: PATIENCE_NS));
        wanted = find_wanted(debuginfod, request);
    }
    return wanted;
}

static void want(struct debuginfod *debuginfod, const struct sym_file_request *request)
{
    pthread_mutex_lock(&debuginfod->lock);
    struct wanted *wanted = find_wanted(debuginfod, request);
    wanted = wanted ? wanted : enqueue(debuginfod, request);
    if (wanted) {
        wanted->was_put_off = true;
        wanted->tries_left = MOST_TRIES_UNASKED;
    }
    pthread_mutex_unlock(&debuginfod->lock);
}

int debuginfod_fetch(struct debuginfod *debuginfod, const struct sym_file_request *request)
{
    if (!request->build_id || strlen(request->build_id) >= sizeof(struct wanted){0}.build_id)
        return SYM_ENOENT;
    if (debuginfod->file_came && !download_is_cached(request))
        want(debuginfod, request);
    /* A server that is down would otherwise cost a time-out for every module. */
    if ((debuginfod->file_came || debuginfod->is_failing) && !download_is_cached(request))
        return debuginfod->file_came ? SYM_EAGAIN : SYM_ENOENT;
    int fd = download_file(request, NULL);
    if (is_fault(fd))
        note_fault(debuginfod, download_name(request), fd);
    return fd >= 0 ? fd : SYM_ENOENT;
}
