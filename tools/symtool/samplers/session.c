#include "samplers/session.h"

#include "cli/messages.h"
#include "outputs/destination.h"
#include "samplers/containers.h"
#include "samplers/procfs.h"
#include "samplers/sampler.h"
#include "samplers/supervisor.h"
#include "samplers/tracer.h"

#include <sys/utsname.h>
#include <unistd.h>

#define DEFAULT_FREQUENCY 99
#define MAX_FREQUENCY 20000
#define LONG_MEMORY_BUDGET (64U << 20) /* for a recording that may be left running */
#define FIELD(name) offsetof(struct session_options, name)

struct session {
    const struct session_options *options;
    const struct session_client *client;
    sym_context *context;
    struct profile *profile;
    struct recording recording;
    struct selection selection;
    struct containers containers;
    struct control *control; /* or NULL */
};

const struct option_spec session_option_specs[] = {
    {'p', "pid", "PID", OPTION_NUMBER, FIELD(pid), "the process to sample, with its descendants"},
    {'a', "all", NULL, OPTION_FLAG, FIELD(all), "sample every process"},
    {0, "cgroup", "DIR", OPTION_STRING, FIELD(cgroup), "sample this cgroup and those below it"},
    {0, "target", "PROCESS[:THREAD]", OPTION_STRING, FIELD(pattern),
     "sample what matches these regular expressions; THREAD may be 'main'"},
    {0, "mode", "cpu|wall", OPTION_CHOICE, FIELD(mode),
     "wall adds the time that threads wait, and why (default: cpu)"},
    {'d', "duration", "SECONDS", OPTION_SECONDS, FIELD(seconds), "stop after this long"},
    {'F', "frequency", "HZ", OPTION_NUMBER, FIELD(frequency),
     "samples in a second of CPU time (default: 99)"},
    {0, "sampler", "auto|bpf|perf|ptrace", OPTION_CHOICE, FIELD(sampler),
     "how to sample (default: the best that is allowed)"},
    {0, "gil", NULL, OPTION_FLAG, FIELD(gil),
     "keep only the samples of threads that hold Python's GIL"},
    {0, "service", "NAME", OPTION_STRING, FIELD(service), "label the samples with this service"},
    {0},
};

static const char *why_empty(const struct session_options *options)
{
    if (options->control.only_spans.count)
        return "no span that --only-span names was open while the target ran";
    if (options->control.paused)
        return "no 'resume' came while the target ran";
    if (options->gil)
        return "no thread ran while it held a GIL; record without --gil";
    if (options->pattern)
        return "nothing that matches --target ran; try PROCESS with `pgrep -f`, and THREAD on "
               "`ps -L -o comm PID`";
    if (options->all || options->cgroup)
        return "the processes used too little CPU; record for longer, or try --mode wall";
    if (options->pid)
        return "the process used too little CPU; record for longer or raise -F, or see where it "
               "waits with `symtool dump`";
    return "the command used too little CPU; give it more work, or raise -F";
}

int session_check(const struct command *command, struct session_options *options)
{
    int targets = !!options->pid + options->all + !!options->cgroup + !!options->pattern +
                  !!options->program[0];
    if (targets != 1)
        return message_usage(command,
                             "give one of -p PID, -a, --cgroup DIR, --target and -- COMMAND");
    if (!options->control.path && (options->control.only_spans.count || options->control.paused))
        return message_usage(command, "--%s needs --control FIFO",
                             options->control.paused ? "paused" : "only-span");
    if (options->frequency > MAX_FREQUENCY)
        return message_usage(command, "-F can be at most %d", MAX_FREQUENCY);
    options->frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
    if (!options->pid)
        return tracer_find_process(getpid()) ? STATUS_OK : STATUS_FAILED;
    options->pid = tracer_find_process(options->pid);
    return options->pid ? STATUS_OK : STATUS_FAILED;
}

