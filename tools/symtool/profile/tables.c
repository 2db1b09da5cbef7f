#include "profile/tables.h"

/* Frames and origins are compared as bytes. */
_Static_assert(sizeof(struct origin) == LABEL_COUNT * sizeof(char *) + 16, "padding in an origin");

/* Replaces a string with the tables' copy of it, and an empty one with NULL. */
static bool own_string(struct tables *tables, const char **string)
{
    if (!*string || !**string) {
        *string = NULL;
        return true;
    }
    uint32_t id = intern(&tables->strings, *string, strlen(*string));
    if (id == NO_ID)
        return false;
    *string = tables->strings.entries.items[id].bytes;
    return true;
}

uint32_t tables_add_frame(struct tables *tables, const struct sym_frame *frame)
{
    struct sym_frame copy = *frame;
    copy.size = sizeof copy;
    copy.location = 0;
    const char **strings[] = {&copy.function, &copy.raw,      &copy.file,
                              &copy.module,   &copy.build_id, &copy.language};
    /* A frame mostly has the previous one's module, and comparing costs less than hashing. */
    for (size_t i = 0; i < SYM_COUNT(strings); i++) {
        const char **recent = &tables->recent_strings[i];
        if (*strings[i] && *recent && !strcmp(*strings[i], *recent))
            *strings[i] = *recent;
        else if (!own_string(tables, strings[i]))
            return NO_ID;
        *recent = *strings[i] ?: *recent;
    }
    if (copy.kind != SYM_KIND_GAP) {
        if (!copy.function && !copy.reason)
            copy.reason = SYM_REASON_NO_SYMBOL;
        if (!copy.language) {
            copy.language = "native";
            if (!own_string(tables, &copy.language))
                return NO_ID;
        }
        if (!copy.color)
            copy.color = sym_language_color(copy.language);
    }
    return intern(&tables->frames, &copy, sizeof copy);
}

uint32_t tables_add_stack(struct tables *tables, struct frame_list frames)
{
    return intern(&tables->stacks, frames.ids, frames.count * sizeof *frames.ids);
}

static bool origins_equal(const struct origin *a, const struct origin *b)
{
    if (memcmp(&a->pid, &b->pid, sizeof *a - offsetof(struct origin, pid)) != 0)
        return false;
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (a->labels[i] != b->labels[i] &&
            (!a->labels[i] || !b->labels[i] || strcmp(a->labels[i], b->labels[i]) != 0))
            return false;
    return true;
}

/* A thread's origin is mostly that of its previous sample, and comparing costs less than hashing.
 */
uint32_t tables_add_origin(struct tables *tables, const struct origin *origin)
{
    uint32_t *recent =
        &tables->recent_origins[(uint32_t)origin->tid % SYM_COUNT(tables->recent_origins)];
    if (*recent && origins_equal(origin, tables_origin(tables, *recent - 1)))
        return *recent - 1;
    struct origin copy = *origin;
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (!own_string(tables, &copy.labels[i]))
            return NO_ID;
    *recent = intern(&tables->origins, &copy, sizeof copy) + 1;
    return *recent - 1;
}

uint32_t tables_add_process(struct tables *tables, const struct origin *origin)
{
    struct origin process = {.pid = origin->pid};
    for (size_t i = 0; i <= LABEL_PROCESS; i++)
        process.labels[i] = origin->labels[i];
    return tables_add_origin(tables, &process);
}

bool tables_add_to_total(struct tables *tables, const struct entry *entry)
{
    uint64_t key = (uint64_t)entry->origin << 32 | entry->stack;
    uint64_t place = sym_map_get(&tables->total_indexes, key);
    if (!place) {
        place = tables->totals.count + 1;
        if (!sym_vector_reserve(&tables->totals, 1) ||
            !sym_map_put(&tables->total_indexes, key, place))
            return false;
        tables->totals.items[tables->totals.count++] = (struct entry){entry->origin, entry->stack};
    }
    tables->totals.items[place - 1].count += entry->count;
    tables->totals.items[place - 1].weight_ns += entry->weight_ns;
    tables->totals.items[place - 1].weight += entry->weight;
    tables->samples += entry->count;
    if (entry->time_ns && (!tables->first_ns || entry->time_ns < tables->first_ns))
        tables->first_ns = entry->time_ns;
    tables->last_ns = SYM_MAX(tables->last_ns, entry->time_ns);
    return true;
}

bool tables_add_note(struct tables *tables, struct note note)
{
    return own_string(tables, &note.topic) && own_string(tables, &note.text) &&
           sym_vector_push(&tables->notes, note);
}

bool tables_add_span(struct tables *tables, const struct origin *scope, struct span span)
{
    struct scoped_span scoped = {span, tables_add_origin(tables, scope)};
    scoped.span.name = span.name && *span.name ? span.name : "(unnamed)";
    return scoped.scope != NO_ID && own_string(tables, &scoped.span.name) &&
           own_string(tables, &scoped.span.trace) && sym_vector_push(&tables->spans, scoped);
}

bool tables_keep(struct tables *tables, origin_test *wanted, const void *user)
{
    size_t kept = 0, total_count = tables->totals.count;
    for (size_t i = 0; i < tables->timeline.count; i++)
        if (wanted(user, tables_origin(tables, tables->timeline.items[i].origin)))
            tables->timeline.items[kept++] = tables->timeline.items[i];
    tables->timeline.count = kept;

    sym_map_free(&tables->total_indexes);
    tables->totals.count = tables->samples = 0;
    for (size_t i = 0; i < total_count; i++) {
        struct entry total = tables->totals.items[i];
        if (wanted(user, tables_origin(tables, total.origin)) &&
            !tables_add_to_total(tables, &total))
            return false;
    }
    return true;
}

size_t tables_bytes(const struct tables *tables)
{
    return tables->strings.arena.bytes + tables->frames.arena.bytes + tables->stacks.arena.bytes +
           tables->origins.arena.bytes +
           (tables->totals.count + tables->timeline.count) * sizeof(struct entry) +
           tables->measurements.count * sizeof(struct measurement) +
           tables->spans.count * sizeof(struct scoped_span);
}

void tables_free(struct tables *tables)
{
    intern_table_free(&tables->strings);
    intern_table_free(&tables->frames);
    intern_table_free(&tables->stacks);
    intern_table_free(&tables->origins);
    memset(tables->recent_strings, 0, sizeof tables->recent_strings);
    memset(tables->recent_origins, 0, sizeof tables->recent_origins);
    sym_vector_free(&tables->totals);
    sym_map_free(&tables->total_indexes);
    sym_vector_free(&tables->timeline);
    sym_vector_free(&tables->measurements);
    sym_vector_free(&tables->spans);
    sym_vector_free(&tables->notes);
}
