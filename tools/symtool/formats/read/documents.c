/* Gathers the lines of a JSON document, and hands it to the reader of its kind. */
#include "formats/read/documents.h"

#include "cli/messages.h"
#include "cli/writer.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"

#include <libsym/kit/text.h>

#define LARGEST_DOCUMENT (1U << 30)

struct document {
    struct import *import;
    struct writer text;
    uint64_t long_line;
    bool has_prefixes;
};

static bool claims(const char *text)
{
    static const char *const signs[] = {"\"callFrame\"~:", "\"type\"~:~\"sampled\"",
                                        "\"type\"~:~\"evented\"",
                                        "\"hitCount\"~:", "\"shared\"~:~{"};
    for (const char *quote = text; (quote = strchr(quote, '"')); quote++) {
        if (sym_starts_with(quote, "\"$schema\"") && strstr(quote, "speedscope"))
            return true;
        for (size_t i = 0; i < SYM_COUNT(signs); i++)
            if (quote[1] == signs[i][1] && matches(quote, signs[i]))
                return true;
    }
    return false;
}

/* A line that is too long to have a text comes in pieces, which share its number. */
static enum line_result take(void *state, const struct line *line)
{
    struct document *document = state;
    if (!*line->text && line->length >= LINES_LONGEST)
        document->long_line = line->number;
    bool is_piece = line->number == document->long_line;
    const char *start = line->text;
    if (!document->text.length || document->has_prefixes)
        start = prefixes_skip(start);
    size_t length = is_piece ? line->length : strlen(start);
    if (is_piece)
        start = line->bytes;
    if (!document->text.length) {
        const char *brace = memchr(start, '{', length);
        if (!brace || (!is_piece && brace != skip_blanks(start)))
            return length ? LINE_SKIPPED : LINE_TAKEN;
        document->has_prefixes = !is_piece && start != line->text;
        length -= (size_t)(brace - start);
        start = brace;
    }
    if (document->text.length + length > LARGEST_DOCUMENT) {
        message_error("%s is over 1 GiB of JSON; save a shorter part of the profile",
                      document->import->name);
        return LINE_FAILED;
    }
    write_bytes(&document->text, start, length);
    write_string(&document->text, is_piece ? "" : "\n");
    return LINE_TAKEN;
}

static int read_document(struct import *import, const char *text)
{
    if (!json_skip_container(text))
        return message_error("%s is JSON that is cut short; get a whole copy", import->name);
    struct printed_stack stack = {import};
    /* The inspector's Profiler.stop wraps a profile. */
    const char *wrapped = json_find(json_find(text, "result") ?: text, "profile");
    int status;
    if (json_find(text, "shared"))
        status = speedscope_read(&stack, text);
    else if (json_find(wrapped ?: text, "nodes"))
        status = cpuprofile_read(&stack, wrapped ?: text);
    else
        status =
            message_error("%s is neither speedscope's JSON nor a .cpuprofile; a trace or a heap "
                          "profile of V8 can't be read",
                          import->name);
    printed_stack_free(&stack);
    return status;
}

static void *open_document(struct import *import)
{
    struct document *document = calloc(1, sizeof *document);
    if (document)
        document->import = import;
    return document;
}

static int close_document(void *state, bool complete)
{
    struct document *document = state;
    int status = STATUS_OK;
    write_char(&document->text, '\0');
    if (document->text.error)
        status = message_out_of_memory();
    else if (complete)
        status = read_document(document->import, document->text.bytes);
    writer_free(&document->text);
    free(document);
    return status;
}

const struct line_reader document_reader = {
    "a JSON profile", claims, open_document, take, close_document, .takes_pieces = true};
