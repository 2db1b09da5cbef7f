/* libmicrohttpd brings in GnuTLS, which would slow the start of every command. So it is opened only
 * here. */
#include "serve/http.h"

#include "cli/linkage.h"
#include "cli/messages.h"
#include "serve/worker.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <microhttpd.h>
#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_CONNECTIONS 64
#define MOST_HEAD_BYTES (32U << 10) /* a request's line and headers, and the library's buffers */
#define IDLE_SECONDS 15
#define THREAD_STACK_BYTES (512U << 10)
#define HEAVY_AT_ONCE 2
#define TURN_PATIENCE_NS (10 * SYM_SECOND_NS)
#define LOOK_INTERVAL_MS 20

#define FUNCTIONS(X)                                                                               \
    X(start_daemon)                                                                                \
    X(stop_daemon)                                                                                 \
    X(lookup_connection_value)                                                                     \
    X(get_connection_values_n)                                                                     \
    X(get_connection_info)                                                                         \
    X(create_response_from_buffer)                                                                 \
    X(create_response_from_fd64)                                                                   \
    X(add_response_header)                                                                         \
    X(queue_response)                                                                              \
    X(destroy_response)

struct http {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    FUNCTIONS(DECLARE)
    struct MHD_Daemon *daemon;
    int listener;
    const struct guard *guard;
    const struct route *routes;
    void *user;
    sem_t turns; /* for heavy routes */
};

struct parameters {
    char *words[MOST_PARAMETERS + 1];
    size_t count;
    const char *problem;
};

static enum MHD_Result take_parameter(void *user, enum MHD_ValueKind kind, const char *key,
                                      size_t key_size, const char *value, size_t value_size)
{
    (void)kind;
    struct parameters *parameters = user;
    if (!key_size && !value)
        return MHD_YES;
    if (parameters->count == MOST_PARAMETERS)
        parameters->problem = "There are too many parameters.";
    else if (strlen(key) != key_size || (value && strlen(value) != value_size))
        parameters->problem = "A parameter holds a NUL.";
    else if (asprintf(&parameters->words[parameters->count], "%s=%s", key, value ? value : "") < 0)
        parameters->problem = "The server is out of memory.";
    else
        parameters->count++;
    return parameters->problem ? MHD_NO : MHD_YES;
}

