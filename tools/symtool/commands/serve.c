/* symtool serve: records without an end, serves the page, and pushes to a profile store. */
#include "cli/messages.h"
#include "cli/units.h"
#include "push/pusher.h"
#include "serve/server.h"
#include "serve/token.h"
#include "serve/worker.h"

#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_MS 1000
#define LONGEST_INTERVAL_MS 3600000
#define SMALLEST_LIMIT (64U << 10)
#define WATCH_NS (90 * SYM_SECOND_NS) /* a page in a hidden tab asks once a minute */

struct settings {
    struct session_options session;
    struct guard_options guard;
    struct push_options push;
    const char *directory, *max_size;
    double interval, max_age;
    bool paused;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec serve_option_specs[] = {
    {0, "dir", "DIR", OPTION_STRING, FIELD(directory),
     "keep the recordings there (default: " SYSTEM_DIRECTORY ")"},
    {0, "interval", "TIME", OPTION_SECONDS, FIELD(interval),
     "start a new file this often (default: 60s; with --push, 15s)"},
    {0, "max-age", "TIME", OPTION_SECONDS, FIELD(max_age), "remove older files (default: 7d)"},
    {0, "max-size", "SIZE", OPTION_STRING, FIELD(max_size),
     "remove the oldest files past this total (default: 1G)"},
    {0, "paused", NULL, OPTION_FLAG, FIELD(paused), "sample nothing until asked to start"},
    {0},
};

static const char *default_directory(char path[static PATH_MAX])
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (geteuid() && state && *state == '/')
        snprintf(path, PATH_MAX, "%s/symtool", state);
    else if (geteuid() && home && *home == '/')
        snprintf(path, PATH_MAX, "%s/.local/state/symtool", home);
    else
        return SYSTEM_DIRECTORY;
    return path;
}

static int parse_limits(const struct command *command, const struct settings *settings,
                        struct store_options *store, uint64_t *interval_ms)
{
    double usual = settings->push.url ? 15 : 60;
    *interval_ms = (uint64_t)(1000 * (settings->interval ? settings->interval : usual));
    store->max_age_ms = (uint64_t)(1000 * settings->max_age);
    if (*interval_ms < SHORTEST_INTERVAL_MS || *interval_ms > LONGEST_INTERVAL_MS)
        return message_usage(command, "--interval takes a time from 1s to 1h");
    if (!parse_size(settings->max_size, &store->max_bytes) || store->max_bytes < SMALLEST_LIMIT)
        return message_usage(command,
                             "--max-size takes a size of 64K or more, such as 500M or 2G, "
                             "not '%s'",
                             settings->max_size);
    return STATUS_OK;
}

static int create_profile(void *user, const struct profile_options *options, sym_context *context,
                          struct profile **profile)
{
    struct server *server = user;
    *profile = profile_create(context, options, &server->recorder.sink);
    return *profile ? STATUS_OK : message_out_of_memory();
}

/* Others may read a log, so only a terminal is shown the token. */
static void announce(const struct server *server)
{
    const struct guard *guard = &server->guard;
    char path[PATH_MAX];
    store_path(&server->store, TOKEN_FILE, path);
    if (guard->options->token_file) {
        message_info("serving %s", guard->url);
    } else if (isatty(STDERR_FILENO)) {
        message_info("serving %s#token=%s", guard->url, guard->token);
        message_info("that link signs you in; scripts find its token in %s", path);
    } else {
        message_info("serving %s with the token in %s", guard->url, path);
    }
}

/* The threads start only now, so that they inherit the session's signal mask. */
static int begin(void *user)
{
    struct server *server = user;
    int status = http_start(server->http);
    if (!status && server->pusher)
        status = pusher_start(server->pusher);
    if (!status)
        announce(server);
    return status;
}

/* Serves what is stored until a signal or -d ends it, or after a target, until no page is open. */
static void serve_stored(struct server *server, struct event_loop *loop)
{
    loop->duration_ns = (uint64_t)(server->session->seconds * SYM_SECOND_NS);
    while (!loop->ending) {
        uint64_t until_ns =
            server->target_state == TARGET_NONE ? UINT64_MAX : server->watched_at_ns + WATCH_NS;
        if (sym_now_ns() >= until_ns)
            break;
        event_loop_wait(loop, -1, until_ns);
    }
}

static int serve_without_target(struct server *server)
{
    struct event_loop loop = {.began_ns = sym_now_ns()};
    server->target_state = TARGET_NONE;
    message_info("no target was given, so nothing is recorded or removed");
    int status = event_loop_init(&loop);
    status = status ? status : begin(server);
    if (!status)
        serve_stored(server, &loop);
    event_loop_deinit(&loop);
    return status;
}

/* Whoever has the page open wants to see the target's last moments. With nobody there, the server
 * ends, so that a script or a supervisor can go on. */
