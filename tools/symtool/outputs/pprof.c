/* pprof: a gzipped protocol buffer of totals. */
#include "outputs/frames.h"
#include "outputs/weighing.h"
#include "pprof/profile.pb-c.h"

#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16)
#define DEFLATE_STEP (64U << 10)

/* Messages that follow one another are one message, so each part is written as a profile of its
 * own as soon as it is known. Only the mappings, which grow, and the strings wait for the end. */
struct pprof_writer {
    ProtobufCBuffer buffer;
    struct writer *out;
    struct writer pending; /* not yet compressed */
    z_stream gzip;
    bool failed;
    struct intern_table strings, functions, locations, mapping_keys;
    SYM_VECTOR(Pprof__Mapping) mappings;
    SYM_VECTOR(uint64_t) stack;  /* of the sample in hand */
    SYM_VECTOR(uint32_t) frames; /* of the location in hand */
    SYM_VECTOR(Pprof__Line) lines;
    SYM_VECTOR(Pprof__Line *) line_pointers;
};

static void compress_pending(struct pprof_writer *writer, int mode)
{
    writer->gzip.next_in = (Bytef *)writer->pending.bytes;
    writer->gzip.avail_in = (uInt)writer->pending.length;
    do {
        Bytef bytes[DEFLATE_STEP];
        writer->gzip.next_out = bytes;
        writer->gzip.avail_out = sizeof bytes;
        deflate(&writer->gzip, mode);
        write_bytes(writer->out, bytes, sizeof bytes - writer->gzip.avail_out);
        writer->gzip.next_out = NULL;
    } while (writer_flush_if_full(writer->out) && !writer->gzip.avail_out);
    writer->pending.length = 0;
}

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
    struct pprof_writer *writer = (struct pprof_writer *)buffer;
    write_bytes(&writer->pending, bytes, length);
    if (writer->pending.length >= DEFLATE_STEP)
        compress_pending(writer, Z_NO_FLUSH);
}

static void write_part(struct pprof_writer *writer, Pprof__Profile part)
{
    part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    pprof__profile__pack_to_buffer(&part, &writer->buffer);
}

/* Numbers a key from 1 up, and says whether it is new. */
static bool number(struct pprof_writer *writer, struct intern_table *table, const void *key,
                   size_t length, uint64_t *id)
{
    size_t known = table->entries.count;
    uint32_t index = intern(table, key, length);
    writer->failed |= index == NO_ID;
    *id = (uint64_t)index + 1;
    return index == known;
}

static int64_t use_string(struct pprof_writer *writer, const char *string)
{
    uint64_t id = 0;
    if (string && *string)
        number(writer, &writer->strings, string, strlen(string), &id);
    return (int64_t)id;
}

/* pprof simplifies a name that equals its system name, which would turn <module> into nothing. */
static uint64_t use_function(struct pprof_writer *writer, const char *name, const char *raw,
                             const char *file)
{
    int64_t key[] = {use_string(writer, name), raw == name ? 0 : use_string(writer, raw),
                     use_string(writer, file)};
    Pprof__Function function = PPROF__FUNCTION__INIT, *pointer = &function;
    if (number(writer, &writer->functions, key, sizeof key, &function.id)) {
        function.name = key[0];
        function.system_name = key[1];
        function.filename = key[2];
        write_part(writer, (Pprof__Profile){.n_function = 1, .function = &pointer});
    }
    return function.id;
}

/* Addresses are the module's own, so every mapping starts at zero. */
static uint64_t use_mapping(struct pprof_writer *writer, const struct sym_frame *frame)
{
    if (!frame->module)
        return 0;
    int64_t key[] = {use_string(writer, frame->module), use_string(writer, frame->build_id)};
    Pprof__Mapping fresh = PPROF__MAPPING__INIT;
    if (number(writer, &writer->mapping_keys, key, sizeof key, &fresh.id)) {
        fresh.filename = key[0];
        fresh.build_id = key[1];
        fresh.has_functions = fresh.has_inline_frames = true;
        writer->failed |= !sym_vector_push(&writer->mappings, fresh);
    }
    if (writer->failed)
        return 0;
    Pprof__Mapping *mapping = &writer->mappings.items[fresh.id - 1];
    mapping->memory_limit =
        SYM_MAX(mapping->memory_limit, SYM_MAX(frame->address + 1, frame->address));
    mapping->has_filenames |= frame->file != NULL;
    mapping->has_line_numbers |= frame->line != 0;
    return fresh.id;
}

