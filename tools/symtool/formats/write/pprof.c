/* pprof: a gzipped protocol buffer of totals. */
#include "formats/pprof/profile.pb-c.h"
#include "formats/write/frames.h"
#include "formats/write/names.h"
#include "formats/write/weighing.h"
#include "profile/custom_labels.h"

#include <libsym/kit/text.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16)
#define DEFLATE_STEP (64U << 10)
#define MOST_LABELS (LABEL_COUNT + MOST_CUSTOM_LABELS + 2)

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
    SYM_VECTOR(uint64_t) stack; /* of the sample in hand */
    shown_frames shown;
    SYM_VECTOR(uint32_t) frames; /* of the location in hand: each frame, and then its marks */
    struct weighing weighing;
    struct names names;
    struct writer label;
    /* A sample has its count, and then a weight for each unit. */
    size_t value_count, columns[MOST_MEASURES]; /* of each measure's weights; 0 if it has none */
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
static uint64_t use_function(struct pprof_writer *writer, const char *name, const char *bare_name,
                             const char *raw, const char *file)
{
    int64_t key[] = {use_string(writer, name), use_string(writer, raw), use_string(writer, file),
                     use_string(writer, bare_name)};
    Pprof__Function function = PPROF__FUNCTION__INIT, *pointer = &function;
    if (number(writer, &writer->functions, key, sizeof key, &function.id)) {
        function.name = key[0];
        function.system_name = key[1];
        function.filename = key[2];
        function.bare_name = key[3];
        write_part(writer, (Pprof__Profile){.n_function = 1, .function = &pointer});
    }
    return function.id;
}

/* Addresses are the module's own, so every mapping starts at zero. pprof names a mapping's
 * locations anew unless it has functions, so those that have no name are in a mapping of their own.
 * That one spans all addresses, by which pprof knows that they need no adjusting. */
static uint64_t use_mapping(struct pprof_writer *writer, const struct sym_frame *frame)
{
    if (!frame->module)
        return 0;
    int64_t key[] = {use_string(writer, frame->module), use_string(writer, frame->build_id),
                     frame->function != NULL};
    Pprof__Mapping fresh = PPROF__MAPPING__INIT;
    if (number(writer, &writer->mapping_keys, key, sizeof key, &fresh.id)) {
        fresh.filename = key[0];
        fresh.build_id = key[1];
        fresh.has_functions = fresh.has_inline_frames = frame->function != NULL;
        fresh.memory_limit = frame->function ? 0 : UINT64_MAX;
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

static uint64_t use_frame(struct pprof_writer *writer, uint32_t id, uint32_t marks)
{
    const struct sym_frame *frame = tables_frame(writer->weighing.tables, id);
    const char *label = names_label(&writer->names, id);
    if (marks) {
        writer->label.length = 0;
        write_format(&writer->label, "%s%s%c", label, marks_suffix(marks), '\0');
        writer->failed |= writer->label.error != 0;
        label = writer->failed ? label : writer->label.bytes;
    }
    const char *raw = frame->raw && strcmp(frame->raw, label) != 0 ? frame->raw : NULL;
    char buffer[FRAME_LABEL_SIZE];
    const char *bare_name = frame_label(frame, buffer);
    bool is_bare = bare_name == label || !strcmp(bare_name, label);
    return use_function(writer, label, is_bare ? NULL : bare_name, raw, frame->file);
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
        for (size_t i = 0; i + 1 < count; i += 2) {
            const struct sym_frame *frame = tables_frame(tables, ids[i]);
            /* pprof itself calls a location with no lines "[MODULE]", and can name it later. */
            if (frame->function || frame->raw || count > 2 || ids[i + 1] || !frame->module ||
                frame->module[0] == '[')
                add_line(writer, use_frame(writer, ids[i], ids[i + 1]), frame->line);
        }
        const struct sym_frame *outermost = tables_frame(tables, ids[count - 2]);
        location.mapping_id = use_mapping(writer, outermost);
        location.address = outermost->address;
        write_location(writer, &location);
    }
    writer->failed |= !sym_vector_push(&writer->stack, location.id);
    writer->frames.count = 0;
}

static void push_category(struct pprof_writer *writer, const char *category)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    uint64_t function = use_function(writer, category, NULL, NULL, NULL);
    uint32_t key[] = {NO_ID, (uint32_t)function};
    if (number(writer, &writer->locations, key, sizeof key, &location.id)) {
        add_line(writer, function, 0);
        write_location(writer, &location);
    }
    writer->failed |= !sym_vector_push(&writer->stack, location.id);
}

