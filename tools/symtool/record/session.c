#include "record/session.h"

#include "cli/debuginfod.h"
#include "cli/messages.h"
#include "formats/write/destination.h"
#include "record/exit.h"
#include "record/supervisor.h"

#include <libsym/kit/text.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

/* For a debug file that is being downloaded, where nothing is written until the end anyway. */
#define DOWNLOAD_PATIENCE_NS (6 * SYM_SECOND_NS)
#define LARGE_SLOWDOWN 0.05 /* of one CPU */
#define LEAST_COST_NS (20 * SYM_MILLISECOND_NS)
#define LARGE_BLOCK (128 << 10)

struct session {
    const struct session_options *options;
    const struct session_client *client;
    sym_context *context;
    struct debuginfod *debuginfod; /* or NULL */
    struct profile *profile;
    struct control *control; /* or NULL */
    struct child *child;     /* or NULL */
    struct event_loop loop;
    sym_sampler *sampler;
    struct sym_sampler_stats stats; /* whose losses the profile has */
    int error;                      /* the sampler's first */
    struct coverage coverage;
    uint64_t resumed_ns; /* when sampling last began; 0 while it is paused */
    bool warned_of_slowdown;
};

/* ---- The sampler's callbacks ----------------------------------------------------------------- */

static int add_stack(void *user, const struct sym_stack_trace *trace)
{
    struct session *session = user;
    struct sample sample = profile_note_trace(session->profile, trace);
    if (session->options->gil && !(trace->flags & SYM_TRACE_HOLDS_LOCK))
        return 0;
    return session->control
               ? control_add(session->control, &sample, trace->locations, trace->location_count)
               : profile_add(session->profile, &sample, trace->locations, trace->location_count);
}

static int before_trim(void *session)
{
    return profile_before_trim(((struct session *)session)->profile);
}

static void after_trim(void *session)
{
    profile_after_trim(((struct session *)session)->profile);
#ifdef __GLIBC__ /* musl's malloc gives pages back by itself */
    malloc_trim(0);
#endif
}

static void log_message(void *session, int level, const char *message)
{
    if (level == SYM_LOG_WARNING)
        message_warning("%s", message);
    else if (level == SYM_LOG_INFO || ((struct session *)session)->options->symbols.verbose)
        message_info("%s", message);
}

/* ---- Sampling -------------------------------------------------------------------------------- */

void session_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int open_sampler(struct session *session)
{
    const struct session_options *options = session->options;
    const struct session_client *client = session->client;
    bool is_long = client->endless || options->all || options->cgroup || options->pattern;
    bool is_prompt = client->is_shown || client->hook.call || session->control;
    struct sym_sampler_options sampling = {
        .size = sizeof sampling,
        .pid = session->child ? session->child->pid : options->pid,
        .flags = SYM_SAMPLER_MAY_HURRY | SYM_SAMPLER_WHOLE_PROCESS |
                 (options->all ? SYM_SAMPLER_ALL : 0) |
                 (options->mode == MODE_WALL ? SYM_SAMPLER_WALL : 0) |
                 (options->tasks ? SYM_SAMPLER_TASKS : 0) | (options->live ? SYM_SAMPLER_LIVE : 0) |
                 (session->child ? SYM_SAMPLER_FROM_EXEC : 0) |
                 (event_loop_is_paused(&session->loop) ? SYM_SAMPLER_PAUSED : 0) |
                 (is_prompt ? SYM_SAMPLER_PROMPT : 0) | (is_long ? SYM_SAMPLER_ENDLESS : 0),
        .method = (uint32_t)options->sampler,
        .frequency = (uint32_t)options->frequency,
        .cgroup = options->cgroup,
        .pattern = options->pattern,
        .pattern_option = "--target",
        .root = options->symbols.sysroot,
        .memory_budget = options->memory_budget,
        .user = session,
        .on_stack = add_stack,
        .before_trim = before_trim,
        .after_trim = after_trim,
        .log = log_message,
        .spill_dir = getenv("TMPDIR") ?: "/var/tmp",
        .event = options->event,
        .every = options->every,
    };
    struct sym_problem problem;
    session_raise_descriptor_limit();
    int error = sym_sampler_open(session->context, &sampling, &session->sampler, &problem);
    if (!error) {
        session->stats.size = sizeof session->stats;
        sym_sampler_stats(session->sampler, &session->stats);
        return STATUS_OK;
    }
    message_error("%s", problem.text);
    return error == SYM_EINVAL ? STATUS_USAGE : STATUS_FAILED;
}

