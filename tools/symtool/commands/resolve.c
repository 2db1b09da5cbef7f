/* symtool resolve: names the addresses in a text, line by line as it comes. */
#include "cli/messages.h"
#include "cli/symbols.h"
#include "inputs/lines.h"
#include "inputs/locator.h"
#include "outputs/destination.h"
#include "outputs/format.h"
#include "outputs/json.h"
#include "outputs/output.h"
#include "outputs/text.h"

#include <inttypes.h>
#include <unistd.h>

/* Lines of one sort, and where the first was. */
struct line_count {
    uint64_t count, first;
    const char *file;
};

struct resolver {
    struct locator locator;
    sym_stack *stack;
    struct sample sample;
    /* Text and JSON go straight to `destination`. The formats that add stacks up need a profile. */
    struct profile *profile;
    struct destination destination;
    bool annotating; /* the output is the input, with names: the text format */
    bool color, terminal;
    bool mid_line; /* the last file did not end its last line */
    bool output_failed;
    struct line_count resolved, unplaced, unknown;
};

static void count_line(struct line_count *count, const struct lines *lines, const struct line *line)
{
    if (!count->count++) {
        count->first = line->number;
        count->file = lines_name(lines);
    }
}

static void flush(void *user)
{
    struct resolver *resolver = user;
    if (resolver->profile ? profile_flush(resolver->profile) != 0
                          : !writer_flush(&resolver->destination.out))
        resolver->output_failed = true;
}

/* A log is a target's text too, so a terminal gets it escaped. */
static void pass_through(struct resolver *resolver, const struct line *line)
{
    struct writer *out = &resolver->destination.out;
    if (!resolver->terminal) {
        write_bytes(out, line->bytes, line->length);
        char last = line->bytes[line->length - 1];
        resolver->mid_line = last != '\n' && last != '\r';
        return;
    }
    write_escaped(out, line->text, ESCAPE_TABBED);
    write_char(out, '\n');
}

static void annotate(struct resolver *resolver, const struct reference *reference)
{
    struct writer *out = &resolver->destination.out;
    size_t start = out->length;
    write_hex(out, reference->value);
    size_t width = out->length - start;
    for (size_t i = 0; i < sym_stack_frame_count(resolver->stack); i++) {
        write_bytes(out, "                   ", i ? width + 1 : 1);
        text_write_frame(out, sym_stack_frame(resolver->stack, i), resolver->color);
        write_char(out, '\n');
    }
}

static int resolve_reference(struct resolver *resolver, const struct reference *reference)
{
    int error = locator_find(&resolver->locator, reference, resolver->stack);
    if (error)
        return error;
    size_t count;
    const struct sym_location *locations = sym_stack_locations(resolver->stack, &count);
    if (resolver->profile) {
        if (profile_add(resolver->profile, &resolver->sample, locations, count))
            resolver->output_failed = true;
        return 0;
    }
    error = sym_resolve(resolver->locator.context, locations, count, resolver->stack);
    if (error)
        return error;
    if (resolver->annotating)
        annotate(resolver, reference);
    else
        json_write_stack(&resolver->destination.out, &resolver->sample, resolver->stack);
    return 0;
}

static int resolve_line(struct resolver *resolver, const struct lines *lines,
                        const struct line *line)
{
    struct reference reference;
    bool known = forms_parse(line->text, &reference);
    int error = known ? resolve_reference(resolver, &reference) : SYM_ENOENT;
    if (error && error != SYM_ENOENT)
        return message_error("cannot resolve line %" PRIu64 " of %s: %s", line->number,
                             lines_name(lines), sym_strerror(error));
    if (known || *line->text)
        count_line(!known  ? &resolver->unknown
                   : error ? &resolver->unplaced
                           : &resolver->resolved,
                   lines, line);
    if (error && resolver->annotating)
        pass_through(resolver, line);
    if (!writer_flush_if_full(&resolver->destination.out))
        resolver->output_failed = true;
    return STATUS_OK;
}

static int resolve_file(struct resolver *resolver, const char *path)
{
    struct lines *lines = lines_open(path, (struct source_idle){flush, resolver});
    if (!lines)
        return STATUS_FAILED;
    if (resolver->mid_line)
        write_char(&resolver->destination.out, '\n');
    resolver->mid_line = false;
    int status = STATUS_OK, more = 1;
    struct line line;
    while (!status && !resolver->output_failed && (more = lines_next(lines, &line)) > 0)
        status = resolve_line(resolver, lines, &line);
    lines_close(lines);
    return more < 0 ? STATUS_FAILED : status;
}