static void push_stack(struct pprof_writer *writer, const struct view *view, uint32_t stack)
{
    writer->failed |= !view_show(view, stack, &writer->shown);
    for (size_t i = 0; i < writer->shown.count; i++) {
        struct shown_frame shown = writer->shown.items[i];
        writer->failed |= !sym_vector_push(&writer->frames, shown.id) ||
                          !sym_vector_push(&writer->frames, shown.marks);
        if (shown.ends_frame)
            push_location(writer, view->tables);
    }
}

struct labels {
    Pprof__Label items[MOST_LABELS], *pointers[MOST_LABELS];
    size_t count;
};

static void add_label(struct pprof_writer *writer, struct labels *labels, const char *key,
                      const char *text, int64_t value)
{
    if ((!text && value <= 0) || labels->count == MOST_LABELS)
        return;
    Pprof__Label *label = labels->pointers[labels->count] = &labels->items[labels->count];
    pprof__label__init(label);
    label->key = use_string(writer, key);
    label->str = use_string(writer, text);
    label->num = value;
    labels->count++;
}

static void write_sample(struct pprof_writer *writer, const struct view *view,
                         const struct entry *total)
{
    const struct origin *origin = tables_origin(view->tables, total->origin);
    struct amount amount = weighing_amount(&writer->weighing, total);
    char category[CATEGORY_SIZE];
    writer->stack.count = 0;
    push_stack(writer, view, total->stack);
    bool lacks_weight = writer->columns[amount.measure] && !total->weight_ns && !total->weight;
    if (amount.estimated || lacks_weight)
        push_category(writer, ESTIMATED_LABEL);
    if (weighing_category(&writer->weighing, total, category))
        push_category(writer, category);
    struct labels labels;
    labels.count = 0;
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (i != LABEL_UNIT && i != LABEL_CUSTOM) /* the sample types have the unit */
            add_label(writer, &labels, label_name(i), origin->labels[i], 0);
    add_label(writer, &labels, "pid", NULL, origin->pid);
    add_label(writer, &labels, "tid", NULL, origin->tid);
    struct custom_label custom;
    for (const char *text = origin->labels[LABEL_CUSTOM]; custom_labels_next(&text, &custom);)
        add_label(writer, &labels, custom.key, custom.value, 0);
    int64_t values[1 + MOST_MEASURES];
    memset(values, 0, writer->value_count * sizeof *values);
    values[0] = (int64_t)total->count;
    if (writer->columns[amount.measure]) {
        uint64_t weight = measure_weight(&writer->weighing.measures[amount.measure], total);
        values[writer->columns[amount.measure]] = (int64_t)SYM_MIN(weight, INT64_MAX);
    }
    Pprof__Sample sample = PPROF__SAMPLE__INIT, *pointer = &sample;
    sample.n_location_id = writer->stack.count;
    sample.location_id = writer->stack.items;
    sample.n_value = writer->value_count;
    sample.value = values;
    sample.n_label = labels.count;
    sample.label = labels.pointers;
    write_part(writer, (Pprof__Profile){.n_sample = 1, .sample = &pointer});
}

static void name_type(struct pprof_writer *writer, const struct measure *measure,
                      Pprof__ValueType *type)
{
    const char *name = measure_weight_unit(measure), *unit = "count";
    if (measure->kind == MEASURE_TIME) {
        name = writer->weighing.by_state ? "wall" : "cpu";
        unit = "nanoseconds";
    } else if (!strcmp(name, "bytes")) {
        name = measure->event ? measure->event : "space";
        unit = "bytes";
    }
    pprof__value_type__init(type);
    type->type = use_string(writer, name);
    type->unit = use_string(writer, unit);
}

