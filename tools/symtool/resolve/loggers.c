#include "resolve/loggers.h"

#include "formats/text/lines.h"
#include "resolve/words.h"

#include <jansson.h>

#define SHORTEST_ADDRESS 6 /* digits */
#define LONGEST_FIELDS 512
#define LONGEST_LEAD 80 /* characters before a time */

/* A frame's position or a mapping's range, which may look like a field. */
static bool may_be_frames(const char *start, const char *end)
{
    const char *inside = skip_blanks(start + strspn(start, "[(<"));
    size_t digits = strspn(inside, "0123456789abcdefABCDEF");
    return find_last(start, end, "0x") ||
           (find_last(start, end, "+") && (words_cues(slice_between(start, end)) & CUE_PC)) ||
           *inside == '"' || *inside == '/' ||
           (digits >= SHORTEST_ADDRESS &&
            (!is_one_of(inside[digits], ".:-") || matches(inside, "%h-%h "))) ||
           words_role(slice_between(inside, skip_symbol(inside))) == ROLE_UNKNOWN;
}

static const char *skip_field(const char *at, bool has_time, bool follows_group)
{
    const char *end = at + strcspn(at, " \t");
    if (*at == '[' || (is_one_of(*at, "(<{") && (has_time || follows_group)) ||
        (*at == '(' && (strcspn(at, "=") < strcspn(at, ")") ||
                        (isupper((unsigned char)at[1]) && end - at <= 5 && end[-1] == ')')))) {
        end = strchr(at, *at + (*at == '(' ? 1 : 2));
        return end && !memchr(at + 1, *at, (size_t)(end - at)) && !is_word_character(end[1]) &&
                       !matches(end + 1, "::")
                   ? end + 1 + (end[1] == ':')
                   : NULL;
    }

    bool is_level = (isupper((unsigned char)*at) || end[-1] == ':') &&
                    skip_symbol(at) + (end[-1] == ':') == end &&
                    (words_cues(slice_between(at, end)) & CUE_LEVEL);
    bool is_field = isdigit((unsigned char)*at) || end[-1] == ']' || matches(at, "- ") ||
                    (matches(end, " - ") && memchr(at, '.', (size_t)(end - at)) && *at != '/');
    return is_level || (has_time && is_field) ? end : NULL;
}

/* All before a time of day is a logger's too. Returns its end or its bracket, or NULL. */
static const char *skip_time(const char *text)
{
    const char *at = strchr(text, ':');
    while (at && at - text < LONGEST_LEAD &&
           !(at > text && isdigit((unsigned char)at[-1]) && matches(at, ":%d:%d") && at[3] == ':'))
        at = strchr(at + 1, ':');
    if (!at || at - text >= LONGEST_LEAD || find_last(text, at, "0x") || is_one_of(*text, "#/"))
        return NULL;
    const char *opening = memrchr(text, '[', (size_t)(at - text));
    if (opening && !memchr(opening, ']', (size_t)(at - opening)))
        return opening;
    at += strcspn(at, " \t|[\"");
    return matches(at, " 20%d$") ? strchr(at, '\0') : at; /* a date may end in its year */
}

const char *loggers_skip_fields(const char *text, bool has_time)
{
    const char *after_time = skip_time(text), *rest = text = skip_blanks(after_time ?: text);
    has_time |= after_time != NULL;
    for (const char *at = text, *end;
         *at && at - text < LONGEST_FIELDS && !is_one_of(*at, "#/.") &&
         (end = skip_field(at, has_time, at > text && at[-1] == ']')) && !may_be_frames(at, end);
         at = skip_blanks(end)) {
        has_time |= end - at > 16; /* a date, or seconds since 1970 */
        /* A short number is a field only if another follows it. */
        if (strspn(at, "0123456789#:.[]() -") < (size_t)(end - at) || end - at > 6 ||
            (*at == '-' && rest == at))
            rest = skip_blanks(end);
    }
    return rest;
}

