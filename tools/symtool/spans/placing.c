/* A trace crosses machines and containers, whose PIDs and thread names repeat. So a claim counts
 * only as far as the recording bears it out. */
#include "spans/placing.h"

#include "cli/messages.h"
#include "spans/scopes.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <strings.h>
#include <xxhash.h>

#define KERNEL_NAME_LENGTH 15
#define SHORT_CONTAINER_ID 12
#define SEVERAL_CLAIMANTS UINT64_C(1)

enum fate {
    FATE_PLACED,
    FATE_UNSAID,   /* it says too little to tell its process */
    FATE_STRANGER, /* it names a process that was not recorded */
    FATE_FILTERED,
};

struct place {
    struct origin scope;
    enum fate fate;
    bool is_current;      /* some span of it lies within the recording */
    bool is_idle;         /* its thread has no samples */
    bool has_foreign_ids; /* its PID and TID may be of a container's namespace */
    bool lacks_thread;    /* it was on one thread, and the scope holds more */
};

struct placer {
    const struct tables *traces, *profile;
    struct scope_index census, sampled; /* all origins, and those that the filters kept */
    struct place *places;               /* for each origin of `traces` */
    uint64_t first_ns, last_ns;
    const uint64_t *ids; /* of the spans of `traces` */
    struct sym_map pid_claimants,
        service_claimants; /* -> a hash of the one process that claims it */
    struct sym_map seen;   /* the fingerprints of the spans so far */
    bool knows_services;   /* some claimed service is a recorded one */
    bool failed;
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

/* Whether no other process of the traces claims this PID or service. */
static bool is_sole_claimant(const struct sym_map *claimants, uint64_t value)
{
    return sym_map_get(claimants, value) != SEVERAL_CLAIMANTS;
}

static void note_claimant(struct placer *placer, struct sym_map *claimants, uint64_t value,
                          const struct origin *claims)
{
    uintptr_t process[] = {(uintptr_t)claims->labels[LABEL_CONTAINER],
                           (uintptr_t)claims->labels[LABEL_POD],
                           (uintptr_t)claims->labels[LABEL_HOST], (uintptr_t)claims->pid};
    uint64_t claimant = XXH3_64bits(process, sizeof process) | 2 * SEVERAL_CLAIMANTS;
    uint64_t known = sym_map_get(claimants, value);
    placer->failed |=
        !sym_map_put(claimants, value, known && known != claimant ? SEVERAL_CLAIMANTS : claimant);
}

/* The first attribute that the recording bears out decides. One that it doesn't may be wrong, as
 * the container's ID is that a Java agent takes from /proc/self/mountinfo. But it may also be true,
 * of a replica that was not recorded. So a later attribute then counts only if no other process of
 * the traces has the same. */
static enum fate find_process(struct placer *placer, const struct origin *claims,
                              struct place *place)
{
    struct scope_index *census = &placer->census;
    struct origin *scope = &place->scope;
    const char *host = claims->labels[LABEL_HOST], *service = claims->labels[LABEL_SERVICE];
    bool is_contained = narrow_loosely(census, scope, LABEL_CONTAINER,
                                       claims->labels[LABEL_CONTAINER], is_same_container) ||
                        narrow(census, scope, LABEL_POD, claims->labels[LABEL_POD]);
    bool is_elsewhere = !narrow_loosely(census, scope, LABEL_HOST, host, is_same_host) && host &&
                        has_label(census, LABEL_HOST);
    bool is_of_service = narrow(census, scope, LABEL_SERVICE, service);
    /* Docker calls a container's host after the container. */
    if (is_contained || narrow_loosely(census, scope, LABEL_CONTAINER, host, is_same_container))
        return FATE_PLACED; /* its PID is of the container's namespace */

    if (claims->labels[LABEL_POD] && has_label(census, LABEL_POD))
        return FATE_STRANGER; /* Kubernetes itself gives that ID */