/* Fills in the sample types, of which pprof shows the last. */
static void choose_columns(struct pprof_writer *writer, Pprof__ValueType *types)
{
    name_type(writer, &(struct measure){.kind = MEASURE_SAMPLES}, &types[0]);
    writer->value_count = 1;
    for (size_t i = writer->weighing.measure_count; i--;) {
        Pprof__ValueType *own = &types[writer->value_count];
        name_type(writer, &writer->weighing.measures[i], own);
        size_t column = 0;
        while (types[column].type != own->type || types[column].unit != own->unit)
            column++;
        writer->columns[i] = column;
        writer->value_count += column == writer->value_count;
    }
}

static void write_heading(struct pprof_writer *writer, const struct view *view)
{
    const struct tables *tables = view->tables;
    Pprof__ValueType types[1 + MOST_MEASURES], *pointers[1 + MOST_MEASURES];
    choose_columns(writer, types);
    for (size_t i = 0; i < writer->value_count; i++)
        pointers[i] = &types[i];
    int64_t title = use_string(writer, view->title);
    bool dated = tables->epoch_ns && tables->first_ns;
    write_part(writer, (Pprof__Profile){
                           .n_sample_type = writer->value_count,
                           .sample_type = pointers,
                           .period_type = &types[writer->columns[0]],
                           .period = (int64_t)writer->weighing.measures[0].mean_weight,
                           .time_nanos = dated ? (int64_t)(tables->epoch_ns + tables->first_ns) : 0,
                           .duration_nanos = (int64_t)(tables->coverage.length_ns
                                                           ?: tables->last_ns - tables->first_ns),
                           .n_comment = title != 0,
                           .comment = &title,
                       });
}

static bool may_be_program(const struct sym_frame *frame)
{
    if (!frame->module || frame->kind != SYM_KIND_NATIVE || frame->module[0] == '[')
        return false;
    const char *name = sym_base_name(frame->module);
    return !sym_ends_with(name, ".so") && !strstr(name, ".so.");
}

/* Without the label, it is the outermost module that is no library. */
static const char *program_of(const struct tables *tables, const struct entry *total)
{
    const char *program = tables_origin(tables, total->origin)->labels[LABEL_EXECUTABLE];
    struct frame_list stack = tables_stack(tables, total->stack);
    for (size_t i = stack.count; !program && i--;)
        if (may_be_program(tables_frame(tables, stack.ids[i])))
            program = tables_frame(tables, stack.ids[i])->module;
    return program;
}

/* The one with the most samples, or NULL. */
static const char *main_program(struct pprof_writer *writer, const struct tables *tables)
{
    struct sym_map counts = {0};
    const char *busiest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < tables->totals.count; i++) {
        const char *program = program_of(tables, &tables->totals.items[i]);
        uint64_t count = sym_map_get(&counts, (uintptr_t)program) + tables->totals.items[i].count;
        if (!program || !count)
            continue;
        writer->failed |= !sym_map_put(&counts, (uintptr_t)program, count);
        busiest = count > most ? program : busiest;
        most = SYM_MAX(most, count);
    }
    sym_map_free(&counts);
    return busiest;
}

/* pprof takes the first for the main binary's, even if no sample has a frame there. */
static void write_mappings(struct pprof_writer *writer, const struct tables *tables)
{
    Pprof__Mapping unsampled = PPROF__MAPPING__INIT, *first = &unsampled;
    unsampled.id = writer->mappings.count + 1;
    unsampled.filename = use_string(writer, main_program(writer, tables));
    for (size_t i = 0; i < writer->mappings.count; i++)
        if (writer->mappings.items[i].filename == unsampled.filename && !first->has_functions)
            first = &writer->mappings.items[i];
    if (first->filename)
        write_part(writer, (Pprof__Profile){.n_mapping = 1, .mapping = &first});
    for (size_t i = 0; i < writer->mappings.count; i++) {
        Pprof__Mapping *mapping = &writer->mappings.items[i];
        if (mapping != first)
            write_part(writer, (Pprof__Profile){.n_mapping = 1, .mapping = &mapping});
    }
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
    writer->weighing = weighing_of(tables);
    if (!names_build_for(&writer->names, view, no_language_sign))
        return false;
    write_heading(writer, view);
    for (size_t i = 0; i < tables->totals.count && !writer->failed && !view->out->error; i++)
        write_sample(writer, view, &tables->totals.items[i]);
    write_mappings(writer, tables);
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
    sym_vector_free(&writer->shown);
    names_free(&writer->names);
    writer_free(&writer->label);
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
