#include "formats/write/html_origins.h"

#include "formats/write/diff.h"
#include "formats/write/frames.h"
#include "formats/write/html_columns.h"

#include <stdio.h>

#define MEASURE_SIZE 256

bool page_origins_init(struct page_origins *origins, const struct tables *tables)
{
    *origins =
        (struct page_origins){tables, diff_weighing(tables, true), diff_weighing(tables, false)};
    for (uint32_t id = 0; id < tables->origins.entries.count; id++)
        if (!sym_vector_push(&origins->list, (struct page_origin){id}))
            return false;
    return towers_build(&origins->towers, tables);
}

void page_origins_free(struct page_origins *origins)
{
    sym_vector_free(&origins->list);
    towers_free(&origins->towers);
    sym_map_free(&origins->places);
}

static const struct weighing *weighing_for(const struct page_origins *origins, uint32_t id)
{
    return tables_origin(origins->tables, id)->flags & ORIGIN_BEFORE ? &origins->before
                                                                     : &origins->after;
}

uint32_t page_origins_add(struct page_origins *origins, const struct entry *total)
{
    struct amount amount = weighing_amount(weighing_for(origins, total->origin), total);
    uint64_t key = (uint64_t)total->origin << 32 | amount.measure << 1 | amount.estimated;
    uint64_t known = sym_map_get(&origins->places, key);
    if (known)
        return (uint32_t)(known - 1);
    struct page_origin added = {total->origin, amount.measure, amount.estimated, true};
    size_t place = total->origin;
    if (origins->list.items[place].has_samples) {
        place = origins->list.count;
        if (!sym_vector_push(&origins->list, added))
            return NO_ID;
    }
    origins->list.items[place] = added;
    return sym_map_put(&origins->places, key, place + 1) ? (uint32_t)place : NO_ID;
}

struct entry page_origins_weigh(const struct page_origins *origins, const struct entry *sample)
{
    struct entry weighed = *sample;
    const struct weighing *weighing = weighing_for(origins, sample->origin);
    struct amount amount = weighing_amount(weighing, sample);
    const struct measure *measure = &weighing->measures[amount.measure];
    if (measure->by_weight)
        *(measure_is_time(measure) ? &weighed.weight_ns : &weighed.weight) = amount.value;
    return weighed;
}

/* For a profile whose samples are all alike: the event that any of them names, or their unit. */
static const char *sole_measure_name(const struct page_origins *origins)
{
    const struct tables *tables = origins->tables;
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct origin *origin = tables_origin(tables, tables->totals.items[i].origin);
        if (origin->labels[LABEL_EVENT])
            return origin->labels[LABEL_EVENT];
    }
    const struct measure *measure = origins->after.measures;
    return measure->kind == MEASURE_UNIT ? measure_weight_unit(measure) : "CPU";
}

/* "CPU", "page-faults", or where one event has several units, "alloc (bytes)". */
static const char *measure_name(const struct measure *measure, char buffer[static MEASURE_SIZE])
{
    if (!measure->event)
        return measure->kind == MEASURE_UNIT ? measure_weight_unit(measure) : "CPU";
    if (!measure->shares_event)
        return measure->event;
    snprintf(buffer, MEASURE_SIZE, "%.160s (%.80s)", measure->event, measure_weight_unit(measure));
    return buffer;
}

/* Leaves the object open. */
static void write_labels(struct writer *out, const struct origin *origin, const char *process)
{
    const char *const *labels = origin->labels;
    write_char(out, '{');
    page_write_member(out, "host", labels[LABEL_HOST]);
    page_write_member(out, "service", labels[LABEL_SERVICE]);
    page_write_member(out, "container", labels[LABEL_CONTAINER]);
    page_write_member(out, "pod", labels[LABEL_POD]);
    page_write_member(out, "process", process);
    page_write_member(out, "thread", labels[labels[LABEL_TASK] ? LABEL_TASK : LABEL_THREAD]);
    page_write_member(out, "state", origin_shown_state(origin));
    page_write_member(out, "virtualThread", labels[LABEL_VIRTUAL_THREAD]);
    write_format(out, "\"pid\":%d,\"tid\":%d", origin->pid, origin->tid);
}

void page_write_origins(struct writer *out, const struct page_origins *origins)
{
    const char *sole = origins->after.by_event ? NULL : sole_measure_name(origins);
    write_string(out, ",\n\"origins\":[");
    for (size_t i = 0; i < origins->list.count && writer_flush_if_full(out); i++) {
        struct page_origin own = origins->list.items[i];
        const struct origin *origin = tables_origin(origins->tables, own.id);
        const struct measure *measure = &weighing_for(origins, own.id)->measures[own.measure];
        const char *weights = measure->kind == MEASURE_TIME ? "time" : "weight";
        char buffer[MEASURE_SIZE];
        write_string(out, i ? "," : "");
        write_labels(out, origin, origin_label(origin));
        write_char(out, ',');
        page_write_member(out, "tower", towers_label(&origins->towers, own.id));
        page_write_member(out, "measure", sole ? sole : measure_name(measure, buffer));
        page_write_member(out, "basis", measure->by_weight ? weights : "count");
        page_write_member(out, "unit",
                          measure->kind == MEASURE_UNIT ? measure_weight_unit(measure) : NULL);
        write_format(out, "\"before\":%s,\"estimated\":%s}",
                     origin->flags & ORIGIN_BEFORE ? "true" : "false",
                     own.estimated ? "true" : "false");
    }
    write_char(out, ']');
}

void page_write_scope(struct writer *out, const struct origin *scope)
{
    write_labels(out, scope, scope->labels[LABEL_PROCESS]);
    write_char(out, '}');
}