static int judge_input(const struct resolver *resolver)
{
    const struct line_count *unplaced = &resolver->unplaced, *unknown = &resolver->unknown;
    if (unplaced->count)
        return message_error("nothing says what the address on line %" PRIu64
                             " of %s belongs to; give -e ELF, -p PID or --maps FILE",
                             unplaced->first, unplaced->file);
    if (!resolver->resolved.count)
        return message_error("no address was recognised in the input; give one hexadecimal address "
                             "on each line, such as 0x4011d6");
    /* Text shows these lines. Elsewhere, stacks would silently be fewer than lines. */
    if (unknown->count && !resolver->annotating)
        message_warning("skipped %" PRIu64 " line%s with no address, from line %" PRIu64 " of %s",
                        unknown->count, unknown->count == 1 ? "" : "s", unknown->first,
                        unknown->file);
    return STATUS_OK;
}

static int open_output(struct resolver *resolver, const struct output_options *options)
{
    static const struct profile_options snapshot = {.kind = PROFILE_SNAPSHOT};
    const struct format *format = output_format(options);
    resolver->annotating = format == &text_format;
    if (!resolver->annotating && format != &json_format)
        return output_create_profile(options, &snapshot, resolver->locator.context,
                                     &resolver->profile);
    if (!destination_open(&resolver->destination, options->path))
        return destination_fail(options->path, resolver->destination.out.error, NULL);
    resolver->terminal = isatty(resolver->destination.out.fd);
    resolver->color = destination_wants_color(&resolver->destination);
    return STATUS_OK;
}

/* After a failure, a pipe or terminal still gets what was resolved, and a file is left as it was.
 */
static int close_output(struct resolver *resolver, const char *path, int status)
{
    if (resolver->profile) {
        if (!status)
            return profile_finish(resolver->profile);
        profile_discard(resolver->profile);
    } else if (!status && !destination_commit(&resolver->destination)) {
        status = destination_fail(path, resolver->destination.out.error, NULL);
    }
    destination_close(&resolver->destination, !status);
    return status;
}

static int resolve_files(struct resolver *resolver, char **paths)
{
    if (!*paths && isatty(STDIN_FILENO))
        message_info("reading addresses from the terminal; end with Ctrl-D");
    int status = *paths ? STATUS_OK : resolve_file(resolver, "-");
    for (; *paths && !status && !resolver->output_failed; paths++)
        status = resolve_file(resolver, *paths);
    flush(resolver);
    return status || resolver->output_failed ? status : judge_input(resolver);
}

static int run(const struct command *command, int argc, char **argv)
{
    struct locator_options target = {0};
    struct output_options output = {0};
    struct symbol_options symbol_options = {0};
    char **paths = options_parse(command, argc, argv,
                                 (struct option_group[]){{locator_option_specs, &target},
                                                         {output_option_specs, &output},
                                                         {symbol_option_specs, &symbol_options},
                                                         {0}});
    if (!output_format(&output))
        return STATUS_USAGE;
    struct symbols symbols;
    int status = symbols_open(&symbols, &symbol_options);
    if (status)
        return status;
    struct resolver resolver = {.sample.origin.pid = target.pid, .destination.out.fd = -1};
    status = locator_open(&resolver.locator, symbols.context, &target, symbol_options.sysroot);
    if (!status && sym_stack_create(&resolver.stack))
        status = message_out_of_memory();
    if (!status)
        status = open_output(&resolver, &output);
    if (!status)
        status = resolve_files(&resolver, paths);
    status = close_output(&resolver, output.path, status);
    if (resolver.stack)
        sym_stack_destroy(resolver.stack);
    locator_close(&resolver.locator);
    symbols_close(&symbols);
    return status;
}

const struct command resolve_command = {
    .name = "resolve",
    .summary = "Name addresses: function, file, line and inlined calls",
    .usage = "[FILE...] [-e ELF | -p PID | --maps FILE] [OPTION...]",
    .details = "Reads one hexadecimal address a line, from the files or from standard input.\n"
               "Kernel addresses need no option.\n\n"
               "Examples:\n"
               "  echo 0x4011d6 | symtool resolve -e ./app\n"
               "  symtool resolve -p 4242 -f json addresses.txt\n",
    .run = run,
};
