#include "inputs/forms.h"

#include "inputs/scan.h"

#include <libsym/kit/vector.h>

/* 0x7f058de12155 */
static bool parse_bare_address(const char *text, struct reference *reference)
{
    reference->bare = true;
    return scan_hex(&text, &reference->value) && !*text;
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
