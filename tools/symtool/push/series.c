/* Pyroscope makes a series of each distinct set of labels, a sample's own included. So threads and
 * IDs, which never stop changing, are left out. */
#include "push/series.h"

#include "profile/custom_labels.h"
#include "store/load.h"

#include <ctype.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <unistd.h>

#define MOST_STACKS 4000 /* in a profile: the lowest default that Pyroscope has had */
#define MOST_FRAMES 997  /* Pyroscope's 1,000, less a gap and two roots such as [sleep] */
#define ROOT_FRAMES 100  /* of a longer stack, which are kept beside its leaf end */
#define LONGEST_VALUE 250

/* About what pprof takes for each of these, apart from their strings. */
#define SAMPLE_BYTES 32
#define FRAME_BYTES 40
#define REFERENCE_BYTES 2

/* A name has no way to escape a character, and a service's may hold only these. */
static void add_plain(struct sym_text *text, const char *value)
{
    for (size_t i = 0; value[i] && i < LONGEST_VALUE; i++) {
        bool is_plain = isalnum((unsigned char)value[i]) || strchr("_.-/", value[i]);
        sym_text_add_char(text, is_plain ? value[i] : '_');
    }
}

static void add_pair(struct sym_text *name, const char *key, const char *value)
{
    if (!value)
        return;
    sym_text_printf(name, "%s%s=", name->chars[name->length - 1] == '{' ? "" : ",", key);
    add_plain(name, value);
}

static uint32_t name_origin(struct series *series, const struct origin *origin)
{
    const char *const *labels = origin->labels;
    char buffer[(LABEL_CUSTOM + MOST_CUSTOM_LABELS) * (sizeof(struct custom_label) + 2)];
    struct sym_text name = sym_text_in(buffer, sizeof buffer);
    add_plain(&name, labels[LABEL_SERVICE] ?: labels[LABEL_PROCESS] ?: "unknown");
    sym_text_add_char(&name, '{');
    for (size_t i = 0; i < LABEL_CUSTOM; i++)
        if (i != LABEL_SERVICE)
            add_pair(&name, label_name(i), labels[i]);
    struct custom_label custom;
    const char *text = labels[LABEL_CUSTOM];
    for (size_t i = 0; i < MOST_CUSTOM_LABELS && custom_labels_next(&text, &custom); i++)
        add_pair(&name, custom.key, custom.value);
    sym_text_add_char(&name, '}');
    return intern(&series->names, buffer, name.length);
}

static bool is_kernel_thread(const struct tables *tables, uint32_t stack)
{
    struct frame_list frames = tables_stack(tables, stack);
    return frames.count &&
           tables_frame(tables, frames.ids[frames.count - 1])->kind == SYM_KIND_KERNEL;
}

/* Pyroscope would cut off the leaf end without a mark, and charge its time to a caller. */
static uint32_t shorten(struct tables *tables, uint32_t stack)
{
    if (stack == NO_ID || tables_stack(tables, stack).count <= MOST_FRAMES + 1)
        return stack;
    uint32_t ids[MOST_FRAMES + 1];
    size_t leaves = MOST_FRAMES - ROOT_FRAMES;
    struct frame_list frames = tables_stack(tables, stack);
    memcpy(ids, frames.ids, leaves * sizeof *ids);
    memcpy(ids + leaves + 1, frames.ids + frames.count - ROOT_FRAMES, ROOT_FRAMES * sizeof *ids);
    ids[leaves] = tables_add_frame(
        tables, &(struct sym_frame){.kind = SYM_KIND_GAP, .reason = SYM_REASON_TOO_DEEP});
    return ids[leaves] == NO_ID
               ? NO_ID
               : tables_add_stack(tables, (struct frame_list){ids, SYM_COUNT(ids)});
}

static bool add_total(struct series *series, struct copier *copier, struct entry total)
{
    const struct origin *whole = tables_origin(copier->from, total.origin);
    struct origin origin = {.flags = whole->flags & ORIGIN_ESTIMATED};
    memcpy(origin.labels, whole->labels, sizeof origin.labels);
    origin.labels[LABEL_THREAD] = origin.labels[LABEL_TASK] = origin.labels[LABEL_AWAITED_BY] =
        NULL;
    origin.labels[LABEL_EXECUTABLE] = origin.labels[LABEL_VIRTUAL_THREAD] = NULL;
    char kind[64]; /* "kworker/3:1-events" is a "kworker" */
    const char *process = origin.labels[LABEL_PROCESS];
    if (process && is_kernel_thread(copier->from, total.stack)) {
        snprintf(kind, sizeof kind, "%.*s", (int)strcspn(process, "/"), process);
        origin.labels[LABEL_PROCESS] = kind;
    }
    total.origin = tables_add_origin(&series->tables, &origin);
    total.stack = shorten(&series->tables, copier_copy_stack(copier, total.stack));
    return total.origin != NO_ID && total.stack != NO_ID &&
           tables_add_to_total(&series->tables, &total);
}

static struct entry *member_at(const struct series *series, size_t index)
{
    return &series->tables.totals.items[(uint32_t)series->members.items[index]];
}