/* The end of the text's word if it is the model's, apart from numbers such as the time. */
static const char *skip_like_word(const char **model, const char *text)
{
    const char *at = text, *other = *model;
    while (*at && !is_blank(*at)) {
        const char *start = at, *other_start = other;
        if (!scan(&at, "%d") || !scan(&other, "%d")) {
            if (at > start || *at++ != *other++)
                return NULL;
        } else if (strncmp(start, other_start, (size_t)(at - start)) != 0 &&
                   (start == text || !is_one_of(start[-1], ".:,")) &&
                   (at - start >= SHORTEST_ADDRESS || hex_digit(*at) >= 0 ||
                    (start > text && isalpha((unsigned char)start[-1]) && start[-1] != 'T'))) {
            return NULL;
        }
    }
    *model = other;
    return !*other || is_blank(*other) ? at : NULL;
}

const char *loggers_skip_shared(const char *model, const char *text, bool has_stamp)
{
    const char *rest = text;
    for (const char *at = text, *end;
         *at && !is_one_of(*at, "#/@") && (end = skip_like_word(&model, at));
         at = skip_blanks(end), model = skip_blanks(model)) {
        /* Words alone may be a module's name, and a short number may be the frame's. */
        size_t length = (size_t)(end - at), numerals = strspn(at, "0123456789#:.[]()");
        bool is_number = numerals == length && length <= 4;
        has_stamp |=
            !is_number &&
            (*at == '[' || strcspn(at, "0123456789") < length ||
             (end[-1] == ':' && !words_role(slice_between(at, end - 1)) && !strstr(end, "[0x")));
        rest = has_stamp && !is_number ? skip_blanks(end) : rest;
    }
    return rest;
}

static bool is_same(struct slice a, struct slice b)
{
    return a.length && a.length == b.length && !memcmp(a.text, b.text, a.length);
}

void loggers_drop_constants(struct reference *references, size_t count)
{
    const struct reference *first = references;
    bool is_several = false, same_line = first->line;
    bool same_name = !looks_like_symbol(first->name) && !first->module.length && !first->line;
    for (const struct reference *at = first; at < first + count; at++) {
        if (at->place == PLACE_NONE || at->form > FORM_GLIBC)
            return;
        is_several |= at->value != first->value;
        same_line &= at->line == first->line && is_same(at->file, first->file);
        same_name &= is_same(at->name, first->name) && !(at->flags & REFERENCE_NAME_OFFSET);
    }
    for (struct reference *at = references; is_several && at < first + count; at++) {
        at->line = same_line ? 0 : at->line;
        at->file = same_line ? (struct slice){0} : at->file;
        at->name = same_name && count > 2 ? (struct slice){0} : at->name;
    }
}

/* A logger's object has plain fields, and only its message holds frames. */
static const char *find_message(json_t *object)
{
    const char *key, *message = NULL;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        const char *text = json_string_value(value);
        if (text && (!strcasecmp(key, "message") || !strcmp(key, "msg")))
            message = text;
        else if (json_is_object(value) || json_is_array(value) ||
                 (text && (has_0x(text) || strchr(text, '\n'))))
            return NULL;
    }
    return message;
}

static char *unwrap_json(const char *text)
{
    json_t *object = json_loads(text, 0, NULL);
    const char *message =
        json_string_value(json_object_get(object, "log") ?: json_object_get(object, "MESSAGE"))
            ?: find_message(object);
    char *copy = message ? strdup(message) : NULL;
    json_decref(object);
    if (copy)
        lines_clean(copy, copy, strlen(copy));
    return copy;
}

/* The same in logfmt, whose escapes are left as they are. */
static char *unwrap_logfmt(const char *text)
{
    const char *start = strstr(text, " msg=\"");
    if (!start)
        return NULL;
    const char *end = start += strlen(" msg=\"");
    while (*end && *end != '"')
        end += 1 + (*end == '\\' && end[1]);
    return !strstr(end, "\\n") && (find_last(start, end, "0x") || !strstr(text, "0x"))
               ? strndup(start, (size_t)(end - start))
               : NULL;
}

char *loggers_unwrap(const char *text)
{
    return matches(text, "{~\"") ? unwrap_json(text)
           : strchr(text, '"')   ? unwrap_logfmt(text)
                                 : NULL;
}
