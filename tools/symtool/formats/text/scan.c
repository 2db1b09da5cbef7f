#include "formats/text/scan.h"

#include <stdarg.h>
#include <stddef.h>

/* Each hexadecimal digit's value, plus 16. */
static const uint8_t digit_values[256] = {
    ['0'] = 16, 17, 18, 19, 20, 21,         22, 23, 24, 25, ['A'] = 26,
    27,         28, 29, 30, 31, ['a'] = 26, 27, 28, 29, 30, 31};

bool scan_hex(const char **at, uint64_t *value)
{
    const char *text = *at;
    if (text[0] == '0' && (text[1] | 0x20) == 'x')
        text += 2;
    if (hex_digit(*text) < 0)
        return false;
    uint64_t number = 0;
    for (; digit_values[(uint8_t)*text]; text++) {
        if (number >> 60)
            return false;
        number = number << 4 | (digit_values[(uint8_t)*text] & 0xf);
    }
    *value = number;
    *at = text;
    return true;
}

static bool is_in_class(char class, char c)
{
    switch (class) {
    case 'd':
        return c >= '0' && c <= '9';
    case 'h':
        return hex_digit(c) >= 0;
    case 'a':
        return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    case ' ':
        return is_blank(c);
    case 'r':
        return c && c != '|' && !is_blank(c);
    case 'c':
        return c && c != ':' && !is_blank(c);
    default:
        return c && !is_blank(c);
    }
}

static inline __attribute__((always_inline)) bool scan_class(const char **at, char class)
{
    const char *start = *at;
    const char *end = start;
    while (is_in_class(class, *end))
        end++;
    *at = end;
    return end > start || class == 'r';
}

static bool scan_decimal(const char **at, uint64_t *value)
{
    const char *digit = *at;
    bool fits = scan_class(at, 'd');
    for (*value = 0; fits && digit < *at; digit++)
        fits = !__builtin_mul_overflow(*value, 10, value) &&
               !__builtin_add_overflow(*value, *digit - '0', value);
    return fits;
}

bool scan_pattern(const char **at, const char *pattern, ...)
{
    const char *text = *at;
    bool good = true;
    va_list values;
    va_start(values, pattern);
    for (; good && *pattern; pattern++) {
        if (*pattern == ' ')
            good = scan_class(&text, ' ');
        else if (*pattern == '~')
            text = skip_blanks(text);
        else if (*pattern == '$')
            good = !*text;
        else if (*pattern != '%')
            good = *text++ == *pattern;
        else if (*++pattern == 'x')
            good = scan_hex(&text, va_arg(values, uint64_t *));
        else if (*pattern == 'u')
            good = scan_decimal(&text, va_arg(values, uint64_t *));
        else if (*pattern == 'd') /* a constant class makes a tight loop */
            good = scan_class(&text, 'd');
        else if (*pattern == 'h')
            good = scan_class(&text, 'h');
        else if (*pattern == 'a')
            good = scan_class(&text, 'a');
        else
            good = scan_class(&text, *pattern);
    }
    va_end(values);
    if (good)
        *at = text;
    return good;
}
