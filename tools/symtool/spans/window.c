#include "spans/window.h"

#include "spans/scopes.h"

struct window_origin {
    period_list periods;         /* of the spans whose scope it is */
    SYM_VECTOR(uint32_t) scopes; /* that cover it, once `is_known` */
    bool is_known;
};

void window_add(struct window *window, const struct scoped_span *scoped)
{
    if (!window->origins)
        window->origins = calloc(window->tables->origins.entries.count, sizeof *window->origins);
    period_list *periods = window->origins ? &window->origins[scoped->scope].periods : NULL;
    struct period period = {scoped->span.begin_ns, scoped->span.end_ns};
    window->failed |= !periods ||
                      (!periods->count && !sym_vector_push(&window->scopes, scoped->scope)) ||
                      !sym_vector_push(periods, period) || !sym_vector_push(&window->any, period);
}

static void merge(period_list *periods)
{
    sym_vector_sort(periods, sym_compare_keys);
    size_t kept = 0;
    for (size_t i = 0; i < periods->count; i++) {
        struct period next = periods->items[i], *last = kept ? &periods->items[kept - 1] : NULL;
        if (last && next.begin_ns <= last->end_ns)
            last->end_ns = SYM_MAX(last->end_ns, next.end_ns);
        else if (next.begin_ns < next.end_ns)
            periods->items[kept++] = next;
    }
    periods->count = kept;
}

static bool index_scope(struct window *window, uint32_t id)
{
    const struct origin *scope = tables_origin(window->tables, id);
    uint32_t shape = scope_shape(scope);
    uint64_t key = scope_hash(scope, shape);
    while (sym_map_get(&window->by_hash, key))
        key++;
    bool is_new = true;
    for (size_t i = 0; i < window->shapes.count; i++)
        is_new &= window->shapes.items[i] != shape;
    return sym_map_put(&window->by_hash, key, id + 1) &&
           (!is_new || sym_vector_push(&window->shapes, shape));
}

void window_seal(struct window *window)
{
    for (size_t i = 0; i < window->scopes.count; i++) {
        merge(&window->origins[window->scopes.items[i]].periods);
        window->failed |= !index_scope(window, window->scopes.items[i]);
    }
    merge(&window->any);
}

static const struct window_origin *look_up(struct window *window, uint32_t id)
{
    struct window_origin *origin = &window->origins[id];
    const struct origin *labels = tables_origin(window->tables, id);
    for (size_t i = 0; !origin->is_known && i < window->shapes.count; i++) {
        uint32_t shape = window->shapes.items[i];
        if (shape & ~scope_shape(labels))
            continue;
        for (uint64_t key = scope_hash(labels, shape), found;
             (found = sym_map_get(&window->by_hash, key)); key++)
            if (scope_covers(tables_origin(window->tables, (uint32_t)found - 1), labels))
                window->failed |= !sym_vector_push(&origin->scopes, (uint32_t)found - 1);
    }
    origin->is_known = true;
    return origin;
}

const uint32_t *window_scopes(struct window *window, uint32_t id, size_t *count)
{
    const struct window_origin *origin = look_up(window, id);
    *count = origin->scopes.count;
    return origin->scopes.items;
}

/* Of the periods that end after that time, the one that begins first. */
static const struct period *find_earliest(const struct window *window,
                                          const struct window_origin *origin, uint64_t time_ns)
{
    const struct period *earliest = NULL;
    for (size_t i = 0; i < origin->scopes.count; i++) {
        const struct period *period =
            periods_find(&window->origins[origin->scopes.items[i]].periods, time_ns);
        if (period && (!earliest || period->begin_ns < earliest->begin_ns))
            earliest = period;
    }
    return earliest;
}

bool window_find(struct window *window, uint32_t id, uint64_t time_ns, uint64_t limit_ns,
                 struct period *found)
{
    if (!window->origins)
        return false;
    const struct window_origin *origin = look_up(window, id);
    const struct period *next = find_earliest(window, origin, time_ns);
    if (!next)
        return false;
    *found = (struct period){SYM_MAX(next->begin_ns, time_ns), next->end_ns};
    while (found->end_ns <= limit_ns && (next = find_earliest(window, origin, found->end_ns)) &&
           next->begin_ns <= found->end_ns)
        found->end_ns = next->end_ns;
    return true;
}

void window_free(struct window *window)
{
    for (size_t i = 0; window->origins && i < window->tables->origins.entries.count; i++) {
        sym_vector_free(&window->origins[i].periods);
        sym_vector_free(&window->origins[i].scopes);
    }
    free(window->origins);
    sym_vector_free(&window->scopes);
    sym_vector_free(&window->shapes);
    sym_map_free(&window->by_hash);
    sym_vector_free(&window->any);
}
