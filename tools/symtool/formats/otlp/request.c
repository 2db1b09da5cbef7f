/* Writes rows as an export request. */
#include "formats/otlp/conventions.h"
#include "formats/otlp/dictionary.h"
#include "formats/otlp/export.h"
#include "profile/custom_labels.h"

#define FRAMING_BYTES 32 /* the tags and lengths of the messages that are still open, at most */

/* The messages that hold one another. Each is field 2 of the one before, but for the first. */
enum level { LEVEL_RESOURCE, LEVEL_SCOPE, LEVEL_PROFILE, LEVEL_SAMPLE, LEVEL_COUNT };

struct request {
    const struct otlp_export *export;
    struct dictionary dictionary;
    struct writer body, open[LEVEL_COUNT];
};

static void close_from(struct request *request, enum level outermost)
{
    for (size_t level = LEVEL_COUNT; level-- > outermost;) {
        struct writer *own = &request->open[level];
        if (own->length)
            write_field(level ? own - 1 : &request->body, level ? 2 : 1, own->bytes, own->length);
        own->length = 0;
    }
}

static uint64_t size_of(const struct request *request)
{
    uint64_t size = request->dictionary.bytes + request->body.length + FRAMING_BYTES;
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        size += request->open[level].length;
    return size;
}

/* The attribute is the number if `text` is NULL. */
static void write_resource_attribute(struct request *request, struct writer *out, const char *key,
                                     const char *text, int64_t number)
{
    Otlp__Value value = OTLP__VALUE__INIT;
    Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT, *pointer = &pair;
    Otlp__Resource part = OTLP__RESOURCE__INIT;
    value.kind_case = text ? OTLP__VALUE__KIND_STRING_VALUE : OTLP__VALUE__KIND_INT_VALUE;
    if (text)
        value.string_value = dictionary_clean(&request->dictionary, text);
    else
        value.int_value = number;
    pair.key = (char *)key;
    pair.value = &value;
    part.n_attributes = 1;
    part.attributes = &pointer;
    write_message(out, &part);
}

/* A key may come only once, and the user's own value comes first. */
static bool is_given(const struct origin *origin, const char *key)
{
    struct custom_label custom;
    for (const char *text = origin->labels[LABEL_CUSTOM]; custom_labels_next(&text, &custom);)
        if (!strcmp(custom.key, key))
            return true;
    return false;
}

static void open_resource(struct request *request, uint32_t index)
{
    struct origin origin =
        *(const struct origin *)request->export->resources.entries.items[index].bytes;
    struct writer *resource = &request->open[LEVEL_SCOPE]; /* which is free until the scope opens */
    origin.labels[LABEL_SERVICE] = origin.labels[LABEL_SERVICE] ?: origin.labels[LABEL_PROCESS];
    for (size_t i = 0; i <= LABEL_PROCESS; i++)
        if (origin.labels[i] && otlp_label_keys[i] && !is_given(&origin, otlp_label_keys[i]))
            write_resource_attribute(request, resource, otlp_label_keys[i], origin.labels[i], 0);
    if (origin.pid > 0 && !is_given(&origin, KEY_PID))
        write_resource_attribute(request, resource, KEY_PID, NULL, origin.pid);
    struct custom_label custom;
    for (const char *text = origin.labels[LABEL_CUSTOM]; custom_labels_next(&text, &custom);)
        write_resource_attribute(request, resource, custom.key, custom.value, 0);
    write_field(&request->open[LEVEL_RESOURCE], 1, resource->bytes, resource->length);
    resource->length = 0;

    Otlp__Scope scope = OTLP__SCOPE__INIT;
    Otlp__ScopeProfiles part = OTLP__SCOPE_PROFILES__INIT;
    scope.name = "symtool";
    scope.version = (char *)sym_version();
    part.scope = &scope;
    write_message(&request->open[LEVEL_SCOPE], &part);
}

static Otlp__ValueType value_type(struct dictionary *dictionary, const char *type, const char *unit)
{
    Otlp__ValueType message = OTLP__VALUE_TYPE__INIT;
    message.type_strindex = dictionary_string(dictionary, type);
    message.unit_strindex = dictionary_string(dictionary, unit);
    return message;
}

