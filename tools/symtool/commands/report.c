/* symtool report: reads recordings of any kind into one profile. */
#include "cli/messages.h"
#include "cli/paths.h"
#include "formats/perf/here.h"
#include "formats/read/reader.h"
#include "formats/write/format.h"
#include "formats/write/output.h"
#include "profile/filter.h"
#include "spans/stage.h"

#include <libsym/kit/text.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_WARNINGS 8

static void carry_on(int signal_number)
{
    (void)signal_number;
}

/* Ctrl-C is how `perf record -o - | symtool report -` ends, and it reaches both programs. The first
 * one is the writer's, which then closes the pipe. */
static void outlast_the_writer(void)
{
    struct stat input;
    struct sigaction action = {.sa_handler = carry_on, .sa_flags = SA_RESTART | SA_RESETHAND}, old;
    if (!fstat(STDIN_FILENO, &input) && S_ISFIFO(input.st_mode) && !sigaction(SIGINT, NULL, &old) &&
        old.sa_handler != SIG_IGN)
        sigaction(SIGINT, &action, NULL);
}

static int read_inputs(struct import import, char **paths, struct filter *filter)
{
    int status = STATUS_OK;
    for (; *paths && !status; paths++) {
        struct import one = import;
        if (!strcmp(*paths, "-"))
            outlast_the_writer();
        status = import_recording(&one, *paths);
        if (one.error == SYM_ENOMEM && !status)
            return message_out_of_memory();
        if (one.error)
            return status;
        if (!status)
            status = filter_end_input(filter, one.name, one.coverage);
    }
    return status ? status : filter_judge(filter);
}

/* The summary speaks only of the commonest reason for a missing name. */
static void warn_of_other_builds(const struct tables *tables)
{
    const char *named[MOST_WARNINGS];
    size_t count = 0;
    for (uint32_t id = 0; id < tables->frames.entries.count && count < MOST_WARNINGS; id++) {
        const struct sym_frame *frame = tables_frame(tables, id);
        bool is_new = frame->reason == SYM_REASON_BUILD_ID_MISMATCH && frame->module;
        for (size_t i = 0; is_new && i < count; i++)
            is_new = named[i] != frame->module;
        if (!is_new)
            continue;
        named[count++] = frame->module;
        message_warning("%s is another build than the recorded one%s%s, and gives no names; supply "
                        "that with --sysroot or --debug-dir",
                        frame->module, frame->build_id ? ", " : "",
                        frame->build_id ? frame->build_id : "");
    }
}

static int report(char **paths, const struct output_options *output, struct filter *filter,
                  const struct stage_options *spans, const struct symbol_options *symbol_options)
{
    struct symbols symbols;
    int status = symbols_open(&symbols, symbol_options);
    if (status)
        return status;
    struct profile_options options = {
        .kind = PROFILE_RECORDED,
        .filter = filter_admits,
        .span_filter = filter_admits_span,
        .filter_user = filter,
        .why_empty = "the input holds none; record for longer, or at a higher frequency",
    };
    struct stage *stage;
    struct profile *profile = NULL;
    status = stage_create(spans, &options, symbols.context, &stage);
    if (!status)
        status = output_create_profile(output, &options, symbols.context, &profile);
    struct import import = {symbols.context, stage_entrance(stage, profile), symbol_options};
    status = status ? status : read_inputs(import, paths, filter);
    status = status ? status : stage_deliver(stage, profile);
    stage_destroy(stage);
    if (!status) {
        profile_set_coverage(profile, filter_coverage(filter));
        warn_of_other_builds(profile_tables(profile));
    }
    /* A format that takes each sample as it comes keeps its event with it. */
    if (!status && !output_format(output)->add)
        status = filter_keep_one_event(filter, profile);
    if (status)
        profile_discard(profile);
    else
        status = profile_finish(profile);
    symbols_close(&symbols);
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct filter_options filter_options = {0};
    struct stage_options spans = {0};
    struct output_options output = {0};
    struct symbol_options symbol_options = {0};
    char **paths = options_parse(command, argc, argv,
                                 (struct option_group[]){{filter_option_specs, &filter_options},
                                                         {stage_option_specs, &spans},
                                                         {output_option_specs, &output},
                                                         {view_option_specs, &output},
                                                         {symbol_option_specs, &symbol_options},
                                                         {0}});
    if (!*paths)
        return message_usage(command, "name a recording, or - for standard input");
    if (!output_format(&output))
        return STATUS_USAGE;
    if (would_overwrite_any(command, output.path, (const char *const *)paths) ||
        would_overwrite_any(command, output.path, spans.files.items))
        return STATUS_USAGE;
    char title[256];
    struct sym_text names = sym_text_in(title, sizeof title);
    for (char **path = paths; *path; path++)
        sym_text_printf(&names, "%s%s", path > paths ? ", " : "", sym_base_name(*path));
    output.title = strcmp(title, "-") != 0 ? title : NULL;

    char cache[PATH_MAX];
    struct option_strings *debug_dirs = &symbol_options.debug_dirs;
    if (debug_dirs->count < OPTION_MAX_REPEATS && here_find_build_id_cache(cache))
        debug_dirs->items[debug_dirs->count++] = cache;

    struct filter *filter;
    int status = filter_create(&filter_options, &filter);
    if (!status)
        status = report(paths, &output, filter, &spans, &symbol_options);
    filter_destroy(filter);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "Turn recordings into a flame graph, a table or another format",
    .usage = "FILE... [OPTION...]",
    .details =
        "Reads .symrec, perf.data (simpleperf's too), perf script's output, folded stacks,\n"
        "pprof, OTLP, raw dumps and symtool's JSON Lines, and the profiles of speedscope, V8,\n"
        "bcc, jemalloc and gperftools. It tells them apart by content.\n"
        "Several files merge into one profile, and - is standard input.\n\n"
        "Examples:\n"
        "  symtool report perf.data -o profile.svg\n"
        "  perf record -g -o - -- ./app | symtool report - -f folded\n"
        "  symtool report a.data b.data --process java --from 10 --to 20\n",
    .run = run,
};
