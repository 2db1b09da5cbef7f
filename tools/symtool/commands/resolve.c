/* symtool resolve: names the addresses in a text, line by line as it comes. */
#include "cli/messages.h"
#include "cli/paths.h"
#include "formats/read/raw_dump.h"
#include "formats/text/scan.h"
#include "resolve/forms.h"
#include "resolve/transcript.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <unistd.h>

#define LINES_PER_LOOK_AT_CLOCK 4096

struct resolver {
    struct locator locator;
    struct answers answers;
    struct transcript transcript;
    struct import import;
    void *raw_dump; /* the reader's state, once this file has proved to be one */
    bool had_raw_dump;
    unsigned first_lines;  /* of this file that were compared with the kinds of recording */
    const char *recording; /* the kind that its first line is of, or NULL */
    int error;             /* of answering while the input paused */
    uint64_t progress_at_ns;
};

static bool on_pause(void *user)
{
    struct resolver *resolver = user;
    if (!resolver->error)
        resolver->error = transcript_pause(&resolver->transcript);
    answers_flush(&resolver->answers);
    return !resolver->error && transcript_holds_lines(&resolver->transcript);
}

/* Not for a pipe, which has no end to approach, nor where the answers themselves show. */
static void show_progress(struct resolver *resolver, const struct lines *lines)
{
    uint64_t now_ns = sym_now_ns();
    if (now_ns < resolver->progress_at_ns || resolver->answers.terminal)
        return;
    resolver->progress_at_ns = now_ns + SYM_SECOND_NS / 4;
    int percent = source_percent(lines_source(lines));
    if (percent >= 0)
        message_progress("reading %s: %d%%", lines_name(lines), percent);
}

static int explain(const struct resolver *resolver, int error)
{
    if (!error)
        return STATUS_OK;
    return error == SYM_ENOMEM
               ? message_out_of_memory()
               : message_error("cannot resolve %s: %s", resolver->transcript.queue.file,
                               sym_strerror(error));
}

static int open_raw_dump(struct resolver *resolver)
{
    resolver->import = (struct import){.context = resolver->locator.context,
                                       .profile = answers_profile(&resolver->answers),
                                       .symbols = resolver->locator.symbols,
                                       .perf_map = resolver->locator.options->perf_map,
                                       .name = resolver->transcript.queue.file};
    resolver->raw_dump = resolver->import.profile ? raw_dump_reader.open(&resolver->import) : NULL;
    resolver->had_raw_dump = true;
    return explain(resolver,
                   resolver->raw_dump ? transcript_end(&resolver->transcript) : SYM_ENOMEM);
}

static int take_event(struct resolver *resolver, const struct line *line)
{
    struct transcript *transcript = &resolver->transcript;
    enum line_result result = raw_dump_reader.take(resolver->raw_dump, line);
    if (result == LINE_FAILED)
        return STATUS_FAILED;
    if (result == LINE_SKIPPED) {
        count_lines(&transcript->unknown, 1, transcript->queue.file, line->number);
        return explain(resolver, queue_add_line(&transcript->queue, line));
    }
    if (resolver->answers.profile && resolver->import.error)
        resolver->answers.failed = true;
    return resolver->answers.failed ? STATUS_OK : explain(resolver, resolver->import.error);
}

static int refuse_recording(const char *name, const char *kind)
{
    return message_error("%s is %s, not a log; give it to 'symtool report'", name, kind);
}

/* One line of a log may look like a recording's, so the next must bear it out. */
static int check_for_recording(struct resolver *resolver, const struct line *line)
{
    const char *name = resolver->transcript.queue.file, *text = line->text;
    if (line->number == 1 && !*text &&
        import_claims_head((const uint8_t *)line->bytes, line->length))
        return refuse_recording(name, "a recording");
    if (resolver->first_lines > 1 || !*text || matches(text, "# ") || matches(text, "#$"))
        return STATUS_OK;
    struct reference frame;
    if (!resolver->first_lines++)
        resolver->recording =
            forms_parse(text, &frame) && frame.evidence == EVIDENCE_SURE && !strchr(text, ';')
                ? NULL
                : import_kind_of_line(text);
    else if (resolver->recording &&
             (matches(text, "\t~%h ") || import_kind_of_line(text) == resolver->recording))
        return refuse_recording(name, resolver->recording);
    return STATUS_OK;
}

static int take_line(struct resolver *resolver, const struct line *line)
{
    int status = explain(resolver, resolver->error);
    if (!status && !resolver->raw_dump && raw_dump_reader.claims(line->text))
        status = open_raw_dump(resolver);
    if (!status && !resolver->raw_dump)
        status = check_for_recording(resolver, line);
    if (status)
        return status;
    return resolver->raw_dump ? take_event(resolver, line)
                              : explain(resolver, transcript_take(&resolver->transcript, line));
}

static int resolve_lines(struct resolver *resolver, struct lines *lines)
{
    int status = STATUS_OK, more = 1;
    struct line line;
    resolver->progress_at_ns = sym_now_ns() + SYM_SECOND_NS;
    while (!status && !resolver->answers.failed && (more = lines_next(lines, &line)) > 0) {
        status = take_line(resolver, &line);
        if (line.number % LINES_PER_LOOK_AT_CLOCK == 0)
            show_progress(resolver, lines);
    }
    message_progress_end();
    if (!status)
        status = explain(resolver, resolver->error ?: transcript_end(&resolver->transcript));
    if (resolver->raw_dump)
        raw_dump_reader.close(resolver->raw_dump, !status);
    resolver->raw_dump = NULL;
    return more < 0 ? STATUS_FAILED : status;
}

