#include "formats/otlp/dictionary.h"

#include "formats/otlp/conventions.h"
#include "formats/otlp/links.h"
#include "formats/write/weighing.h"

#include <endian.h>

#define FIELD_OVERHEAD 4 /* a tag and a length */

void write_message(struct writer *out, const void *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size && (size <= out->capacity - out->length || writer_grow(out, size)))
        out->length += protobuf_c_message_pack(message, (uint8_t *)out->bytes + out->length);
}

void write_field(struct writer *out, unsigned number, const void *bytes, size_t length)
{
    write_leb128(out, number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    write_leb128(out, length);
    write_bytes(out, bytes, length);
}

static int32_t add_bytes(struct dictionary *dictionary, enum table table, const char *bytes,
                         size_t length)
{
    size_t known = dictionary->tables[table].entries.count;
    uint32_t index = intern(&dictionary->tables[table], bytes ?: "", length);
    dictionary->bytes += index == known ? length + FIELD_OVERHEAD : 0;
    dictionary->failed |= index == NO_ID || dictionary->packed.error || dictionary->text.error;
    return dictionary->failed ? 0 : (int32_t)index;
}

static int32_t add(struct dictionary *dictionary, enum table table, const void *message)
{
    dictionary->packed.length = 0;
    write_message(&dictionary->packed, message);
    return add_bytes(dictionary, table, dictionary->packed.bytes, dictionary->packed.length);
}

int32_t dictionary_link(struct dictionary *dictionary, const struct span *span)
{
    uint8_t trace_id[TRACE_ID_BYTES] = {0};
    uint64_t span_id = htobe64(span->id);
    trace_id_parse(span->trace, trace_id);
    Otlp__Link link = OTLP__LINK__INIT;
    link.trace_id = (ProtobufCBinaryData){sizeof trace_id, trace_id};
    link.span_id = (ProtobufCBinaryData){sizeof span_id, (uint8_t *)&span_id};
    return add(dictionary, TABLE_LINKS, &link);
}

void dictionary_init(struct dictionary *dictionary, const struct view *view,
                     const struct names *names)
{
    *dictionary = (struct dictionary){view, names};
    for (size_t i = 0; i < TABLE_COUNT; i++)
        if (i != TABLE_LINKS)
            add_bytes(dictionary, i, NULL, 0);
    dictionary_link(dictionary, &(struct span){0}); /* whose IDs have their full length */
}

void dictionary_deinit(struct dictionary *dictionary)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        intern_table_free(&dictionary->tables[i]);
    sym_map_free(&dictionary->stacks);
    intern_table_free(&dictionary->runs);
    sym_vector_free(&dictionary->placed);
    writer_free(&dictionary->packed);
    writer_free(&dictionary->text);
    sym_vector_free(&dictionary->shown);
    sym_vector_free(&dictionary->stack);
}

void dictionary_write(const struct dictionary *dictionary, struct writer *out)
{
    for (unsigned i = 0; i < TABLE_COUNT; i++)
        for (size_t j = 0; j < dictionary->tables[i].entries.count; j++)
            write_field(out, i + 1, dictionary->tables[i].entries.items[j].bytes,
                        dictionary->tables[i].entries.items[j].length);
}

static char *clean_joined(struct dictionary *dictionary, const char *text, const char *suffix)
{
    dictionary->text.length = 0;
    write_escaped(&dictionary->text, text ?: "", ESCAPE_TERMINAL);
    write_bytes(&dictionary->text, suffix, strlen(suffix) + 1);
    dictionary->failed |= dictionary->text.error != 0;
    return dictionary->text.error ? "" : dictionary->text.bytes;
}

char *dictionary_clean(struct dictionary *dictionary, const char *text)
{
    return clean_joined(dictionary, text, "");
}

static int32_t add_joined(struct dictionary *dictionary, const char *text, const char *suffix)
{
    const char *clean = clean_joined(dictionary, text, suffix);
    return add_bytes(dictionary, TABLE_STRINGS, clean, strlen(clean));
}

int32_t dictionary_string(struct dictionary *dictionary, const char *string)
{
    return string ? add_joined(dictionary, string, "") : 0;
}

/* ---- Attributes ------------------------------------------------------------------------------ */

static int32_t add_attribute(struct dictionary *dictionary, int32_t key, Otlp__Value *value)
{
    Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
    attribute.key_strindex = key;
    attribute.value = value;
    return add(dictionary, TABLE_ATTRIBUTES, &attribute);
}

