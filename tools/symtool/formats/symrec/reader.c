/* Reads .symrec. A record that refers to a definition which was lost is left out with it. */
#include "cli/messages.h"
#include "formats/read/printed.h"
#include "formats/symrec/chunks.h"
#include "profile/marks.h"

#include <inttypes.h>
#include <libsym/kit/text.h>

struct symrec_reader {
    struct import *import;
    struct chunks chunks;
    uint64_t time_ns;          /* of the chunk's previous record */
    uint64_t missing, unsound; /* samples, and records in intact chunks */

    uint64_t segment, samples_before;
    /* By number: pointers to strings and origins, and the profile's frames and stacks plus 1. */
    struct sym_map defined[DEFINITION_TYPES];
    struct sym_arena arena;
    SYM_VECTOR(uint32_t) frames; /* of the stack in hand */
};

/* One whose first bytes are damaged still has a marker near its start. */
static bool claims(const uint8_t *head, size_t length)
{
    const uint8_t *marker = memmem(head, length, CHUNK_MARKER, CHUNK_MARKER_SIZE);
    struct chunk_header header;
    return (length >= SYMREC_MAGIC_SIZE && !memcmp(head, SYMREC_MAGIC, SYMREC_MAGIC_SIZE)) ||
           (marker && chunk_header_read(marker, length - (size_t)(marker - head), &header));
}

/* Fails the cursor if there is no such definition. */
static uint64_t take_reference(const struct symrec_reader *reader, struct sym_cursor *body,
                               enum record_type type)
{
    uint64_t number = sym_cursor_uleb(body);
    if (!number && type == RECORD_STRING)
        return 0;
    uint64_t value = sym_map_get(&reader->defined[type], number);
    body->failed |= !value;
    return value;
}

static const void *take_pointer(const struct symrec_reader *reader, struct sym_cursor *body,
                                enum record_type type)
{
    return (const void *)(uintptr_t)take_reference(reader, body, type);
}

/* These four return the value for `defined`: 0 if the cursor failed, or else memory ran out. */
static uint64_t read_string(struct symrec_reader *reader, struct sym_cursor *body)
{
    const char *string = sym_cursor_string(body);
    return string ? (uintptr_t)sym_arena_string(&reader->arena, string) : 0;
}

static uint64_t read_frame(struct symrec_reader *reader, struct sym_cursor *body)
{
    struct sym_frame frame = {0};
    const char *reason;
    const char **strings[] = {&frame.function, &frame.raw,      &frame.file, &frame.module,
                              &frame.build_id, &frame.language, &reason};
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        *strings[i] = take_pointer(reader, body, RECORD_STRING);
    uint64_t kind = sym_cursor_uleb(body);
    frame.kind = kind <= SYM_KIND_GAP ? (uint8_t)kind : SYM_KIND_STUB;
    frame.flags = sym_cursor_uleb(body) & FRAME_FLAGS;
    frame.color = sym_cursor_uleb(body) & 0xffffff;
    frame.line = (uint32_t)sym_cursor_uleb(body);
    frame.address = sym_cursor_uleb(body);
    frame.reason = reason ? reason_named(reason) : 0;
    return body->failed ? 0 : profile_add_frame(reader->import->profile, &frame) + 1;
}

static uint64_t read_stack(struct symrec_reader *reader, struct sym_cursor *body)
{
    reader->frames.count = 0;
    for (uint64_t count = sym_cursor_uleb(body); count && !body->failed; count--)
        if (!sym_vector_push(&reader->frames,
                             (uint32_t)take_reference(reader, body, RECORD_FRAME) - 1))
            return 0;
    struct frame_list frames = {reader->frames.items, reader->frames.count};
    return body->failed ? 0 : profile_add_stack(reader->import->profile, frames) + 1;
}

