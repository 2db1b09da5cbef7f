#include "formats/write/output.h"

#include "cli/messages.h"
#include "formats/write/destination.h"
#include "formats/write/languages.h"
#include "profile/sink.h"

#include <errno.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <unistd.h>

#define MOST_TABLE_BYTES (4U << 20) /* while a format takes samples as they come */
#define FIELD(name) offsetof(struct output_options, name)

const struct option_spec output_option_specs[] = {
    {'o', "output", "FILE", OPTION_STRING, FIELD(path),
     "write to FILE, whose name tells the format"},
    {'f', "format", "FORMAT", OPTION_STRING, FIELD(format),
     "html, svg, table, text, json, folded, pprof, otlp, speedscope or symrec"},
    {0},
};

const struct option_spec view_option_specs[] = {
    {0, "show-internal", NULL, OPTION_FLAG, FIELD(show_internal),
     "show the runtimes' own frames, which views fold"},
    {0, "language", "NAME", OPTION_STRINGS, FIELD(languages),
     "show only this language's frames, or `managed` ones; may be repeated"},
    {0, "by", GROUPING_NAMES, OPTION_CHOICE, FIELD(grouping), "what a table has a row for"},
    {0, "source", NULL, OPTION_FLAG, FIELD(embeds_source),
     "put the source code around sampled lines into the page"},
    {0, "source-dir", "DIR", OPTION_STRINGS, FIELD(source_dirs),
     "the same, looking for it here first; may be repeated"},
    {0},
};

static bool wants_source(const struct output_options *options)
{
    return options->embeds_source || options->source_dirs.count;
}

void output_set_view(const struct output_options *options, struct view *view)
{
    view->show_internal = options->show_internal;
    view->languages = options->languages.count ? &options->languages : NULL;
    view->grouping = (enum grouping)options->grouping;
    view->source_dirs = wants_source(options) ? &options->source_dirs : NULL;
}

bool output_misfits(const struct output_options *options, const struct format *format)
{
    if (options->grouping && !format->has_table)
        return message_error("--by groups a table, and %s has none; give -f table or -f html",
                             format->name);
    if (wants_source(options) && format != &html_format)
        return message_error("only the page holds source code; give -o FILE.html");
    if (options->languages.count && format == &symrec_format)
        return message_error("a recording keeps every frame; give --language when you report it");
    return false;
}

/* A format being written to a destination. */
struct rendering {
    const struct format *format;
    struct destination destination;
    struct view view;
};

struct output {
    struct sink sink;
    struct rendering rendering;
    const char *path;
    bool deferred;      /* the file is made only at the end */
    bool has_forgotten; /* so the tables hold only the latest totals */
};

static const char *path_of(const struct output_options *options)
{
    return options->path || options->format ? options->path : options->default_path;
}

bool output_is_stdout(const struct output_options *options)
{
    return destination_is_stdout(path_of(options));
}

const struct format *output_format(const struct output_options *options)
{
    const char *path = path_of(options);
    bool says_nothing =
        path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/null"));
    path = says_nothing ? NULL : path;
    const struct format *format = options->grouping && !options->format && !path
                                      ? &table_format
                                      : format_choose(options->format, path);
    return format && !output_misfits(options, format) ? format : NULL;
}

/* Readies the view, once the destination is open. */
static bool start(struct rendering *rendering)
{
    rendering->view.out = &rendering->destination.out;
    rendering->view.color = destination_wants_color(&rendering->destination);
    rendering->view.state = calloc(1, rendering->format->state_size + 1);
    if (!rendering->view.state)
        rendering->destination.out.error = ENOMEM;
    return rendering->view.state;
}

static void stop(struct rendering *rendering, bool keep_file)
{
    if (rendering->view.state && rendering->format->free_state)
        rendering->format->free_state(rendering->view.state);
    free(rendering->view.state);
    rendering->view.state = NULL;
    destination_close(&rendering->destination, keep_file);
}

static bool add_entry(struct rendering *rendering, const struct entry *entry)
{
    struct writer *out = &rendering->destination.out;
    if (!out->error && !rendering->format->add(&rendering->view, entry))
        out->error = ENOMEM;
    return writer_flush_if_full(out);
}

static bool run_hook(struct rendering *rendering, bool (*hook)(struct view *))
{
    struct writer *out = &rendering->destination.out;
    if (hook && !out->error && !hook(&rendering->view))
        out->error = ENOMEM;
    return !out->error;
}

static bool complete(struct rendering *rendering)
{
    return run_hook(rendering, rendering->format->flush) &&
           run_hook(rendering, rendering->format->finish) &&
           destination_commit(&rendering->destination);
}

/* Writes the totals to a new file in `directory`, and says where in `outcome`. */
static bool rescue_to(const struct format *format, const struct view *view, const char *directory,
                      struct sym_text *outcome)
{
    struct rendering copy = {.format = format, .view = *view};
    copy.view.state = NULL;
    bool saved =
        destination_open_temporary(&copy.destination, directory, format->suffix) && start(&copy);
    for (size_t i = 0; saved && format->add && i < view->tables->totals.count; i++)
        saved = add_entry(&copy, &view->tables->totals.items[i]);
    saved = saved && complete(&copy);
    if (saved)
        sym_text_printf(outcome, "the profile is kept in %s", copy.destination.created);
    stop(&copy, saved);
    return saved;
}