int32_t dictionary_text_attribute(struct dictionary *dictionary, const char *key, const char *text)
{
    int32_t key_index = dictionary_string(dictionary, key);
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_STRING_VALUE;
    value.string_value = dictionary_clean(dictionary, text);
    return add_attribute(dictionary, key_index, &value);
}

int32_t dictionary_number_attribute(struct dictionary *dictionary, const char *key, int64_t number)
{
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_INT_VALUE;
    value.int_value = number;
    return add_attribute(dictionary, dictionary_string(dictionary, key), &value);
}

/* ---- Stacks ---------------------------------------------------------------------------------- */

/* The shown frames of one location: inlined calls, and then the frame that holds them. */
struct run {
    const struct shown_frame *frames;
    size_t count;
};

static const struct sym_frame *frame_at(const struct dictionary *dictionary, struct run run,
                                        size_t index)
{
    return tables_frame(dictionary->view->tables, run.frames[index].id);
}

static bool has_mapping(const struct sym_frame *frame)
{
    return frame->module &&
           (frame->build_id || frame->kind == SYM_KIND_NATIVE || frame->kind == SYM_KIND_KERNEL) &&
           frame->kind != SYM_KIND_JIT && frame->kind != SYM_KIND_INTERPRETED;
}

static const char *cell_of(const struct dictionary *dictionary, struct run run, size_t index,
                           enum frame_column column)
{
    const struct sym_frame *frame = frame_at(dictionary, run, index);
    switch (column) {
    case COLUMN_LANGUAGE:
        return frame->language;
    case COLUMN_KIND:
        return sym_kind_name(frame->kind);
    case COLUMN_FUNCTION: {
        bool is_bare =
            !frame->function ||
            (!run.frames[index].marks &&
             !strcmp(frame->function, names_label(dictionary->names, run.frames[index].id)));
        return is_bare ? NULL : frame->function;
    }
    default:
        return has_mapping(frame) ? NULL : frame->module;
    }
}

/* 0 if the column is empty. */
static int32_t add_column(struct dictionary *dictionary, struct run run, enum frame_column column,
                          struct sym_arena *arena)
{
    bool is_empty = true;
    for (size_t i = 0; i < run.count; i++)
        is_empty &= !cell_of(dictionary, run, i, column);
    if (is_empty)
        return 0;
    Otlp__Array array = OTLP__ARRAY__INIT;
    Otlp__Element *elements = sym_arena_alloc(arena, run.count * sizeof *elements);
    array.values = sym_arena_alloc(arena, run.count * sizeof(Otlp__Element *));
    dictionary->failed |= !elements || !array.values;
    for (size_t i = 0; elements && array.values && i < run.count; i++) {
        array.values[array.n_values++] = &elements[i];
        otlp__element__init(&elements[i]);
        elements[i].kind_case = OTLP__ELEMENT__KIND_STRING_VALUE;
        elements[i].string_value = (char *)sym_arena_string(
            arena, dictionary_clean(dictionary, cell_of(dictionary, run, i, column)));
        dictionary->failed |= !elements[i].string_value;
    }
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_ARRAY_VALUE;
    value.array_value = &array;
    return add_attribute(dictionary, dictionary_string(dictionary, otlp_column_keys[column]),
                         &value);
}

/* Addresses are the module's own, so a mapping spans all. */
static int32_t add_mapping(struct dictionary *dictionary, const struct sym_frame *frame)
{
    Otlp__Mapping mapping = OTLP__MAPPING__INIT;
    int32_t build_id =
        frame->build_id ? dictionary_text_attribute(dictionary, KEY_BUILD_ID, frame->build_id) : 0;
    mapping.memory_limit = UINT64_MAX;
    mapping.filename_strindex = dictionary_string(dictionary, frame->module);
    mapping.n_attribute_indices = build_id != 0;
    mapping.attribute_indices = &build_id;
    return add(dictionary, TABLE_MAPPINGS, &mapping);
}

static int32_t add_function(struct dictionary *dictionary, const char *label, unsigned marks,
                            const char *raw, const char *file)
{
    Otlp__Function function = OTLP__FUNCTION__INIT;
    function.name_strindex = add_joined(dictionary, label, marks_suffix(marks));
    function.system_name_strindex = dictionary_string(dictionary, raw);
    function.filename_strindex = dictionary_string(dictionary, file);
    return add(dictionary, TABLE_FUNCTIONS, &function);
}