static uint64_t read_origin(struct symrec_reader *reader, struct sym_cursor *body)
{
    struct origin origin = {0};
    origin.pid = (int32_t)sym_cursor_uleb(body);
    origin.tid = (int32_t)sym_cursor_uleb(body);
    origin.flags = sym_cursor_uleb(body) &
                   (ORIGIN_HOLDS_LOCK | ORIGIN_HAS_CPU | ORIGIN_ESTIMATED | ORIGIN_DEADLOCKED);
    uint32_t cpu_percent = (uint32_t)sym_cursor_uleb(body);
    memcpy(&origin.cpu_percent, &cpu_percent, sizeof cpu_percent);
    body->failed |= !is_cpu_percent(origin.cpu_percent);
    for (uint64_t count = sym_cursor_uleb(body); count && !body->failed; count--) {
        const char *key = take_pointer(reader, body, RECORD_STRING);
        const char *value = take_pointer(reader, body, RECORD_STRING);
        for (size_t i = 0; key && i < LABEL_COUNT; i++)
            if (!strcmp(key, label_name(i)))
                origin.labels[i] = value;
    }
    return body->failed ? 0 : (uintptr_t)sym_arena_copy(&reader->arena, &origin, sizeof origin);
}

static int read_definition(struct symrec_reader *reader, struct sym_cursor *body,
                           enum record_type type)
{
    static uint64_t (*const readers[DEFINITION_TYPES])(
        struct symrec_reader *, struct sym_cursor *) = {read_string, read_frame, read_stack,
                                                        read_origin};
    uint64_t number = sym_cursor_uleb(body);
    if (body->failed || sym_map_get(&reader->defined[type], number))
        return 0;
    uint64_t value = readers[type](reader, body);
    if (body->failed)
        return 0;
    return value && sym_map_put(&reader->defined[type], number, value) ? 0 : SYM_ENOMEM;
}

static uint64_t take_time(struct symrec_reader *reader, struct sym_cursor *body)
{
    return reader->time_ns += (uint64_t)sym_cursor_sleb(body);
}

/* For a field that was added to the end of a record. */
static uint64_t take_optional(struct sym_cursor *body)
{
    return sym_cursor_left(body) ? sym_cursor_uleb(body) : 0;
}

static void read_losses(struct symrec_reader *reader, struct sym_cursor *body)
{
    struct losses lost = {.samples = sym_cursor_uleb(body)};
    lost.throttled = take_optional(body);
    lost.spans = take_optional(body);
    body->failed |= lost.throttled > lost.samples;
    if (!body->failed)
        profile_add_losses(reader->import->profile, lost);
}

static int read_sample(struct symrec_reader *reader, struct sym_cursor *body)
{
    struct sample sample = {.time_ns = take_time(reader, body)};
    const struct origin *origin =
        sym_map_get_pointer(&reader->defined[RECORD_ORIGIN], sym_cursor_uleb(body));
    uint64_t stack = sym_map_get(&reader->defined[RECORD_STACK], sym_cursor_uleb(body));
    sample.count = sym_cursor_uleb(body);
    sample.weight_ns = sym_cursor_uleb(body);
    sample.weight = take_optional(body);
    if (body->failed || !origin || !stack) {
        reader->missing += sample.count;
        return 0;
    }
    sample.origin = *origin;
    /* symtool 1.0 set no flag on a wait that stands for several. */
    if (sample.count > 1 && sample.time_ns && sample_length(&sample))
        sample.origin.flags |= ORIGIN_ESTIMATED;
    return profile_add_numbered(reader->import->profile, &sample, (uint32_t)(stack - 1));
}

static int read_usage(struct symrec_reader *reader, struct sym_cursor *body)
{
    struct usage usage = {.time_ns = take_time(reader, body)};
    const struct origin *process = take_pointer(reader, body, RECORD_ORIGIN);
    usage.interval_ns = sym_cursor_uleb(body);
    usage.cpu_ns = sym_cursor_uleb(body);
    usage.memory_bytes = sym_cursor_uleb(body);
    body->failed |= !usage.time_ns || !usage.interval_ns;
    return body->failed ? 0 : profile_add_usage(reader->import->profile, process, &usage);
}

static int read_span(struct symrec_reader *reader, struct sym_cursor *body)
{
    struct span span = {.begin_ns = sym_cursor_uleb(body)};
    span.end_ns = span.begin_ns + sym_cursor_uleb(body);
    const struct origin *scope = take_pointer(reader, body, RECORD_ORIGIN);
    span.flags = (uint32_t)sym_cursor_uleb(body) & SPAN_UNENDED;
    span.name = take_pointer(reader, body, RECORD_STRING);
    span.trace = sym_cursor_string(body);
    span.id = take_optional(body);
    body->failed |= !span.name || !span.begin_ns || span.end_ns < span.begin_ns;
    return body->failed ? 0 : profile_add_span(reader->import->profile, scope, &span);
}

