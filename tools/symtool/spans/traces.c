#include "spans/traces.h"

#include "cli/messages.h"
#include "spans/objects.h"

#include <ctype.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <xxhash.h>

/* A time before this, in 1973, was written in a coarser unit than its format's. */
#define EARLIEST_NS (100000000 * SYM_SECOND_NS)
#define FIRST_MEMBER(object, ...) first_member(object, (const char *const[]){__VA_ARGS__, NULL})

struct reading {
    struct traces *traces;
    uint64_t line, untimed, first_untimed;
    const char *time_rule; /* that the first of those broke */
};

/* What a process or a span says of itself. */
struct claims {
    struct origin origin;
    const char *language;
};

static const json_t *first_member(const json_t *object, const char *const *names)
{
    const json_t *member = NULL;
    while (!member && *names)
        member = json_object_get(object, *names++);
    return member;
}

/* Protobuf's JSON writes 64-bit integers as strings, and lets them be numbers. 0 if it is neither,
 * or is out of range. */
static uint64_t number_of(const json_t *value, uint64_t most)
{
    const char *text = json_string_value(value);
    uint64_t number = 0;
    if (text && !text[strspn(text, "0123456789")])
        number = strtoull(text, NULL, 10);
    else if (json_is_integer(value))
        number = (uint64_t)json_integer_value(value);
    else if (json_real_value(value) > 0 && json_real_value(value) < 1e19)
        number = (uint64_t)json_real_value(value);
    return number <= most ? number : 0;
}

/* OTLP wraps a value in an object that names its type. SkyWalking's tags are plain strings. */
static void read_attributes(const json_t *attributes, struct claims *claims)
{
    static const char *const label_keys[LABEL_COUNT] = {[LABEL_HOST] = "host.name",
                                                        [LABEL_SERVICE] = "service.name",
                                                        [LABEL_CONTAINER] = "container.id",
                                                        [LABEL_POD] = "k8s.pod.uid",
                                                        [LABEL_THREAD] = "thread.name"};
    for (size_t i = 0; i < json_array_size(attributes); i++) {
        const json_t *attribute = json_array_get(attributes, i);
        const char *key = json_string_value(json_object_get(attribute, "key"));
        const json_t *value = json_object_get(attribute, "value");
        if (!key)
            continue;
        if (json_is_object(value))
            value = FIRST_MEMBER(value, "stringValue", "intValue", "doubleValue", "string_value",
                                 "int_value");
        for (size_t label = 0; label < LABEL_COUNT; label++)
            if (label_keys[label] && !strcmp(key, label_keys[label]))
                claims->origin.labels[label] = json_string_value(value);
        if (!strcmp(key, "process.pid"))
            claims->origin.pid = (int32_t)number_of(value, INT32_MAX);
        else if (!strcmp(key, "thread.id"))
            claims->origin.tid =
                number_of(value, INT32_MAX) ? (int32_t)number_of(value, INT32_MAX) : FOREIGN_THREAD;
        else if (!strcmp(key, "telemetry.sdk.language"))
            claims->language = json_string_value(value);
    }
}

/* By the conventions, thread.id is the runtime's number for a thread. Most count from 1, so theirs
 * can be some other thread's in the kernel. Those of C++ and Python are too large to be mistaken.
 */
static bool may_give_kernel_ids(const char *language)
{
    return !language || !strcmp(language, "cpp") || !strcmp(language, "python");
}

uint64_t traces_hash_id(uint64_t hash, const char *id)
{
    while (id && *id) {
        char folded[64];
        size_t length = 0;
        while (*id && length < sizeof folded)
            folded[length++] = (char)tolower((unsigned char)*id++);
        hash = XXH3_64bits_withSeed(folded, length, hash);
    }
    return hash;
}

