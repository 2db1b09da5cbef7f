#include "resolve/loggers.h"

#include "resolve/words.h"

#define SHORTEST_ADDRESS 6 /* digits */

/* A frame's number or position, which may look like a field. */
static bool may_be_frames(const char *start, const char *end)
{
    const char *inside = skip_blanks(start + strspn(start, "[(<"));
    size_t digits = strspn(inside, "0123456789abcdefABCDEF");
    return find_last(start, end, "0x") || *inside == '"' || *inside == '/' ||
           (digits >= SHORTEST_ADDRESS && !is_one_of(inside[digits], ".:-")) ||
           words_role(slice_between(inside, skip_symbol(inside))) == ROLE_UNKNOWN;
}

static const char *skip_field(const char *at, bool has_time)
{
    const char *end = at + strcspn(at, " \t");
    if (*at == '[' || (has_time && is_one_of(*at, "(<{"))) {
        end = strchr(at, *at + (*at == '(' ? 1 : 2));
        return end && !memchr(at + 1, *at, (size_t)(end - at)) && !is_word_character(end[1]) &&
                       !matches(end + 1, "::")
                   ? end + 1 + (end[1] == ':')
                   : NULL;
    }
    bool is_time = matches(at, "%d:%d:%d") || matches(skip_blanks(end), "%d:%d:%d");
    bool is_level = words_cues(slice_between(at, end)) & CUE_LEVEL &&
                    strcspn(at, "(+") >= (size_t)(end - at) &&
                    (isupper((unsigned char)*at) || end[-1] == ':') && skip_symbol(at) + 1 >= end;
    bool is_field = isdigit((unsigned char)*at) || end[-1] == ']' || matches(at, "- ") ||
                    (matches(end, " - ") && memchr(at, '.', (size_t)(end - at)) && *at != '/');
    return (is_time && *at != '#') || is_level || (has_time && is_field) ? end : NULL;
}

const char *loggers_skip_fields(const char *text, bool has_time)
{
    const char *rest = text;
    for (const char *at = text, *end; *at && !is_one_of(*at, "#/.") &&
                                      (end = skip_field(at, has_time)) && !may_be_frames(at, end);
         at = skip_blanks(end)) {
        has_time |= matches(at + (*at == '['), "%d:%d:%d") || end - at > 16;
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

const char *loggers_skip_shared(const char *model, const char *text)
{
    const char *rest = text;
    bool has_stamp = false;
    for (const char *at = text, *end;
         *at && !is_one_of(*at, "#/@") && (end = skip_like_word(&model, at));
         at = skip_blanks(end), model = skip_blanks(model)) {
        /* Words alone may be a module's name, and a short number may be the frame's. */
        size_t length = (size_t)(end - at), numerals = strspn(at, "0123456789#:.[]()");
        bool is_number = numerals == length && length <= 4;
        has_stamp |= !is_number && (*at == '[' || strcspn(at, "0123456789") < length);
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
