#include "record/options.h"

#include "cli/messages.h"
#include "cli/units.h"

#include <libsym/kit/text.h>
#include <unistd.h>

#define DEFAULT_FREQUENCY 99
#define DEFAULT_MEMORY (64U << 20)
#define LEAST_MEMORY (8U << 20)
#define FIELD(name) offsetof(struct session_options, name)

const struct option_spec session_option_specs[] = {
    {'p', "pid", "PID", OPTION_NUMBER, FIELD(pid), "the process to sample, with its descendants"},
    {'a', "all", NULL, OPTION_FLAG, FIELD(all), "sample every process"},
    {0, "cgroup", "DIR", OPTION_STRING, FIELD(cgroup), "sample this cgroup and those below it"},
    {0, "target", "PROCESS[:THREAD]", OPTION_STRING, FIELD(pattern),
     "sample what matches these regular expressions; THREAD may be 'main'"},
    {0, "mode", "cpu|wall", OPTION_CHOICE, FIELD(mode),
     "wall adds the time that threads wait, and why (default: cpu)"},
    {0, "tasks", NULL, OPTION_FLAG, FIELD(tasks),
     "in wall mode, add what suspended async tasks await"},
    {0, "event", "EVENT", OPTION_STRING, FIELD(event),
     "sample this in place of time: alloc, page-faults, syscall:NAME, uprobe:PATH:SYMBOL..."},
    {0, "every", "N", OPTION_STRING, FIELD(every_text),
     "take one event in N, or for alloc one sample in N bytes"},
    {'d', "duration", "SECONDS", OPTION_SECONDS, FIELD(seconds), "stop after this long"},
    {'F', "frequency", "HZ", OPTION_NUMBER, FIELD(frequency),
     "samples in a second of CPU time (default: 99)"},
    {0, "sampler", "auto|bpf|perf|ptrace", OPTION_CHOICE, FIELD(sampler),
     "how to sample (default: the best that is allowed)"},
    {0, "gil", NULL, OPTION_FLAG, FIELD(gil),
     "keep only the samples of threads that hold Python's GIL or Ruby's GVL"},
    {0, "memory", "SIZE", OPTION_STRING, FIELD(memory),
     "the budget for buffers, tables and caches (default: 64M)"},
    {0, "service", "NAME", OPTION_STRING, FIELD(service), "label the samples with this service"},
    {0, "label", "KEY=VALUE", OPTION_STRINGS, FIELD(label_pairs),
     "give the samples this label; may be repeated"},
    {0},
};

const char *session_why_empty(const struct session_options *options)
{
    if (options->control.only_spans.count)
        return "no span that --only-span names was open while the target ran";
    if (options->control.paused)
        return "no 'resume' came while the target ran";
    if (options->live)
        return "all that the target allocated meanwhile was freed, or too little to be sampled; "
               "lower --every";
    if (options->event && options->every)
        return "the target had too few such events; record for longer, or lower --every";
    if (options->event)
        return "the target had no such event; record for longer, or check the event's name";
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

int32_t session_find_process(int32_t id)
{
    struct sym_problem problem;
    int32_t pid;
    if (!sym_sampler_find_process(id, &pid, &problem))
        return pid;
    message_error("%s", problem.text);
    return 0;
}

/* A key such as `host` or `namespace` replaces what symtool would find by itself. */
static const char *add_label(struct session_options *options, const char *pair)
{
    const char *equals = strchr(pair, '=');
    if (!equals)
        return "it takes KEY=VALUE";
    char key[CUSTOM_KEY_SIZE + 1];
    snprintf(key, sizeof key, "%.*s", (int)(equals - pair), pair);
    for (size_t i = 0; i < LABEL_CUSTOM; i++) {
        if (strcmp(key, label_name(i)) != 0)
            continue;
        if (options->labels[i])
            return "that key has a value already";
        options->labels[i] = equals + 1;
        return label_check_value(equals + 1);
    }
    options->labels[LABEL_CUSTOM] = options->custom.text;
    return custom_labels_add(&options->custom, key, equals + 1);
}

int session_count_targets(const struct session_options *options)
{
    return !!options->pid + options->all + !!options->cgroup + !!options->pattern +
           !!options->program[0];
}

static int check_event(const struct command *command, struct session_options *options)
{
    if (options->every_text && !options->event)
        return message_usage(command, "--every needs --event");
    if (options->every_text &&
        (!parse_size(options->every_text, &options->every) || !options->every))
        return message_usage(command,
                             "--every takes a number above zero, such as 100 or 512K, not '%s'",
                             options->every_text);
    if (options->event && options->mode == MODE_WALL)
        return message_usage(command, "--event can't be used with --mode wall");
    if (options->live && (!options->event || strcmp(options->event, "alloc") != 0))
        return message_usage(command, "--live needs --event alloc");
    if (options->live && options->control.path)
        return message_usage(command, "--live can't be used with --control");
    return STATUS_OK;
}

int session_check(const struct command *command, struct session_options *options)
{
    if (session_count_targets(options) != 1)
        return message_usage(command,
                             "give one of -p PID, -a, --cgroup DIR, --target and -- COMMAND");
    if (!options->control.path && (options->control.only_spans.count || options->control.paused))
        return message_usage(command, "--%s needs --control FIFO",
                             options->control.paused ? "paused" : "only-span");
    if (options->tasks && options->mode != MODE_WALL)
        return message_usage(command, "--tasks needs --mode wall");
    if (check_event(command, options))
        return STATUS_USAGE;
    if (options->frequency > SYM_SAMPLER_MAX_FREQUENCY)
        return message_usage(command, "-F can be at most %d", SYM_SAMPLER_MAX_FREQUENCY);
    options->labels[LABEL_SERVICE] = options->service;
    for (size_t i = 0; i < options->label_pairs.count; i++) {
        const char *pair = options->label_pairs.items[i], *problem = add_label(options, pair);
        if (problem)
            return message_usage(command, "--label %s: %s", pair, problem);
    }
    options->frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
    options->memory_budget = DEFAULT_MEMORY;
    if (options->memory && (!parse_size(options->memory, &options->memory_budget) ||
                            options->memory_budget < LEAST_MEMORY))
        return message_usage(command, "--memory takes a size of 8M or more, such as 256M, not '%s'",
                             options->memory);
    if (!options->pid)
        return session_find_process(getpid()) ? STATUS_OK : STATUS_FAILED;
    options->pid = session_find_process(options->pid);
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
