/* Writes .symrec. A chunk defines what it uses, unless the file already holds two copies of the
 * definition that lie a disk block apart. So damage to a chunk or a block costs only the samples
 * that were there, and yet a long recording spells few names twice. */
#include "formats/symrec/layout.h"
#include "formats/write/format.h"

#include <libsym/kit/clock.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#define CHUNK_AGE_NS                                                                               \
    (900 * SYM_MILLISECOND_NS) /* flushes are 250 ms apart, so a chunk a second                    \
                                */
#define CHUNK_FULL (256U << 10)
#define SEGMENT_CHUNKS 300
#define BLOCK_SIZE 4096
#define COMPRESSION_LEVEL 3

/* The chunks of the segment that hold a definition, counted from 1. */
struct copies {
    uint16_t first, last;
};

typedef SYM_VECTOR(struct copies) copies_list;

struct symrec_writer {
    const struct tables *tables;
    ZSTD_CCtx *compressor;
    struct writer records, body; /* of the open chunk, and of the record in hand */
    struct chunk_header header;
    uint64_t time_ns; /* of the chunk's previous record */
    uint64_t due_ns, length;
    struct losses lost; /* that were written */
    bool failed;

    uint16_t chunk;                      /* the open one */
    uint64_t starts[SEGMENT_CHUNKS + 2]; /* of each chunk, in the file */
    struct intern_table strings;
    copies_list copies[DEFINITION_TYPES];
};

static void write_signed(struct writer *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        write_char(out, (char)(value | 0x80));
    write_char(out, (char)(value & 0x7f));
}

static void write_numbers(struct writer *out, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        write_leb128(out, values[i]);
}

static void end_record(struct symrec_writer *writer, enum record_type type)
{
    write_leb128(&writer->records, type);
    write_leb128(&writer->records, writer->body.length);
    write_bytes(&writer->records, writer->body.bytes, writer->body.length);
    writer->body.length = 0;
}

/* Whether the open chunk has yet to define this. If so, the caller does. */
static bool must_define(struct symrec_writer *writer, enum record_type type, uint32_t id)
{
    copies_list *list = &writer->copies[type];
    while (list->count <= id && !writer->failed)
        writer->failed = !sym_vector_push(list, (struct copies){0});
    if (writer->failed)
        return false;
    struct copies *copies = &list->items[id];
    bool is_safe = copies->last > copies->first &&
                   writer->starts[copies->last] - writer->starts[copies->first + 1] >= BLOCK_SIZE;
    if (is_safe || copies->last == writer->chunk)
        return false;
    *copies = (struct copies){copies->first ? copies->first : writer->chunk, writer->chunk};
    return true;
}

/* Each of these four returns the number to refer to it by, which is 0 for no string. They use
 * `body`, so a record's references are gathered before any of it is written. */
static uint64_t use_string(struct symrec_writer *writer, const char *string)
{
    if (!string)
        return 0;
    size_t length = strlen(string);
    uint32_t id = intern(&writer->strings, string, length);
    writer->failed |= id == NO_ID;
    if (must_define(writer, RECORD_STRING, id)) {
        write_leb128(&writer->body, id + 1);
        write_bytes(&writer->body, string, length + 1);
        end_record(writer, RECORD_STRING);
    }
    return id + 1;
}

static uint64_t use_frame(struct symrec_writer *writer, uint32_t id)
{
    if (!must_define(writer, RECORD_FRAME, id))
        return id + 1;
    const struct sym_frame *frame = tables_frame(writer->tables, id);
    const char *strings[] = {frame->function,
                             frame->raw,
                             frame->file,
                             frame->module,
                             frame->build_id,
                             frame->language,
                             frame->reason ? sym_reason_name(frame->reason) : NULL};
    uint64_t references[SYM_COUNT(strings)];
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        references[i] = use_string(writer, strings[i]);
    uint64_t numbers[] = {frame->kind, frame->flags, frame->color, frame->line, frame->address};
    write_leb128(&writer->body, id + 1);
    write_numbers(&writer->body, references, SYM_COUNT(references));
    write_numbers(&writer->body, numbers, SYM_COUNT(numbers));
    end_record(writer, RECORD_FRAME);
    return id + 1;
}

static uint64_t use_stack(struct symrec_writer *writer, uint32_t id)
{
    if (!must_define(writer, RECORD_STACK, id))
        return id + 1;
    struct frame_list stack = tables_stack(writer->tables, id);
    for (size_t i = 0; i < stack.count; i++)
        use_frame(writer, stack.ids[i]);
    write_leb128(&writer->body, id + 1);
    write_leb128(&writer->body, stack.count);
    for (size_t i = 0; i < stack.count; i++)
        write_leb128(&writer->body, stack.ids[i] + 1);
    end_record(writer, RECORD_STACK);
    return id + 1;
}

