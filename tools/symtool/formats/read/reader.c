#include "formats/read/reader.h"

#include "cli/messages.h"
#include "formats/read/raw_dump.h"
#include "profile/tables.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>

#define HEAD_SIZE 256
#define MOST_KEPT_BYTES (4U << 20) /* of the lines that come before any is claimed */
#define PROGRESS_DELAY_NS (500 * SYM_MILLISECOND_NS)
#define PROGRESS_INTERVAL_NS (100 * SYM_MILLISECOND_NS)
#define SURELY_NOT_BLANK 4096 /* a line this long has no text if it is binary, or too long */
#define START_LINES 2000      /* which reach past the deepest stack that perf records */
#define STEPS_PER_LOOK 256
#define KNOWN_KINDS                                                                                \
    ".symrec, perf.data, perf script's output, folded stacks, pprof, OTLP, JSON Lines, "           \
    "speedscope, .cpuprofile, "                                                                    \
    "or a profile of bcc, jemalloc or gperftools"

extern const struct binary_reader symrec_reader, perf_data_reader, otlp_reader, pprof_reader;
extern const struct binary_reader gperftools_reader;
extern const struct line_reader json_lines_reader, otlp_json_reader, perf_script_reader,
    folded_reader;
extern const struct line_reader document_reader, heap_reader, bcc_reader, bare_script_reader;

/* In the order in which they are asked: the least particular last. */
static const struct binary_reader *const binary_readers[] = {
    &symrec_reader, &perf_data_reader, &gperftools_reader, &otlp_reader, &pprof_reader};
static const struct line_reader *const line_readers[] = {
    &raw_dump_reader, &json_lines_reader,  &otlp_json_reader,   &document_reader, &heap_reader,
    &bcc_reader,      &perf_script_reader, &bare_script_reader, &folded_reader};

struct text_import {
    struct import *import;
    const struct line_reader *reader;
    void *state;
    SYM_VECTOR(struct line) early;
    struct sym_arena early_text;
};

void import_show_progress(struct import *import)
{
    if (++import->steps % STEPS_PER_LOOK)
        return;
    uint64_t now_ns = sym_now_ns();
    if (now_ns < import->progress_at_ns)
        return;
    import->progress_at_ns = now_ns + PROGRESS_INTERVAL_NS;
    uint64_t samples = profile_tables(import->profile)->samples;
    int percent = import->percent ? import->percent : source_percent(import->source);
    if (percent < 0)
        message_progress("reading %s: %" PRIu64 " samples", import->name, samples);
    else
        message_progress("reading %s: %d%%, %" PRIu64 " samples", import->name, percent, samples);
}

void import_skip_line(struct import *import, uint64_t number)
{
    if (!import->skipped++ || number < import->first_skipped)
        import->first_skipped = number;
}

static bool is_piece(const struct line *line)
{
    return !*line->text && line->length > SURELY_NOT_BLANK;
}

static int give_line(struct text_import *text, const struct line *line)
{
    enum line_result result = text->reader->take(text->state, line);
    if (result == LINE_SKIPPED || (is_piece(line) && !text->reader->takes_pieces))
        import_skip_line(text->import, line->number);
    import_show_progress(text->import);
    return result == LINE_FAILED ? STATUS_FAILED : STATUS_OK;
}

static int keep_early_line(struct text_import *text, const struct line *line)
{
    if (text->early_text.bytes + text->early.count * sizeof *line > MOST_KEPT_BYTES) {
        import_skip_line(text->import, line->number);
        return STATUS_OK;
    }
    struct line copy = *line;
    copy.bytes = sym_arena_copy(&text->early_text, line->bytes, line->length);
    copy.text = sym_arena_string(&text->early_text, line->text);
    bool kept = copy.bytes && copy.text && sym_vector_push(&text->early, copy);
    return kept ? STATUS_OK : message_out_of_memory();
}

static int begin_reading(struct text_import *text, const struct line_reader *reader)
{
    text->reader = reader;
    if (!(text->state = reader->open(text->import)))
        return message_out_of_memory();
    int status = STATUS_OK;
    for (size_t i = 0; !status && !text->import->error && i < text->early.count; i++)
        status = give_line(text, &text->early.items[i]);
    return status;
}

