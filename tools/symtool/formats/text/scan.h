/* Matching the parts of a line. A function that takes `at` moves it past what matched, and leaves
 * it alone if it returns false. */
#ifndef SYMTOOL_FORMATS_TEXT_SCAN_H
#define SYMTOOL_FORMATS_TEXT_SCAN_H

#include <stdbool.h>
#include <stdint.h>

/* -1 for any other character. */
static inline int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\f';
}

static inline const char *skip_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

/* A number of up to 64 bits, with or without 0x. */
bool scan_hex(const char **at, uint64_t *value);

/* Each part of a pattern takes all that it can, and gives nothing back.
 *
 *   space  one blank or more           ~   any blanks
 *   %x     scan_hex(), into a uint64_t %u  a decimal number, into a uint64_t
 *   %h     hexadecimal digits          %d  decimal digits
 *   %a     letters                     %w  a word: all up to a blank
 *   %r     a word's rest, up to any | %c  all up to a colon or a blank
 *   $      the end of the text
 */
#define scan(at, pattern, ...)                                                                     \
    (scan_may_begin(*(at), pattern) ? scan_pattern(at, pattern, ##__VA_ARGS__) : false)
bool scan_pattern(const char **at, const char *pattern, ...);

/* Most tries fail at their first character after any blanks, which needs no call to find out. */
static inline __attribute__((always_inline)) bool scan_may_begin(const char *text,
                                                                 const char *pattern)
{
    if (*pattern == '~' || (*pattern == ' ' && is_blank(*text))) {
        text = skip_blanks(text);
        pattern++;
    }
    if (*pattern == '%' && (pattern[1] == 'd' || pattern[1] == 'u'))
        return *text >= '0' && *text <= '9';
    if (*pattern == '%')
        return (pattern[1] != 'h' && pattern[1] != 'x') || hex_digit(*text) >= 0;
    return *pattern == ' ' ? is_blank(*text) : *pattern == '$' || !*pattern || *text == *pattern;
}

/* Whether the text begins with a pattern that stores nothing. */
static inline __attribute__((always_inline)) bool matches(const char *text, const char *pattern)
{
    return scan(&text, pattern);
}

#endif