static void add_lines(struct dictionary *dictionary, struct run run, Otlp__Location *location,
                      struct sym_arena *arena)
{
    Otlp__Line *lines = sym_arena_alloc(arena, run.count * sizeof *lines);
    location->lines = sym_arena_alloc(arena, run.count * sizeof(Otlp__Line *));
    dictionary->failed |= !lines || !location->lines;
    for (size_t i = 0; lines && location->lines && i < run.count; i++) {
        const struct sym_frame *frame = frame_at(dictionary, run, i);
        location->lines[location->n_lines++] = &lines[i];
        otlp__line__init(&lines[i]);
        lines[i].line = frame->line;
        lines[i].function_index =
            add_function(dictionary, names_label(dictionary->names, run.frames[i].id),
                         run.frames[i].marks, frame->raw, frame->file);
    }
}

static int32_t add_location(struct dictionary *dictionary, struct run run)
{
    const struct sym_frame *frame = frame_at(dictionary, run, run.count - 1);
    struct sym_arena arena = {0};
    int32_t attributes[COLUMN_COUNT + 3];
    size_t count = 0;
    if (*otlp_frame_type(frame))
        attributes[count++] =
            dictionary_text_attribute(dictionary, KEY_FRAME_TYPE, otlp_frame_type(frame));
    if (frame->reason)
        attributes[count++] =
            dictionary_text_attribute(dictionary, KEY_REASON, sym_reason_name(frame->reason));
    if (frame->raw && !frame->function)
        attributes[count++] = dictionary_text_attribute(dictionary, KEY_RAW, frame->raw);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        attributes[count] = add_column(dictionary, run, i, &arena);
        count += attributes[count] != 0;
    }
    Otlp__Location location = OTLP__LOCATION__INIT;
    location.n_attribute_indices = count;
    location.attribute_indices = attributes;
    location.mapping_index = has_mapping(frame) ? add_mapping(dictionary, frame) : 0;
    location.address = frame->address;
    /* A store can name a location that has no lines, by its mapping's build ID. */
    if (frame->function || run.count > 1 || run.frames[0].marks || !location.mapping_index)
        add_lines(dictionary, run, &location, &arena);
    int32_t index = add(dictionary, TABLE_LOCATIONS, &location);
    sym_arena_free(&arena);
    return index;
}

static void push_location(struct dictionary *dictionary, struct run run)
{
    struct writer *key = &dictionary->packed;
    key->length = 0;
    for (size_t i = 0; i < run.count; i++)
        write_leb128(key, (uint64_t)run.frames[i].id << 8 | run.frames[i].marks);
    uint32_t known = intern(&dictionary->runs, key->bytes, key->length);
    if (known == dictionary->placed.count) {
        int32_t location = add_location(dictionary, run);
        dictionary->failed |= !sym_vector_push(&dictionary->placed, location);
    }
    dictionary->failed |= known >= dictionary->placed.count ||
                          !sym_vector_push(&dictionary->stack, dictionary->placed.items[known]);
}

static void push_estimate_mark(struct dictionary *dictionary)
{
    Otlp__Line line = OTLP__LINE__INIT, *pointer = &line;
    Otlp__Location location = OTLP__LOCATION__INIT;
    line.function_index = add_function(dictionary, ESTIMATED_LABEL, 0, NULL, NULL);
    location.n_lines = 1;
    location.lines = &pointer;
    int32_t index = add(dictionary, TABLE_LOCATIONS, &location);
    dictionary->failed |= !sym_vector_push(&dictionary->stack, index);
}

int32_t dictionary_stack(struct dictionary *dictionary, uint32_t id, bool is_estimate)
{
    uint64_t key = (uint64_t)id << 1 | is_estimate, known = sym_map_get(&dictionary->stacks, key);
    if (known)
        return (int32_t)(known - 1);
    dictionary->stack.count = 0;
    dictionary->failed |= !view_show(dictionary->view, id, &dictionary->shown);
    const struct shown_frame *shown = dictionary->shown.items;
    for (size_t i = 0, first = 0; i < dictionary->shown.count && !dictionary->failed; i++) {
        if (shown[i].ends_frame) {
            push_location(dictionary, (struct run){shown + first, i + 1 - first});
            first = i + 1;
        }
    }
    if (is_estimate)
        push_estimate_mark(dictionary);
    Otlp__Stack stack = OTLP__STACK__INIT;
    stack.n_location_indices = dictionary->stack.count;
    stack.location_indices = dictionary->stack.items;
    int32_t index = add(dictionary, TABLE_STACKS, &stack);
    dictionary->failed |= !sym_map_put(&dictionary->stacks, key, (uint64_t)index + 1);
    return index;
}
