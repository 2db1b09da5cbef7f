#include "formats/otlp/links.h"

#include <ctype.h>
#include <strings.h>

#define SEVERAL_TRACES (NO_ID - 1)

/* From its time until the next one's, a scope has this innermost span. */
struct stretch {
    uint64_t time_ns;
    uint32_t span; /* or NO_ID or SEVERAL_TRACES */
};

/* Until it is swept, it has an entry for each beginning, and one with NO_ID for each end. */
struct stretches {
    SYM_VECTOR(struct stretch) list;
};

bool trace_id_parse(const char *text, uint8_t id[static TRACE_ID_BYTES])
{
    size_t length = text ? strspn(text, "0123456789abcdefABCDEF") : 0;
    if ((length != 2 * TRACE_ID_BYTES && length != TRACE_ID_BYTES) || text[length])
        return false;
    memset(id, 0, TRACE_ID_BYTES);
    for (size_t i = 0; i < length; i++) {
        int digit = isdigit((unsigned char)text[i]) ? text[i] - '0' : (text[i] | 0x20) - 'a' + 10;
        id[TRACE_ID_BYTES - length / 2 + i / 2] |= (uint8_t)(i % 2 ? digit : digit << 4);
    }
    return strspn(text, "0") < length;
}

static uint32_t inner_of(const struct tables *tables, uint32_t left, uint32_t right)
{
    if (left == NO_ID || right == NO_ID)
        return left == NO_ID ? right : left;
    if (left == SEVERAL_TRACES || right == SEVERAL_TRACES)
        return SEVERAL_TRACES;
    const struct span *a = &tables->spans.items[left].span, *b = &tables->spans.items[right].span;
    if (a->trace != b->trace && strcasecmp(a->trace, b->trace) != 0)
        return SEVERAL_TRACES;
    if (a->begin_ns != b->begin_ns)
        return a->begin_ns > b->begin_ns ? left : right;
    /* Of two with the same times, the inner one ended first, and so was written first. */
    return a->end_ns < b->end_ns || (a->end_ns == b->end_ns && left < right) ? left : right;
}

static bool sweep(const struct tables *tables, struct stretches *stretches)
{
    SYM_VECTOR(uint32_t) open = {0};
    bool done = true;
    sym_vector_sort(&stretches->list, sym_compare_keys);
    for (size_t i = 0; done && i < stretches->list.count; i++) {
        struct stretch *stretch = &stretches->list.items[i];
        done = stretch->span == NO_ID || sym_vector_push(&open, stretch->span);
        stretch->span = NO_ID;
        for (size_t j = 0; j < open.count && stretch->span != SEVERAL_TRACES;) {
            if (tables->spans.items[open.items[j]].span.end_ns <= stretch->time_ns)
                open.items[j] = open.items[--open.count];
            else
                stretch->span = inner_of(tables, stretch->span, open.items[j++]);
        }
    }
    sym_vector_free(&open);
    return done;
}

bool links_build(struct links *links, const struct tables *tables)
{
    *links = (struct links){.window.tables = tables};
    for (uint32_t i = 0; i < tables->spans.count; i++) {
        const struct scoped_span *scoped = &tables->spans.items[i];
        if (!scoped->span.trace)
            continue;
        if (!links->by_scope &&
            !(links->by_scope = calloc(tables->origins.entries.count, sizeof *links->by_scope)))
            return false;
        struct stretches *own = &links->by_scope[scoped->scope];
        if (!sym_vector_push(&own->list, (struct stretch){scoped->span.begin_ns, i}) ||
            !sym_vector_push(&own->list, (struct stretch){scoped->span.end_ns, NO_ID}))
            return false;
        window_add(&links->window, scoped);
    }
    window_seal(&links->window);
    for (size_t i = 0; links->by_scope && i < links->window.scopes.count; i++)
        if (!sweep(tables, &links->by_scope[links->window.scopes.items[i]]))
            return false;
    return !links->window.failed;
}

void links_free(struct links *links)
{
    for (size_t i = 0; links->by_scope && i < links->window.tables->origins.entries.count; i++)
        sym_vector_free(&links->by_scope[i].list);
    free(links->by_scope);
    window_free(&links->window);
}

static uint32_t span_at(const struct stretches *stretches, uint64_t time_ns, uint64_t *until_ns)
{
    size_t later = 0;
    for (size_t end = stretches->list.count; later < end;) {
        size_t middle = later + (end - later) / 2;
        if (stretches->list.items[middle].time_ns <= time_ns)
            later = middle + 1;
        else
            end = middle;
    }
    if (later < stretches->list.count)
        *until_ns = SYM_MIN(*until_ns, stretches->list.items[later].time_ns);
    return later ? stretches->list.items[later - 1].span : NO_ID;
}

uint32_t links_find(struct links *links, uint32_t origin, uint64_t time_ns, uint64_t *until_ns)
{
    const struct tables *tables = links->window.tables;
    uint32_t of_thread = NO_ID, of_process = NO_ID;
    size_t count = 0;
    const uint32_t *scopes = links->by_scope ? window_scopes(&links->window, origin, &count) : NULL;
    *until_ns = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct origin *scope = tables_origin(tables, scopes[i]);
        uint32_t *found = scope->tid || scope->labels[LABEL_THREAD] ? &of_thread : &of_process;
        *found = inner_of(tables, *found, span_at(&links->by_scope[scopes[i]], time_ns, until_ns));
    }
    uint32_t span = of_thread != NO_ID ? of_thread : of_process;
    uint8_t id[TRACE_ID_BYTES];
    return span < SEVERAL_TRACES && trace_id_parse(tables->spans.items[span].span.trace, id)
               ? span
               : NO_ID;
}