static void outlive_target(struct server *server, uint64_t began_ns)
{
    struct event_loop loop = {.began_ns = began_ns};
    server->exited_ms = now_ms();
    server->target_state = TARGET_EXITED;
    if (server->watched_at_ns && sym_now_ns() < server->watched_at_ns + WATCH_NS &&
        !event_loop_init(&loop)) {
        message_info("the target has exited; serving for as long as a page is open");
        serve_stored(server, &loop);
        event_loop_deinit(&loop);
    }
    if (!loop.signal)
        message_info("`symtool serve --dir %s` serves what was stored", server->store.options.path);
}

static int serve_target(struct server *server, bool paused)
{
    bool target_exited = false;
    uint64_t began_ns = sym_now_ns();
    struct session_client client = {
        .create_profile = create_profile,
        .begin = begin,
        .user = server,
        .target_exited = &target_exited,
        .hook = {server_steer, server, SYM_SECOND_NS, server->wakeup, paused},
        .endless = true};
    recorder_set_paused(&server->recorder, paused);
    int status = session_run(server->session, &client);
    if (target_exited)
        outlive_target(server, began_ns);
    return status;
}

static int serve(struct server *server, bool paused)
{
    int listener = guard_listen(&server->guard);
    if (listener < 0)
        return STATUS_FAILED;
    server->http = http_create(listener, &server->guard, server_routes, server);
    if (!server->http)
        return STATUS_FAILED;
    server->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int status = server->wakeup < 0 ? message_error("cannot serve: %s", strerror(errno))
                 : session_count_targets(server->session) ? serve_target(server, paused)
                                                          : serve_without_target(server);
    http_destroy(server->http);
    if (server->wakeup >= 0)
        close(server->wakeup);
    return status;
}

/* Old recordings are brought to be looked at, so the limits must not remove them. */
static int check_without_target(const struct command *command, const struct settings *settings,
                                struct store_options *store)
{
    const struct session_options *session = &settings->session;
    store->max_bytes = store->max_age_ms = 0;
    if (settings->paused || session->control.path || session->frequency || session->mode ||
        session->sampler || session->event || session->every_text || session->gil ||
        session->service || session->label_pairs.count)
        return message_usage(command,
                             "give one of -p PID, -a, --cgroup DIR, --target and -- COMMAND");
    if (!store_has_recordings(store->path))
        return message_usage(command,
                             "give one of -p PID, -a, --cgroup DIR, --target and -- COMMAND, or a "
                             "--dir that holds recordings; none can be read in %s",
                             store->path);
    return STATUS_OK;
}

static int run(const struct command *command, int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], WORKER_ARGUMENT))
        return worker_main(argv + 2);
    char path[PATH_MAX];
    struct settings settings = {
        .directory = default_directory(path), .max_age = 7 * 86400, .max_size = "1G"};
    struct session_options *session = &settings.session;
    session->program =
        options_parse(command, argc, argv,
                      (struct option_group[]){{session_option_specs, session},
                                              {control_option_specs, &session->control},
                                              {serve_option_specs, &settings},
                                              {guard_option_specs, &settings.guard},
                                              {push_option_specs, &settings.push},
                                              {symbol_option_specs, &session->symbols},
                                              {0}});
    struct server server = {.session = session};
    session->symbols.debug_file_came = &server.recorder.debug_file_came;
    struct store_options store = {.path = settings.directory,
                                  .pushes = push_url(&settings.push) != NULL};
    uint64_t interval_ms = 0;
    int status = parse_limits(command, &settings, &store, &interval_ms);
    if (!status)
        status = session_count_targets(session) ? session_check(command, session)
                                                : check_without_target(command, &settings, &store);
    status = status ? status : guard_init(&server.guard, command, &settings.guard);
    status =
        status ? status : pusher_create(command, &settings.push, &server.store, &server.pusher);
    if (status)
        return status;
    status = store_open(&server.store, &store);
    if (!status && !settings.guard.token_file)
        status = token_load_or_create(&server.store, server.guard.token);
    recorder_init(&server.recorder, &server.store, interval_ms);
    status = status ? status : serve(&server, settings.paused);
    pusher_destroy(server.pusher);
    store_close(&server.store);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Record all the time, and serve a page of any time range",
    .usage = "[OPTION...] [-p PID | -a | --cgroup DIR | --target PROCESS[:THREAD] | -- COMMAND...]",
    .details = "Runs until Ctrl-C, SIGTERM, -d or the end of its target, and carries on with what\n"
               "DIR holds. For a user other than root, DIR is ~/.local/state/symtool by default.\n"
               "With no target it only serves what DIR holds, and removes nothing.\n"
               "The page and the API ask for the token in DIR/token, which is made at the start.\n"
               "A TIME is such as 90s, 15m, 12h or 7d, and a SIZE such as 500M or 2G.\n"
               "\n"
               "  symtool serve -a\n"
               "  symtool serve --cgroup /sys/fs/cgroup/shop.slice --max-age 2d --paused\n"
               "  symtool serve -a --push http://pyroscope:4040",
    .runs_program = true,
    .run = run,
};