static void open_profile(struct request *request, uint32_t index)
{
    const struct otlp_profile *profile = request->export->profiles.entries.items[index].bytes;
    Otlp__ValueType sample_type = value_type(&request->dictionary, profile->type, profile->unit);
    Otlp__ValueType period_type =
        value_type(&request->dictionary, profile->period_type, profile->period_unit);
    Otlp__Profile part = OTLP__PROFILE__INIT;
    part.sample_type = &sample_type;
    part.period_type = profile->period_type ? &period_type : NULL;
    part.period = (int64_t)SYM_MIN(profile->period, INT64_MAX);
    part.time_unix_nano = request->export->time_ns;
    part.duration_nano = request->export->duration_ns;
    write_message(&request->open[LEVEL_PROFILE], &part);
}

static void write_sample(struct request *request, const struct otlp_row *row)
{
    struct dictionary *dictionary = &request->dictionary;
    const struct tables *tables = request->export->view.tables;
    const struct origin *origin = tables_origin(tables, row->origin);
    int32_t attributes[LABEL_COUNT + 2];
    size_t count = 0;
    for (size_t i = LABEL_PROCESS + 1; i < LABEL_COUNT; i++)
        if (origin->labels[i] && otlp_label_keys[i])
            attributes[count++] =
                dictionary_text_attribute(dictionary, otlp_label_keys[i], origin->labels[i]);
    if (origin->tid > 0)
        attributes[count++] = dictionary_number_attribute(dictionary, KEY_TID, origin->tid);
    if (origin->pid > 0 && request->export->merges_processes)
        attributes[count++] = dictionary_number_attribute(dictionary, KEY_PID, origin->pid);
    int64_t value = (int64_t)row->value;
    Otlp__Sample sample = OTLP__SAMPLE__INIT;
    sample.stack_index = dictionary_stack(dictionary, row->stack, origin->flags & ORIGIN_ESTIMATED);
    sample.n_attribute_indices = count;
    sample.attribute_indices = attributes;
    if (row->span != NO_ID)
        sample.link_index = dictionary_link(dictionary, &tables->spans.items[row->span].span);
    sample.n_values = 1;
    sample.values = &value;
    write_message(&request->open[LEVEL_SAMPLE], &sample);
    close_from(request, LEVEL_SAMPLE);
}

/* Returns how many rows fitted. If that is fewer than `count`, the request holds one too many. */
static size_t add_rows(struct request *request, size_t first, size_t count, uint64_t most_bytes)
{
    for (size_t i = 0; i < count && !request->dictionary.failed; i++) {
        const struct otlp_row *row = &request->export->rows.items[first + i];
        if (!i || row->resource != row[-1].resource) {
            close_from(request, LEVEL_RESOURCE);
            open_resource(request, row->resource);
        }
        if (!i || row->profile != row[-1].profile) {
            close_from(request, LEVEL_PROFILE);
            open_profile(request, row->profile);
        }
        write_sample(request, row);
        if (i && size_of(request) > most_bytes)
            return i;
    }
    return count;
}

/* `out` may be NULL. False when memory ran out. */
static bool close_request(struct request *request, struct writer *out)
{
    struct writer *tables = &request->open[LEVEL_RESOURCE];
    if (out) {
        close_from(request, LEVEL_RESOURCE);
        dictionary_write(&request->dictionary, tables);
    }
    bool done = !request->dictionary.failed && !request->body.error;
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        done &= !request->open[level].error;
    if (done && out) {
        write_bytes(out, request->body.bytes, request->body.length);
        write_field(out, 2, tables->bytes, tables->length);
    }
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        writer_free(&request->open[level]);
    writer_free(&request->body);
    dictionary_deinit(&request->dictionary);
    return done;
}

bool otlp_export_write(const struct otlp_export *export, size_t first, uint64_t most_bytes,
                       size_t *count, struct writer *out)
{
    *count = export->rows.count - first;
    for (;;) { /* at most twice */
        struct request request = {export};
        dictionary_init(&request.dictionary, &export->view, &export->names);
        size_t fitting = add_rows(&request, first, *count, most_bytes);
        if (fitting == *count)
            return close_request(&request, out);
        if (!close_request(&request, NULL))
            return false;
        *count = fitting;
    }
}