static const char *header(const struct http *http, struct MHD_Connection *connection,
                          const char *name)
{
    return http->lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const struct route *find_route(const struct http *http, const char *path)
{
    const struct route *route = http->routes;
    while (route->path && strcmp(route->path, path) != 0)
        route++;
    return route->path ? route : NULL;
}

/* A page's <img> or <script> sends no Origin, but the browser still says where it stands. */
static bool comes_from_another_site(const struct http *http, struct MHD_Connection *connection)
{
    const char *site = header(http, connection, "Sec-Fetch-Site");
    return site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
}

static bool has_body(const struct http *http, struct MHD_Connection *connection)
{
    const char *length = header(http, connection, "Content-Length");
    return (length && strcmp(length, "0") != 0) || header(http, connection, "Transfer-Encoding");
}

static bool admit(const struct http *http, struct MHD_Connection *connection,
                  const struct route *route, const char *method, struct outcome *outcome)
{
    const char *host = header(http, connection, "Host");
    bool is_public = route && route->is_public;
    if (!guard_knows_host(http->guard, host))
        return outcome_fail(outcome, HTTP_FORBIDDEN,
                            "This server does not answer to that host name. See --allow-host.");
    if (!guard_accepts_origin(http->guard, header(http, connection, "Origin"), host) ||
        (!is_public && comes_from_another_site(http, connection)))
        return outcome_fail(outcome, HTTP_FORBIDDEN, "Other sites may not use this server.");
    if (!is_public &&
        !guard_accepts_authorization(http->guard, header(http, connection, "Authorization")))
        return outcome_fail(outcome, HTTP_UNAUTHORIZED,
                            "This needs the server's token, from the file 'token' in its --dir or "
                            "from its --token-file. Send it as 'Authorization: Bearer TOKEN'.");
    if (!route)
        return outcome_fail(outcome, HTTP_NOT_FOUND, "There is nothing at that path.");
    if (route->changes ? strcmp(method, "POST") != 0
                       : strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return outcome_fail(outcome, HTTP_BAD_METHOD, "That path takes %s.",
                            route->changes ? "POST" : "GET");
    return !has_body(http, connection) ||
           outcome_fail(outcome, HTTP_BODY_TOO_LARGE, "No request has a body.");
}

static bool await_turn(struct http *http, struct exchange *exchange)
{
    uint64_t deadline_ns = sym_now_ns() + TURN_PATIENCE_NS;
    while (sem_trywait(&http->turns))
        if (poll(&(struct pollfd){exchange->socket, POLLRDHUP}, 1, LOOK_INTERVAL_MS) > 0 ||
            sym_now_ns() > deadline_ns)
            return outcome_fail(&exchange->outcome, HTTP_BUSY,
                                "The server is busy with other queries. Try again.");
    return true;
}

/* Returns whether it took a turn. */
static bool run_route(struct http *http, struct MHD_Connection *connection,
                      const struct route *route, struct exchange *exchange)
{
    struct parameters parameters = {0};
    bool has_turn = false;
    http->get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, &parameters);
    exchange->words = parameters.words;
    exchange->socket =
        http->get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (parameters.problem)
        outcome_fail(&exchange->outcome, HTTP_BAD_REQUEST, "%s", parameters.problem);
    else if (!route->is_heavy || (has_turn = await_turn(http, exchange)))
        route->handle(http->user, exchange);
    for (size_t i = 0; i < parameters.count; i++)
        free(parameters.words[i]);
    exchange->words = NULL;
    return has_turn;
}

static struct MHD_Response *create_response(const struct http *http, struct exchange *exchange)
{
    struct outcome *outcome = &exchange->outcome;
    struct writer *text = &exchange->text;
    if (outcome->status != HTTP_OK) {
        text->length = 0;
        write_string(text, "{\"error\":\"");
        write_escaped(text, outcome->error, ESCAPE_JSON);
        write_string(text, "\"}\n");
        *outcome = (struct outcome){outcome->status, .lost = outcome->lost,
                                    .media_type = "application/json"};
    }
    if (exchange->file < 0)
        return text->error ? NULL
                           : http->create_response_from_buffer(text->length, text->bytes,
                                                               MHD_RESPMEM_MUST_COPY);
    struct MHD_Response *response = http->create_response_from_fd64(
        (uint64_t)lseek(exchange->file, 0, SEEK_END), exchange->file);
    if (!response)
        close(exchange->file);
    return response;
}

static void add_headers(const struct http *http, struct MHD_Response *response,
                        const struct route *route, const struct outcome *outcome)
{
    char thinning[16], lost[24], disposition[128], snapshot[96];
    snprintf(thinning, sizeof thinning, "%u", outcome->thinning);
    snprintf(lost, sizeof lost, "%llu", (unsigned long long)outcome->lost);
    snprintf(snapshot, sizeof snapshot, "%" PRIu64 ".%" PRIu64 ".%" PRIu64 ".%" PRIu64,
             outcome->snapshot.end_ms, outcome->snapshot.samples, outcome->snapshot.spans,
             outcome->snapshot.recorded_ms);
    snprintf(disposition, sizeof disposition, "attachment; filename=\"%s\"", outcome->file_name);
    const char *methods = route && route->changes ? "POST" : "GET, HEAD";
    const char *headers[][2] = {
        {"Content-Type", outcome->media_type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", "frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Symtool-Thinning", outcome->thinning ? thinning : NULL},
        {"Symtool-Lost", outcome->thinning || outcome->lost ? lost : NULL},
        {"Symtool-Snapshot", outcome->snapshot.end_ms ? snapshot : NULL},
        {"Content-Disposition", *outcome->file_name ? disposition : NULL},
        {"WWW-Authenticate", outcome->status == HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Allow", outcome->status == HTTP_BAD_METHOD ? methods : NULL},
        {"Retry-After", outcome->status == HTTP_BUSY ? "2" : NULL},
    };
    for (size_t i = 0; i < SYM_COUNT(headers); i++)
        if (headers[i][1])
            http->add_response_header(response, headers[i][0], headers[i][1]);
}

/* The library calls this when it has the headers. A response then closes the connection and leaves
 * any body unread, which suits a refusal. Otherwise it calls again. `*state` is NULL at first, then
 * the server, and its `turns` while the request holds one. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **state)
{
    (void)version, (void)body, (void)body_size;
    struct http *http = user;
    const struct route *route = find_route(http, path);
    struct exchange exchange = {.outcome = {HTTP_OK, .media_type = "application/json"}, .file = -1};
    if (admit(http, connection, route, method, &exchange.outcome) && route) {
        if (!*state) {
            *state = http;
            return MHD_YES;
        }
        if (run_route(http, connection, route, &exchange))
            *state = &http->turns;
    }
    struct MHD_Response *response = create_response(http, &exchange);
    writer_free(&exchange.text);
    if (!response)
        return MHD_NO;
    add_headers(http, response, route, &exchange.outcome);
    enum MHD_Result result =
        http->queue_response(connection, (unsigned)exchange.outcome.status, response);
    http->destroy_response(response);
    return result;
}

/* An answer takes memory until it is sent, so it keeps its turn until then. */
static void on_completion(void *user, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode code)
{
    (void)connection, (void)code;
    struct http *http = user;
    if (*state == &http->turns)
        sem_post(&http->turns);
    *state = NULL;
}

static bool load_library(struct http *http)
{
    void *library = linkage_open("libmicrohttpd.so.12");
#define LOAD(name) &&(http->name = (__typeof__(http->name))dlsym(library, "MHD_" #name))
    return library FUNCTIONS(LOAD);
}

struct http *http_create(int listener, const struct guard *guard, const struct route *routes,
                         void *user)
{
    struct http *http = malloc(sizeof *http);
    if (!http) {
        close(listener);
        message_out_of_memory();
        return NULL;
    }
    *http = (struct http){.listener = listener, .guard = guard, .routes = routes, .user = user};
    sem_init(&http->turns, 0, HEAVY_AT_ONCE);
    if (load_library(http))
        return http;
    message_error("cannot serve: %s", LINKAGE_PROBLEM("libmicrohttpd12"));
    http_destroy(http);
    return NULL;
}

int http_start(struct http *http)
{
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, http->listener},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MOST_HEAD_BYTES},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completion, http},
        {MHD_OPTION_END},
    };
    http->daemon = http->start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, http, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!http->daemon)
        return message_error("cannot start the HTTP server; check `ulimit -n` and `ulimit -u`");
    return STATUS_OK;
}

void http_destroy(struct http *http)
{
    if (!http)
        return;
    shutdown(http->listener, SHUT_RDWR); /* which frees the port whoever else has a copy */
    if (http->daemon)
        http->stop_daemon(http->daemon);
    else
        close(http->listener);
    sem_destroy(&http->turns);
    free(http);
}