static void read_coverage(struct symrec_reader *reader, struct sym_cursor *body)
{
    struct coverage coverage = {.begin_ns = sym_cursor_uleb(body)};
    coverage.end_ns = sym_cursor_uleb(body);
    coverage.length_ns = sym_cursor_uleb(body);
    body->failed |= coverage.end_ns < coverage.begin_ns;
    if (!body->failed)
        reader->import->coverage = coverage_join(reader->import->coverage, coverage);
}

static int read_record(struct symrec_reader *reader, struct sym_cursor *records)
{
    uint64_t type = sym_cursor_uleb(records), length = sym_cursor_uleb(records);
    struct sym_cursor body = sym_cursor_slice(records, records->position, length);
    sym_cursor_take(records, length);
    int error = 0;
    if (type < DEFINITION_TYPES)
        error = read_definition(reader, &body, (enum record_type)type);
    else if (type == RECORD_SAMPLE)
        error = read_sample(reader, &body);
    else if (type == RECORD_USAGE)
        error = read_usage(reader, &body);
    else if (type == RECORD_SPAN)
        error = read_span(reader, &body);
    else if (type == RECORD_LOST)
        read_losses(reader, &body);
    else if (type == RECORD_COVERAGE)
        read_coverage(reader, &body);
    reader->unsound += body.failed;
    return error;
}

static void forget_definitions(struct symrec_reader *reader)
{
    for (size_t i = 0; i < DEFINITION_TYPES; i++)
        sym_map_free(&reader->defined[i]);
    sym_arena_free(&reader->arena);
}

static void read_chunk(struct symrec_reader *reader)
{
    const struct chunk_header *header = &reader->chunks.header;
    struct import *import = reader->import;
    if (header->segment != reader->segment) {
        forget_definitions(reader);
        reader->segment = header->segment;
        reader->samples_before = 0;
    }
    if (header->samples_before > reader->samples_before)
        reader->missing += header->samples_before - reader->samples_before;
    reader->samples_before = header->samples_before + header->samples;
    reader->time_ns = 0;
    profile_set_epoch(import->profile, header->epoch_ns);
    while (sym_cursor_left(&reader->chunks.records) && !import->error) {
        import->error = read_record(reader, &reader->chunks.records);
        import_show_progress(import);
    }
}

static void warn_of_losses(const struct symrec_reader *reader)
{
    const struct chunks *chunks = &reader->chunks;
    const char *name = reader->import->name;
    char buffer[256];
    struct sym_text cost = sym_text_in(buffer, sizeof buffer);
    if (reader->missing)
        sym_text_printf(&cost, "; at least %" PRIu64 " samples are missing", reader->missing);
    if (chunks->damaged_places)
        message_warning("%s is damaged: skipped %" PRIu64 " bytes in %" PRIu64
                        " place%s, from offset %" PRIu64 "%s",
                        name, chunks->damaged_bytes, chunks->damaged_places,
                        chunks->damaged_places == 1 ? "" : "s", chunks->first_damage, buffer);
    else if (reader->missing || reader->unsound)
        message_warning("%s is damaged: chunks are missing, or hold bad records%s", name, buffer);
    if (chunks->was_cut || (!(chunks->header.flags & CHUNK_LAST) && !chunks->in_damage))
        message_warning("%s has no end, so it is still being written, or was cut short; its last "
                        "samples may be missing",
                        name);
}

static int read_symrec(struct import *import)
{
    struct symrec_reader reader = {.import = import, .chunks.source = import->source};
    int more = 0;
    while (!import->error && (more = chunks_next(&reader.chunks)) > 0)
        read_chunk(&reader);
    if (!more && !import->error)
        warn_of_losses(&reader);
    int error = profile_end_input(import->profile);
    import->error = import->error ? import->error : error;
    forget_definitions(&reader);
    sym_vector_free(&reader.frames);
    chunks_free(&reader.chunks);
    return more < 0 ? STATUS_FAILED : STATUS_OK;
}

const struct binary_reader symrec_reader = {claims, read_symrec};