static uint64_t use_origin(struct symrec_writer *writer, uint32_t id)
{
    if (!must_define(writer, RECORD_ORIGIN, id))
        return id + 1;
    const struct origin *origin = tables_origin(writer->tables, id);
    uint64_t pairs[2 * LABEL_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < LABEL_COUNT; i++) {
        if (origin->labels[i]) {
            pairs[count++] = use_string(writer, label_name(i));
            pairs[count++] = use_string(writer, origin->labels[i]);
        }
    }
    uint32_t cpu_percent;
    memcpy(&cpu_percent, &origin->cpu_percent, sizeof cpu_percent);
    uint64_t numbers[] = {id + 1,        (uint32_t)origin->pid, (uint32_t)origin->tid,
                          origin->flags, cpu_percent,           count / 2};
    write_numbers(&writer->body, numbers, SYM_COUNT(numbers));
    write_numbers(&writer->body, pairs, count);
    end_record(writer, RECORD_ORIGIN);
    return id + 1;
}

static void note_time(struct chunk_header *header, uint64_t time_ns)
{
    if (time_ns && (!header->first_ns || time_ns < header->first_ns))
        header->first_ns = time_ns;
    header->last_ns = SYM_MAX(header->last_ns, time_ns);
}

static void write_timed(struct symrec_writer *writer, enum record_type type, uint64_t time_ns,
                        const uint64_t *numbers, size_t count)
{
    note_time(&writer->header, time_ns);
    write_signed(&writer->body, (int64_t)(time_ns - writer->time_ns));
    write_numbers(&writer->body, numbers, count);
    end_record(writer, type);
    writer->time_ns = time_ns;
}

/* Trace IDs seldom repeat, so they are not worth a definition. */
static void write_span(struct symrec_writer *writer, const struct scoped_span *scoped)
{
    const struct span *span = &scoped->span;
    const char *trace = span->trace ? span->trace : "";
    uint64_t scope = use_origin(writer, scoped->scope), name = use_string(writer, span->name);
    uint64_t numbers[] = {span->begin_ns, span->end_ns - span->begin_ns, scope, span->flags, name};
    note_time(&writer->header, span->begin_ns);
    note_time(&writer->header, span->end_ns);
    write_numbers(&writer->body, numbers, SYM_COUNT(numbers));
    write_bytes(&writer->body, trace, strlen(trace) + 1);
    write_numbers(&writer->body, &span->id, span->id != 0);
    end_record(writer, RECORD_SPAN);
}

static void forget_definitions(struct symrec_writer *writer)
{
    intern_table_free(&writer->strings);
    for (size_t i = 0; i < DEFINITION_TYPES; i++)
        sym_vector_free(&writer->copies[i]);
}

/* Segments have random numbers, so that recordings may be joined end to end. */
static void start_segment(struct symrec_writer *writer)
{
    uint64_t seed[] = {sym_clock_ns(CLOCK_REALTIME), sym_now_ns(), (uint64_t)getpid(),
                       writer->header.segment};
    forget_definitions(writer);
    writer->header = (struct chunk_header){.segment = XXH3_64bits(seed, sizeof seed)};
    writer->chunk = 1;
    writer->starts[1] = writer->length;
}