static int resolve_file(struct resolver *resolver, const char *path)
{
    struct source *source =
        source_open(path, (struct source_idle){.user = resolver, .still = on_pause});
    uint8_t head[256];
    /* A pipe may not have that much yet. */
    ssize_t length =
        source && source_percent(source) >= 0 ? source_peek(source, head, sizeof head) : 0;
    if (length < 0 || (length && import_claims_head(head, (size_t)length))) {
        int status =
            length < 0 ? STATUS_FAILED : refuse_recording(source_name(source), "a recording");
        source_close(source);
        return status;
    }
    struct lines *lines = lines_from(source);
    if (!lines)
        return STATUS_FAILED;
    struct queue *queue = &resolver->transcript.queue;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(sym_base_name(path) - path), path);
    queue->file = lines_name(lines);
    resolver->first_lines = 0;
    queue->naming.placer.folder = *folder ? folder : NULL;
    answers_end_line(&resolver->answers);
    int status = resolve_lines(resolver, lines);
    queue->naming.placer.folder = NULL;
    lines_close(lines);
    return status;
}

static int judge_input(struct resolver *resolver)
{
    const struct transcript *transcript = &resolver->transcript;
    const struct line_count *unplaced = &transcript->queue.unplaced,
                            *unknown = &transcript->unknown;
    uint64_t answered = transcript->queue.answered.count;
    bool only_addresses = answered <= transcript->addresses;
    if (resolver->had_raw_dump)
        answered += profile_tables(resolver->import.profile)->samples;
    if (unplaced->count) {
        char message[PATH_MAX + 256];
        snprintf(message, sizeof message,
                 "nothing says what the address on line %" PRIu64 " of %s belongs to; give %s",
                 unplaced->first, unplaced->file,
                 transcript->addresses ? "-e ELF, -p PID or --maps FILE"
                                       : "-p PID or --maps FILE, or add the output of gdb's 'info "
                                         "proc mappings' to the text");
        if (only_addresses)
            return message_error("%s", message);
        message_warning("%s", message);
    }
    if (!answered && resolver->had_raw_dump)
        return message_error(
            "the raw dump holds no samples; have the sampler write \"sample\" events");
    if (!answered && resolver->recording)
        return refuse_recording(transcript->queue.file, resolver->recording);
    if (!answered)
        return message_error(
            "no address was recognised in the input; give a backtrace, with -e ELF "
            "if it names no files, or give a recording to 'symtool report'");
    /* Text shows these lines, and a log is full of them. Of a list of addresses, the stacks would
     * silently be fewer than the lines. */
    if (unknown->count && only_addresses && !resolver->answers.annotating)
        message_warning("skipped %" PRIu64 " line%s with no address, from line %" PRIu64 " of %s",
                        unknown->count, unknown->count == 1 ? "" : "s", unknown->first,
                        unknown->file);
    return STATUS_OK;
}

static int resolve_files(struct resolver *resolver, char **paths)
{
    if (!*paths && isatty(STDIN_FILENO))
        message_info("reading from the terminal; paste a backtrace, and end with Ctrl-D");
    int status = *paths ? STATUS_OK : resolve_file(resolver, "-");
    for (; *paths && !status && !resolver->answers.failed; paths++)
        status = resolve_file(resolver, *paths);
    answers_flush(&resolver->answers);
    return status || resolver->answers.failed ? status : judge_input(resolver);
}

static int resolve_into(struct resolver *resolver, const struct output_options *output,
                        char **paths)
{
    struct queue *queue = &resolver->transcript.queue;
    queue->answers = &resolver->answers;
    queue->naming.placer.locator = &resolver->locator;
    if (sym_stack_create(&queue->naming.placer.stack))
        return message_out_of_memory();
    transcript_init(&resolver->transcript);
    int status = answers_open(&resolver->answers, resolver->locator.context, output);
    if (!status)
        status = resolve_files(resolver, paths);
    status = answers_close(&resolver->answers, status);
    markup_clear(&resolver->transcript.markup);
    sym_stack_destroy(queue->naming.placer.stack);
    queue_free(queue);
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct locator_options target = {0};
    struct output_options output = {0};
    struct symbol_options symbol_options = {0};
    char **paths = options_parse(command, argc, argv,
                                 (struct option_group[]){{locator_option_specs, &target},
                                                         {output_option_specs, &output},
                                                         {view_option_specs, &output},
                                                         {symbol_option_specs, &symbol_options},
                                                         {0}});
    if (!output_format(&output) ||
        would_overwrite_any(command, output.path, (const char *const *)paths) ||
        would_overwrite(command, output.path, target.elf) ||
        would_overwrite(command, output.path, target.maps) ||
        would_overwrite(command, output.path, target.perf_map))
        return STATUS_USAGE;
    struct symbols symbols;
    int status = symbols_open(&symbols, &symbol_options);
    if (status)
        return status;
    struct resolver resolver = {0};
    status = locator_open(&resolver.locator, symbols.context, &target, &symbol_options);
    if (!status)
        status = resolve_into(&resolver, &output, paths);
    locator_close(&resolver.locator);
    symbols_close(&symbols);
    return status;
}

const struct command resolve_command = {
    .name = "resolve",
    .summary = "Name the addresses in a crash log or backtrace: function, file and line",
    .usage = "[FILE...] [-e ELF | -p PID | --maps FILE] [OPTION...]",
    .details =
        "Reads the files, or standard input, and finds frames among any other lines, whatever\n"
        "printed them: addresses, modules and symbols with offsets, and files with lines.\n"
        "It also reads lists of hexadecimal addresses, symbolizer markup and raw dumps.\n\n"
        "Examples:\n"
        "  echo 0x4011d6 | symtool resolve -e ./app\n"
        "  tail -f app.log | symtool resolve --sysroot image/\n"
        "  dmesg | symtool resolve --vmlinux vmlinux -f json\n",
    .run = run,
};
