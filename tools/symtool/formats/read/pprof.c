/* pprof profiles. */
#include "cli/messages.h"
#include "formats/pprof/profile.pb-c.h"
#include "formats/read/locations.h"
#include "formats/read/protobuf.h"
#include "formats/write/frames.h"
#include "profile/custom_labels.h"

#include <inttypes.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/text.h>

#define LAST_FIELD 15
#define NO_TYPE SIZE_MAX

enum wire_type { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

struct pprof {
    struct printed_stack stack;
    const Pprof__Profile *profile;
    const char **strings;
    struct sym_arena text;
    struct sym_map mappings, locations, functions; /* by ID */
    struct sym_map objects, runs;                  /* by the ID of a mapping, and of a location */
    size_t count_type, time_type, default_type;    /* indexes of a sample's values */
    uint64_t negative;
    struct custom_labels custom; /* of the sample in hand */
};

/* There is no magic number. Every field must be one of the format's, and text has no field tags. */
static bool claims(const uint8_t *head, size_t length)
{
    const unsigned message_fields = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4 | 1 << 5 | 1 << 11;
    const unsigned bytes_fields = message_fields | 1 << 6 | 1 << 13;
    struct sym_cursor cursor = sym_cursor_of(head, length);
    size_t messages = 0;
    while (sym_cursor_left(&cursor) > 1) {
        unsigned tag = sym_cursor_u8(&cursor), field = tag >> 3, type = tag & 7;
        uint64_t value = sym_cursor_uleb(&cursor);
        if (!field || field > LAST_FIELD || (type != WIRE_NUMBER && type != WIRE_BYTES))
            return false;
        if (type == WIRE_BYTES ? !(bytes_fields >> field & 1) : field < 7 || field == 11)
            return false;
        if (type == WIRE_BYTES && (message_fields >> field & 1) && value &&
            sym_cursor_left(&cursor)) {
            uint8_t inner = head[cursor.position];
            if (inner != (1 << 3 | WIRE_NUMBER) && (field != 2 || inner != (1 << 3 | WIRE_BYTES)) &&
                inner >> 3 != 2)
                return false;
            messages += inner != '\n' || memchr(head, 2 << 3 | WIRE_BYTES, length);
        }
        if (type == WIRE_BYTES)
            sym_cursor_take(&cursor, value);
    }
    return messages;
}

/* NULL for the empty string. */
static const char *string_at(const struct pprof *pprof, int64_t index)
{
    return (uint64_t)index < pprof->profile->n_string_table ? pprof->strings[index] : NULL;
}

static bool string_is(const struct pprof *pprof, int64_t index, const char *text)
{
    const char *string = string_at(pprof, index);
    return string && !strcmp(string, text);
}

static bool index_profile(struct pprof *pprof)
{
    const Pprof__Profile *profile = pprof->profile;
    pprof->strings = calloc(profile->n_string_table + 1, sizeof *pprof->strings);
    bool done = pprof->strings;
    for (size_t i = 0; done && i < profile->n_string_table; i++) {
        const ProtobufCBinaryData *bytes = &profile->string_table[i];
        if (bytes->len)
            pprof->strings[i] = sym_arena_copy(&pprof->text, bytes->data, bytes->len);
        done = !bytes->len || pprof->strings[i];
    }
    for (size_t i = 0; done && i < profile->n_mapping; i++)
        done = sym_map_put_pointer(&pprof->mappings, profile->mapping[i]->id, profile->mapping[i]);
    for (size_t i = 0; done && i < profile->n_location; i++)
        done =
            sym_map_put_pointer(&pprof->locations, profile->location[i]->id, profile->location[i]);
    for (size_t i = 0; done && i < profile->n_function; i++)
        done =
            sym_map_put_pointer(&pprof->functions, profile->function[i]->id, profile->function[i]);
    return done;
}

static void push_lines(struct pprof *pprof, const Pprof__Location *location,
                       const struct sym_frame *place)
{
    for (size_t i = 0; i < location->n_line; i++) {
        const Pprof__Function *function =
            sym_map_get_pointer(&pprof->functions, location->line[i]->function_id);
        struct sym_frame frame = *place;
        frame.line = (uint32_t)location->line[i]->line;
        frame.flags = i + 1 < location->n_line ? SYM_FRAME_INLINED : 0;
        const char *name = function ? string_at(pprof, function->name) : NULL;
        const char *raw = function ? string_at(pprof, function->system_name) : NULL;
        frame.file = function ? string_at(pprof, function->filename) : NULL;
        const char *bare_name = function ? string_at(pprof, function->bare_name) : NULL;
        if (name && bare_name) {
            frame.flags |= marks_in(name);
            name = bare_name;
        }
        location_set_names(&pprof->stack, &frame, name, raw);
        printed_push(&pprof->stack, &frame);
    }
}

/* symtool calls a function that has no name "[RAW]". Returns that raw name, or NULL. */
static const char *raw_of_unnamed(const struct pprof *pprof, const Pprof__Location *location)
{
    const Pprof__Function *function =
        location && location->n_line == 1
            ? sym_map_get_pointer(&pprof->functions, location->line[0]->function_id)
            : NULL;
    const char *name = function ? string_at(pprof, function->name) : NULL;
    const char *raw = name && *name == '[' ? string_at(pprof, function->system_name) : NULL;
    return raw && sym_starts_with(name + 1, raw) && !strcmp(name + 1 + strlen(raw), "]") ? raw
                                                                                         : NULL;
}

static void push_location(struct pprof *pprof, const Pprof__Location *location)
{
    const Pprof__Mapping *mapping =
        location ? sym_map_get_pointer(&pprof->mappings, location->mapping_id) : NULL;
    struct sym_frame place = {.module = mapping ? string_at(pprof, mapping->filename) : NULL,
                              .build_id = mapping ? string_at(pprof, mapping->build_id) : NULL,
                              .address = location ? location->address : 0};
    bool in_kernel = place.module ? sym_starts_with(place.module, "[kernel") ||
                                        sym_ends_with(place.module, ".ko")
                                  : place.address >> 56 == 0xff;
    if (in_kernel)
        place = kernel_frame(place.address);
    else if (place.module)
        place.raw = raw_of_unnamed(pprof, location);
    struct input_mapping input = {0};
    if (mapping)
        input = (struct input_mapping){mapping->id, mapping->memory_start, mapping->file_offset};
    if (location && location->n_line && !place.raw)
        push_lines(pprof, location, &place);
    else
        location_push_unnamed(&pprof->stack, &pprof->objects, input, &place);
}

static void push_stack(struct pprof *pprof, const Pprof__Sample *sample)
{
    for (size_t i = 0; i < sample->n_location_id; i++) {
        uint64_t id = sample->location_id[i];
        size_t before = pprof->stack.frames.count;
        if (before > PRINTED_MOST_FRAMES)
            break;
        if (printed_recall(&pprof->stack, &pprof->runs, id))
            continue;
        push_location(pprof, sym_map_get_pointer(&pprof->locations, id));
        printed_remember(&pprof->stack, &pprof->runs, id, before);
    }
}

/* The first mapping is the program's. */
static struct origin origin_of(struct pprof *pprof, const Pprof__Sample *sample)
{
    const Pprof__Profile *profile = pprof->profile;
    const char *program =
        profile->n_mapping ? string_at(pprof, profile->mapping[0]->filename) : NULL;
    struct origin origin = {.labels[LABEL_PROCESS] = program ? sym_base_name(program) : NULL};
    pprof->custom.text[0] = '\0';
    for (size_t i = 0; i < sample->n_label; i++) {
        const Pprof__Label *label = sample->label[i];
        if (string_is(pprof, label->key, "pid"))
            origin.pid = (int32_t)label->num;
        else if (string_is(pprof, label->key, "tid"))
            origin.tid = (int32_t)label->num;
        for (size_t j = 0; j < LABEL_COUNT; j++)
            if (string_is(pprof, label->key, label_name(j)))
                origin.labels[j] = string_at(pprof, label->str);
        if (string_at(pprof, label->key) && string_at(pprof, label->str))
            custom_labels_add(&pprof->custom, string_at(pprof, label->key),
                              string_at(pprof, label->str));
    }
    origin.labels[LABEL_CUSTOM] = *pprof->custom.text ? pprof->custom.text : NULL;
    return origin;
}

static uint64_t value_of(struct pprof *pprof, const Pprof__Sample *sample, size_t type)
{
    int64_t value = type < sample->n_value ? sample->value[type] : 0;
    pprof->negative += value < 0;
    return value > 0 ? (uint64_t)value : 0;
}

static void add(struct pprof *pprof, const Pprof__Sample *message, const struct sample *sample)
{
    if (!sample->count)
        return;
    push_stack(pprof, message);
    printed_add(&pprof->stack, sample);
}

/* 0 if the profile's period is no time. */
static uint64_t period_ns(const struct pprof *pprof)
{
    const Pprof__Profile *profile = pprof->profile;
    bool timed =
        profile->period_type && string_is(pprof, profile->period_type->unit, "nanoseconds");
    return timed && profile->period > 0 ? (uint64_t)profile->period : 0;
}

/* A value of this type is in bytes, say, or else a number of what the type names. */
static const char *unit_of(const struct pprof *pprof, const Pprof__ValueType *type)
{
    const char *unit = string_at(pprof, type->unit);
    return unit && strcmp(unit, "count") != 0 ? unit : string_at(pprof, type->type);
}

/* The samples stand for the default value, else for their time, else for the last other value, else
 * for the period each. */
static void weigh(struct pprof *pprof, const Pprof__Sample *message, struct sample *sample)
{
    const Pprof__Profile *profile = pprof->profile;
    size_t chosen = pprof->default_type;
    if (chosen == pprof->count_type) {
        sample->weight_ns = sample->count * period_ns(pprof);
        return;
    }
    if (chosen != NO_TYPE) {
        const Pprof__ValueType *type = profile->sample_type[chosen];
        uint64_t value = value_of(pprof, message, chosen);
        bool is_time = string_is(pprof, type->unit, "nanoseconds");
        *(is_time ? &sample->weight_ns : &sample->weight) = value;
        sample->origin.labels[LABEL_UNIT] = is_time ? NULL : unit_of(pprof, type);
        sample->count = value ? sample->count : 0;
        return;
    }
    sample->weight_ns = value_of(pprof, message, pprof->time_type);
    for (size_t i = profile->n_sample_type; !sample->weight_ns && !sample->weight && i--;) {
        if (i == pprof->count_type || i == pprof->time_type)
            continue;
        sample->weight = value_of(pprof, message, i);
        if (sample->weight)
            sample->origin.labels[LABEL_UNIT] = unit_of(pprof, profile->sample_type[i]);
    }
    if (profile->n_sample_type == 1)
        sample->weight_ns = sample->count * period_ns(pprof);
}

/* A profile of time counts samples. In any other, such as a heap's, each value is an event. */
static void add_sample(struct pprof *pprof, const Pprof__Sample *message)
{
    const Pprof__Profile *profile = pprof->profile;
    struct sample sample = {.origin = origin_of(pprof, message)};
    if (pprof->count_type != NO_TYPE) {
        sample.count = value_of(pprof, message, pprof->count_type);
        weigh(pprof, message, &sample);
        add(pprof, message, &sample);
        return;
    }
    for (size_t i = 0; i < profile->n_sample_type && i < message->n_value; i++) {
        sample.origin.labels[LABEL_EVENT] = string_at(pprof, profile->sample_type[i]->type);
        sample.count = value_of(pprof, message, i);
        sample.weight_ns = i == pprof->time_type ? sample.count : 0;
        sample.weight = sample.weight_ns ? 0 : sample.count;
        sample.origin.labels[LABEL_UNIT] =
            sample.weight ? unit_of(pprof, profile->sample_type[i]) : NULL;
        uint64_t period = period_ns(pprof);
        if (sample.weight_ns && period)
            sample.count = SYM_MAX(sample.weight_ns / period, 1);
        add(pprof, message, &sample);
    }
}

static void add_samples(struct pprof *pprof)
{
    const Pprof__Profile *profile = pprof->profile;
    struct import *import = pprof->stack.import;
    for (size_t i = 0; i < profile->n_sample_type; i++) {
        if (string_is(pprof, profile->sample_type[i]->type, "samples"))
            pprof->count_type = i;
        else if (string_is(pprof, profile->sample_type[i]->unit, "nanoseconds"))
            pprof->time_type = i;
        const char *name = string_at(pprof, profile->sample_type[i]->type);
        if (name && string_is(pprof, profile->default_sample_type, name))
            pprof->default_type = i;
    }
    if (pprof->count_type == NO_TYPE && profile->n_sample_type) {
        size_t shown = SYM_MIN(pprof->default_type, profile->n_sample_type - 1);
        profile_prefer_event(import->profile, string_at(pprof, profile->sample_type[shown]->type));
    }
    for (size_t i = 0; i < profile->n_sample && !import->error; i++) {
        add_sample(pprof, profile->sample[i]);
        import->percent = (int)(100 * i / profile->n_sample);
        import_show_progress(import);
    }
    if (pprof->negative)
        message_warning("left out %" PRIu64 " negative values of %s, which is a difference of two "
                        "profiles; give those to 'symtool diff'",
                        pprof->negative, import->name);
}

static int read_message(struct import *import, const Pprof__Profile *profile)
{
    struct pprof pprof = {.stack.import = import,
                          .profile = profile,
                          .count_type = NO_TYPE,
                          .time_type = NO_TYPE,
                          .default_type = NO_TYPE};
    if (index_profile(&pprof))
        add_samples(&pprof);
    else
        import->error = SYM_ENOMEM;
    struct sym_map *maps[] = {&pprof.mappings, &pprof.locations, &pprof.functions, &pprof.objects,
                              &pprof.runs};
    for (size_t i = 0; i < SYM_COUNT(maps); i++)
        sym_map_free(maps[i]);
    free(pprof.strings);
    sym_arena_free(&pprof.text);
    printed_stack_free(&pprof.stack);
    return STATUS_OK;
}

static int read_pprof(struct import *import)
{
    struct protobuf_file file = {import, "a pprof profile"};
    Pprof__Profile *profile =
        protobuf_read(&file)
            ? protobuf_unpack(&file, &pprof__profile__descriptor, 0, file.bytes.count)
            : NULL;
    sym_vector_free(&file.bytes);
    if (!profile)
        return STATUS_FAILED;
    int status =
        profile->n_string_table ? read_message(import, profile) : protobuf_fail_damaged(&file);
    import->coverage.length_ns = (uint64_t)SYM_MAX(profile->duration_nanos, 0);
    pprof__profile__free_unpacked(profile, NULL);
    return status;
}

const struct binary_reader pprof_reader = {claims, read_pprof};
