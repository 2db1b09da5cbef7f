#include "push/pusher.h"

#include "cli/clock.h"
#include "cli/messages.h"
#include "push/series.h"
#include "serve/load.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define LOOK_INTERVAL_MS 500
#define FIRST_DELAY_MS UINT64_C(1000)
#define LONGEST_DELAY_MS UINT64_C(120000)
#define LONGEST_RETRY_AFTER_SECONDS UINT64_C(600)
#define FAREWELL_NS (3 * SECOND_NS)

struct pusher {
    struct store *store;
    struct ingest *ingest;
    pthread_t thread;
    bool has_thread;
    int ending;                   /* an eventfd */
    _Atomic uint64_t deadline_ns; /* UINT64_MAX until the end */
    bool part_was_refused;        /* of the file in hand */
    pthread_mutex_t lock;         /* for what follows */
    struct push_status status;
};

static struct ingest_reply local_failure(void)
{
    return (struct ingest_reply){VERDICT_LATER, .problem = "out of memory or descriptors"};
}

/* The formats write to descriptors, so the body passes through one. */
static struct ingest_reply send_piece(struct pusher *pusher, const struct stored_file *file,
                                      const struct series *series, const struct piece *piece)
{
    struct ingest_reply reply = local_failure();
    struct writer body = {.fd = memfd_create("profile", MFD_CLOEXEC)};
    if (body.fd < 0)
        return reply;
    void *bytes = series_write(series, piece, file->start_ms, file->length_ms, &body)
                      ? mmap(NULL, body.written, PROT_READ, MAP_PRIVATE, body.fd, 0)
                      : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        reply = ingest_send(pusher->ingest,
                            &(struct ingest_request){series_name(series, piece), file->start_ms,
                                                     file_end_ms(file), bytes, body.written});
        munmap(bytes, body.written);
    }
    writer_free(&body);
    close(body.fd);
    return reply;
}

/* The log gets a line when a trouble begins and when it ends, not for each try. */
static void note_problem(struct pusher *pusher, const struct ingest_reply *reply)
{
    pthread_mutex_lock(&pusher->lock);
    char *error = pusher->status.error;
    if (strncmp(error, reply->problem, strlen("HTTP status 000")) != 0)
        message_warning(reply->verdict == VERDICT_REFUSED
                            ? "the push server refused a profile, which is not sent again: %s"
                            : "cannot push: %s; profiles wait on disk",
                        reply->problem);
    snprintf(error, sizeof pusher->status.error, "%s", reply->problem);
    pthread_mutex_unlock(&pusher->lock);
    pusher->part_was_refused |= reply->verdict == VERDICT_REFUSED;
}

static void note_finished(struct pusher *pusher, const struct stored_file *file)
{
    struct push_status *status = &pusher->status;
    pthread_mutex_lock(&pusher->lock);
    if (pusher->part_was_refused) {
        status->refused++;
    } else {
        if (*status->error)
            message_info("pushing again");
        status->error[0] = '\0';
        status->sent++;
    }
    pthread_mutex_unlock(&pusher->lock);
    pusher->part_was_refused = false;
    store_note_sent(pusher->store, file);
}

/* From its request number `done` on. The verdict is to try later unless the file is finished. */
static struct ingest_reply send_file(struct pusher *pusher, const struct stored_file *file,
                                     uint32_t done)
{
    char name[FILE_NAME_SIZE], path[PATH_MAX];
    struct loaded loaded;
    struct series series = {0};
    bool is_divided = load_file(&loaded, store_path(pusher->store, file_name(file, name), path)) &&
                      series_divide(&series, loaded.tables);
    loaded_free(&loaded);
    struct ingest_reply reply = {VERDICT_TAKEN};
    if (!is_divided)
        reply = local_failure();
    else if (!series.pieces.count)
        reply = (struct ingest_reply){VERDICT_REFUSED, .problem = "its file is gone or damaged"};
    if (reply.verdict != VERDICT_TAKEN)
        note_problem(pusher, &reply);
    for (; reply.verdict != VERDICT_LATER && done < series.pieces.count; done++) {
        reply = send_piece(pusher, file, &series, &series.pieces.items[done]);
        if (reply.verdict != VERDICT_TAKEN)
            note_problem(pusher, &reply);
        if (reply.verdict != VERDICT_LATER)
            store_note_progress(pusher->store, file, done + 1);
    }
    series_free(&series);
    if (reply.verdict != VERDICT_LATER)
        note_finished(pusher, file);
    return reply;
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
    while (clock_ns(CLOCK_MONOTONIC) < pusher->deadline_ns) {
        bool is_ending = pusher->deadline_ns != UINT64_MAX;
        uint64_t rest_ms = LOOK_INTERVAL_MS;
        struct stored_file file;
        uint32_t done;
        if (store_next_unsent(pusher->store, &file, &done)) {
            struct ingest_reply reply = send_file(pusher, &file, done);
            if (reply.verdict != VERDICT_LATER) {
                delay_ms = FIRST_DELAY_MS;
                continue;
            }
            uint64_t asked_ms =
                SYM_MIN(reply.retry_after_seconds, LONGEST_RETRY_AFTER_SECONDS) * 1000;
            rest_ms = jittered(delay_ms);
            rest_ms = SYM_MAX(rest_ms, asked_ms);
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
    if (!options->url)
        return options->user || options->password_file || options->token_file || options->tenant ||
                       options->ca_file
                   ? message_usage(command, "the --push- options need --push URL")
                   : STATUS_OK;
    struct pusher *made = malloc(sizeof *made);
    if (!made)
        return message_out_of_memory();
    *made = (struct pusher){
        .store = store, .ending = -1, .deadline_ns = UINT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    int status = ingest_create(command, options, &made->deadline_ns, &made->ingest);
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
        pusher->deadline_ns = clock_ns(CLOCK_MONOTONIC) + FAREWELL_NS;
        eventfd_write(pusher->ending, 1);
        pthread_join(pusher->thread, NULL);
    }
    if (pusher->ending >= 0)
        close(pusher->ending);
    ingest_destroy(pusher->ingest);
    free(pusher);
}

struct push_status pusher_status(struct pusher *pusher)
{
    pthread_mutex_lock(&pusher->lock);
    struct push_status status = pusher->status;
    pthread_mutex_unlock(&pusher->lock);
    return status;
}
