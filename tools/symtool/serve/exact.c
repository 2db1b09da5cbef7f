#include "serve/exact.h"

#include "cli/writer.h"
#include "formats/write/frames.h"

#include <stdlib.h>

enum { KEY_PID = LABEL_COUNT, KEY_TID, KEY_COUNT };

/* KEY_COUNT if it has none. */
static size_t key_of(const char *condition)
{
    size_t length = strcspn(condition, ":");
    for (size_t key = 0; condition[length] && key < KEY_COUNT; key++) {
        const char *name = key == KEY_PID ? "pid" : key == KEY_TID ? "tid" : label_name(key);
        if (strlen(name) == length && !strncmp(name, condition, length))
            return key;
    }
    return KEY_COUNT;
}

bool exact_condition_is_valid(const char *condition)
{
    return key_of(condition) < KEY_COUNT;
}

/* The page knows a label only as it was sent: with broken UTF-8 replaced and controls escaped. */
static bool is_shown_as(const char *label, const char *wanted)
{
    struct writer shown = {0};
    write_escaped(&shown, label, ESCAPE_TERMINAL);
    write_char(&shown, '\0');
    bool is_same = !shown.error && !strcmp(shown.bytes, wanted);
    writer_free(&shown);
    return is_same;
}

static bool meets(const char *condition, const struct origin *origin, bool is_scope)
{
    size_t key = key_of(condition);
    const char *wanted = strchr(condition, ':') + 1;
    if (key >= LABEL_COUNT) {
        int32_t id = key == KEY_PID ? origin->pid : origin->tid;
        return (is_scope && !id) || id == strtol(wanted, NULL, 10);
    }
    const char *label =
        origin->labels[key == LABEL_THREAD && origin->labels[LABEL_TASK] ? LABEL_TASK : key];
    if (is_scope && !label)
        return true;
    return is_shown_as(key == LABEL_PROCESS ? origin_label(origin) : label ?: "", wanted);
}

static bool meets_all(const struct exact_filter *filter, const struct origin *origin, bool is_scope)
{
    for (size_t i = 0; i < filter->conditions.count; i++)
        if (!meets(filter->conditions.items[i], origin, is_scope))
            return false;
    return true;
}

bool exact_filter_admits(const struct exact_filter *filter, const struct origin *origin)
{
    return (filter->measure == WANTS_ALL ||
            origin_is_on_cpu(origin) == (filter->measure == WANTS_CPU)) &&
           meets_all(filter, origin, false);
}

bool exact_filter_admits_scope(const struct exact_filter *filter, const struct origin *scope)
{
    return meets_all(filter, scope, true);
}