    bool is_doubted = claims->labels[LABEL_CONTAINER] && has_label(census, LABEL_CONTAINER);
    scope->pid = is_elsewhere ? 0 : claims->pid;
    const struct origin *process = scope->pid ? scope_index_find(census, scope).first : NULL;
    /* Every container has a process 1, which is not the machine's. */
    if (process &&
        (!is_doubted || ((scope->pid != 1 || process->labels[LABEL_CONTAINER]) &&
                         is_sole_claimant(&placer->pid_claimants, (uint32_t)scope->pid))))
        return FATE_PLACED;
    scope->pid = 0;

    /* In a container, the host's name and the PID differ from those that the recording has. */
    const struct origin *served = is_of_service ? scope_index_find(census, scope).first : NULL;
    bool is_boxed = served && served->labels[LABEL_CONTAINER];
    if ((is_elsewhere || claims->pid) && !is_boxed)
        return FATE_STRANGER;
    place->has_foreign_ids = is_doubted || is_elsewhere || claims->pid;
    if (place->has_foreign_ids)
        return is_of_service && is_sole_claimant(&placer->service_claimants, (uintptr_t)service)
                   ? FATE_PLACED
                   : FATE_STRANGER;
    if (is_of_service)
        return FATE_PLACED;
    return placer->knows_services && service ? FATE_STRANGER : FATE_UNSAID;
}

/* A thread that is named but has no samples was idle, so its span gets nobody else's. Returns
 * whether the scope is now as narrow as the claim. */
static bool find_thread(struct scope_index *census, const struct origin *claims,
                        struct origin *scope)
{
    const char *name = claims->labels[LABEL_THREAD];
    /* A virtual thread's samples may be on any of its carriers. */
    if (narrow(census, scope, LABEL_VIRTUAL_THREAD, claims->labels[LABEL_VIRTUAL_THREAD] ?: name)) {
        scope->pid = scope_index_find(census, scope).pid ?: scope->pid;
        return true;
    }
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
    for (uint32_t id = 0; id < origin_count(traces); id++) {
        const struct origin *claims = tables_origin(traces, id);
        if (!placer->places[id].is_current)
            continue;
        note_claimant(placer, &placer->pid_claimants, (uint32_t)claims->pid, claims);
        note_claimant(placer, &placer->service_claimants, (uintptr_t)claims->labels[LABEL_SERVICE],
                      claims);
    }
    bool found = false;
    for (uint32_t id = 0; id < origin_count(traces); id++) {
        struct place *place = &placer->places[id];
        if (place->is_current) {
            place->fate = find_process(placer, tables_origin(traces, id), place);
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
        if (claims.tid && (is_stranger || place->has_foreign_ids ||
                           place->scope.labels[LABEL_CONTAINER] || place->scope.labels[LABEL_POD]))
            claims.tid = FOREIGN_THREAD;
        place->lacks_thread = !find_thread(&placer->census, &claims, &place->scope);
        if (is_stranger || place->fate == FATE_UNSAID)
            place->fate = is_stranger || !place->scope.pid ? FATE_UNSAID : FATE_PLACED;
        place->is_idle = !scope_index_find(&placer->census, &place->scope).first;
        if (!place->is_idle && !scope_index_find(&placer->sampled, &place->scope).first)
            place->fate = FATE_FILTERED;
    }
}

/* Of a span with times since 1970, apart from its own ID, which a recording may lack. */
static uint64_t fingerprint(const struct origin *scope, const struct span *span)
{
    uint64_t numbers[] = {span->begin_ns, span->end_ns, (uint32_t)scope->pid, (uint32_t)scope->tid};
    uint64_t hash = traces_hash_id(XXH3_64bits(numbers, sizeof numbers), span->trace);
    for (size_t i = 0; i <= LABEL_COUNT; i++) {
        const char *text = i < LABEL_COUNT ? scope->labels[i] : span->name;
        /* With a PID, the host and the like add nothing, and only some copies may have them. */
        if (text && (!scope->pid || i == LABEL_THREAD || i == LABEL_COUNT))
            hash = XXH3_64bits_withSeed(text, strlen(text), hash + i);
    }
    return hash;
}

static void note_recorded_spans(struct placer *placer)
{
    const struct tables *tables = placer->profile;
    for (size_t i = 0; i < tables->spans.count; i++) {
        struct span span = tables->spans.items[i].span;
        span.begin_ns += tables->epoch_ns;
        span.end_ns += tables->epoch_ns;
        placer->failed |= !sym_map_put(
            &placer->seen, fingerprint(tables_origin(tables, tables->spans.items[i].scope), &span),
            1);
    }
}

/* An exporter sends a span again when an answer is lost, files overlap, and the recording may hold
 * it already. Two spans that differ only in their IDs are no copies. */
static bool is_copy(struct placer *placer, size_t index)
{
    const struct scoped_span *scoped = &placer->traces->spans.items[index];
    const struct place *place = &placer->places[scoped->scope];
    bool has_place = place->is_current && place->fate != FATE_STRANGER;
    uint64_t recorded = fingerprint(
        has_place ? &place->scope : tables_origin(placer->traces, scoped->scope), &scoped->span);
    uint64_t traced = XXH3_64bits_withSeed(&placer->ids[index], sizeof *placer->ids, recorded);
    if (sym_map_get(&placer->seen, recorded) || sym_map_get(&placer->seen, traced))
        return true;
    placer->failed |= !sym_map_put(&placer->seen, traced, 1);
    return false;
}

static int add_spans(struct placer *placer, struct profile *profile)
{
    note_recorded_spans(placer);
    uint64_t epoch_ns = placer->profile->epoch_ns, counts[FATE_FILTERED + 1] = {0}, threadless = 0;
    uint64_t idle = 0, copies = 0, by_service = 0;
    const char *idle_thread = NULL;
    for (size_t i = 0; i < placer->traces->spans.count; i++) {
        struct span span = placer->traces->spans.items[i].span;
        const struct place *place = &placer->places[placer->traces->spans.items[i].scope];
        if (!is_within(placer, &span))
            continue;
        if (is_copy(placer, i)) {
            copies++;
            continue;
        }
        counts[place->fate]++;
        if (place->fate == FATE_STRANGER || place->fate == FATE_FILTERED)
            continue;
        threadless += place->lacks_thread;
        by_service += place->has_foreign_ids && place->fate == FATE_PLACED;
        if (place->is_idle && !idle++)
            idle_thread = place->scope.labels[LABEL_THREAD];
        span.begin_ns = SYM_MAX(span.begin_ns, epoch_ns + 1) - epoch_ns;
        span.end_ns -= epoch_ns;
        if (profile_add_span(profile, &place->scope, &span))
            return message_out_of_memory();
    }
    if (placer->failed)
        return message_out_of_memory();
    message_info("%" PRIu64 " of %" PRIu64 " spans belong to these samples",
                 counts[FATE_PLACED] + counts[FATE_UNSAID], placer->traces->spans.count - copies);
    if (copies)
        message_info("  %" PRIu64 " duplicates were left out", copies);
    if (counts[FATE_STRANGER])
        message_info("  %" PRIu64 " others of that time are from processes that have no samples",
                     counts[FATE_STRANGER]);
    if (by_service)
        message_info("  %" PRIu64
                     " match by service.name alone: the recording has no such container, "
                     "host or PID",
                     by_service);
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

int place_spans(const struct traces *read, const struct tables *census, struct profile *profile)
{
    const struct tables *traces = &read->tables;
    struct placer placer = {traces,
                            profile_tables(profile),
                            {census},
                            {profile_tables(profile), true},
                            .ids = read->ids.items};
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
    sym_map_free(&placer.pid_claimants);
    sym_map_free(&placer.service_claimants);
    sym_map_free(&placer.seen);
    free(placer.places);
    return status;
}