size_t series_end(const struct series *series, size_t member)
{
    const uint64_t *members = series->members.items;
    size_t end = member;
    while (end < series->members.count && members[end] >> 32 == members[member] >> 32)
        end++;
    return end;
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
    return done;
}

void series_free(struct series *series)
{
    tables_free(&series->tables);
    intern_table_free(&series->names);
    sym_vector_free(&series->members);
}

/* The labels that are not in the series' name. */
static struct origin sample_origin(const struct origin *whole)
{
    static const enum label kept[] = {LABEL_PROCESS, LABEL_STATE, LABEL_EVENT, LABEL_UNIT};
    struct origin origin = {.flags = whole->flags};
    for (size_t i = 0; i < SYM_COUNT(kept); i++)
        origin.labels[kept[i]] = whole->labels[kept[i]];
    return origin;
}

/* Copies members until they would take about `most_bytes`, and sets the piece's count. */
static bool fill(const struct series *series, struct piece *piece, size_t most_count,
                 uint64_t most_bytes, struct tables *own)
{
    struct copier copier = {&series->tables, own, FRAMES_WHOLE};
    uint64_t bytes = 0;
    size_t strings = 0;
    bool done = true;
    for (piece->count = 0; done && piece->count < most_count; piece->count++) {
        struct entry total = *member_at(series, piece->first + piece->count);
        struct origin origin = sample_origin(tables_origin(&series->tables, total.origin));
        bytes += SAMPLE_BYTES + REFERENCE_BYTES * tables_stack(&series->tables, total.stack).count;
        total.origin = tables_add_origin(own, &origin);
        total.stack = copier_copy_stack(&copier, total.stack);
        for (; strings < own->strings.entries.count; strings++)
            bytes += own->strings.entries.items[strings].length;
        if (piece->count && bytes + FRAME_BYTES * own->frames.entries.count > most_bytes)
            break;
        done = total.origin != NO_ID && total.stack != NO_ID && tables_add_to_total(own, &total);
    }
    copier_free(&copier);
    return done;
}

/* pprof shows no language. */
static const char *no_sign(const struct sym_frame *frame)
{
    (void)frame;
    return "";
}

/* A request tells namesakes apart only if it holds both, and Pyroscope would merge the others. So
 * the functions of a series that is cut up are named beforehand, by all of its members. */
static bool name_functions(struct series *series, size_t first, size_t end)
{
    struct tables whole = {0};
    struct names names = {0};
    struct copier out = {&series->tables, &whole, FRAMES_WHOLE};
    struct copier back = {&whole, &series->tables, FRAMES_WHOLE, &names};
    bool done = true;
    for (size_t i = first; done && i < end; i++) {
        struct entry total = *member_at(series, i);
        total.origin = tables_add_origin(&whole, &(struct origin){0});
        total.stack = copier_copy_stack(&out, total.stack);
        done = total.origin != NO_ID && total.stack != NO_ID && tables_add_to_total(&whole, &total);
    }
    done = done && names_build_for(&names, &(struct view){.tables = &whole}, no_sign);
    for (size_t i = first; done && i < end; i++) {
        struct entry *member = member_at(series, i);
        member->stack = copier_copy_stack(&back, copier_copy_stack(&out, member->stack));
        done = member->stack != NO_ID;
    }
    copier_free(&out);
    copier_free(&back);
    names_free(&names);
    tables_free(&whole);
    series->named_end = end;
    return done;
}

/* gzip ends with the size of its content. */
static bool render(const struct tables *tables, struct writer *body, uint64_t *plain_bytes)
{
    uint32_t size = 0;
    body->written = 0;
    bool done =
        !lseek(body->fd, 0, SEEK_SET) &&
        render_tables(&pprof_format, (struct view){body, tables}) && writer_flush(body) &&
        pread(body->fd, &size, sizeof size, (off_t)(body->written - sizeof size)) == sizeof size;
    *plain_bytes = size;
    return done;
}

bool series_write(struct series *series, struct piece *piece, const struct stored_file *file,
                  uint64_t most_bytes, struct writer *body)
{
    size_t first = piece->first, end = series_end(series, first);
    while (first && series_name(series, first - 1) == series_name(series, first))
        first--;
    size_t most_count = SYM_MIN(end - piece->first, MOST_STACKS);
    for (;;) {
        /* Pyroscope takes two profiles of one series and one millisecond for copies of each other.
         */
        struct tables own = {.epoch_ns = (file->start_ms + piece->part) * SYM_MILLISECOND_NS - 1,
                             .first_ns = 1,
                             .last_ns = 1 + file->length_ms * SYM_MILLISECOND_NS};
        bool done = fill(series, piece, most_count, most_bytes, &own);
        bool needs_names = piece->count < end - first && series->named_end != end;
        done = done && (needs_names ? name_functions(series, first, end)
                                    : render(&own, body, &piece->bytes));
        tables_free(&own);
        if (!done || (!needs_names && (piece->bytes <= most_bytes || piece->count == 1)))
            return done;
        if (!needs_names)
            most_count = SYM_MAX(piece->count * most_bytes / piece->bytes * 7 / 8, 1);
    }
}
