#include "outputs/weighing.h"

#include <inttypes.h>
#include <stdio.h>

/* A sample with no event is one of CPU time. */
static bool is_cpu_time(const char *event)
{
    return !event || strstr(event, "-clock") ||
           (strstr(event, "cycles") && !strstr(event, "stalled"));
}

struct weighing weighing_of(const struct tables *tables)
{
    struct weighing weighing = {0};
    const char *first_event = NULL;
    bool all_timed = true, any_without_event = false;
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct entry *total = &tables->totals.items[i];
        const char *const *labels = tables_origin(tables, total->origin)->labels;
        first_event = first_event ? first_event : labels[LABEL_EVENT];
        any_without_event |= !labels[LABEL_EVENT];
        weighing.by_event |= labels[LABEL_EVENT] && labels[LABEL_EVENT] != first_event;
        weighing.by_state |= labels[LABEL_STATE] != NULL;
        all_timed &= total->weight_ns != 0;
    }
    weighing.by_event |= any_without_event && !is_cpu_time(first_event);
    weighing.by_time = weighing.by_state && all_timed;
    for (size_t i = 0; i < tables->totals.count; i++)
        weighing.sum += weighing_value(&weighing, &tables->totals.items[i]);
    return weighing;
}

const char *weighing_category(const struct weighing *weighing, const struct origin *origin,
                              char buffer[static CATEGORY_SIZE])
{
    const char *event = origin->labels[LABEL_EVENT], *state = origin->labels[LABEL_STATE];
    if (weighing->by_state && !state)
        state = "running";
    if (!weighing->by_event)
        event = NULL;
    else if (!event && !state)
        event = "cpu";
    if (!event && !state)
        return NULL;
    snprintf(buffer, CATEGORY_SIZE, "[%.110s%s%.40s]", event ? event : "",
             event && state ? ", " : "", state ? state : "");
    return buffer;
}

const char *weighing_describe(const struct weighing *weighing, uint64_t value,
                              char buffer[static 32])
{
    if (weighing->by_time)
        snprintf(buffer, 32, "%.3f s", (double)value / 1e9);
    else
        snprintf(buffer, 32, "%" PRIu64 " sample%s", value, value == 1 ? "" : "s");
    return buffer;
}
