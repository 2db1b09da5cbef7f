/* How long a caller waits for a server. It has a credit of time for each, which waiting uses up and
 * which comes back slowly. So neither one endless call nor many slow ones take much of its time. */
#include "base/guard_calls.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define FREE_WAIT_NS                                                                               \
    (5 * SYM_MILLISECOND_NS) /* for each call, so a healthy server never stalls                    \
                              */
#define HURRIED_CREDIT_NS (100 * SYM_MILLISECOND_NS)
#define FULL_CREDIT_NS (400 * SYM_MILLISECOND_NS)
#define REFILL_DIVISOR 4
#define LAST_WAIT_NS (100 * SYM_MILLISECOND_NS)
#define MOST_CALLS 512
#define MOST_SERVERS 1024
#define STACK_SIZE (256U << 10)

struct credit {
    uint64_t limit_ns, left_ns, at_ns;
    uint64_t rest_until_ns; /* after a stall, so that the next try has the whole credit */
};

struct server {
    size_t abandoned;         /* calls that have not returned */
    struct credit credits[2]; /* the second is of threads that hurry */
};

/* ---- The guard ------------------------------------------------------------------------------- */

struct guard *guard_create(const struct logger *logger)
{
    struct guard *guard = malloc(sizeof *guard);
    if (guard)
        *guard = (struct guard){.logger = logger,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .references = 1};
    return guard;
}

int guard_enable(struct guard *guard)
{
    pthread_mutex_lock(&guard->lock);
    int error = guard->pid || !pthread_key_create(&guard->mood, NULL) ? 0 : SYM_ELIMIT;
    if (!error)
        guard->pid = getpid();
    pthread_mutex_unlock(&guard->lock);
    return error;
}

bool guard_is_enabled(const struct guard *guard)
{
    return guard && guard->pid && guard->pid == getpid();
}

static void unref_and_unlock(struct guard *guard)
{
    bool is_last = !--guard->references;
    pthread_cond_broadcast(&guard->changed);
    pthread_mutex_unlock(&guard->lock);
    if (!is_last)
        return;
    sym_map_free_with(&guard->servers, free);
    sym_map_free(&guard->devices);
    free(guard);
}

/* False once the time has come. */
static bool await_change(struct guard *guard, uint64_t until_ns)
{
    struct timespec until = sym_timespec(until_ns);
    return !pthread_cond_clockwait(&guard->changed, &guard->lock, CLOCK_MONOTONIC, &until);
}

void guard_destroy(struct guard *guard)
{
    if (!guard || (guard->pid && !guard_is_enabled(guard)))
        return;
    if (guard->pid)
        pthread_key_delete(guard->mood);
    pthread_mutex_lock(&guard->lock);
    for (uint64_t until_ns = sym_now_ns() + LAST_WAIT_NS;
         guard->references > 1 && await_change(guard, until_ns);)
        continue;
    unref_and_unlock(guard);
}

static uintptr_t mood_of(const struct guard *guard)
{
    return guard && guard->pid ? (uintptr_t)pthread_getspecific(guard->mood) : 0;
}

static void set_mood(struct guard *guard, uintptr_t mood)
{
    if (guard && guard->pid && mood != mood_of(guard))
        pthread_setspecific(guard->mood, (void *)mood);
}

void guard_hurry(struct guard *guard)
{
    set_mood(guard, mood_of(guard) | 1);
}

size_t guard_stalls(const struct guard *guard)
{
    return mood_of(guard) >> 1;
}

void guard_forgive(struct guard *guard, size_t stalls)
{
    set_mood(guard, stalls << 1 | (mood_of(guard) & 1));
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static void *run_call(void *argument)
{
    struct guarded_call *call = argument;
    struct guard *guard = call->guard;
    call->tid = gettid();
    int64_t result = call->run(call);
    root_unref(call->root);
    pthread_mutex_lock(&guard->lock);
    call->result = result;
    call->is_done = true;
    int unwanted = call->is_abandoned && call->gives_descriptor ? (int)result : -1;
    struct server *server = sym_map_get_pointer(&guard->servers, call->key);
    if (call->is_abandoned && server)
        server->abandoned--;
    if (call->is_abandoned || call->is_unawaited)
        free(call);
    unref_and_unlock(guard);
    if (unwanted >= 0)
        close(unwanted);
    return NULL;
}

/* Under the lock, as the next three are. NULL if it can't be started. */
static struct guarded_call *start_call(struct guard *guard, const struct guarded_call *request,
                                       const void *input)
{
    struct guarded_call *call =
        guard->references <= MOST_CALLS ? malloc(sizeof *call + request->length) : NULL;
    if (!call)
        return NULL;
    memcpy(call, request, sizeof *call);
    if (input)
        memcpy(call->bytes, input, request->length);
    call->guard = guard;
    root_ref(call->root);

    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, &attributes, run_call, call);
    if (error == EINVAL) /* the program's thread-local storage needs a larger stack */
        error = pthread_create(&thread, NULL, run_call, call) ?: pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!error) {
        guard->references++;
        return call;
    }
    root_unref(call->root);
    free(call);
    return NULL;
}

