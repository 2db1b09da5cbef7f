#include "formats/read/json_text.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

const char *json_skip_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\'; at += 2)
        if (!at[1])
            return NULL;
    return *at ? at + 1 : NULL;
}

const char *json_skip_container(const char *at)
{
    for (size_t depth = 0; at && *(at += strcspn(at, "\"{}[]"));) {
        if (*at == '"')
            at = json_skip_string(at);
        else if (strchr("{[", *at++))
            depth++;
        else if (!--depth)
            return at;
    }
    return NULL;
}

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static const char *skip_value(const char *at)
{
    if (*at == '"')
        return json_skip_string(at);
    if (*at == '{' || *at == '[')
        return json_skip_container(at);
    while (*at && *at != ',' && *at != ']' && *at != '}')
        at++;
    return at;
}

const char *json_next(const char *item)
{
    const char *at = skip_value(item);
    return at && *(at = skip_space(at)) == ',' ? skip_space(at + 1) : NULL;
}

const char *json_first(const char *array)
{
    const char *at = array && *array == '[' ? skip_space(array + 1) : NULL;
    return at && *at != ']' ? at : NULL;
}

const char *json_find(const char *object, const char *key)
{
    size_t length = strlen(key);
    const char *at = object && *object == '{' ? skip_space(object + 1) : NULL;
    for (const char *end; at && *at == '"' && (end = json_skip_string(at));) {
        bool is_wanted = (size_t)(end - at) == length + 2 && !memcmp(at + 1, key, length);
        if (*(at = skip_space(end)) != ':')
            break;
        at = skip_space(at + 1);
        if (is_wanted)
            return at;
        at = json_next(at);
    }
    return NULL;
}

long double json_number_at(const char *at, long double otherwise)
{
    if (!at)
        return otherwise;
    /* Nearly all are small and whole. */
    uint64_t whole = 0;
    size_t digits = 0;
    for (; at[digits] >= '0' && at[digits] <= '9'; digits++)
        whole = whole * 10 + (uint64_t)(at[digits] - '0');
    if (digits && digits < 19 && at[digits] != '.' && (at[digits] | 0x20) != 'e')
        return whole;
    char *end;
    long double number = strtold(at, &end);
    return end > at && isfinite(number) ? number : otherwise;
}

json_t *json_load_at(const char *at)
{
    const char *end = at ? skip_value(at) : NULL;
    return end ? json_loadb(at, (size_t)(end - at), JSON_DECODE_ANY, NULL) : NULL;
}
