/* symtool record: samples a process or a command, and writes the profile. */
#include "cli/messages.h"
#include "cli/symbols.h"
#include "outputs/output.h"
#include "samplers/sampler.h"
#include "samplers/tracer.h"

#include <unistd.h>

#define DEFAULT_FREQUENCY 99
#define MAX_FREQUENCY 20000
#define MAX_SECONDS 1e9
#define CHILD_PATIENCE_NS (5 * SECOND_NS)

struct settings {
    int32_t pid, frequency;
    double seconds;
    int sampler; /* 0 for auto, else one more than its index in sampler_types */
    bool gil;
    char **program;
    struct output_options output;
    struct symbol_options symbols;
};

static const struct option_spec option_specs[] = {
    {'p', "pid", "PID", OPTION_NUMBER, offsetof(struct settings, pid), "the process to sample"},
    {'d', "duration", "SECONDS", OPTION_SECONDS, offsetof(struct settings, seconds),
     "stop after this long"},
    {'F', "frequency", "HZ", OPTION_NUMBER, offsetof(struct settings, frequency),
     "samples in a second of CPU time (default: 99)"},
    {0, "sampler", "auto|bpf|perf|ptrace", OPTION_CHOICE, offsetof(struct settings, sampler),
     "how to sample (default: the best that is allowed)"},
    {0, "gil", NULL, OPTION_FLAG, offsetof(struct settings, gil),
     "keep only the samples of threads that hold Python's GIL"},
    {0},
};

static const char *why_empty(const struct settings *settings)
{
    if (settings->gil)
        return "no thread ran while it held a GIL; record without --gil";
    if (settings->pid)
        return "the process used too little CPU; record for longer or raise -F, or see where it "
               "waits with `symtool dump`";
    return "the command used too little CPU; give it more work, or raise -F";
}