static void add_line(struct pprof_writer *writer, uint64_t function, uint32_t line_number)
{
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = function;
    line.line = line_number;
    writer->failed |= !sym_vector_push(&writer->lines, line);
}

/* With the lines that were added. */
static void write_location(struct pprof_writer *writer, Pprof__Location *location)
{
    writer->line_pointers.count = 0;
    for (size_t i = 0; i < writer->lines.count; i++)
        writer->failed |= !sym_vector_push(&writer->line_pointers, &writer->lines.items[i]);
    location->n_line = writer->line_pointers.count;
    location->line = writer->line_pointers.items;
    write_part(writer, (Pprof__Profile){.n_location = 1, .location = &location});
    writer->lines.count = 0;
}

/* Of the frames in hand: inlined calls, and then the frame that holds them. */
static void push_location(struct pprof_writer *writer, const struct tables *tables)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    const uint32_t *ids = writer->frames.items;
    size_t count = writer->frames.count;
    if (!count)
        return;
    if (number(writer, &writer->locations, ids, count * sizeof *ids, &location.id)) {
        for (size_t i = 0; i < count; i++) {
            const struct sym_frame *frame = tables_frame(tables, ids[i]);
            char buffer[FRAME_LABEL_SIZE];
            /* pprof itself calls a location with no lines "[MODULE]", and can name it later. */
            if (frame->function || count > 1 || !frame->module || frame->module[0] == '[')
                add_line(writer,
                         use_function(writer, frame_label(frame, buffer), frame->raw, frame->file),
                         frame->line);
            location.mapping_id = use_mapping(writer, frame);
            location.address = frame->address;
        }
        write_location(writer, &location);
    }
    writer->failed |= !sym_vector_push(&writer->stack, location.id);
    writer->frames.count = 0;
}

static void push_category(struct pprof_writer *writer, const char *category)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    uint64_t function = use_function(writer, category, NULL, NULL);
    uint32_t key[] = {NO_ID, (uint32_t)function};
    if (number(writer, &writer->locations, key, sizeof key, &location.id)) {
        add_line(writer, function, 0);
        write_location(writer, &location);
    }
    writer->failed |= !sym_vector_push(&writer->stack, location.id);
}

static void push_stack(struct pprof_writer *writer, const struct view *view,
                       struct frame_list stack)
{
    bool folding = view_folds(view, stack);
    for (size_t i = 0; i < stack.count; i++) {
        const struct sym_frame *frame = tables_frame(view->tables, stack.ids[i]);
        if (frame_is_shown(frame, folding))
            writer->failed |= !sym_vector_push(&writer->frames, stack.ids[i]);
        if (!(frame->flags & SYM_FRAME_INLINED) || i + 1 == stack.count)
            push_location(writer, view->tables);
    }
}

struct labels {
    Pprof__Label items[LABEL_COUNT + 2], *pointers[LABEL_COUNT + 2];
    size_t count;
};

static void add_label(struct pprof_writer *writer, struct labels *labels, const char *key,
                      const char *text, int64_t value)
{
    if (!text && value <= 0)
        return;
    Pprof__Label *label = labels->pointers[labels->count] = &labels->items[labels->count];
    pprof__label__init(label);
    label->key = use_string(writer, key);
    label->str = use_string(writer, text);
    label->num = value;
    labels->count++;
}

static void write_sample(struct pprof_writer *writer, const struct view *view,
                         const struct weighing *weighing, const struct entry *total, bool timed)
{
    const struct origin *origin = tables_origin(view->tables, total->origin);
    char category[CATEGORY_SIZE];
    writer->stack.count = 0;
    push_stack(writer, view, tables_stack(view->tables, total->stack));
    if (weighing_category(weighing, origin, category))
        push_category(writer, category);
    struct labels labels = {0};
    for (size_t i = 0; i < LABEL_COUNT; i++)
        add_label(writer, &labels, label_name(i), origin->labels[i], 0);
    add_label(writer, &labels, "pid", NULL, origin->pid);
    add_label(writer, &labels, "tid", NULL, origin->tid);
    int64_t values[] = {(int64_t)total->count, (int64_t)total->weight_ns};
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *pointer = &sample;
    sample.n_location_id = writer->stack.count;
    sample.location_id = writer->stack.items;
    sample.n_value = timed ? 2 : 1;
    sample.value = values;
    sample.n_label = labels.count;
    sample.label = labels.pointers;
    write_part(writer, (Pprof__Profile){.n_sample = 1, .sample = &pointer});
}

