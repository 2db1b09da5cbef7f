#include "serve/recorder.h"

#include "cli/messages.h"
#include "cli/units.h"
#include "store/load.h"

#include <errno.h>
#include <unistd.h>

#define MOST_TABLE_BYTES (4U << 20)
#define MOST_SAMPLES 500000  /* in a file, since a query loads each whole */
#define FILES_WITHIN_LIMIT 8 /* at least, so that the limit never removes much at once */
#define RETRY_NS (2 * SYM_SECOND_NS)
#define LAST_SAMPLES_NS                                                                            \
    (300 * SYM_MILLISECOND_NS) /* after a pause, the sampler hands these over                      \
                                */
#define CLOCK_STEP_NS (100 * SYM_MILLISECOND_NS)
#define HALF_A_BATCH_NS (125 * SYM_MILLISECOND_NS)

static bool is_open(const struct recorder *recorder)
{
    return recorder->out.fd >= 0;
}

static void note_outcome(struct recorder *recorder, int error)
{
    const char *path = recorder->store->options.path;
    int before = atomic_exchange(&recorder->error, error);
    if (error) {
        recorder->retry_at_ns = sym_now_ns() + RETRY_NS;
        store_make_room(recorder->store, error);
    }
    if (error && error != before)
        message_warning("cannot write to %s: %s; samples are lost until that is mended", path,
                        strerror(error));
    else if (!error && before)
        message_info("writing to %s again", path);
}

static bool open_file(struct recorder *recorder, uint64_t now_ns)
{
    if (now_ns < recorder->retry_at_ns)
        return false;
    void *state = calloc(1, symrec_format.state_size);
    int fd = state ? store_begin_file(recorder->store) : -ENOMEM;
    if (fd < 0) {
        free(state);
        note_outcome(recorder, -fd);
        return false;
    }
    recorder->out = (struct writer){.fd = fd};
    recorder->view = (struct view){.out = &recorder->out, .state = state};
    recorder->began_ns = recorder->first_ns = now_ns;
    recorder->samples = recorder->cpu_ns = 0;
    recorder->at_rest = false;
    return true;
}

static void release_file(struct recorder *recorder)
{
    symrec_format.free_state(recorder->view.state);
    free(recorder->view.state);
    writer_free(&recorder->out);
    close(recorder->out.fd);
    recorder->out.fd = -1;
}

static struct stored_file describe(const struct recorder *recorder, const struct tables *tables)
{
    uint64_t start_ms = (tables->epoch_ns + recorder->first_ns) / SYM_MILLISECOND_NS;
    uint64_t end_ms = (tables->epoch_ns + sym_now_ns()) / SYM_MILLISECOND_NS + 1;
    return (struct stored_file){start_ms, end_ms - start_ms, recorder->samples,
                                recorder->cpu_ns / SYM_MILLISECOND_NS, recorder->out.written};
}

/* The samples that no file could take are among the lost ones of the next. */
static bool write_out(struct recorder *recorder, const struct tables *tables,
                      bool (*step)(struct view *view))
{
    struct tables shown = *tables;
    losses_add(&shown.lost, recorder->unwritten);
    /* The tables' own coverage is that of the whole session. */
    uint64_t paused_at_ns = recorder->paused_at_ns;
    uint64_t end_ns = SYM_MAX(paused_at_ns ?: sym_now_ns(), recorder->began_ns);
    shown.coverage = (struct coverage){recorder->began_ns, end_ns, end_ns - recorder->began_ns};
    recorder->view.tables = &shown;
    if (!recorder->out.error && !step(&recorder->view))
        recorder->out.error = ENOMEM;
    recorder->view.tables = NULL;
    return writer_flush(&recorder->out);
}

static void close_file(struct recorder *recorder, const struct tables *tables)
{
    struct writer *out = &recorder->out;
    write_out(recorder, tables, symrec_format.finish);
    struct stored_file file = describe(recorder, tables);
    if (!out->error && fdatasync(out->fd))
        out->error = errno;
    int error = out->error ? out->error : store_end_file(recorder->store, &file);
    release_file(recorder);
    note_outcome(recorder, error);
    if (!error) {
        recorder->unwritten = (struct losses){0};
        return;
    }
    uint64_t kept = 0;
    store_salvage(recorder->store, &kept);
    if (kept)
        recorder->unwritten = (struct losses){0};
    else
        losses_add(&recorder->unwritten, tables->lost);
    recorder->unwritten.samples += recorder->samples - SYM_MIN(kept, recorder->samples);
}

