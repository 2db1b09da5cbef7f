#include "formats/perf/header.h"

#include "profile/event_names.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <libsym/sym.h>
#include <xxhash.h>

#define MOST_EVENTS 65536
#define UPDATE_OF_NAME 2
#define X86_64_REGISTERS 0xff0fffULL
#define ARM64_REGISTERS 0x1ffffffffULL

void perf_header_free(struct perf_header *header)
{
    sym_vector_free(&header->events);
    sym_map_free(&header->event_numbers);
    sym_map_free(&header->build_ids);
    sym_arena_free(&header->text);
}

static const char *keep(struct perf_header *header, const char *text)
{
    const char *copy = text && *text ? sym_arena_string(&header->text, text) : NULL;
    header->out_of_memory |= text && *text && !copy;
    return copy;
}

static void name_event(struct perf_header *header, size_t index, const char *name)
{
    if (index >= header->events.count || !(name = keep(header, name)))
        return;
    struct perf_event *event = &header->events.items[index];
    char unit[EVENT_UNIT_SIZE];
    event->name = name;
    event->unit = keep(header, event_unit(name, unit));
}

static void add_id(struct perf_header *header, uint64_t id, uint64_t index)
{
    if (index < header->events.count && !sym_map_put(&header->event_numbers, id, index + 1))
        header->out_of_memory = true;
}

void perf_header_add_event(struct perf_header *header, struct sym_cursor attributes,
                           struct sym_cursor ids)
{
    struct perf_event event = {0};
    size_t length = SYM_MIN(sym_cursor_left(&attributes), sizeof event.attributes);
    size_t index = header->events.count;
    if (length < PERF_ATTR_SIZE_VER0 || index == MOST_EVENTS)
        return;
    memcpy(&event.attributes, attributes.bytes + attributes.position, length);
    event.attributes.size = sizeof event.attributes;
    if (!sym_vector_push(&header->events, event)) {
        header->out_of_memory = true;
        return;
    }
    while (sym_cursor_left(&ids) >= sizeof(uint64_t))
        add_id(header, sym_cursor_u64(&ids), index);
}

static uint64_t path_key(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

/* A PID, 20 bytes of ID, its length if `misc` says so, padding, and a path. */
static void add_build_id(struct perf_header *header, struct perf_record record)
{
    sym_cursor_u32(&record.body);
    const uint8_t *bytes = sym_cursor_take(&record.body, BUILD_ID_BYTES + 4);
    const char *path = sym_cursor_string(&record.body);
    unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!bytes || !path || mode > PERF_RECORD_MISC_USER /* a guest's */)
        return;
    char text[BUILD_ID_TEXT_SIZE];
    struct sym_text hex = sym_text_in(text, sizeof text);
    size_t length = record.misc & MISC_BUILD_ID_SIZE ? bytes[BUILD_ID_BYTES] : BUILD_ID_BYTES;
    sym_text_add_hex(&hex, bytes, SYM_MIN(length, BUILD_ID_BYTES));
    const char *id = text[strspn(text, "0")] ? keep(header, text) : NULL;
    if (!id)
        return;
    if (mode == PERF_RECORD_MISC_KERNEL &&
        (sym_starts_with(path, "[kernel.kallsyms]") || strstr(path, "vmlinux")))
        header->kernel_build_id = id;
    /* Two containers may have different files at one path, and nothing says whose is which. */
    const char *earlier = sym_map_get_pointer(&header->build_ids, path_key(path));
    if (!sym_map_put_pointer(&header->build_ids, path_key(path),
                             earlier && strcmp(earlier, id) != 0 ? "" : id))
        header->out_of_memory = true;
}

const char *perf_header_build_id(const struct perf_header *header, const char *path)
{
    const char *id = sym_map_get_pointer(&header->build_ids, path_key(path));
    return id && *id ? id : NULL;
}

static struct sym_cursor take_part(struct sym_cursor *cursor, uint64_t length)
{
    struct sym_cursor part = sym_cursor_slice(cursor, cursor->position, length);
    sym_cursor_take(cursor, length);
    return part;
}

static void add_build_ids(struct perf_header *header, struct sym_cursor table)
{
    while (sym_cursor_left(&table)) {
        struct perf_record record = {.type = sym_cursor_u32(&table)};
        record.misc = sym_cursor_u16(&table);
        record.body = take_part(&table, (uint64_t)sym_cursor_u16(&table) - RECORD_HEADER_SIZE);
        add_build_id(header, record);
    }
}

/* A length, and that many bytes which hold a string and its padding. */
static const char *take_string(struct sym_cursor *cursor)
{
    struct sym_cursor padded = take_part(cursor, sym_cursor_u32(cursor));
    return sym_cursor_string(&padded);
}

static void add_event_names(struct perf_header *header, struct sym_cursor table)
{
    uint32_t count = sym_cursor_u32(&table), attributes_size = sym_cursor_u32(&table);
    for (uint32_t i = 0; i < count && !table.failed; i++) {
        sym_cursor_take(&table, attributes_size);
        uint64_t id_count = sym_cursor_u32(&table);
        const char *name = take_string(&table);
        struct sym_cursor ids = take_part(&table, id_count * sizeof(uint64_t));
        uint64_t number = sym_map_get(&header->event_numbers, sym_cursor_u64(&ids));
        name_event(header, id_count && number ? number - 1 : i, name);
    }
}

