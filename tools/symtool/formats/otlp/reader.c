/* Reads export requests, or the ProfilesData of a file, which has the same fields. */
#include "formats/otlp/reader.h"

#include "cli/messages.h"
#include "formats/otlp/conventions.h"
#include "profile/custom_labels.h"

#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/text.h>

#define TAG(field) ((field) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
#define FIELD_DICTIONARY 2

/* There is no magic number. Every way into a request leads through three messages, each of which
 * lies within the last. pprof has a number by then, and text has no such lengths. */
static bool claims(const uint8_t *head, size_t length)
{
    struct sym_cursor cursor = sym_cursor_of(head, length);
    uint8_t tags[3];
    uint64_t sizes[3];
    for (size_t i = 0; i < 3; i++) {
        tags[i] = sym_cursor_u8(&cursor);
        sizes[i] = sym_cursor_uleb(&cursor);
        if (cursor.failed || (tags[i] != TAG(1) && tags[i] != TAG(2)))
            return false;
    }
    if (tags[0] == TAG(FIELD_DICTIONARY)) /* whose first mapping is empty */
        return tags[1] == TAG(1) && !sizes[1];
    if (sizes[1] >= sizes[0] || (sizes[1] ? sizes[2] >= sizes[1] : tags[2] != TAG(2)))
        return false;
    uint8_t next = sym_cursor_u8(&cursor); /* a key, a name or a type */
    return !sizes[2] || next == TAG(1) || next == TAG(2);
}

/* What is known of the samples of a resource, a profile or one message. */
struct labelling {
    struct origin origin;
    struct custom_labels custom;
};

static void inherit(struct labelling *own, const struct labelling *outer)
{
    own->origin = outer->origin;
    memcpy(own->custom.text, outer->custom.text, strlen(outer->custom.text) + 1);
}

static void take_attribute(struct otlp_reader *reader, struct labelling *labelling, const char *key,
                           const Otlp__Value *value)
{
    const char *text = otlp_text(reader, value);
    bool is_id = value && value->kind_case == OTLP__VALUE__KIND_INT_VALUE && value->int_value > 0 &&
                 value->int_value <= INT32_MAX;
    if (is_id && !strcmp(key, KEY_PID))
        labelling->origin.pid = (int32_t)value->int_value;
    else if (is_id && !strcmp(key, KEY_TID))
        labelling->origin.tid = (int32_t)value->int_value;
    for (size_t i = 0; text && i < LABEL_COUNT; i++) {
        if (otlp_label_keys[i] && !strcmp(key, otlp_label_keys[i])) {
            labelling->origin.labels[i] = text;
            return;
        }
    }
    /* Another profiler may have sent a command line or an environment, with their secrets. */
    if (text && !sym_starts_with(key, "process."))
        custom_labels_add(&labelling->custom, key, text);
}

static void take_attributes(struct otlp_reader *reader, struct labelling *labelling,
                            const int32_t *indexes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Otlp__Attribute *attribute = OTLP_ENTRY(reader, attribute_table, indexes[i]);
        if (attribute)
            take_attribute(reader, labelling, otlp_string(reader, attribute->key_strindex) ?: "",
                           attribute->value);
    }
}

/* A total has no time, so its link can't become a span. */
static void take_id(struct labelling *labelling, const char *key, ProtobufCBinaryData id)
{
    char hex[33];
    struct sym_text text = sym_text_in(hex, sizeof hex);
    sym_text_add_hex(&text, id.data, SYM_MIN(id.len, sizeof hex / 2));
    if (hex[strspn(hex, "0")])
        custom_labels_add(&labelling->custom, key, hex);
}

/* How a profile's values become counts and weights. */
struct scale {
    uint64_t step;    /* the weight of a value of 1; 0 if that is unknown */
    uint64_t period;  /* the value of one sample; 0 if each value is one */
    const char *unit; /* NULL for time */
};