/* Takes the result of a call on the sampler, and what it has lost since the last. */
static void note_result(struct session *session, int result)
{
    struct sym_sampler_stats stats = {.size = sizeof stats};
    sym_sampler_stats(session->sampler, &stats);
    profile_add_losses(session->profile,
                       (struct losses){stats.lost - session->stats.lost,
                                       stats.throttled - session->stats.throttled});
    session->stats = stats;
    if (result != SYM_ESRCH)
        session->error = session->error ?: result;
    if (session->error || profile_error(session->profile))
        event_loop_end(&session->loop, ENDING_FAILURE);
    else if (result)
        event_loop_end(&session->loop, ENDING_TARGET_EXITED);
}

static void note_sampling(struct session *session, bool is_sampling)
{
    uint64_t now_ns = sym_now_ns(), since_ns = session->resumed_ns;
    if (since_ns)
        session->coverage = coverage_join(session->coverage,
                                          (struct coverage){since_ns, now_ns, now_ns - since_ns});
    session->resumed_ns = is_sampling ? now_ns : 0;
}

/* Warns once as soon as the cost shows, for a user who may want to stop, and gives it at the end.
 */
static void report_slowdown(struct session *session, bool has_ended)
{
    double cost_ns = (double)session->stats.event_ns;
    double length_ns = (double)(sym_now_ns() - session->loop.began_ns);
    bool is_large = cost_ns >= LEAST_COST_NS && cost_ns >= LARGE_SLOWDOWN * length_ns;
    const char *event = session->options->event;
    if (cost_ns > 0 && has_ended && (is_large || session->options->symbols.verbose)) {
        message_info(
            "estimated slowdown: sampling %s took %.3f s of the target's CPU time in %.1f s, "
            "which is %.0f%% of a CPU",
            event, cost_ns / SYM_SECOND_NS, length_ns / SYM_SECOND_NS, 100 * cost_ns / length_ns);
    } else if (is_large && !has_ended && !session->warned_of_slowdown &&
               length_ns >= SYM_SECOND_NS) {
        message_warning("sampling %s slows the target down, by about %.0f%% of a CPU; %s", event,
                        100 * cost_ns / length_ns,
                        !strcmp(event, "alloc") || sym_starts_with(event, "uprobe:")
                            ? "each call costs a trap, so keep the recording short"
                            : "raise --every");
        session->warned_of_slowdown = true;
    }
}

static void sample_until_the_end(struct session *session)
{
    struct event_loop *loop = &session->loop;
    sym_sampler *sampler = session->sampler;
    event_loop_begin(loop);
    note_sampling(session, !event_loop_is_paused(loop));
    if (session->options->event && session->options->symbols.verbose)
        message_info("sampling %s has begun, with %s", session->options->event,
                     sym_sampler_method_name(session->stats.method));
    if (session->child)
        child_release(session->child);
    while (!loop->ending) {
        event_loop_wait(loop, sym_sampler_fd(sampler), UINT64_MAX);
        if (!loop->ending)
            note_result(session, sym_sampler_poll(sampler, 0));
        report_slowdown(session, false);
        bool was_paused = event_loop_is_paused(loop);
        if (!loop->ending)
            event_loop_call_hooks(loop);
        if (event_loop_is_paused(loop) != was_paused) {
            note_sampling(session, was_paused);
            note_result(session,
                        was_paused ? sym_sampler_resume(sampler) : sym_sampler_pause(sampler));
        }
    }
    note_sampling(session, false);
    note_result(session, sym_sampler_pause(sampler));
    report_slowdown(session, true);
    if (session->options->symbols.verbose && session->stats.method == SYM_SAMPLER_BPF)
        message_info("the eBPF program ran for %.3f ms",
                     (double)session->stats.bpf_ns / SYM_MILLISECOND_NS);
}

static int sample(struct session *session)
{
    const struct session_options *options = session->options;
    const struct session_client *client = session->client;
    int status = open_sampler(session);
    if (status)
        return status;
    if (!session->child && !options->seconds && isatty(STDERR_FILENO)) {
        char title[SESSION_TITLE_SIZE];
        message_info("recording %s; press Ctrl-C to stop", session_describe(options, title));
    }
    if (!profile_streams(session->profile))
        debuginfod_set_patience(session->debuginfod, DOWNLOAD_PATIENCE_NS);
    profile_start(session->profile);
    status = client->begin ? client->begin(client->user) : STATUS_OK;
    if (!status && session->control)
        status = control_start(session->control, session->sampler);
    if (!status)
        sample_until_the_end(session);
    if (session->control)
        control_finish(session->control);
    sym_sampler_close(session->sampler);
    debuginfod_set_patience(session->debuginfod, 0);
    return status;
}