static bool add_span(struct reading *reading, struct claims claims, struct span span, uint64_t id,
                     const char *time_rule)
{
    if (span.begin_ns < EARLIEST_NS || span.end_ns < span.begin_ns) {
        reading->traces->tables.lost.spans++;
        if (!reading->untimed++) {
            reading->first_untimed = reading->line;
            reading->time_rule = time_rule;
        }
        return true;
    }
    /* A virtual thread with no name is recorded by its number. No other thread's name is empty. */
    const char **labels = claims.origin.labels, *name = labels[LABEL_THREAD];
    char numbered[40];
    if (claims.origin.tid > 0 && claims.origin.tid != FOREIGN_THREAD && (!name || !*name)) {
        snprintf(numbered, sizeof numbered, "VirtualThread[#%d]", claims.origin.tid);
        labels[LABEL_VIRTUAL_THREAD] = numbered;
        labels[LABEL_THREAD] = name ? numbered : NULL;
    }
    if (claims.origin.tid && !may_give_kernel_ids(claims.language))
        claims.origin.tid = FOREIGN_THREAD;
    return sym_vector_push(&reading->traces->ids, id) &&
           tables_add_span(&reading->traces->tables, &claims.origin, span);
}

const char *id_in_hexadecimal(const char *id, size_t bytes, char hex[2 * TRACE_ID_BYTES + 1])
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = id ? strspn(id, digits) : 0;
    if (length != (8 * bytes + 5) / 6 || strcmp(id + length, bytes % 3 == 1 ? "==" : "=") != 0)
        return id;
    uint32_t bits = 0;
    for (size_t i = 0, held = 0, written = 0; i < length; i++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, id[i]) - digits);
        if ((held += 6) >= 8)
            snprintf(hex + 2 * written++, 3, "%02x", bits >> (held -= 8) & 0xff);
    }
    return hex;
}

static bool read_otlp_span(struct reading *reading, struct claims claims, const json_t *object)
{
    char hex[2 * TRACE_ID_BYTES + 1], own_hex[sizeof hex];
    const char *own_id = id_in_hexadecimal(
        json_string_value(FIRST_MEMBER(object, "spanId", "span_id")), SPAN_ID_BYTES, own_hex);
    uint64_t id = traces_hash_id(0, own_id);
    struct span span = {
        json_string_value(json_object_get(object, "name")),
        id_in_hexadecimal(json_string_value(FIRST_MEMBER(object, "traceId", "trace_id")),
                          TRACE_ID_BYTES, hex),
        number_of(FIRST_MEMBER(object, "startTimeUnixNano", "start_time_unix_nano"), INT64_MAX),
        number_of(FIRST_MEMBER(object, "endTimeUnixNano", "end_time_unix_nano"), INT64_MAX),
        .id = span_id_parse(own_id),
    };
    read_attributes(json_object_get(object, "attributes"), &claims);
    return add_span(reading, claims, span, id,
                    "startTimeUnixNano and endTimeUnixNano are nanoseconds since 1970");
}

static bool read_otlp_resource(struct reading *reading, const json_t *object)
{
    struct claims claims = {0};
    read_attributes(json_object_get(json_object_get(object, "resource"), "attributes"), &claims);
    const json_t *groups =
        FIRST_MEMBER(object, "scopeSpans", "scope_spans", "instrumentationLibrarySpans");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *spans = json_object_get(json_array_get(groups, i), "spans");
        for (size_t j = 0; j < json_array_size(spans); j++)
            if (!read_otlp_span(reading, claims, json_array_get(spans, j)))
                return false;
    }
    return true;
}

static uint64_t milliseconds_at(const json_t *object, const char *name)
{
    return number_of(json_object_get(object, name), INT64_MAX / SYM_MILLISECOND_NS) *
           SYM_MILLISECOND_NS;
}