const char *session_describe(const struct session_options *options,
                             char buffer[static SESSION_TITLE_SIZE])
{
    struct sym_text title = sym_text_in(buffer, SESSION_TITLE_SIZE);
    if (options->pid)
        sym_text_printf(&title, "process %d", options->pid);
    else if (options->all)
        sym_text_add(&title, "all processes");
    else if (options->cgroup)
        sym_text_printf(&title, "cgroup %s", options->cgroup);
    else if (options->pattern)
        sym_text_printf(&title, "processes that match %s", options->pattern);
    for (char **word = options->program; *word; word++)
        sym_text_printf(&title, "%s%s", title.length ? " " : "", *word);
    return buffer;
}

/* Reading the kernel's symbols takes tens of milliseconds. At the first kernel frame, that would
 * hold up a starting interpreter's capture plan, and fill a small ring. */
static void preload_kernel_symbols(sym_context *context)
{
    struct sym_address address = {
        .size = sizeof address, .value = UINT64_MAX, .space = SYM_SPACE_KERNEL};
    sym_stack *stack;
    if (sym_stack_create(&stack))
        return;
    sym_locate(context, NULL, &address, stack);
    sym_stack_destroy(stack);
}

static int add_sample(void *user, const struct sample *sample, const struct sym_location *locations,
                      size_t count)
{
    struct session *session = user;
    struct sample labelled = *sample;
    containers_label(&session->containers, &labelled);
    return session->control ? control_add(session->control, &labelled, locations, count)
                            : profile_add(session->profile, &labelled, locations, count);
}

static int run_sampler(struct session *session, struct sampler *sampler)
{
    const struct session_options *options = session->options;
    const struct session_client *client = session->client;
    bool is_long = client->endless || session->selection.kind;
    struct tracker_options tracking = {.process_flags = sampler->type->process_flags,
                                       .sysroot = options->symbols.sysroot,
                                       .only_lock_holders = options->gil,
                                       .memory_budget = is_long ? LONG_MEMORY_BUDGET : 0,
                                       .add = recording_take,
                                       .user = &session->recording};
    session->recording.destination = (struct sample_taker){add_sample, session};
    session->recording.tracker = tracker_create(session->context, session->profile, &tracking);
    if (!session->recording.tracker)
        return message_out_of_memory();
    if (!options->program[0] && !options->seconds && isatty(STDERR_FILENO)) {
        char title[SESSION_TITLE_SIZE];
        message_info("recording %s; press Ctrl-C to stop", session_describe(options, title));
    }
    containers_set_target(&session->containers, session->recording.pid);
    profile_start(session->profile);
    int status = client->begin ? client->begin(client->user) : STATUS_OK;
    if (!status && session->control)
        status = control_start(session->control, sampler->options.selection);
    status = status ? status : sampler->type->run(sampler, &session->recording);
    if (session->control)
        control_finish(session->control);
    return status;
}

static void warn_of_throttling(int32_t frequency)
{
    int limit = procfs_setting("perf_event_max_sample_rate", MAX_FREQUENCY);
    if (frequency > limit)
        message_warning("-F %d is above kernel.perf_event_max_sample_rate, which is %d, so the "
                        "kernel will throttle sampling and times will fall short; lower -F",
                        frequency, limit);
}

static int sample(struct session *session)
{
    const struct session_options *options = session->options;
    struct sampler_options sampling = {.selection =
                                           session->selection.kind ? &session->selection : NULL,
                                       .pid = session->recording.pid,
                                       .wall = options->mode == MODE_WALL,
                                       .before_exec = session->recording.child != NULL,
                                       .frequency = options->frequency,
                                       .verbose = options->symbols.verbose};
    const struct sampler_type *type = options->sampler ? sampler_types[options->sampler - 1] : NULL;
    if (type != &ptrace_sampler)
        preload_kernel_symbols(session->context);
    struct sampler *sampler = sampler_open(type, &sampling);
    if (!sampler)
        return STATUS_FAILED;
    if (sampler->type != &ptrace_sampler)
        warn_of_throttling(options->frequency);
    int status = run_sampler(session, sampler);
    sampler_close(sampler);
    return status;
}