static struct server *find_server(struct guard *guard, uint64_t key)
{
    struct server *server = sym_map_get_pointer(&guard->servers, key);
    if (server)
        return server;
    if (guard->servers.count >= MOST_SERVERS && guard->references == 1)
        sym_map_free_with(&guard->servers, free);
    if ((server = malloc(sizeof *server)))
        *server = (struct server){.credits = {{FULL_CREDIT_NS}, {HURRIED_CREDIT_NS}}};
    if (server && sym_map_put_pointer(&guard->servers, key, server))
        return server;
    free(server);
    return NULL;
}

/* A thread that only lacks a CPU says nothing about the server. */
static bool is_blocked(const struct guarded_call *call)
{
    char path[64], text[512];
    if (!call->tid)
        return false;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)call->tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text);
    if (fd >= 0)
        close(fd);
    const char *name_end = length > 3 ? memrchr(text, ')', (size_t)length - 2) : NULL;
    return !name_end || name_end[2] != 'R';
}

/* False if the call has stalled. */
static bool await_call(struct guard *guard, struct guarded_call *call, struct credit *credit)
{
    uint64_t began_ns = sym_now_ns();
    uint64_t left_ns =
        SYM_MIN(credit->limit_ns, credit->left_ns + (began_ns - credit->at_ns) / REFILL_DIVISOR);
    uint64_t until_ns = began_ns + FREE_WAIT_NS + left_ns;
    /* Seen once, a blocked thread may only be waiting for our lock. */
    for (int looks = 0; !call->is_done && looks < 2;) {
        if (!await_change(guard, until_ns) && !call->is_done) {
            looks = is_blocked(call) ? looks + 1 : 0;
            until_ns = sym_now_ns() + FREE_WAIT_NS;
        }
    }
    credit->at_ns = sym_now_ns();
    uint64_t spent_ns = SYM_MAX(credit->at_ns - began_ns, FREE_WAIT_NS) - FREE_WAIT_NS;
    credit->left_ns = left_ns - SYM_MIN(left_ns, spent_ns);
    if (call->is_done)
        return true;
    /* A server that is merely slow may need longer for the few calls that open a file. */
    credit->limit_ns = SYM_MIN(2 * credit->limit_ns, FULL_CREDIT_NS);
    credit->rest_until_ns = credit->at_ns + credit->limit_ns * REFILL_DIVISOR;
    return false;
}

int64_t guard_call(struct guard *guard, const struct guarded_call *request, const void *input,
                   void *output)
{
    uintptr_t mood = mood_of(guard);
    pthread_mutex_lock(&guard->lock);
    struct server *server = find_server(guard, request->key);
    struct credit *credit = server ? &server->credits[mood & 1] : NULL;
    struct guarded_call *call =
        server && !server->abandoned && sym_now_ns() >= credit->rest_until_ns
            ? start_call(guard, request, input)
            : NULL;
    guard->references++; /* which keeps `server` in the table */
    bool is_done = call && await_call(guard, call, credit), warns = false;
    guard->references--;
    if (call && !is_done) {
        call->is_abandoned = true;
        server->abandoned++;
        warns = !guard->has_warned;
        guard->has_warned = true;
    }
    pthread_mutex_unlock(&guard->lock);
    if (warns)
        log_message(guard->logger, SYM_LOG_WARNING,
                    "a file system doesn't answer in time; until it does, the frames that need its "
                    "files have the reason file-stalled");
    if (!is_done) {
        set_mood(guard, mood + 2);
        return GUARD_STALLED;
    }
    int64_t result = call->result;
    if (output && result > 0)
        memcpy(output, call->bytes, (size_t)result);
    free(call);
    return result;
}

bool guard_start(struct guard *guard, const struct guarded_call *request)
{
    pthread_mutex_lock(&guard->lock);
    struct guarded_call *call = start_call(guard, request, NULL);
    if (call)
        call->is_unawaited = true;
    pthread_mutex_unlock(&guard->lock);
    return call;
}
