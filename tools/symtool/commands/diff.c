/* symtool diff: what changed between two recordings. */
#include "formats/write/diff.h"

#include "cli/messages.h"
#include "cli/paths.h"
#include "formats/read/reader.h"
#include "formats/write/comparison.h"
#include "formats/write/destination.h"
#include "formats/write/languages.h"
#include "formats/write/output.h"
#include "profile/filter.h"
#include "profile/sink.h"
#include "profile/summary.h"
#include "spans/stage.h"

#include <errno.h>
#include <libsym/kit/text.h>

struct settings {
    struct output_options output;
    struct filter_options filter;
    struct stage_options spans;
    struct symbol_options symbols;
    int basis; /* enum basis, or -1 for the rate where there is one */
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec diff_option_specs[] = {
    {'o', "output", "FILE", OPTION_STRING, FIELD(output.path),
     "write to FILE, whose name tells the format"},
    {'f', "format", "FORMAT", OPTION_STRING, FIELD(output.format), "table, html, svg or json"},
    {0, "compare", BASIS_NAMES, OPTION_CHOICE, FIELD(basis),
     "time per second recorded (the default), time in all, or shares"},
    {0},
};

/* NULL if a comparison has no such format. */
static const struct format *choose_format(const struct output_options *output)
{
    const struct format *formats[] = {&diff_table_format, &html_format, &svg_format,
                                      &diff_json_format};
    if (output->format ? !strcmp(output->format, "text") : destination_is_stdout(output->path))
        return &diff_table_format;
    for (size_t i = 0; i < SYM_COUNT(formats); i++)
        if (output->format ? !strcmp(output->format, formats[i]->name)
                           : sym_ends_with(output->path, formats[i]->suffix))
            return formats[i];
    return NULL;
}

struct side {
    struct sink sink;
    struct filter *filter;
    struct stage *stage;
    struct profile *profile;
};

static int read_side(struct side *side, const char *path, const struct settings *settings,
                     sym_context *context)
{
    int status = filter_create(&settings->filter, &side->filter);
    if (status)
        return status;
    struct profile_options options = {.kind = PROFILE_RECORDED,
                                      .filter = filter_admits,
                                      .span_filter = filter_admits_span,
                                      .filter_user = side->filter};
    status = stage_create(&settings->spans, &options, context, &side->stage);
    if (status)
        return status;
    side->profile = profile_create(context, &options, &side->sink);
    if (!side->profile)
        return message_out_of_memory();
    struct import import = {context, stage_entrance(side->stage, side->profile),
                            &settings->symbols};
    status = import_recording(&import, path);
    if (!status && import.error)
        status = message_out_of_memory();
    status = status ? status : filter_end_input(side->filter, import.name, import.coverage);
    profile_set_coverage(side->profile, filter_coverage(side->filter));
    status = status ? status : filter_judge(side->filter);
    status = status ? status : stage_deliver(side->stage, side->profile);
    status = status ? status : filter_keep_one_event(side->filter, side->profile);
    if (!status && !profile_tables(side->profile)->samples)
        return message_error("%s holds no samples; record for longer", import.name);
    return status;
}

static void describe_side(const char *name, const struct tables *tables)
{
    char buffer[256];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    struct summary summary = summary_of(tables);
    summary_describe(&summary, &text);
    const char *event = tables_origin(tables, tables->totals.items[0].origin)->labels[LABEL_EVENT];
    message_info("%s: %s%s%s", name, event ? event : "", event ? ", " : "", buffer);
}

static int compare(char **paths, const struct settings *settings, struct tables *merged)
{
    struct symbols symbols;
    int status = symbols_open(&symbols, &settings->symbols);
    if (status)
        return status;
    struct side sides[2] = {0};
    for (size_t i = 0; i < 2 && !status; i++)
        status = read_side(&sides[i], paths[i], settings, symbols.context);
    if (!status && !diff_merge(merged, profile_tables(sides[0].profile),
                               profile_tables(sides[1].profile), true))
        status = message_out_of_memory();
    if (!status && !diff_sides_are_alike(merged))
        status = message_error("%s and %s do not measure the same thing; record both in one --mode",
                               paths[0], paths[1]);
    for (size_t i = 0; i < 2; i++) {
        if (!status)
            describe_side(i ? "after" : "before", profile_tables(sides[i].profile));
        profile_discard(sides[i].profile);
        stage_destroy(sides[i].stage);
        filter_destroy(sides[i].filter);
    }
    symbols_close(&symbols);
    return status;
}

static int check_basis(const struct view *view)
{
    struct comparison comparison = comparison_of(view);
    if (comparison.basis == view->basis)
        return STATUS_OK;
    if (!comparison.has_total)
        return message_error("the two inputs have no unit in common; give --compare share");
    return message_error("a rate needs to know what the samples stand for, and how long each input "
                         "was recorded; give --compare total or --compare share");
}

/* Closes the destination. */
static int render(const struct format *format, struct view view, struct destination *destination,
                  const char *path)
{
    view.out = &destination->out;
    view.color = destination_wants_color(destination);
    view.state = calloc(1, format->state_size + 1);
    if (!view.state || !format->finish(&view))
        destination->out.error = ENOMEM;
    if (view.state && format->free_state)
        format->free_state(view.state);
    free(view.state);
    bool written = !destination->out.error && destination_commit(destination);
    if (written && destination->created)
        message_info("wrote %s", path);
    int error = destination->out.error;
    destination_close(destination, written);
    return written ? STATUS_OK : destination_fail(path, error, NULL);
}

static int open_output(struct destination *destination, const char *path)
{
    if (destination_open(destination, path))
        return STATUS_OK;
    int status = destination_fail(path, destination->out.error, NULL);
    destination_close(destination, false);
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct settings settings = {.basis = -1};
    char **paths = options_parse(command, argc, argv,
                                 (struct option_group[]){{diff_option_specs, &settings},
                                                         {view_option_specs, &settings.output},
                                                         {filter_option_specs, &settings.filter},
                                                         {stage_option_specs, &settings.spans},
                                                         {symbol_option_specs, &settings.symbols},
                                                         {0}});
    const char *path = settings.output.path;
    const struct format *format = choose_format(&settings.output);
    if (!paths[0] || !paths[1] || paths[2])
        return message_usage(command, "name two recordings");
    if (!format)
        return message_usage(command, "a comparison is written as table (.txt), html (.html), svg "
                                      "(.svg) or json (.jsonl)");
    if (output_misfits(&settings.output, format))
        return STATUS_USAGE;
    if (settings.filter.events.count > 1)
        return message_usage(command, "a comparison is of one event; give --event once");
    if (would_overwrite_any(command, path, (const char *const *)paths) ||
        would_overwrite_any(command, path, settings.spans.files.items))
        return STATUS_USAGE;

    struct destination destination = {0};
    int status = open_output(&destination, path);
    if (status)
        return status;
    char title[512];
    snprintf(title, sizeof title, "%.250s \u2192 %.250s", sym_base_name(paths[0]),
             sym_base_name(paths[1]));
    struct tables merged = {0};
    struct view view = {
        .tables = &merged, .title = title, .basis = (enum basis)SYM_MAX(settings.basis, 0)};
    output_set_view(&settings.output, &view);
    status = compare(paths, &settings, &merged);
    if (!status && settings.basis >= 0)
        status = check_basis(&view);
    if (!status)
        view_warn_of_absent_languages(&view);
    if (status)
        destination_close(&destination, false);
    else
        status = render(format, view, &destination, path);
    if (!status && format != &diff_table_format && !destination_is_stdout(path)) {
        status = open_output(&destination, NULL);
        status = status ? status : render(&diff_table_format, view, &destination, NULL);
    }
    tables_free(&merged);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what each function saved or cost between two recordings",
    .usage = "BEFORE AFTER [OPTION...]",
    .details = "Reads whatever `symtool report` does, and prints the functions whose CPU time per\n"
               "second changed most. With -o it also writes a differential flame graph.\n\n"
               "Examples:\n"
               "  symtool diff old.symrec new.symrec\n"
               "  symtool diff old-job.symrec new-job.symrec --compare total\n"
               "  symtool diff old.symrec new.symrec --process java -o diff.html\n",
    .run = run,
};