/* ---- The session ----------------------------------------------------------------------------- */

/* What was recorded before a failure is kept. */
static int finish_profile(const struct session *session)
{
    if (!session->client->endless) /* or its last file would claim the whole run */
        profile_set_coverage(session->profile, session->coverage);
    int status = profile_finish(session->profile);
    return !status && session->error ? message_out_of_memory() : status;
}

/* `status` is the sampling's. A failure of symtool's own is no reason to end the command. */
static int finish(struct session *session, int status)
{
    struct event_loop *loop = &session->loop;
    struct child *child = session->child;
    bool has_command = child && child->started;
    bool failed = status || loop->ending == ENDING_FAILURE;
    int signal = has_command && !failed ? supervisor_ask_to_end(child, loop) : 0;
    if (session->client->target_exited && !failed)
        *session->client->target_exited = loop->ending == ENDING_TARGET_EXITED && !loop->signal;
    if (!child && loop->ending == ENDING_TARGET_EXITED)
        message_info("process %d exited after %.1f s, which ends the recording",
                     session->options->pid,
                     (double)(sym_now_ns() - loop->began_ns) / SYM_SECOND_NS);
    if (status)
        profile_discard(session->profile);
    else
        status = finish_profile(session);
    if (!has_command)
        return status;
    if (failed)
        signal = supervisor_wait(child, loop, session->options->control.path,
                                 session->client->relay, session->client->user);
    return supervisor_collect(child, signal) ?: status;
}

/* Ends the profile, one way or the other. */
static int record(struct session *session)
{
    const struct session_options *options = session->options;
    struct event_loop *loop = &session->loop;
    struct child child;
    loop->hooks[HOOK_CLIENT] = session->client->hook;
    if (session->control)
        loop->hooks[HOOK_CONTROL] = control_attach(session->control, session->profile);
    loop->duration_ns = options->seconds ? 1 + (uint64_t)(options->seconds * SYM_SECOND_NS) : 0;
    int status = STATUS_OK;
    if (options->program[0]) {
        destination_report_closed_pipes();
        status = child_start(&child, options->program, session->client->uses_stdout);
        session->child = status ? NULL : &child;
    }
    status = status ?: event_loop_init(loop);
    status = status ?: sample(session);
    if (!status && session->child)
        status = child_report_exec_failure(&child);
    status = finish(session, status);

    if (session->child)
        child_close(&child);
    session->child = NULL;
    event_loop_deinit(loop);
    return status;
}

int session_run(const struct session_options *options, const struct session_client *client)
{
    struct symbols symbols;
    struct symbol_options symbol_options = options->symbols;
    atomic_bool debug_file_came = false;
    symbol_options.debug_file_came = symbol_options.debug_file_came ?: &debug_file_came;
#ifdef __GLIBC__
    /* Left to itself, malloc raises this limit, and then keeps the tables that a trim frees. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
#endif
    int status = symbols_open(&symbols, &symbol_options);
    if (status)
        return status;
    struct utsname system;
    struct profile_options profile_options = {
        .kind = PROFILE_LIVE,
        .why_empty = session_why_empty(options),
        .debug_file_came = &debug_file_came,
    };
    memcpy(profile_options.labels, options->labels, sizeof options->labels);
    if (!options->labels[LABEL_HOST] && !uname(&system))
        profile_options.labels[LABEL_HOST] = system.nodename;
    struct session session = {.options = options,
                              .client = client,
                              .context = symbols.context,
                              .debuginfod = symbols.debuginfod};
    if (options->control.path)
        status = control_open(&options->control, &session.control);
    if (!status)
        status = client->create_profile(client->user, &profile_options, symbols.context,
                                        &session.profile);
    if (!status)
        status = record(&session);
    if (!status && !options->symbols.debug_file_came && debuginfod_is_busy(symbols.debuginfod))
        message_warning("debuginfod was still fetching files, so some frames lack lines or names; "
                        "record for longer, or fetch them first with debuginfod-find");
    control_close(session.control);
    symbols_close(&symbols);
    exit_despite_stalled_files();
    return status;
}