/* 0 unless the unit is one of time. */
static uint64_t nanoseconds_in(const char *unit)
{
    static const char *const units[][2] = {
        {"nanoseconds", "ns"}, {"microseconds", "us"}, {"milliseconds", "ms"}, {"seconds", "s"}};
    for (uint64_t i = 0, ns = 1; unit && i < SYM_COUNT(units); i++, ns *= 1000)
        if (!strcmp(unit, units[i][0]) || !strcmp(unit, units[i][1]))
            return ns;
    return 0;
}

static uint64_t product(uint64_t a, uint64_t b)
{
    uint64_t result;
    return __builtin_mul_overflow(a, b, &result) ? INT64_MAX : result;
}

static struct scale scale_of(struct otlp_reader *reader, const Otlp__Profile *profile,
                             struct origin *origin)
{
    static const Otlp__ValueType none = OTLP__VALUE_TYPE__INIT;
    const Otlp__ValueType *own = profile->sample_type ?: &none,
                          *per = profile->period_type ?: &none;
    const char *type = otlp_string(reader, own->type_strindex) ?: "samples";
    const char *unit = otlp_string(reader, own->unit_strindex) ?: "count";
    const char *period_type = otlp_string(reader, per->type_strindex);
    const char *period_unit = otlp_string(reader, per->unit_strindex) ?: "count";
    uint64_t period = period_type && profile->period > 0 ? (uint64_t)profile->period : 0;
    struct scale scale = {1, strcmp(unit, period_unit) ? 0 : period};
    if (!strcmp(type, "samples") && !strcmp(unit, "count")) {
        scale = (struct scale){period, 1};
        if (!period)
            return scale;
        type = period_type;
        unit = period_unit;
    }
    if (nanoseconds_in(unit))
        scale.step = product(scale.step, nanoseconds_in(unit));
    else
        scale.unit = strcmp(unit, "count") ? unit : type;
    if (!strcmp(type, TYPE_WAITS))
        origin->labels[LABEL_STATE] = origin->labels[LABEL_STATE] ?: "other";
    else if (strcmp(type, "cpu") != 0 && scale.unit != type)
        origin->labels[LABEL_EVENT] = origin->labels[LABEL_EVENT] ?: type;
    origin->labels[LABEL_UNIT] = scale.unit;
    return scale;
}

static uint64_t time_of(struct otlp_reader *reader, uint64_t date_ns)
{
    /* Times count from a day before the first, since they come in any order. */
    if (date_ns && !reader->epoch_ns) {
        reader->epoch_ns = date_ns - SYM_MIN(date_ns - 1, 86400 * SYM_SECOND_NS);
        profile_set_epoch(reader->stack.import->profile, reader->epoch_ns);
    }
    return date_ns - SYM_MIN(date_ns, reader->epoch_ns);
}

static void read_sample(struct otlp_reader *reader, const Otlp__Sample *message,
                        const struct labelling *outer, struct scale scale)
{
    struct import *import = reader->stack.import;
    struct labelling own;
    inherit(&own, outer);
    take_attributes(reader, &own, message->attribute_indices, message->n_attribute_indices);
    const Otlp__Link *link = OTLP_ENTRY(reader, link_table, message->link_index);
    if (link) {
        take_id(&own, "trace_id", link->trace_id);
        take_id(&own, "span_id", link->span_id);
    }
    const char **labels = own.origin.labels;
    labels[LABEL_CUSTOM] = *own.custom.text ? own.custom.text : NULL;
    labels[LABEL_PROCESS] = labels[LABEL_PROCESS] ?: labels[LABEL_SERVICE];
    bool is_estimate = false;
    uint32_t stack = otlp_read_stack(reader, message->stack_index, &is_estimate);
    own.origin.flags = is_estimate ? ORIGIN_ESTIMATED : 0;

    size_t count = message->n_values ?: message->n_timestamps_unix_nano;
    bool is_timed = message->n_timestamps_unix_nano == count;
    reader->is_damaged |= !count;
    for (size_t i = 0; i < count && !import->error && !reader->is_damaged; i++) {
        int64_t value = message->n_values ? message->values[i] : 1;
        reader->negative += value < 0;
        if (value <= 0)
            continue;
        struct sample sample = {
            own.origin, is_timed ? time_of(reader, message->timestamps_unix_nano[i]) : 0, 1};
        if (scale.period)
            sample.count = SYM_MAX(((uint64_t)value + scale.period / 2) / scale.period, 1);
        *(scale.unit ? &sample.weight : &sample.weight_ns) = product((uint64_t)value, scale.step);
        import->error = profile_add_numbered(import->profile, &sample, stack);
        import_show_progress(import);
    }
}

