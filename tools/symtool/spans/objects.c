/* Jansson parses each object. Only their ends are found here, so that one line that was cut short
 * doesn't cost the rest of a collector's file. */
#include "spans/objects.h"

#include "cli/messages.h"

#include <inttypes.h>
#include <libsym/kit/vector.h>

#define LARGEST_OBJECT (256U << 20)

struct splitter {
    struct objects *objects;
    SYM_VECTOR(char) text; /* of the object in hand */
    uint64_t first_line;
    size_t inner_at; /* where the last line in it that starts with an object begins; or 0 */
    uint64_t inner_line;
    size_t depth;
    bool in_string, escaped;
    char previous; /* outside strings, and not blank */
};

static json_t *parse(const char *text, size_t length, json_error_t *error)
{
    return json_loadb(text, length, JSON_ALLOW_NUL, error);
}

/* A line that was cut where an object may follow has swallowed the next line, which is sound. */
static bool skip_object(struct splitter *splitter, const json_error_t *error)
{
    struct objects *objects = splitter->objects;
    const char *text = splitter->text.items;
    size_t length = splitter->text.count, at = splitter->inner_at;
    json_t *inner = at ? parse(text + at, length - at, NULL) : NULL;
    uint64_t line = splitter->first_line + (uint64_t)SYM_MAX(error->line - 1, 0);
    objects->skip(objects->user, text, inner ? at : length);
    if (!objects->broken++)
        snprintf(objects->first_fault, sizeof objects->first_fault, "line %" PRIu64 ": %s",
                 inner ? splitter->inner_line - 1 : line, error->text);
    bool fine = !inner || objects->take(objects->user, inner, splitter->inner_line);
    json_decref(inner);
    return fine && json_error_code(error) != json_error_out_of_memory;
}

static bool end_object(struct splitter *splitter)
{
    struct objects *objects = splitter->objects;
    json_error_t error;
    json_t *object = parse(splitter->text.items, splitter->text.count, &error);
    bool fine = object ? objects->take(objects->user, object, splitter->first_line)
                       : skip_object(splitter, &error);
    json_decref(object);
    splitter->text.count = splitter->depth = splitter->inner_at = 0;
    splitter->in_string = splitter->escaped = false;
    return fine;
}

static bool shows_a_cut(const struct splitter *splitter, char c)
{
    if (splitter->in_string)
        return c == '\n';
    return c == '{' && splitter->previous != '[' && splitter->previous != ',' &&
           splitter->previous != ':';
}

static bool take_char(struct splitter *splitter, char c, uint64_t line)
{
    if (splitter->depth && shows_a_cut(splitter, c) && !end_object(splitter))
        return false;
    if (!splitter->depth && c != '{')
        return true;
    if (!splitter->depth)
        splitter->first_line = line;
    if (splitter->depth && c == '{' && splitter->text.items[splitter->text.count - 1] == '\n') {
        splitter->inner_at = splitter->text.count;
        splitter->inner_line = line;
    }
    if (!sym_vector_push(&splitter->text, c))
        return false;
    if (splitter->in_string) {
        splitter->in_string = splitter->escaped || c != '"';
        splitter->escaped = !splitter->escaped && c == '\\';
        return true;
    }
    splitter->in_string = c == '"';
    if ((unsigned char)c > ' ')
        splitter->previous = c;
    splitter->depth += c == '{';
    return c != '}' || --splitter->depth || end_object(splitter);
}

int objects_read(struct objects *objects, struct lines *lines)
{
    struct splitter splitter = {objects};
    struct line line;
    bool fine = true;
    int more = 0;
    while (fine && splitter.text.count <= LARGEST_OBJECT && (more = lines_next(lines, &line)) > 0)
        for (size_t i = 0; fine && i < line.length; i++)
            fine = take_char(&splitter, line.bytes[i], line.number);
    bool too_large = splitter.text.count > LARGEST_OBJECT;
    if (fine && splitter.depth && !too_large)
        fine = end_object(&splitter);
    sym_vector_free(&splitter.text);
    if (too_large)
        return message_error("the object at line %" PRIu64
                             " of %s is over 256 MiB; export fewer spans at a time",
                             splitter.first_line, lines_name(lines));
    return !fine ? message_out_of_memory() : more < 0 ? STATUS_FAILED : STATUS_OK;
}
