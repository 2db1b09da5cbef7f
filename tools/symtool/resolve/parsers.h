/* One function for each form, and what they share. Each takes a line without its prefixes and
 * indentation, and a reference of zeros. Those whose form is unmistakable also find it after a
 * prefix that nobody knows. */
#ifndef SYMTOOL_RESOLVE_PARSERS_H
#define SYMTOOL_RESOLVE_PARSERS_H

#include "formats/text/scan.h"
#include "resolve/reference.h"

#include <ctype.h>
#include <string.h>

bool parse_glibc(const char *text, struct reference *reference);
bool parse_python(const char *text, struct reference *reference);
bool parse_numbered(const char *text, struct reference *reference);
bool parse_kernel(const char *text, struct reference *reference);
bool parse_bpftrace(const char *text, struct reference *reference);
bool parse_hotspot(const char *text, struct reference *reference);
/* This one takes the whole line, since it begins as journald's prefix does. */
bool parse_segfault(const char *text, struct reference *reference);

/* Without blanks at either end. */
static inline struct slice slice_between(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return start < end ? (struct slice){start, (size_t)(end - start)} : (struct slice){0};
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice.length == strlen(text) && !memcmp(slice.text, text, slice.length);
}

/* The last place from `start` up to `end` at which `word` begins, or NULL. */
static inline const char *find_last(const char *start, const char *end, const char *word)
{
    size_t length = strlen(word);
    for (size_t left = end > start ? (size_t)(end - start) : 0; left >= length; left--)
        if (!memcmp(start + left - length, word, length))
            return start + left - length;
    return NULL;
}

/* The first word after the first that begins as a path does, or NULL. */
static inline const char *find_path(const char *start, const char *end)
{
    for (const char *at = start; at < end; at++)
        if (is_blank(*at) && at[1 + (at[1] == '.') + (at[1] == '.' && at[2] == '.')] == '/')
            return at + 1;
    return NULL;
}

static inline bool is_symbol_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$';
}

static inline const char *skip_symbol(const char *at)
{
    while (is_symbol_character(*at))
        at++;
    return at;
}

/* "file.c:14" or "file.c:14:13". False if it has no line. */
static inline bool read_source(const char *start, const char *end, struct reference *reference)
{
    for (int i = 0; i < 2; i++) {
        const char *colon = find_last(start, end, ":"), *at = colon;
        uint64_t number;
        if (!colon || !scan(&at, ":%u", &number) || at != end)
            break;
        reference->line = number;
        end = colon;
    }
    reference->file = slice_between(start, end);
    return reference->line;
}

#endif