static void read_resource(struct otlp_reader *reader, const Otlp__ResourceProfiles *message)
{
    struct labelling resource, own;
    resource.origin = (struct origin){0};
    resource.custom.text[0] = '\0';
    for (size_t i = 0; message->resource && i < message->resource->n_attributes; i++) {
        const Otlp__KeyValue *pair = message->resource->attributes[i];
        take_attribute(reader, &resource, otlp_string(reader, pair->key_strindex) ?: pair->key,
                       pair->value);
    }
    for (size_t i = 0; i < message->n_scope_profiles; i++) {
        for (size_t j = 0; j < message->scope_profiles[i]->n_profiles; j++) {
            const Otlp__Profile *profile = message->scope_profiles[i]->profiles[j];
            inherit(&own, &resource);
            take_attributes(reader, &own, profile->attribute_indices, profile->n_attribute_indices);
            struct scale scale = scale_of(reader, profile, &own.origin);
            for (size_t k = 0; k < profile->n_samples; k++)
                read_sample(reader, profile->samples[k], &own, scale);
        }
    }
}

int otlp_read_request(const struct protobuf_file *file, size_t offset, size_t length)
{
    Otlp__Request *request = protobuf_unpack(file, &otlp__request__descriptor, offset, length);
    if (!request)
        return STATUS_FAILED;
    struct otlp_reader reader = {.stack.import = file->import, .dictionary = request->dictionary};
    for (size_t i = 0; reader.dictionary && i < request->n_resource_profiles; i++)
        read_resource(&reader, request->resource_profiles[i]);
    if (reader.negative)
        message_warning("left out %" PRIu64 " negative values of %s", reader.negative,
                        file->import->name);
    sym_map_free(&reader.objects);
    sym_map_free(&reader.runs);
    sym_map_free(&reader.stacks);
    printed_stack_free(&reader.stack);
    int error = profile_end_input(file->import->profile);
    file->import->error = file->import->error ?: error;
    bool is_sound = reader.dictionary && !reader.is_damaged;
    otlp__request__free_unpacked(request, NULL);
    return is_sound ? STATUS_OK : protobuf_fail_damaged(file);
}

/* Requests may have been joined, and each has a dictionary of its own, which is its first field or
 * its last. As one message, the later ones would take their names from the first's. */
static size_t request_length(const uint8_t *bytes, size_t length)
{
    struct sym_cursor cursor = sym_cursor_of(bytes, length);
    while (sym_cursor_left(&cursor)) {
        size_t start = cursor.position;
        uint64_t tag = sym_cursor_uleb(&cursor);
        sym_cursor_take(&cursor, sym_cursor_uleb(&cursor));
        if (start && tag == TAG(FIELD_DICTIONARY) && !cursor.failed)
            return *bytes == TAG(FIELD_DICTIONARY) ? start : cursor.position;
    }
    return length;
}

static int read_otlp(struct import *import)
{
    struct protobuf_file file = {import, OTLP_KIND};
    int status = protobuf_read(&file) ? STATUS_OK : STATUS_FAILED;
    for (size_t offset = 0, length; !status && !import->error && offset < file.bytes.count;
         offset += length) {
        length = request_length(file.bytes.items + offset, file.bytes.count - offset);
        status = otlp_read_request(&file, offset, length);
    }
    sym_vector_free(&file.bytes);
    return status;
}

const struct binary_reader otlp_reader = {claims, read_otlp};
