/* A trace crosses machines and containers, whose PIDs and thread names repeat. So a claim counts
 * only as far as the recording bears it out. */
#include "spans/placing.h"

#include "cli/messages.h"
#include "spans/scopes.h"
#include "spans/traces.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <strings.h>

#define KERNEL_NAME_LENGTH 15
#define SHORT_CONTAINER_ID 12

enum fate {
    FATE_PLACED,
    FATE_UNSAID,   /* it says too little to tell its process */
    FATE_STRANGER, /* it names a process that was not recorded */
    FATE_FILTERED,
};

struct place {
    struct origin scope;
    enum fate fate;
    bool is_current;   /* some span of it lies within the recording */
    bool is_idle;      /* its thread has no samples */
    bool lacks_thread; /* it was on one thread, and the scope holds more */
};

struct placer {
    const struct tables *traces, *profile;
    struct scope_index census, sampled; /* all origins, and those that the filters kept */
    struct place *places;               /* for each origin of `traces` */
    uint64_t first_ns, last_ns;
    bool knows_services; /* some claimed service is a recorded one */
};

typedef bool label_test(const char *claimed, const char *recorded);

/* With its domain or without. */
static bool is_same_host(const char *claimed, const char *recorded)
{
    size_t length = SYM_MIN(strlen(claimed), strlen(recorded));
    return !strncasecmp(claimed, recorded, length) && strchr(".", claimed[length]) &&
           strchr(".", recorded[length]);
}

static bool is_same_container(const char *claimed, const char *recorded)
{
    return strlen(claimed) >= SHORT_CONTAINER_ID && sym_starts_with(recorded, claimed);
}

static size_t origin_count(const struct tables *tables)
{
    return tables->origins.entries.count;
}

/* Gives the scope a label, if the recording has samples with that. */
static bool narrow(struct scope_index *census, struct origin *scope, enum label label,
                   const char *claimed)
{
    struct origin narrower = *scope;
    narrower.labels[label] = claimed;
    const struct origin *first = claimed ? scope_index_find(census, &narrower).first : NULL;
    if (first)
        scope->labels[label] = first->labels[label];
    return first;
}

/* The same for a label that the recording may spell in another way. */
static bool narrow_loosely(struct scope_index *census, struct origin *scope, enum label label,
                           const char *claimed, label_test *is_same)
{
    const struct shape_groups *all = scope_index_list(census, scope_shape(scope) | 1U << label);
    for (size_t i = 0; claimed && i < all->groups.count; i++) {
        const struct origin *origin = all->groups.items[i].first;
        if (is_same(claimed, origin->labels[label]) && scope_covers(scope, origin)) {
            scope->labels[label] = origin->labels[label];
            return true;
        }
    }
    return false;
}

static bool has_label(struct scope_index *census, enum label label)
{
    return scope_index_list(census, 1U << label)->groups.count;
}

static enum fate find_process(struct placer *placer, const struct origin *claims,
                              struct origin *scope)
{
    struct scope_index *census = &placer->census;
    const char *host = claims->labels[LABEL_HOST];
    bool is_contained = narrow_loosely(census, scope, LABEL_CONTAINER,
                                       claims->labels[LABEL_CONTAINER], is_same_container) ||
                        narrow(census, scope, LABEL_POD, claims->labels[LABEL_POD]);
    if (!is_contained && claims->labels[LABEL_CONTAINER] && has_label(census, LABEL_CONTAINER))
        return FATE_STRANGER;
    bool is_elsewhere = !narrow_loosely(census, scope, LABEL_HOST, host, is_same_host) && host &&
                        has_label(census, LABEL_HOST);
    bool is_of_service = narrow(census, scope, LABEL_SERVICE, claims->labels[LABEL_SERVICE]);
    /* Docker calls a container's host after the container. */
    if (is_contained || narrow_loosely(census, scope, LABEL_CONTAINER, host, is_same_container))
        return FATE_PLACED; /* its PID is of the container's namespace */
    if (is_elsewhere)
        return FATE_STRANGER;
    scope->pid = claims->pid;
    if (scope->pid && scope_index_find(census, scope).first)
        return FATE_PLACED;
    scope->pid = 0;
    if (claims->pid || (placer->knows_services && claims->labels[LABEL_SERVICE] && !is_of_service))
        return FATE_STRANGER;
    return is_of_service ? FATE_PLACED : FATE_UNSAID;
}