static int choose_by_start(struct text_import *text)
{
    for (size_t i = 0; i < SYM_COUNT(line_readers); i++)
        if (line_readers[i]->claims_start &&
            line_readers[i]->claims_start(text->early.items, text->early.count))
            return begin_reading(text, line_readers[i]);
    return STATUS_OK;
}

static bool claims_line(const struct line_reader *reader, const struct line *line)
{
    if (!is_piece(line) || !reader->takes_pieces)
        return reader->claims && reader->claims(line->text);
    char head[SURELY_NOT_BLANK + 1];
    lines_clean(head, line->bytes, SURELY_NOT_BLANK);
    return reader->claims(head);
}

static int choose_reader(struct text_import *text, const struct line *line)
{
    for (size_t i = 0; i < SYM_COUNT(line_readers); i++)
        if (claims_line(line_readers[i], line))
            return begin_reading(text, line_readers[i]) ?: give_line(text, line);
    int status = keep_early_line(text, line);
    return !status && line->number == START_LINES ? choose_by_start(text) : status;
}

static int conclude_text(const struct text_import *text)
{
    const char *name = text->import->name;
    if (!text->reader)
        return message_error("nothing in %s was recognised; give " KNOWN_KINDS
                             ", or try 'symtool resolve' for a log",
                             name);
    if (text->import->skipped)
        message_warning("read %s as %s, and skipped %" PRIu64 " line%s, from line %" PRIu64, name,
                        text->reader->name, text->import->skipped,
                        text->import->skipped == 1 ? "" : "s", text->import->first_skipped);
    return STATUS_OK;
}

/* Closes the source. */
static int read_text(struct import *import)
{
    struct lines *lines = lines_from(import->source);
    if (!lines)
        return STATUS_FAILED;
    struct text_import text = {.import = import};
    struct line line;
    int status = STATUS_OK, more = 1;
    while (!status && !import->error && (more = lines_next(lines, &line)) > 0)
        status = text.reader ? give_line(&text, &line) : choose_reader(&text, &line);
    if (more < 0)
        status = STATUS_FAILED;
    if (!status && !text.reader)
        status = choose_by_start(&text);
    if (text.state)
        status |= text.reader->close(text.state, !status && !import->error);
    if (!status)
        status = conclude_text(&text);
    sym_vector_free(&text.early);
    sym_arena_free(&text.early_text);
    lines_close(lines);
    return status;
}

static const struct binary_reader *binary_reader_for(const uint8_t *head, size_t length)
{
    for (size_t i = 0; i < SYM_COUNT(binary_readers); i++)
        if (binary_readers[i]->claims(head, length))
            return binary_readers[i];
    return NULL;
}

bool import_claims_head(const uint8_t *head, size_t length)
{
    return binary_reader_for(head, SYM_MIN(length, HEAD_SIZE));
}

const char *import_kind_of_line(const char *text)
{
    for (size_t i = 0; i < SYM_COUNT(line_readers); i++)
        if (line_readers[i]->claims && line_readers[i]->claims(text))
            return line_readers[i]->name;
    return NULL;
}

/* Closes the source. */
static int read_source(struct import *import)
{
    uint8_t head[HEAD_SIZE];
    ssize_t length = source_peek(import->source, head, sizeof head);
    const struct binary_reader *reader =
        length > 0 ? binary_reader_for(head, (size_t)length) : NULL;
    int status = STATUS_FAILED;
    if (reader)
        status = reader->read(import);
    else if (!length)
        message_error("%s is empty; give " KNOWN_KINDS, import->name);
    else if (length >= 4 && !memcmp(head, "\177ELF", 4))
        message_error("%s is an ELF file, not a recording; for a core, use 'symtool dump --core'",
                      import->name);
    else if (length > 0)
        return read_text(import);
    source_close(import->source);
    return status;
}

/* A pipe's samples reach a streaming format while its writer rests. */
static void flush_profile(void *user)
{
    struct import *import = user;
    if (!import->error)
        import->error = profile_flush(import->profile);
}

int import_recording(struct import *import, const char *path)
{
    import->source = source_open(path, (struct source_idle){flush_profile, import});
    if (!import->source)
        return STATUS_FAILED;
    import->name = source_name(import->source);
    import->saved = source_saved(import->source);
    import->progress_at_ns = sym_now_ns() + PROGRESS_DELAY_NS;
    int status = read_source(import);
    import->source = NULL;
    message_progress_end();
    return status;
}
