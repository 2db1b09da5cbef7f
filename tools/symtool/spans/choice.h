/* How options name spans. */
#ifndef SYMTOOL_SPANS_CHOICE_H
#define SYMTOOL_SPANS_CHOICE_H

#include "cli/options.h"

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

#endif
