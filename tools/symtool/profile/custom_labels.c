#include "profile/custom_labels.h"

#include "profile/sample.h"

#include <ctype.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

/* Keys are those that every store takes, and that no format uses for something else. */
static const char *check_key(const char *key)
{
    static const char *const reserved[] = {"pid", "tid", "service_name"};
    size_t length = 0;
    while (isalpha((unsigned char)key[length]) ||
           (length && key[length] && strchr("0123456789_.", key[length])))
        length++;
    if (!length || key[length] || length >= CUSTOM_KEY_SIZE)
        return "a key is a letter and up to 62 more letters, digits, '_' or '.'";
    bool is_taken = false;
    for (size_t i = 0; i < SYM_COUNT(reserved); i++)
        is_taken |= !strcmp(key, reserved[i]);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        is_taken |= !strcmp(key, label_name(i));
    return is_taken ? "symtool sets that label itself" : NULL;
}

const char *label_check_value(const char *value)
{
    size_t length = 0;
    while (value[length] && !iscntrl((unsigned char)value[length]))
        length++;
    return !length || value[length] || length >= CUSTOM_VALUE_SIZE
               ? "a value is 1 to 255 bytes with no control characters"
               : NULL;
}

static bool take_line(const char **text, struct custom_label *label)
{
    while (**text) {
        const char *line = *text, *end = strchrnul(line, '\n');
        const char *equals = memchr(line, '=', (size_t)(end - line));
        *text = *end ? end + 1 : end;
        if (!equals || equals - line >= CUSTOM_KEY_SIZE || end - equals > CUSTOM_VALUE_SIZE)
            continue;
        snprintf(label->key, sizeof label->key, "%.*s", (int)(equals - line), line);
        snprintf(label->value, sizeof label->value, "%.*s", (int)(end - equals - 1), equals + 1);
        if (!check_key(label->key) && !label_check_value(label->value))
            return true;
    }
    return false;
}

const char *custom_labels_add(struct custom_labels *labels, const char *key, const char *value)
{
    const char *problem = check_key(key) ?: label_check_value(value);
    if (problem)
        return problem;
    size_t count = 0, place = 0;
    struct custom_label other;
    for (const char *rest = labels->text; take_line(&rest, &other); count++) {
        int order = strcmp(other.key, key);
        if (!order)
            return "that key has a value already";
        place = order < 0 ? (size_t)(rest - labels->text) : place;
    }
    if (count == MOST_CUSTOM_LABELS)
        return "there can be at most 32 labels";
    char line[sizeof other + 1], *at = labels->text + place;
    size_t length = (size_t)snprintf(line, sizeof line, "%s=%s\n", key, value);
    memmove(at + length, at, strlen(at) + 1);
    memcpy(at, line, length);
    return NULL;
}

bool custom_labels_next(const char **text, struct custom_label *label)
{
    return *text && take_line(text, label);
}