static bool end_chunk(struct symrec_writer *writer, struct writer *out, uint32_t flags)
{
    struct chunk_header *header = &writer->header;
    size_t room = ZSTD_compressBound(writer->records.length);
    if (writer->failed || writer->records.error || writer->body.error || room > CHUNK_MAX_SIZE ||
        (out->capacity - out->length < sizeof *header + room &&
         !writer_grow(out, sizeof *header + room)))
        return false;
    char *stored = out->bytes + out->length + sizeof *header;
    size_t size = ZSTD_compressCCtx(writer->compressor, stored, room, writer->records.bytes,
                                    writer->records.length, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return false;
    header->flags = flags;
    header->stored_size = (uint32_t)size;
    header->size = (uint32_t)writer->records.length;
    chunk_header_seal(header, stored);
    write_bytes(out, header, sizeof *header);
    out->length += size;

    writer->length += sizeof *header + size;
    writer->records.length = writer->time_ns = 0;
    writer->due_ns = sym_now_ns() + CHUNK_AGE_NS;
    *header = (struct chunk_header){.segment = header->segment,
                                    .samples_before = header->samples_before + header->samples,
                                    .epoch_ns = header->epoch_ns};
    writer->starts[++writer->chunk] = writer->length;
    if (writer->chunk > SEGMENT_CHUNKS)
        start_segment(writer);
    return true;
}

/* Makes sure that a chunk is open, has room, and is on the tables' clock. */
static bool prepare(struct view *view)
{
    struct symrec_writer *writer = view->state;
    writer->tables = view->tables;
    if (!writer->compressor) {
        if (!(writer->compressor = ZSTD_createCCtx()))
            return false;
        write_bytes(view->out, SYMREC_MAGIC, SYMREC_MAGIC_SIZE);
        write_bytes(view->out, &(uint32_t){SYMREC_VERSION}, sizeof(uint32_t));
        start_segment(writer);
    }
    bool other_clock = writer->records.length && writer->header.epoch_ns != view->tables->epoch_ns;
    if ((other_clock || writer->records.length >= CHUNK_FULL) && !end_chunk(writer, view->out, 0))
        return false;
    writer->header.epoch_ns = view->tables->epoch_ns;
    return true;
}

static bool add(struct view *view, const struct entry *entry)
{
    struct symrec_writer *writer = view->state;
    if (!prepare(view))
        return false;
    uint64_t origin = use_origin(writer, entry->origin), stack = use_stack(writer, entry->stack);
    uint64_t numbers[] = {origin, stack, entry->count, entry->weight_ns, entry->weight};
    write_timed(writer, RECORD_SAMPLE, entry->time_ns, numbers,
                SYM_COUNT(numbers) - !entry->weight);
    struct sample sample = tables_sample(view->tables, entry);
    if (entry->time_ns)
        note_time(&writer->header, entry->time_ns + sample_length(&sample));
    writer->header.samples += entry->count;
    return true;
}

static bool flush(struct view *view)
{
    struct symrec_writer *writer = view->state;
    const struct tables *tables = view->tables;
    for (size_t i = 0; i < tables->measurements.count; i++) {
        const struct measurement *measurement = &tables->measurements.items[i];
        const struct usage *usage = &measurement->usage;
        if (!prepare(view))
            return false;
        uint64_t numbers[] = {use_origin(writer, measurement->origin), usage->interval_ns,
                              usage->cpu_ns, usage->memory_bytes};
        write_timed(writer, RECORD_USAGE, usage->time_ns, numbers, SYM_COUNT(numbers));
    }
    for (size_t i = 0; i < tables->spans.count; i++) {
        if (!prepare(view))
            return false;
        write_span(writer, &tables->spans.items[i]);
    }
    if (tables->lost.samples > writer->lost.samples || tables->lost.spans > writer->lost.spans) {
        if (!prepare(view))
            return false;
        struct losses lost = losses_since(tables->lost, writer->lost);
        write_leb128(&writer->body, lost.samples);
        write_leb128(&writer->body, lost.throttled);
        write_leb128(&writer->body, lost.spans);
        end_record(writer, RECORD_LOST);
        writer->lost = tables->lost;
    }
    return !writer->records.length || sym_now_ns() < writer->due_ns ||
           end_chunk(writer, view->out, 0);
}

static bool forget(struct view *view)
{
    struct symrec_writer *writer = view->state;
    if (writer->records.length && !end_chunk(writer, view->out, 0))
        return false;
    start_segment(writer);
    writer->lost = (struct losses){0};
    return true;
}

static bool finish(struct view *view)
{
    struct symrec_writer *writer = view->state;
    if (!prepare(view))
        return false;
    struct coverage coverage = view->tables->coverage;
    if (coverage.length_ns) {
        uint64_t numbers[] = {coverage.begin_ns, coverage.end_ns, coverage.length_ns};
        write_numbers(&writer->body, numbers, SYM_COUNT(numbers));
        end_record(writer, RECORD_COVERAGE);
    }
    return end_chunk(writer, view->out, CHUNK_LAST);
}

static void free_state(void *state)
{
    struct symrec_writer *writer = state;
    ZSTD_freeCCtx(writer->compressor);
    writer_free(&writer->records);
    writer_free(&writer->body);
    forget_definitions(writer);
}

const struct format symrec_format = {
    .name = "symrec",
    .suffix = ".symrec",
    .is_binary = true,
    .state_size = sizeof(struct symrec_writer),
    .add = add,
    .flush = flush,
    .forget = forget,
    .finish = finish,
    .free_state = free_state,
};