static void rescue(const struct rendering *failed, struct sym_text *outcome)
{
    const char *directories[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    const struct format *formats[] = {failed->format, &folded_format}; /* the smallest last */
    for (size_t i = 0; i < SYM_COUNT(formats); i++)
        for (size_t j = 0; j < SYM_COUNT(directories); j++)
            if (directories[j] && *directories[j] &&
                rescue_to(formats[i], &failed->view, directories[j], outcome))
                return;
}

static int keep_what_was_recorded(struct output *output)
{
    struct rendering *rendering = &output->rendering;
    int error = rendering->destination.out.error;
    char buffer[3 * PATH_MAX];
    struct sym_text outcome = sym_text_in(buffer, sizeof buffer);
    const char *part = rendering->format->add ? destination_salvage(&rendering->destination) : NULL;
    if (!part)
        stop(rendering, false); /* first, to free its space */
    if (error != EPIPE && !rendering->view.snapshot && !output->has_forgotten)
        rescue(rendering, &outcome);
    if (part)
        sym_text_printf(&outcome, "%sthe first samples are in %s", outcome.length ? ", and " : "",
                        part);
    stop(rendering, true);
    return destination_fail(output->path, error, outcome.length ? buffer : NULL);
}

/* If symtool is killed, the old file should not be taken for this recording. */
static void sink_start(struct sink *sink)
{
    const struct output *output = (struct output *)sink;
    const struct destination *destination = &output->rendering.destination;
    if (output->rendering.format == &symrec_format && destination->replaces)
        message_info("recording to %s, which replaces %s at the end", destination->created,
                     output->path);
}

static bool sink_add(struct sink *sink, const struct tables *tables, const struct entry *entry)
{
    struct rendering *rendering = &((struct output *)sink)->rendering;
    rendering->view.tables = tables;
    return add_entry(rendering, entry);
}

static bool sink_flush(struct sink *sink, const struct tables *tables)
{
    struct rendering *rendering = &((struct output *)sink)->rendering;
    rendering->view.tables = tables;
    return run_hook(rendering, rendering->format->flush) &&
           writer_flush(&rendering->destination.out);
}

static bool sink_forgets(struct sink *sink, const struct tables *tables)
{
    struct output *output = (struct output *)sink;
    bool forgets = tables_bytes(tables) > MOST_TABLE_BYTES &&
                   run_hook(&output->rendering, output->rendering.format->forget);
    output->has_forgotten |= forgets;
    return forgets;
}

static bool open_file(struct output *output)
{
    return destination_open(&output->rendering.destination, output->path) &&
           start(&output->rendering);
}

static void announce(const struct output *output)
{
    if (output->rendering.format == &symrec_format)
        message_info("wrote %s; to see it, run: symtool report %s -o profile.html", output->path,
                     output->path);
    else
        message_info("wrote %s", output->path);
}

static int sink_finish(struct sink *sink, const struct tables *tables)
{
    struct output *output = (struct output *)sink;
    struct rendering *rendering = &output->rendering;
    rendering->view.tables = tables;
    if (!output->has_forgotten)
        view_warn_of_absent_languages(&rendering->view);
    int status = STATUS_OK;
    if ((output->deferred && !open_file(output)) || !complete(rendering))
        status = keep_what_was_recorded(output);
    else if (rendering->destination.created && !rendering->view.snapshot)
        announce(output);
    stop(rendering, true);
    free(output);
    return status;
}

static void sink_discard(struct sink *sink)
{
    stop(&((struct output *)sink)->rendering, false);
    free(sink);
}

int output_create_profile(const struct output_options *options,
                          const struct profile_options *profile_options, sym_context *context,
                          struct profile **profile)
{
    *profile = NULL;
    const struct format *format = output_format(options);
    if (!format)
        return STATUS_USAGE;
    struct output *output = malloc(sizeof *output);
    if (!output)
        return message_out_of_memory();
    *output = (struct output){
        .sink = {.wants_timeline = format->wants_timeline,
                 .start = sink_start,
                 .add = format->add ? sink_add : NULL,
                 .flush = format->add ? sink_flush : NULL,
                 .forgets = format->forget ? sink_forgets : NULL,
                 .finish = sink_finish,
                 .discard = sink_discard},
        .rendering = {.format = format,
                      .view = {.title = options->title,
                               .snapshot = profile_options->kind == PROFILE_SNAPSHOT}},
        .path = path_of(options),
    };
    output_set_view(options, &output->rendering.view);
    if (!open_file(output)) {
        int status = destination_fail(output->path, output->rendering.destination.out.error, NULL);
        sink_discard(&output->sink);
        return status;
    }
    const struct destination *destination = &output->rendering.destination;
    if (format->is_binary && isatty(destination->out.fd)) {
        message_error("%s is not text, so it is not written to a terminal; give -o FILE%s",
                      format->name, format->suffix);
        sink_discard(&output->sink);
        return STATUS_USAGE;
    }
    /* The file can be made. If symtool is killed, an empty one should not be left. */
    output->deferred = !format->add && destination->created;
    if (output->deferred)
        stop(&output->rendering, false);
    *profile = profile_create(context, profile_options, &output->sink);
    return *profile ? STATUS_OK : message_out_of_memory();
}