/* A segment is one thread's work, so one span's word on the thread holds for all. */
static bool read_segment(struct reading *reading, const json_t *segment)
{
    const json_t *spans = json_object_get(segment, "spans");
    struct claims claims = {0};
    claims.origin.labels[LABEL_SERVICE] = json_string_value(json_object_get(segment, "service"));
    for (size_t i = 0; i < json_array_size(spans); i++)
        read_attributes(json_object_get(json_array_get(spans, i), "tags"), &claims);
    for (size_t i = 0; i < json_array_size(spans); i++) {
        const json_t *object = json_array_get(spans, i);
        struct span span = {json_string_value(json_object_get(object, "operationName")),
                            json_string_value(json_object_get(segment, "traceId")),
                            milliseconds_at(object, "startTime"),
                            milliseconds_at(object, "endTime")};
        read_attributes(json_object_get(object, "tags"), &claims);
        uint64_t id = traces_hash_id(number_of(json_object_get(object, "spanId"), INT32_MAX),
                                     json_string_value(json_object_get(segment, "traceSegmentId")));
        if (!add_span(reading, claims, span, id,
                      "startTime and endTime are milliseconds since 1970"))
            return false;
    }
    return true;
}

static bool read_item(struct reading *reading, const json_t *item)
{
    bool is_segment = json_object_get(item, "spans") && json_object_get(item, "traceId");
    return is_segment ? read_segment(reading, item) : read_otlp_resource(reading, item);
}

/* The query interfaces of Jaeger and Tempo wrap OTLP, and loggers leave out its outer list. */
static bool read_object(void *user, const json_t *object, uint64_t line)
{
    struct reading *reading = user;
    const json_t *wrapped = FIRST_MEMBER(object, "result", "trace");
    const json_t *list = FIRST_MEMBER(json_is_object(wrapped) ? wrapped : object, "resourceSpans",
                                      "resource_spans", "batches", "segments");
    reading->line = line;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read_item(reading, json_array_get(list, i)))
            return false;
    return list || read_item(reading, object);
}

static uint64_t occurrences(const char *text, size_t length, const char *word)
{
    uint64_t count = 0;
    for (const char *at = text; (at = memmem(at, length - (size_t)(at - text), word, strlen(word)));
         at++)
        count++;
    return count;
}

/* Each span has one start time. What was cut off can't be counted, so a broken object is one span
 * at least. */
static void count_broken_spans(void *user, const char *text, size_t length)
{
    struct reading *reading = user;
    uint64_t count =
        occurrences(text, length, "\"startTime") + occurrences(text, length, "\"start_time");
    reading->traces->tables.lost.spans += SYM_MAX(count, 1);
}

static int conclude(const char *name, const struct objects *objects, const struct reading *reading,
                    size_t found)
{
    if (objects->broken && !found)
        return message_error("%s is not valid JSON: %s", name, objects->first_fault);
    if (objects->broken)
        message_warning("%s: skipped %" PRIu64 " broken JSON object%s, from %s", name,
                        objects->broken, objects->broken == 1 ? "" : "s", objects->first_fault);
    if (reading->untimed && found)
        message_warning("%s: skipped %" PRIu64 " span%s without a sound start and end, from the "
                        "object at line %" PRIu64 "; %s",
                        name, reading->untimed, reading->untimed == 1 ? "" : "s",
                        reading->first_untimed, reading->time_rule);
    if (reading->untimed && !found)
        return message_error("%s has no span with usable times; %s", name, reading->time_rule);
    return found
               ? STATUS_OK
               : message_error("no spans were found in %s; give OpenTelemetry's OTLP JSON, as the "
                               "collector's file exporter writes it, or SkyWalking's segment JSON",
                               name);
}

int traces_read(const char *path, struct traces *traces)
{
    struct lines *lines = lines_open(path, (struct source_idle){0});
    if (!lines)
        return STATUS_FAILED;
    struct reading reading = {traces};
    struct objects objects = {read_object, count_broken_spans, &reading};
    size_t before = traces->tables.spans.count;
    int status = objects_read(&objects, lines);
    if (!status)
        status =
            conclude(lines_name(lines), &objects, &reading, traces->tables.spans.count - before);
    lines_close(lines);
    return status;
}

void traces_free(struct traces *traces)
{
    tables_free(&traces->tables);
    sym_vector_free(&traces->ids);
}
