#include "inputs/forms.h"

#include <libsym/kit/vector.h>

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* Steps over a hexadecimal number of up to 64 bits, with or without 0x. */
static bool take_hex(const char **text, uint64_t *value)
{
    const char *at = *text;
    if (at[0] == '0' && (at[1] | 0x20) == 'x')
        at += 2;
    if (hex_digit(*at) < 0)
        return false;
    for (*value = 0; hex_digit(*at) >= 0; at++) {
        if (*value >> 60)
            return false;
        *value = *value << 4 | (uint64_t)hex_digit(*at);
    }
    *text = at;
    return true;
}

/* 0x7f058de12155 */
static bool parse_bare_address(const char *text, struct reference *reference)
{
    reference->bare = true;
    return take_hex(&text, &reference->value) && !*text;
}

/* The first that matches decides. */
static bool (*const forms[])(const char *text, struct reference *reference) = {
    parse_bare_address,
};

/* Indentation, and the quoting of mail and Markdown. */
static const char *skip_prefix(const char *text)
{
    while (*text == ' ' || *text == '\t' || *text == '\f' || *text == '>')
        text++;
    return text;
}

bool forms_parse(const char *text, struct reference *reference)
{
    text = skip_prefix(text);
    for (size_t i = 0; i < SYM_COUNT(forms); i++) {
        *reference = (struct reference){0};
        if (forms[i](text, reference))
            return true;
    }
    return false;
}