/* Of one sample of CPU time, on average; 0 if some sample has no weight. */
static uint64_t period_of(const struct tables *tables)
{
    uint64_t count = 0, weight_ns = 0;
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct entry *total = &tables->totals.items[i];
        if (!total->weight_ns)
            return 0;
        if (origin_is_on_cpu(tables_origin(tables, total->origin))) {
            count += total->count;
            weight_ns += total->weight_ns;
        }
    }
    return SYM_MAX(count ? weight_ns / count : 0, 1);
}

static void write_heading(struct pprof_writer *writer, const struct view *view,
                          const struct weighing *weighing, uint64_t period_ns)
{
    const struct tables *tables = view->tables;
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, time = PPROF__VALUE_TYPE__INIT;
    count.type = use_string(writer, "samples");
    count.unit = use_string(writer, "count");
    time.type = use_string(writer, weighing->by_state ? "wall" : "cpu");
    time.unit = use_string(writer, "nanoseconds");
    int64_t title = use_string(writer, view->title);
    bool dated = tables->epoch_ns && tables->first_ns;
    write_part(writer, (Pprof__Profile){
                           .n_sample_type = period_ns ? 2 : 1,
                           .sample_type = (Pprof__ValueType *[]){&count, &time},
                           .period_type = period_ns ? &time : &count,
                           .period = period_ns ? (int64_t)period_ns : 1,
                           .time_nanos = dated ? (int64_t)(tables->epoch_ns + tables->first_ns) : 0,
                           .duration_nanos = (int64_t)(tables->last_ns - tables->first_ns),
                           .n_comment = title != 0,
                           .comment = &title,
                       });
}

/* Protocol buffers allow only UTF-8, and pprof prints names to a terminal as they are. */
static void write_strings(struct pprof_writer *writer)
{
    struct writer text = {0};
    for (size_t i = 0; i <= writer->strings.entries.count; i++) {
        text.length = 0;
        if (i)
            write_escaped(&text, writer->strings.entries.items[i - 1].bytes, ESCAPE_TERMINAL);
        ProtobufCBinaryData data = {text.length, (uint8_t *)text.bytes};
        write_part(writer, (Pprof__Profile){.n_string_table = 1, .string_table = &data});
    }
    writer->failed |= text.error != 0;
    writer_free(&text);
}

static bool finish(struct view *view)
{
    struct pprof_writer *writer = view->state;
    const struct tables *tables = view->tables;
    writer->buffer.append = append;
    writer->out = view->out;
    if (deflateInit2(&writer->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    struct weighing weighing = weighing_of(tables);
    uint64_t period_ns = period_of(tables);
    write_heading(writer, view, &weighing, period_ns);
    for (size_t i = 0; i < tables->totals.count && !writer->failed && !view->out->error; i++)
        write_sample(writer, view, &weighing, &tables->totals.items[i], period_ns);
    for (size_t i = 0; i < writer->mappings.count; i++) {
        Pprof__Mapping *mapping = &writer->mappings.items[i];
        write_part(writer, (Pprof__Profile){.n_mapping = 1, .mapping = &mapping});
    }
    write_strings(writer);
    compress_pending(writer, Z_FINISH);
    return !writer->failed && !writer->pending.error;
}

static void free_state(void *state)
{
    struct pprof_writer *writer = state;
    deflateEnd(&writer->gzip);
    writer_free(&writer->pending);
    intern_table_free(&writer->strings);
    intern_table_free(&writer->functions);
    intern_table_free(&writer->locations);
    intern_table_free(&writer->mapping_keys);
    sym_vector_free(&writer->mappings);
    sym_vector_free(&writer->stack);
    sym_vector_free(&writer->frames);
    sym_vector_free(&writer->lines);
    sym_vector_free(&writer->line_pointers);
}

const struct format pprof_format = {
    .name = "pprof",
    .suffix = ".pb.gz",
    .is_binary = true,
    .state_size = sizeof(struct pprof_writer),
    .finish = finish,
    .free_state = free_state,
};
