/* Telling the words of a line apart: paths, the names of functions, and what only joins them. */
#ifndef SYMTOOL_RESOLVE_WORDS_H
#define SYMTOOL_RESOLVE_WORDS_H

#include "formats/text/scan.h"
#include "resolve/reference.h"

#include <ctype.h>
#include <string.h>

/* Stands for each character of a part that has been taken out of a line. */
#define CUT '\1'

/* The sets are constants, so this unrolls into a few comparisons. */
static inline __attribute__((always_inline)) bool is_one_of(char c, const char *set)
{
    size_t count = strlen(set);
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        if (set[i] == c)
            return true;
    return false;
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

static inline bool has_0x(const char *at)
{
    return at[0] == '0' && (at[1] | 0x20) == 'x' && hex_digit(at[2]) >= 0;
}

static inline const char *slice_end(struct slice slice)
{
    return slice.length ? slice.text + slice.length : slice.text;
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice.length == strlen(text) && !memcmp(slice.text, text, slice.length);
}

static inline bool slice_has(struct slice slice, const char *text)
{
    return slice.length && memmem(slice.text, slice.length, text, strlen(text));
}

/* Without blanks at either end. */
struct slice slice_between(const char *start, const char *end);

/* The last place from `start` up to `end` at which `word` begins, or NULL. */
const char *find_last(const char *start, const char *end, const char *word);

/* Lists are in lower case, with a `|` after each entry, and match any case. The second looks for
 * whole words anywhere in the text. */
bool is_listed(struct slice word, const char *list);
bool mentions(const char *text, const char *list);

/* Where the word that ends at `end` begins. A word goes on through brackets, blanks in them too. */
const char *word_start(const char *start, const char *end);
/* The same for a function's name, which may have a blank before `const` or after `operator`. */
const char *name_start(const char *start, const char *end);
/* The first word that begins with "/", "./" or "../", or NULL. */
const char *find_path(const char *start, const char *end);

/* Without the punctuation at either end. Brackets that match stay. */
struct slice trim_punctuation(const char *start, const char *end);
/* And without words such as "in" and "<unknown>" there. */
struct slice trim_filler(const char *start, const char *end);

bool looks_like_module(struct slice word);
bool looks_like_symbol(struct slice word);

#endif
