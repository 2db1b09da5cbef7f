#include "serve/server.h"

#include "cli/units.h"
#include "formats/write/html.h"
#include "push/pusher.h"
#include "serve/worker.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#define DEFAULT_BUCKETS 300
#define MOST_BUCKETS 2000
#define STEERING_PATIENCE_NS (10 * SYM_SECOND_NS)
#define LOOK_INTERVAL_NS (10 * SYM_MILLISECOND_NS)

static void write_text(struct writer *out, const char *name, const char *text)
{
    write_format(out, "\"%s\":\"", name);
    write_escaped(out, text, ESCAPE_JSON);
    write_string(out, "\",");
}

static void write_count(struct writer *out, const char *name, uint64_t value)
{
    write_format(out, "\"%s\":%" PRIu64 ",", name, value);
}

static void show_page(void *user, struct exchange *exchange)
{
    (void)user;
    snprintf(exchange->outcome.media_type, sizeof exchange->outcome.media_type,
             "text/html; charset=utf-8");
    html_write_served_page(&exchange->text);
}

static void write_push_status(struct writer *out, struct pusher *pusher,
                              const struct store_summary *stored)
{
    struct push_status status = pusher_status(pusher);
    write_char(out, '{');
    write_text(out, "error", status.error);
    write_count(out, "waiting", stored->unsent);
    write_count(out, "sent", status.sent);
    write_format(out, "\"dropped\":%" PRIu64 "}", status.refused + stored->expired_unsent);
}

static void show_status(void *user, struct exchange *exchange)
{
    struct server *server = user;
    struct writer *out = &exchange->text;
    struct store_summary stored = store_summarize(&server->store);
    struct utsname system;
    char target[SESSION_TITLE_SIZE], problem[200] = "";
    int error = server->recorder.error;
    if (error)
        snprintf(problem, sizeof problem, "Samples cannot be written: %s.", strerror(error));
    static const char *const target_states[] = {
        [TARGET_ALIVE] = "alive", [TARGET_EXITED] = "exited", [TARGET_NONE] = "none"};
    int target_state = server->target_state;
    for (char **word = exchange->words; *word; word++)
        if (!strcmp(*word, "watching=1"))
            server->watched_at_ns = sym_now_ns();
    write_char(out, '{');
    write_text(out, "version", sym_version());
    write_text(out, "host", uname(&system) ? "" : system.nodename);
    write_text(out, "target", session_describe(server->session, target));
    write_text(out, "target_state", target_states[target_state]);
    write_count(out, "exited_ms", server->exited_ms);
    write_text(out, "mode", server->session->mode == MODE_WALL ? "wall" : "cpu");
    write_count(out, "frequency", (uint64_t)server->session->frequency);
    write_format(out, "\"recording\":%s,",
                 target_state != TARGET_ALIVE || server->recorder.paused_at_ns ? "false" : "true");
    write_count(out, "now_ms", now_ms());
    write_count(out, "first_ms", stored.first_ms);
    write_count(out, "last_ms", stored.last_ms);
    write_count(out, "interval_ms", server->recorder.interval_ms);
    write_count(out, "files", stored.files);
    write_count(out, "bytes", stored.bytes);
    write_count(out, "max_bytes", server->store.options.max_bytes);
    write_count(out, "max_age_ms", server->store.options.max_age_ms);
    write_text(out, "error", problem);
    write_string(out, "\"push\":");
    if (server->pusher)
        write_push_status(out, server->pusher, &stored);
    else
        write_string(out, "null");
    write_string(out, "}\n");
}

bool server_steer(void *user, bool paused)
{
    struct server *server = user;
    eventfd_t count;
    eventfd_read(server->wakeup, &count);
    int wish = server->wish;
    if (wish)
        paused = wish == WISH_STOP;
    recorder_set_paused(&server->recorder, paused);
    atomic_compare_exchange_strong(&server->wish, &wish, WISH_NONE);
    return paused;
}

/* Once a stop has been answered, every sample can be queried. */
static void steer(struct server *server, enum wish wish, struct exchange *exchange)
{
    const struct recorder *recorder = &server->recorder;
    uint64_t deadline_ns = sym_now_ns() + STEERING_PATIENCE_NS;
    server->wish = wish;
    eventfd_write(server->wakeup, 1);
    while (server->target_state == TARGET_ALIVE &&
           (server->wish || (recorder->paused_at_ns && !recorder->at_rest)) &&
           sym_now_ns() < deadline_ns &&
           poll(&(struct pollfd){exchange->socket, POLLRDHUP}, 1, 0) <= 0)
        sym_sleep_until(sym_now_ns() + LOOK_INTERVAL_NS);
    if (wish == WISH_START && server->target_state != TARGET_ALIVE)
        outcome_fail(&exchange->outcome, HTTP_CONFLICT, "There is nothing to profile: %s.",
                     server->target_state == TARGET_NONE ? "the server was given no target"
                                                         : "the target has exited");
    else
        show_status(server, exchange);
}

