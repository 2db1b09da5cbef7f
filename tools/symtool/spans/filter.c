#include "spans/filter.h"

#include <fnmatch.h>
#include <strings.h>

bool span_name_matches(const struct option_strings *wanted, const char *name)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!strcmp(wanted->items[i], name) || !fnmatch(wanted->items[i], name, 0))
            return true;
    return false;
}

bool span_filter_is_used(const struct span_filter *filter)
{
    return filter->names->count || filter->traces->count;
}

/* Most IDs are hexadecimal, which tools print in either case. */
bool span_filter_takes_trace(const struct span_filter *filter, const struct span *span)
{
    for (size_t i = 0; span->trace && i < filter->traces->count; i++)
        if (!strcasecmp(filter->traces->items[i], span->trace))
            return true;
    return !filter->traces->count;
}

bool span_filter_chooses(const struct span_filter *filter, const struct span *span)
{
    return span_filter_takes_trace(filter, span) &&
           (!filter->names->count || span_name_matches(filter->names, span->name));
}

bool span_filter_next_piece(struct span_filter *filter, uint32_t origin,
                            const struct sample *sample, uint64_t *cursor, struct sample *piece)
{
    *piece = *sample;
    if (!span_filter_is_used(filter))
        return !(*cursor)++;
    uint64_t last_ns = sample->time_ns + sample_length(sample);
    struct period period = {.end_ns = SYM_MAX(*cursor, sample->time_ns)};
    while (period.end_ns <= last_ns &&
           window_find(&filter->window, origin, period.end_ns, last_ns, &period)) {
        *cursor = period.end_ns;
        if (sample_clip(piece, period.begin_ns, period.end_ns))
            return true;
    }
    return false;
}

bool span_filter_keeps(struct span_filter *filter, uint32_t scope, const struct span *span)
{
    struct period period;
    return span_filter_chooses(filter, span) ||
           ((!span->trace || span_filter_takes_trace(filter, span)) &&
            window_find(&filter->window, scope, span->begin_ns, span->end_ns, &period) &&
            period.begin_ns <= span->begin_ns && period.end_ns >= span->end_ns);
}