/* Pairs of strings. The events are lines of "name,type,config", in the order of the attributes. */
static void add_simpleperf_info(struct perf_header *header, struct sym_cursor pairs)
{
    header->by_simpleperf = true;
    for (const char *key, *value;
         (key = sym_cursor_string(&pairs)) && (value = sym_cursor_string(&pairs));) {
        for (size_t i = 0; !strcmp(key, "event_type_info") && *value; i++) {
            char name[128];
            snprintf(name, sizeof name, "%.*s", (int)strcspn(value, ",\n"), value);
            name_event(header, i, name);
            value += strcspn(value, "\n");
            value += *value != '\0';
        }
    }
}

/* A version, a clock's ID, and one moment as the time of day and on that clock. */
static void add_clock(struct perf_header *header, struct sym_cursor data)
{
    uint32_t version = sym_cursor_u32(&data);
    sym_cursor_u32(&data);
    uint64_t date_ns = sym_cursor_u64(&data), time_ns = sym_cursor_u64(&data);
    /* A clock that tells the time of day itself gets 1, since 0 would be none. */
    if (version == 1 && !data.failed && date_ns <= INT64_MAX && time_ns <= date_ns + SYM_SECOND_NS)
        header->epoch_ns = date_ns > time_ns ? date_ns - time_ns : 1;
}

/* A count of words, of which the first is perf's own path. */
static void add_command_line(struct perf_header *header, struct sym_cursor words)
{
    char buffer[LONGEST_ARGUMENTS];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    sym_cursor_u32(&words);
    take_string(&words);
    for (const char *word; (word = take_string(&words));)
        sym_text_printf(&text, " %s", word);
    header->arguments = keep(header, buffer);
}

bool perf_header_wants_feature(uint64_t feature)
{
    return feature == FEATURE_BUILD_IDS || feature == FEATURE_HOST || feature == FEATURE_RELEASE ||
           feature == FEATURE_ARCH || feature == FEATURE_EVENTS || feature == FEATURE_CLOCK ||
           feature == FEATURE_SIMPLEPERF_INFO;
}

void perf_header_add_feature(struct perf_header *header, uint64_t feature, struct sym_cursor data)
{
    if (feature == FEATURE_BUILD_IDS)
        add_build_ids(header, data);
    else if (feature == FEATURE_HOST)
        header->host = keep(header, take_string(&data));
    else if (feature == FEATURE_RELEASE)
        header->release = keep(header, take_string(&data));
    else if (feature == FEATURE_ARCH)
        header->arch = keep(header, take_string(&data));
    else if (feature == FEATURE_COMMAND_LINE)
        add_command_line(header, data);
    else if (feature == FEATURE_EVENTS)
        add_event_names(header, data);
    else if (feature == FEATURE_CLOCK)
        add_clock(header, data);
    else if (feature == FEATURE_SIMPLEPERF_INFO)
        add_simpleperf_info(header, data);
}

void perf_header_add_record(struct perf_header *header, const struct perf_record *record)
{
    struct sym_cursor body = record->body;
    if (record->type == RECORD_ATTRIBUTES) {
        struct sym_cursor size = sym_cursor_slice(&body, offsetof(struct perf_event_attr, size), 4);
        struct sym_cursor attributes = take_part(&body, sym_cursor_u32(&size));
        perf_header_add_event(header, attributes, body);
    } else if (record->type == RECORD_BUILD_ID) {
        add_build_id(header, *record);
    } else if (record->type == RECORD_FEATURE) {
        uint64_t feature = sym_cursor_u64(&body);
        perf_header_add_feature(header, feature, body);
    } else if (record->type == RECORD_EVENT_UPDATE && sym_cursor_u64(&body) == UPDATE_OF_NAME) {
        uint64_t number = sym_map_get(&header->event_numbers, sym_cursor_u64(&body));
        name_event(header, number - 1, sym_cursor_string(&body));
    } else if (record->type == RECORD_SIMPLEPERF_EVENT_IDS) {
        sym_cursor_u64(&body);
        while (sym_cursor_left(&body) >= 2 * sizeof(uint64_t)) {
            uint64_t index = sym_cursor_u64(&body);
            add_id(header, sym_cursor_u64(&body), index);
        }
    }
}

static uint64_t word_at(const struct sym_cursor *body, uint64_t fields_before, bool from_end)
{
    size_t word = sizeof(uint64_t), offset = word * (size_t)__builtin_popcountll(fields_before);
    struct sym_cursor found =
        sym_cursor_slice(body, from_end ? body->length - offset - word : offset, word);
    return sym_cursor_u64(&found);
}

/* The ID has the same place whatever the event: near the start of a sample, and near the end of any
 * other record. Records that perf makes up have none. */
size_t perf_header_find_event(const struct perf_header *header, const struct perf_record *record)
{
    const uint64_t before_id =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    if (header->events.count <= 1)
        return header->events.count;
    uint64_t fields = header->events.items[0].attributes.sample_type, id = 0;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        id = word_at(&record->body, 0, !is_sample);
    else if (fields & PERF_SAMPLE_ID)
        id = word_at(&record->body, fields & (is_sample ? before_id : after_id), !is_sample);
    return id ? sym_map_get(&header->event_numbers, id) : 1;
}

uint32_t perf_header_arch(const struct perf_header *header)
{
    if (header->arch)
        return !strcmp(header->arch, "x86_64")    ? SYM_ARCH_X86_64
               : !strcmp(header->arch, "aarch64") ? SYM_ARCH_ARM64
                                                  : SYM_ARCH_OTHER;
    /* The name is among what a cut takes away, but each machine has its own set of registers. */
    for (size_t i = 0; i < header->events.count; i++) {
        uint64_t registers = header->events.items[i].attributes.sample_regs_user;
        if (registers == X86_64_REGISTERS)
            return SYM_ARCH_X86_64;
        if (registers == ARM64_REGISTERS)
            return SYM_ARCH_ARM64;
    }
    return SYM_ARCH_OTHER;
}