static void start_profiling(void *user, struct exchange *exchange)
{
    steer(user, WISH_START, exchange);
}

static void stop_profiling(void *user, struct exchange *exchange)
{
    steer(user, WISH_STOP, exchange);
}

static bool parse_overview(struct server *server, struct exchange *exchange,
                           struct time_range *range, size_t *buckets, bool *has_peaks)
{
    const char *from = NULL, *to = NULL, *value;
    for (char **word = exchange->words; *word; word++) {
        if ((value = parameter_value(*word, "from"))) {
            from = *value ? value : NULL;
        } else if ((value = parameter_value(*word, "to"))) {
            to = *value ? value : NULL;
        } else if (!strcmp(*word, "peaks=1")) {
            *has_peaks = true;
        } else {
            char *end = NULL;
            value = parameter_value(*word, "buckets");
            size_t count = value ? strtoul(value, &end, 10) : 0;
            if (!count || count > MOST_BUCKETS || *end)
                return outcome_fail(
                    &exchange->outcome, HTTP_BAD_REQUEST,
                    "The parameters are from, to, peaks=1 and buckets, from 1 to %d.",
                    MOST_BUCKETS);
            *buckets = count;
        }
    }
    if (!time_range_parse(range, from, to, now_ms(), &exchange->outcome))
        return false;
    uint64_t first_ms = store_summarize(&server->store).first_ms;
    if (!from && first_ms && first_ms < range->to_ms)
        range->from_ms = first_ms;
    return true;
}

/* Of the field of each bucket that lies at `offset`. */
static void write_series(struct writer *out, const char *name, const struct load_chart *chart,
                         size_t offset, int decimals)
{
    write_format(out, ",\"%s\":[", name);
    for (size_t i = 0; i < chart->count; i++) {
        double value = *(const double *)((const char *)&chart->buckets[i] + offset);
        write_format(out, "%s%.*f", i ? "," : "", value != (double)(uint64_t)value ? decimals : 0,
                     value);
    }
    write_char(out, ']');
}

static void show_overview(void *user, struct exchange *exchange)
{
    struct server *server = user;
    struct writer *out = &exchange->text;
    struct time_range range = {0};
    size_t count = DEFAULT_BUCKETS;
    bool has_peaks = false;
    if (!parse_overview(server, exchange, &range, &count, &has_peaks))
        return;
    uint64_t length_ms = range.to_ms - range.from_ms;
    uint64_t step_ms = SYM_MAX((length_ms + count - 1) / count, 1);
    struct load_bucket buckets[MOST_BUCKETS] = {0};
    struct load_chart chart = {range.from_ms, step_ms, (length_ms + step_ms - 1) / step_ms,
                               buckets};
    store_chart(&server->store, &chart);
    write_char(out, '{');
    write_count(out, "from_ms", range.from_ms);
    write_count(out, "to_ms", range.from_ms + chart.count * step_ms);
    write_format(out, "\"step_ms\":%" PRIu64, step_ms);
    write_series(out, "cpu_ms", &chart, offsetof(struct load_bucket, cpu_ms), 1);
    write_series(out, "recorded_ms", &chart, offsetof(struct load_bucket, recorded_ms), 1);
    if (has_peaks) {
        write_series(out, "peak_cpus", &chart, offsetof(struct load_bucket, peak_cpus), 4);
        write_series(out, "peak_at_ms", &chart, offsetof(struct load_bucket, peak_at_ms), 0);
    }
    write_string(out, "}\n");
}

static void ask_worker(struct server *server, bool compares, struct exchange *exchange)
{
    struct query query;
    if (query_parse(&query, compares, exchange->words, &exchange->outcome))
        exchange->file = worker_ask(&server->store, compares, exchange->words, exchange->socket,
                                    &exchange->outcome);
}

static void show_profile(void *user, struct exchange *exchange)
{
    ask_worker(user, false, exchange);
}

static void show_diff(void *user, struct exchange *exchange)
{
    ask_worker(user, true, exchange);
}

const struct route server_routes[] = {
    {"/", show_page, .is_public = true},
    {"/api/v1/status", show_status},
    {"/api/v1/overview", show_overview},
    {"/api/v1/profile", show_profile, .is_heavy = true},
    {"/api/v1/diff", show_diff, .is_heavy = true},
    {"/api/v1/start", start_profiling, .changes = true},
    {"/api/v1/stop", stop_profiling, .changes = true},
    {0},
};
