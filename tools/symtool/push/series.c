/* Pyroscope makes a series of each distinct set of labels, a sample's own included. So threads and
 * IDs, which never stop changing, are left out. */
#include "push/series.h"

#include "cli/clock.h"
#include "serve/load.h"

#include <ctype.h>
#include <libsym/kit/text.h>

#define MOST_STACKS 4000   /* in a profile: the lowest default that Pyroscope has had */
#define MOST_FRAMES 400000 /* likewise, to stay under its 4 MB before compression */
#define LONGEST_VALUE 250

/* A name has no way to escape a character, and a service's may hold only these. */
static void add_plain(struct sym_text *text, const char *value)
{
    for (size_t i = 0; value[i] && i < LONGEST_VALUE; i++) {
        bool is_plain = isalnum((unsigned char)value[i]) || strchr("_.-/", value[i]);
        sym_text_add_char(text, is_plain ? value[i] : '_');
    }
}

static uint32_t name_origin(struct series *series, const struct origin *origin)
{
    static const enum label keys[] = {LABEL_HOST, LABEL_CONTAINER, LABEL_POD};
    const char *const *labels = origin->labels;
    const char *service = labels[labels[LABEL_SERVICE] ? LABEL_SERVICE : LABEL_PROCESS];
    char buffer[5 * LONGEST_VALUE];
    struct sym_text name = sym_text_in(buffer, sizeof buffer);
    add_plain(&name, service ? service : "unknown");
    sym_text_add_char(&name, '{');
    for (size_t i = 0; i < SYM_COUNT(keys); i++) {
        if (!labels[keys[i]])
            continue;
        sym_text_printf(&name, "%s%s=", sym_ends_with(buffer, "{") ? "" : ",", label_name(keys[i]));
        add_plain(&name, labels[keys[i]]);
    }
    sym_text_add_char(&name, '}');
    return intern(&series->names, buffer, name.length);
}

static bool is_kernel_thread(const struct tables *tables, uint32_t stack)
{
    struct frame_list frames = tables_stack(tables, stack);
    return frames.count &&
           tables_frame(tables, frames.ids[frames.count - 1])->kind == SYM_KIND_KERNEL;
}

static bool add_total(struct series *series, struct copier *copier, struct entry total)
{
    struct origin origin = {0};
    memcpy(origin.labels, tables_origin(copier->from, total.origin)->labels, sizeof origin.labels);
    origin.labels[LABEL_THREAD] = origin.labels[LABEL_TASK] = origin.labels[LABEL_AWAITED_BY] =
        NULL;
    char kind[64]; /* "kworker/3:1-events" is a "kworker" */
    const char *process = origin.labels[LABEL_PROCESS];
    if (process && is_kernel_thread(copier->from, total.stack)) {
        snprintf(kind, sizeof kind, "%.*s", (int)strcspn(process, "/"), process);
        origin.labels[LABEL_PROCESS] = kind;
    }
    total.origin = tables_add_origin(&series->tables, &origin);
    total.stack = copier_copy_stack(copier, total.stack);
    return total.origin != NO_ID && total.stack != NO_ID &&
           tables_add_to_total(&series->tables, &total);
}

static const struct entry *member_at(const struct series *series, size_t index)
{
    return &series->tables.totals.items[(uint32_t)series->members.items[index]];
}

static bool cut_pieces(struct series *series)
{
    struct piece *last = NULL;
    size_t frames = 0;
    for (size_t i = 0; i < series->members.count; i++) {
        uint32_t name = (uint32_t)(series->members.items[i] >> 32);
        bool goes_on = last && last->name == name;
        if (!goes_on || last->count == MOST_STACKS || frames >= MOST_FRAMES) {
            struct piece piece = {name, goes_on ? last->part + 1 : 0, i};
            if (!sym_vector_push(&series->pieces, piece))
                return false;
            last = &series->pieces.items[series->pieces.count - 1];
            frames = 0;
        }
        last->count++;
        frames += tables_stack(&series->tables, member_at(series, i)->stack).count;
    }
    return true;
}

bool series_divide(struct series *series, const struct tables *recording)
{
    *series = (struct series){0};
    /* Pyroscope has no use for an address, and shows only frames that have names. */
    struct copier copier = {recording, &series->tables, FRAMES_LABELLED};
    bool done = true;
    for (size_t i = 0; done && i < recording->totals.count; i++)
        done = add_total(series, &copier, recording->totals.items[i]);
    copier_free(&copier);
    const struct tables *tables = &series->tables;
    for (size_t i = 0; done && i < tables->totals.count; i++) {
        uint32_t name = name_origin(series, tables_origin(tables, tables->totals.items[i].origin));
        done = name != NO_ID && sym_vector_push(&series->members, (uint64_t)name << 32 | i);
    }
    sym_vector_sort(&series->members, sym_compare_keys);
    return done && cut_pieces(series);
}

void series_free(struct series *series)
{
    tables_free(&series->tables);
    intern_table_free(&series->names);
    sym_vector_free(&series->members);
    sym_vector_free(&series->pieces);
}

bool series_write(const struct series *series, const struct piece *piece, uint64_t start_ms,
                  uint64_t length_ms, struct writer *body)
{
    /* Pyroscope takes two profiles of one series and one millisecond for copies of each other. */
    struct tables own = {.epoch_ns = (start_ms + piece->part) * MILLISECOND_NS - 1,
                         .first_ns = 1,
                         .last_ns = 1 + length_ms * MILLISECOND_NS};
    struct copier copier = {&series->tables, &own, FRAMES_WHOLE};
    bool done = true;
    for (size_t i = 0; done && i < piece->count; i++) {
        struct entry total = *member_at(series, piece->first + i);
        const char *const *labels = tables_origin(&series->tables, total.origin)->labels;
        struct origin origin = {
            {[LABEL_PROCESS] = labels[LABEL_PROCESS], [LABEL_STATE] = labels[LABEL_STATE]}};
        total.origin = tables_add_origin(&own, &origin);
        total.stack = copier_copy_stack(&copier, total.stack);
        done = total.origin != NO_ID && total.stack != NO_ID && tables_add_to_total(&own, &total);
    }
    done = done && render_tables(&pprof_format, (struct view){body, &own}) && writer_flush(body);
    copier_free(&copier);
    tables_free(&own);
    return done;
}
