#include "profile/event_names.h"

#include <libsym/kit/text.h>
#include <stdio.h>

#define MODIFIERS "ukhIGHpPSDWeb"

static const char *skip_counting_unit(const char *event)
{
    const char *slash = strchr(event, '/');
    return slash ? slash + 1 : event;
}

static bool begins_with_word(const char *name, const char *word)
{
    return sym_starts_with(name, word) && strchr(":/,", name[strlen(word)]);
}

bool event_is_kind_of(const char *event, const char *kind)
{
    return begins_with_word(event, kind) || begins_with_word(skip_counting_unit(event), kind);
}

bool event_is_clock(const char *event)
{
    return event_is_kind_of(event, "cpu-clock") || event_is_kind_of(event, "task-clock");
}

bool event_is_cpu_time(const char *event)
{
    return !event || event_is_clock(event) || event_is_kind_of(event, "cycles") ||
           event_is_kind_of(event, "cpu-cycles");
}

const char *event_unit(const char *event, char buffer[static EVENT_UNIT_SIZE])
{
    /* In "page-faults/period=9/" the slashes hold settings, and in "cpu/cycles/" the event. */
    const char *name = skip_counting_unit(event);
    if (name[strcspn(name, "=,/")] == '=' && !sym_starts_with(name, "event="))
        name = event;
    if (event_is_kind_of(event, "cpu-cycles"))
        name = "cycles";
    size_t length = strcspn(name, sym_starts_with(name, "event=") ? "/" : ",/");
    /* A tracepoint's name has a colon too. */
    const char *colon = memrchr(name, ':', length);
    if (colon && colon + 1 + strspn(colon + 1, MODIFIERS) == name + length)
        length = (size_t)(colon - name);
    snprintf(buffer, EVENT_UNIT_SIZE, "%.*s", (int)length, name);
    return *buffer ? buffer : "events";
}
