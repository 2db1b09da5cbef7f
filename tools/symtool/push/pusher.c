#include "push/pusher.h"

#include "cli/messages.h"
#include "push/delivery.h"

#include <libsym/kit/clock.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#define LOOK_INTERVAL_MS 500
#define BRIEF_DELAY_MS UINT64_C(250)
#define FIRST_DELAY_MS UINT64_C(1000)
#define LONGEST_DELAY_MS UINT64_C(120000)
#define LONGEST_RETRY_AFTER_SECONDS UINT64_C(600)
#define FAREWELL_NS (3 * SYM_SECOND_NS)

struct pusher {
    struct courier courier;
    pthread_t thread;
    bool has_thread;
    int ending;                   /* an eventfd */
    _Atomic uint64_t deadline_ns; /* UINT64_MAX until the end */
    pthread_mutex_t lock;         /* for what follows */
    struct push_status status;
    bool has_warned;  /* of a profile that the server took */
    bool is_dropping; /* the log has said so since the last file that went whole */
};

/* The log gets a line when a trouble begins and when it ends, not for each try. */
static void note_problem(void *user, const struct ingest_reply *reply)
{
    struct pusher *pusher = user;
    if (reply->verdict == VERDICT_TAKEN) {
        if (!pusher->has_warned)
            message_warning("a profile was taken with a warning: %s", reply->problem);
        pusher->has_warned = true;
        return;
    }
    bool is_dropped = reply->verdict == VERDICT_REFUSED;
    pthread_mutex_lock(&pusher->lock);
    char *error = pusher->status.error;
    if (strncmp(error, reply->problem, strlen("HTTP status 000")) != 0 ||
        (is_dropped && !pusher->is_dropping))
        message_warning(is_dropped ? "a profile could not be pushed, and is not sent again: %s"
                                   : "cannot push: %s; profiles wait on disk",
                        reply->problem);
    snprintf(error, sizeof pusher->status.error, "%s", reply->problem);
    pusher->is_dropping |= is_dropped;
    pthread_mutex_unlock(&pusher->lock);
}

static void note_finished(struct pusher *pusher, const struct stored_file *file, bool is_whole)
{
    struct push_status *status = &pusher->status;
    pthread_mutex_lock(&pusher->lock);
    if (!is_whole) {
        status->refused++;
    } else {
        if (*status->error)
            message_info("pushing again");
        status->error[0] = '\0';
        status->sent++;
        pusher->is_dropping = false;
    }
    pthread_mutex_unlock(&pusher->lock);
    store_note_sent(pusher->courier.store, file);
}

static bool is_not_held(void *user, const struct stored_file *file)
{
    return !holdback_holds_file(user, file);
}

static bool choose_file(struct courier *courier, struct stored_file *file)
{
    struct holdback *holdback = &courier->holdback;
    holdback->is_idle = false;
    if (store_next_unsent(courier->store, is_not_held, holdback, file))
        return true;
    holdback->is_idle = true;
    if (store_next_unsent(courier->store, is_not_held, holdback, file))
        return true;
    holdback_start_round(holdback);
    return store_next_unsent(courier->store, is_not_held, holdback, file);
}

/* Between half of it and all of it, so that a fleet does not come back in step. */
static uint64_t jittered(uint64_t ms)
{
    uint32_t random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        return ms;
    return ms - random % (ms / 2);
}

static void *work(void *argument)
{
    struct pusher *pusher = argument;
    uint64_t delay_ms = FIRST_DELAY_MS;
    while (sym_now_ns() < pusher->deadline_ns) {
        bool is_ending = pusher->deadline_ns != UINT64_MAX;
        uint64_t rest_ms = LOOK_INTERVAL_MS;
        struct stored_file file;
        if (choose_file(&pusher->courier, &file)) {
            uint64_t taken = pusher->courier.holdback.taken, asked_seconds;
            enum delivery_result result = deliver_file(&pusher->courier, &file, &asked_seconds);
            if (result == DELIVERY_WHOLE || result == DELIVERY_PARTIAL)
                note_finished(pusher, &file, result == DELIVERY_WHOLE);
            if (result == DELIVERY_PARTIAL || pusher->courier.holdback.taken > taken)
                delay_ms = FIRST_DELAY_MS;
            if (result != DELIVERY_FAILED && (result != DELIVERY_AGAIN || is_ending))
                continue;
            rest_ms = result == DELIVERY_AGAIN ? BRIEF_DELAY_MS : jittered(delay_ms);
            rest_ms = SYM_MAX(rest_ms, SYM_MIN(asked_seconds, LONGEST_RETRY_AFTER_SECONDS) * 1000);
            if (result == DELIVERY_FAILED)
                delay_ms = SYM_MIN(2 * delay_ms, LONGEST_DELAY_MS);
        }
        if (is_ending)
            break;
        poll(&(struct pollfd){pusher->ending, POLLIN}, 1, (int)rest_ms);
    }
    return NULL;
}

int pusher_create(const struct command *command, const struct push_options *options,
                  struct store *store, struct pusher **pusher)
{
    *pusher = NULL;
    if (!push_url(options))
        return options->user || options->password_file || options->token_file || options->tenant ||
                       options->ca_file
                   ? message_usage(command,
                                   "the --push- options need --push URL or --push-otlp URL")
                   : STATUS_OK;
    struct pusher *made = malloc(sizeof *made);
    if (!made)
        return message_out_of_memory();
    *made = (struct pusher){.courier = {store, NULL, note_problem, made, options->otlp_url != NULL},
                            .ending = -1,
                            .deadline_ns = UINT64_MAX,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    int status = ingest_create(command, options, &made->deadline_ns, &made->courier.ingest);
    if (status)
        free(made);
    else
        *pusher = made;
    return status;
}

int pusher_start(struct pusher *pusher)
{
    pusher->ending = eventfd(0, EFD_CLOEXEC);
    pusher->has_thread =
        pusher->ending >= 0 && !pthread_create(&pusher->thread, NULL, work, pusher);
    return pusher->has_thread
               ? STATUS_OK
               : message_error("cannot start pushing; check `ulimit -n` and `ulimit -u`");
}

void pusher_destroy(struct pusher *pusher)
{
    if (!pusher)
        return;
    if (pusher->has_thread) {
        pusher->deadline_ns = sym_now_ns() + FAREWELL_NS;
        eventfd_write(pusher->ending, 1);
        pthread_join(pusher->thread, NULL);
    }
    if (pusher->ending >= 0)
        close(pusher->ending);
    ingest_destroy(pusher->courier.ingest);
    holdback_free(&pusher->courier.holdback);
    free(pusher);
}

struct push_status pusher_status(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    struct push_status status = pusher->status;
    pthread_mutex_unlock(&pusher->lock);
    return status;
}