/* What was recorded before a failure is kept. */
static int finish_profile(const struct session *session)
{
    int status = profile_finish(session->profile);
    return !status && session->recording.push_error ? message_out_of_memory() : status;
}

/* `status` is the sampler's. A failure of symtool's own is no reason to end the command. */
static int finish(struct session *session, int status)
{
    struct recording *recording = &session->recording;
    bool has_command = recording->child && recording->child->started;
    bool failed = status || recording->ending == ENDING_FAILURE;
    int signal = has_command && !failed ? supervisor_ask_to_end(recording) : 0;
    if (!recording->child && recording->ending == ENDING_TARGET_EXITED)
        message_info("process %d exited after %.1f s, which ends the recording", recording->pid,
                     (double)(clock_now() - recording->began_ns) / SECOND_NS);
    if (status)
        profile_discard(session->profile);
    else
        status = finish_profile(session);
    tracker_destroy(recording->tracker);
    if (!has_command)
        return status;
    if (failed)
        signal = supervisor_wait(recording, session->options->control.path, session->client->relay,
                                 session->client->user);
    int own_status = supervisor_collect(recording->child, signal);
    return own_status ? own_status : status;
}

/* Ends the profile, one way or the other. */
static int record(struct session *session)
{
    const struct session_options *options = session->options;
    struct recording *recording = &session->recording;
    struct child child;
    recording->pid = options->pid;
    recording->context = session->context;
    recording->profile = session->profile;
    recording->is_shown = session->client->is_shown;
    recording->hooks[HOOK_CLIENT] = session->client->hook;
    recording->hooks[HOOK_CLIENT].paused = session->client->paused;
    if (session->control)
        control_attach(session->control, recording, session->profile);
    recording->duration_ns = options->seconds ? 1 + (uint64_t)(options->seconds * SECOND_NS) : 0;
    int status = STATUS_OK;
    if (options->program[0]) {
        destination_report_closed_pipes();
        status = child_start(&child, options->program, session->client->uses_stdout);
        recording->child = status ? NULL : &child;
        recording->pid = status ? 0 : child.pid;
    }
    if (!status)
        status = recording_init(recording);
    if (!status)
        status = sample(session);
    if (!status && recording->child)
        status = child_report_exec_failure(&child);
    status = finish(session, status);

    if (recording->child)
        child_close(&child);
    recording->child = NULL;
    recording_deinit(recording);
    containers_free(&session->containers);
    return status;
}

static int select_targets(const struct session_options *options, struct selection *selection)
{
    /* Each wait of our own would make work for us, and so another wait. */
    if (options->mode == MODE_WALL)
        selection->excluded_pid = getpid();
    if (options->all)
        selection->kind = SELECT_ALL;
    if (options->cgroup)
        return selection_of_cgroup(selection, options->cgroup);
    return options->pattern ? selection_of_pattern(selection, options->pattern) : STATUS_OK;
}

int session_run(const struct session_options *options, const struct session_client *client)
{
    struct symbols symbols;
    int status = symbols_open(&symbols, &options->symbols);
    if (status)
        return status;
    struct utsname system;
    struct profile_options profile_options = {
        .kind = PROFILE_LIVE,
        .labels = {[LABEL_HOST] = uname(&system) ? NULL : system.nodename,
                   [LABEL_SERVICE] = options->service},
        .why_empty = why_empty(options),
    };
    struct session session = {.options = options, .client = client, .context = symbols.context};
    status = select_targets(options, &session.selection);
    if (!status && options->control.path)
        status = control_open(&options->control, &session.control);
    if (!status)
        status = client->create_profile(client->user, &profile_options, symbols.context,
                                        &session.profile);
    if (!status)
        status = record(&session);
    control_close(session.control);
    selection_free(&session.selection);
    symbols_close(&symbols);
    return status;
}