static bool add(struct sink *sink, const struct tables *tables, const struct entry *entry)
{
    struct recorder *recorder = (struct recorder *)sink;
    if (!is_open(recorder) && !open_file(recorder, sym_now_ns())) {
        recorder->unwritten.samples += entry->count;
        return true;
    }
    recorder->view.tables = tables;
    if (!recorder->out.error && !symrec_format.add(&recorder->view, entry))
        recorder->out.error = ENOMEM;
    if (entry->time_ns)
        recorder->first_ns = SYM_MIN(recorder->first_ns, entry->time_ns);
    recorder->samples++;
    recorder->cpu_ns += entry_cpu_ns(tables, entry);
    return true;
}

/* An idle interval gets a file too, which tells it from one in which nothing was recording. */
static bool flush(struct sink *sink, const struct tables *tables)
{
    struct recorder *recorder = (struct recorder *)sink;
    if (!is_open(recorder) && !recorder->paused_at_ns)
        open_file(recorder, sym_now_ns());
    if (is_open(recorder)) {
        store_make_room(recorder->store, 0);
        if (write_out(recorder, tables, symrec_format.flush) && recorder->out.written)
            note_outcome(recorder, 0);
        struct stored_file file = describe(recorder, tables);
        store_update(recorder->store, &file);
    }
    store_prune(recorder->store);
    return true;
}

/* Because it was set, or the machine slept. Emptied tables take the time of day anew. */
static bool clock_has_stepped(const struct tables *tables)
{
    uint64_t epoch_ns = sym_clock_ns(CLOCK_REALTIME) - sym_now_ns();
    return llabs((int64_t)(epoch_ns - tables->epoch_ns)) > (int64_t)CLOCK_STEP_NS;
}

static bool file_is_due(const struct recorder *recorder, uint64_t now_ns)
{
    return recorder->out.error || recorder->samples >= MOST_SAMPLES ||
           now_ns + HALF_A_BATCH_NS >=
               recorder->began_ns + recorder->interval_ms * SYM_MILLISECOND_NS ||
           recorder->out.written >= recorder->store->options.max_bytes / FILES_WITHIN_LIMIT;
}

static bool forgets(struct sink *sink, const struct tables *tables)
{
    struct recorder *recorder = (struct recorder *)sink;
    uint64_t paused_at_ns = recorder->paused_at_ns, now_ns = sym_now_ns();
    bool resting = paused_at_ns && now_ns >= paused_at_ns + LAST_SAMPLES_NS;
    bool due = atomic_exchange(&recorder->debug_file_came, false) ||
               tables_bytes(tables) > MOST_TABLE_BYTES || clock_has_stepped(tables) ||
               (is_open(recorder) && (resting || file_is_due(recorder, now_ns)));
    if (due && is_open(recorder)) {
        close_file(recorder, tables);
        store_prune(recorder->store);
        if (!paused_at_ns)
            open_file(recorder, now_ns);
    } else if (due) {
        losses_add(&recorder->unwritten, tables->lost);
    }
    recorder->at_rest = resting;
    return due;
}

static int finish(struct sink *sink, const struct tables *tables)
{
    struct recorder *recorder = (struct recorder *)sink;
    if (is_open(recorder)) {
        write_out(recorder, tables, symrec_format.flush);
        close_file(recorder, tables);
    }
    store_prune(recorder->store);
    return recorder->error ? STATUS_FAILED : STATUS_OK;
}

/* The next server takes in what was written. */
static void discard(struct sink *sink)
{
    struct recorder *recorder = (struct recorder *)sink;
    if (is_open(recorder))
        release_file(recorder);
}

void recorder_init(struct recorder *recorder, struct store *store, uint64_t interval_ms)
{
    *recorder = (struct recorder){.sink = {.is_view = true,
                                           .add = add,
                                           .flush = flush,
                                           .forgets = forgets,
                                           .finish = finish,
                                           .discard = discard},
                                  .store = store,
                                  .interval_ms = interval_ms,
                                  .out.fd = -1};
}

void recorder_set_paused(struct recorder *recorder, bool paused)
{
    if (paused == (recorder->paused_at_ns != 0))
        return;
    recorder->at_rest = false;
    recorder->paused_at_ns = paused ? sym_now_ns() : 0;
}
