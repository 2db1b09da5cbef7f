/* How options name spans. */
#ifndef SYMTOOL_SPANS_CHOICE_H
#define SYMTOOL_SPANS_CHOICE_H

#include "cli/options.h"
#include "profile/sample.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

/* Each is a name, or a pattern such as 'GET *'. */
static inline bool span_name_matches(const struct option_strings *wanted, const char *name)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!strcmp(wanted->items[i], name) || !fnmatch(wanted->items[i], name, 0))
            return true;
    return false;
}

/* Most are hexadecimal, which tools print in either case. `trace` may be NULL. */
static inline bool span_trace_matches(const struct option_strings *wanted, const char *trace)
{
    for (size_t i = 0; trace && i < wanted->count; i++)
        if (!strcasecmp(wanted->items[i], trace))
            return true;
    return false;
}

/* For these two, an empty list stands for any. */
static inline bool span_is_of_trace(const struct option_strings *traces, const struct span *span)
{
    return !traces->count || span_trace_matches(traces, span->trace);
}

static inline bool span_is_chosen(const struct option_strings *names,
                                  const struct option_strings *traces, const struct span *span)
{
    return span_is_of_trace(traces, span) &&
           (!names->count || span_name_matches(names, span->name));
}

#endif