/* A thread that is named but has no samples was idle, so its span gets nobody else's. Returns
 * whether the scope is now as narrow as the claim. */
static bool find_thread(struct scope_index *census, const struct origin *claims,
                        struct origin *scope)
{
    const char *name = claims->labels[LABEL_THREAD];
    char cut[KERNEL_NAME_LENGTH + 1];
    snprintf(cut, sizeof cut, "%s", name ?: "");
    bool is_named = narrow(census, scope, LABEL_THREAD, name);
    bool is_cut = name && !is_named && narrow(census, scope, LABEL_THREAD, cut);
    scope->tid = claims->tid;
    if (scope->tid && !scope_index_find(census, scope).first)
        scope->tid = 0;
    if (!scope->tid && !is_named && !is_cut)
        scope->labels[LABEL_THREAD] = claims->labels[LABEL_THREAD];
    struct origin_group spread = scope_index_find(census, scope);
    scope->pid = spread.pid ?: scope->pid;
    bool was_on_one = claims->tid || claims->labels[LABEL_THREAD];
    if (was_on_one && spread.tid) { /* which holds even while it had another name */
        scope->tid = spread.tid;
        scope->labels[LABEL_THREAD] = NULL;
    }
    return !was_on_one || scope->tid || (scope->labels[LABEL_THREAD] && !is_cut);
}

static bool is_within(const struct placer *placer, const struct span *span)
{
    return span->end_ns >= placer->first_ns && span->begin_ns <= placer->last_ns;
}

/* Returns whether any process was found. */
static bool find_processes(struct placer *placer)
{
    const struct tables *traces = placer->traces;
    for (uint32_t id = 0; id < origin_count(traces) && !placer->knows_services; id++)
        placer->knows_services = narrow(&placer->census, &(struct origin){0}, LABEL_SERVICE,
                                        tables_origin(traces, id)->labels[LABEL_SERVICE]);
    bool found = false;
    for (uint32_t id = 0; id < origin_count(traces); id++) {
        struct place *place = &placer->places[id];
        if (place->is_current) {
            place->fate = find_process(placer, tables_origin(traces, id), &place->scope);
            found |= place->fate == FATE_PLACED;
        }
    }
    return found;
}

static void find_places(struct placer *placer)
{
    /* With no process in common, a container probably hides the numbers of the very one meant. */
    bool rejects_strangers = find_processes(placer);
    for (uint32_t id = 0; id < origin_count(placer->traces); id++) {
        struct place *place = &placer->places[id];
        if (!place->is_current || (place->fate == FATE_STRANGER && rejects_strangers))
            continue;
        bool is_stranger = place->fate == FATE_STRANGER;
        struct origin claims = *tables_origin(placer->traces, id);
        if (claims.tid &&
            (is_stranger || place->scope.labels[LABEL_CONTAINER] || place->scope.labels[LABEL_POD]))
            claims.tid = FOREIGN_THREAD;
        place->lacks_thread = !find_thread(&placer->census, &claims, &place->scope);
        if (is_stranger || place->fate == FATE_UNSAID)
            place->fate = is_stranger || !place->scope.pid ? FATE_UNSAID : FATE_PLACED;
        place->is_idle = !scope_index_find(&placer->census, &place->scope).first;
        if (!place->is_idle && !scope_index_find(&placer->sampled, &place->scope).first)
            place->fate = FATE_FILTERED;
    }
}