static void describe_target(const struct settings *settings, struct sym_text *title)
{
    if (settings->pid)
        sym_text_printf(title, "process %d", settings->pid);
    for (char **word = settings->program; *word; word++)
        sym_text_printf(title, "%s%s", title->length ? " " : "", *word);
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

static int sample(const struct settings *settings, struct recording *recording,
                  sym_context *context, struct profile *profile)
{
    struct sampler_options options = {.pid = recording->pid,
                                      .before_exec = recording->child != NULL,
                                      .frequency = settings->frequency,
                                      .verbose = settings->symbols.verbose};
    const struct sampler_type *type =
        settings->sampler ? sampler_types[settings->sampler - 1] : NULL;
    if (type != &ptrace_sampler)
        preload_kernel_symbols(context);
    struct sampler *sampler = sampler_open(type, &options);
    if (!sampler)
        return STATUS_FAILED;
    struct tracker_options tracking = {.process_flags = sampler->type->process_flags,
                                       .sysroot = settings->symbols.sysroot,
                                       .only_lock_holders = settings->gil};
    recording->tracker = tracker_create(context, profile, &tracking);
    if (settings->pid && !settings->seconds && isatty(STDERR_FILENO))
        message_info("recording process %d; press Ctrl-C to stop", settings->pid);
    int status =
        recording->tracker ? sampler->type->run(sampler, recording) : message_out_of_memory();
    sampler_close(sampler);
    return status;
}

/* Returns the signal that the child got because the recording ended, or 0. */
static int ask_child_to_end(const struct recording *recording)
{
    int signal = recording->signal ? recording->signal : SIGTERM;
    if (child_has_ended(recording->child))
        return recording->signal;
    if (!recording->signal_from_terminal)
        child_signal(recording->child, signal);
    return signal;
}

/* A command that the end of the recording cut short has no status of its own. */
static int await_child(struct child *child, int signal)
{
    uint64_t deadline = clock_now() + CHILD_PATIENCE_NS;
    while (!child_has_ended(child) && clock_now() < deadline)
        clock_sleep_until(clock_now() + 5 * MILLISECOND_NS);
    if (!child->reaped) {
        message_warning("%s goes on running; to end it, run: kill -KILL %d", child->program,
                        child->pid);
        return STATUS_OK;
    }
    int status = child_status(child);
    return signal && status == STATUS_SIGNALLED + signal ? STATUS_OK : status;
}

/* What was recorded before a failure is kept. */
static int finish_profile(const struct recording *recording, struct profile *profile)
{
    int status = profile_finish(profile);
    return !status && recording->push_error ? message_out_of_memory() : status;
}

static int finish(const struct recording *recording, struct profile *profile)
{
    if (!recording->child) {
        if (recording->ending == ENDING_TARGET_EXITED)
            message_info("process %d exited after %.1f s, which ends the recording", recording->pid,
                         (double)(clock_now() - recording->began_ns) / SECOND_NS);
        return finish_profile(recording, profile);
    }
    int signal = ask_child_to_end(recording);
    int status = finish_profile(recording, profile);
    int own_status = await_child(recording->child, signal);
    return own_status ? own_status : status;
}

/* Ends the profile, one way or the other. */
static int record(const struct settings *settings, sym_context *context, struct profile *profile)
{
    struct child child;
    struct recording recording = {
        .pid = settings->pid,
        .duration_ns = settings->seconds ? 1 + (uint64_t)(settings->seconds * SECOND_NS) : 0,
    };
    int status = STATUS_OK;
    if (!settings->pid) {
        status = child_start(&child, settings->program, output_is_stdout(&settings->output));
        recording.child = status ? NULL : &child;
        recording.pid = status ? 0 : child.pid;
    }
    if (!status)
        status = recording_init(&recording);
    if (!status)
        status = sample(settings, &recording, context, profile);
    if (!status && recording.child)
        status = child_report_exec_failure(&child);
    if (status)
        profile_discard(profile);
    else
        status = finish(&recording, profile);

    if (recording.tracker)
        tracker_destroy(recording.tracker);
    if (recording.child)
        child_close(&child);
    recording_deinit(&recording);
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct settings settings = {.frequency = DEFAULT_FREQUENCY};
    settings.program =
        options_parse(command, argc, argv,
                      (struct option_group[]){{option_specs, &settings},
                                              {output_option_specs, &settings.output},
                                              {symbol_option_specs, &settings.symbols},
                                              {0}});
    if (!settings.pid == !settings.program[0])
        return message_usage(command, "give either -p PID or -- COMMAND");
    if (settings.frequency > MAX_FREQUENCY)
        return message_usage(command, "-F can be at most %d", MAX_FREQUENCY);
    settings.seconds = SYM_MIN(settings.seconds, MAX_SECONDS);
    if (settings.pid && !(settings.pid = tracer_find_process(settings.pid)))
        return STATUS_FAILED;
    if (!settings.pid && !tracer_find_process(getpid()))
        return STATUS_FAILED;

    char title_chars[200];
    struct sym_text title = sym_text_in(title_chars, sizeof title_chars);
    describe_target(&settings, &title);
    settings.output.title = title.chars;
    settings.output.default_path = "profile.svg";

    struct symbols symbols;
    int status = symbols_open(&symbols, &settings.symbols);
    if (status)
        return status;
    struct profile_options options = {.kind = PROFILE_LIVE, .why_empty = why_empty(&settings)};
    struct profile *profile;
    status = output_create_profile(&settings.output, &options, symbols.context, &profile);
    if (!status)
        status = record(&settings, symbols.context, profile);
    symbols_close(&symbols);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a process or a command, and write its profile",
    .usage = "[OPTION...] (-p PID | -- COMMAND...)",
    .details =
        "Threads and children that start later are followed. The recording ends with the target,\n"
        "after -d, or at Ctrl-C or SIGTERM; a command that still runs is then asked to end.\n"
        "Without -o or -f, the profile goes to profile.svg.\n"
        "\n"
        "  symtool record -- python3 app.py\n"
        "  symtool record -p 4242 -d 30 -o app.folded",
    .runs_program = true,
    .run = run,
};