static int add_spans(const struct placer *placer, struct profile *profile)
{
    uint64_t epoch_ns = placer->profile->epoch_ns, counts[FATE_FILTERED + 1] = {0}, threadless = 0;
    uint64_t idle = 0;
    const char *idle_thread = NULL;
    for (size_t i = 0; i < placer->traces->spans.count; i++) {
        struct span span = placer->traces->spans.items[i].span;
        const struct place *place = &placer->places[placer->traces->spans.items[i].scope];
        if (!is_within(placer, &span))
            continue;
        counts[place->fate]++;
        if (place->fate == FATE_STRANGER || place->fate == FATE_FILTERED)
            continue;
        threadless += place->lacks_thread;
        if (place->is_idle && !idle++)
            idle_thread = place->scope.labels[LABEL_THREAD];
        span.begin_ns = SYM_MAX(span.begin_ns, epoch_ns + 1) - epoch_ns;
        span.end_ns -= epoch_ns;
        if (profile_add_span(profile, &place->scope, &span))
            return message_out_of_memory();
    }
    message_info("%" PRIu64 " of %zu spans belong to these samples",
                 counts[FATE_PLACED] + counts[FATE_UNSAID], placer->traces->spans.count);
    if (counts[FATE_STRANGER])
        message_info("  %" PRIu64 " others of that time are from processes that have no samples",
                     counts[FATE_STRANGER]);
    if (idle_thread)
        message_info("  %" PRIu64 " are on threads that have no samples, such as '%s'", idle,
                     idle_thread);
    if (counts[FATE_UNSAID])
        message_warning("%" PRIu64 " spans name no recorded process, so they apply to any; choose "
                        "it with --process, or have the tracer set process.pid or container.id",
                        counts[FATE_UNSAID]);
    if (threadless)
        message_warning("%" PRIu64 " spans name their thread in a way that the recording doesn't, "
                        "so they take in other threads; have the tracer set thread.name",
                        threadless);
    return STATUS_OK;
}

static const char *spell_time(uint64_t time_ns, char text[32])
{
    struct tm parts;
    time_t seconds = (time_t)(time_ns / SYM_SECOND_NS);
    size_t length = strftime(text, 32, "%F %T", gmtime_r(&seconds, &parts));
    snprintf(text + length, 32 - length, ".%03" PRIu64,
             time_ns % SYM_SECOND_NS / SYM_MILLISECOND_NS);
    return text;
}

static int fail_apart(const struct placer *placer)
{
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    for (size_t i = 0; i < placer->traces->spans.count; i++) {
        first_ns = SYM_MIN(first_ns, placer->traces->spans.items[i].span.begin_ns);
        last_ns = SYM_MAX(last_ns, placer->traces->spans.items[i].span.end_ns);
    }
    char texts[4][32];
    return message_error("no span overlaps the samples: those run from %s to %s UTC, and the spans "
                         "from %s to %s; give the spans of the same run",
                         spell_time(placer->first_ns, texts[0]),
                         spell_time(placer->last_ns, texts[1]), spell_time(first_ns, texts[2]),
                         spell_time(last_ns, texts[3]));
}

/* Of the samples and their waits, since 1970. */
static void measure(struct placer *placer)
{
    const struct tables *tables = placer->profile;
    placer->first_ns = tables->first_ns + tables->epoch_ns;
    for (size_t i = 0; i < tables->timeline.count; i++) {
        struct sample sample = tables_sample(tables, &tables->timeline.items[i]);
        placer->last_ns =
            SYM_MAX(placer->last_ns, tables->epoch_ns + sample.time_ns + sample_length(&sample));
    }
}

int place_spans(const struct tables *traces, const struct tables *census, struct profile *profile)
{
    struct placer placer = {
        traces, profile_tables(profile), {census}, {profile_tables(profile), true}};
    if (!placer.profile->epoch_ns || !placer.profile->first_ns)
        return message_error(
            "the input doesn't say at what time of day its samples were taken, "
            "which --spans needs; record to a .symrec, or with `perf record -k mono`");
    if (!(placer.places = calloc(origin_count(traces), sizeof *placer.places)))
        return message_out_of_memory();
    measure(&placer);
    bool overlaps = false;
    for (size_t i = 0; i < traces->spans.count; i++)
        if (is_within(&placer, &traces->spans.items[i].span))
            overlaps = placer.places[traces->spans.items[i].scope].is_current = true;
    find_places(&placer);
    int status = placer.census.failed || placer.sampled.failed ? message_out_of_memory()
                 : overlaps                                    ? add_spans(&placer, profile)
                                                               : fail_apart(&placer);
    scope_index_free(&placer.census);
    scope_index_free(&placer.sampled);
    free(placer.places);
    return status;
}
