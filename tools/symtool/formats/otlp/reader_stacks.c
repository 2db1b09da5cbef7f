#include "formats/otlp/conventions.h"
#include "formats/otlp/reader.h"
#include "formats/read/locations.h"
#include "formats/write/frames.h"
#include "formats/write/weighing.h"

#define IS_ESTIMATE (UINT64_C(1) << 32)

const char *otlp_string(struct otlp_reader *reader, int32_t index)
{
    const char *string = OTLP_ENTRY(reader, string_table, index);
    return string && *string ? string : NULL;
}

const char *otlp_text(struct otlp_reader *reader, const Otlp__Value *value)
{
    if (value && value->kind_case == OTLP__VALUE__KIND_STRING_VALUE_STRINDEX)
        return otlp_string(reader, value->string_value_strindex);
    bool is_text = value && value->kind_case == OTLP__VALUE__KIND_STRING_VALUE;
    return is_text && *value->string_value ? value->string_value : NULL;
}

static const Otlp__Value *find_value(struct otlp_reader *reader, const int32_t *indexes,
                                     size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        const Otlp__Attribute *attribute = OTLP_ENTRY(reader, attribute_table, indexes[i]);
        if (attribute && !strcmp(otlp_string(reader, attribute->key_strindex) ?: "", key))
            return attribute->value;
    }
    return NULL;
}

#define VALUE_OF(reader, message, key)                                                             \
    find_value(reader, (message)->attribute_indices, (message)->n_attribute_indices, key)

static const char *cell_at(struct otlp_reader *reader, const Otlp__Value *column, size_t line)
{
    if (!column || column->kind_case != OTLP__VALUE__KIND_ARRAY_VALUE ||
        line >= column->array_value->n_values)
        return NULL;
    const Otlp__Element *cell = column->array_value->values[line];
    if (cell->kind_case == OTLP__ELEMENT__KIND_STRING_VALUE_STRINDEX)
        return otlp_string(reader, cell->string_value_strindex);
    return cell->kind_case && *cell->string_value ? cell->string_value : NULL;
}

static void push_line(struct otlp_reader *reader, const Otlp__Location *location, size_t line,
                      const Otlp__Value *const *columns, struct sym_frame frame)
{
    const Otlp__Function *function =
        OTLP_ENTRY(reader, function_table, location->lines[line]->function_index);
    const char *name = function ? otlp_string(reader, function->name_strindex) : NULL;
    const char *raw = function ? otlp_string(reader, function->system_name_strindex) : NULL;
    const char *kind = cell_at(reader, columns[COLUMN_KIND], line);
    frame.file = function ? otlp_string(reader, function->filename_strindex) : NULL;
    frame.line = (uint32_t)location->lines[line]->line;
    frame.flags = line + 1 < location->n_lines ? SYM_FRAME_INLINED : 0;
    if (kind) { /* symtool wrote it, so nothing has to be told from the spelling */
        for (frame.kind = 0; frame.kind < SYM_KIND_GAP; frame.kind++)
            if (!strcmp(kind, sym_kind_name(frame.kind)))
                break;
        frame.language = cell_at(reader, columns[COLUMN_LANGUAGE], line);
        frame.module = cell_at(reader, columns[COLUMN_MODULE], line) ?: frame.module;
        frame.flags |= name ? marks_in(name) : 0;
        bool is_placeholder = frame.reason && name && *name == '[';
        frame.function = cell_at(reader, columns[COLUMN_FUNCTION], line)
                             ?: is_placeholder ? NULL
                                               : name;
        frame.raw = raw;
    } else {
        location_set_names(&reader->stack, &frame, name, raw);
    }
    printed_push(&reader->stack, &frame);
}

static void push_location(struct otlp_reader *reader, const Otlp__Location *location)
{
    static const Otlp__Mapping none = OTLP__MAPPING__INIT;
    const Otlp__Mapping *mapping =
        OTLP_ENTRY(reader, mapping_table, location->mapping_index) ?: &none;
    const char *type = otlp_text(reader, VALUE_OF(reader, location, KEY_FRAME_TYPE));
    const char *reason = otlp_text(reader, VALUE_OF(reader, location, KEY_REASON));
    struct sym_frame place = {.module = otlp_string(reader, mapping->filename_strindex),
                              .build_id =
                                  otlp_text(reader, VALUE_OF(reader, mapping, KEY_BUILD_ID)),
                              .address = location->address,
                              .reason = reason ? reason_named(reason) : 0};
    otlp_apply_frame_type(type ?: "", &place);
    const Otlp__Value *columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = VALUE_OF(reader, location, otlp_column_keys[i]);
    for (size_t i = 0; i < location->n_lines; i++)
        push_line(reader, location, i, columns, place);
    if (location->n_lines)
        return;
    place.raw = otlp_text(reader, VALUE_OF(reader, location, KEY_RAW));
    if (place.kind == SYM_KIND_KERNEL)
        place = kernel_frame(place.address);
    if (place.kind == SYM_KIND_JIT || place.kind == SYM_KIND_INTERPRETED)
        printed_push(&reader->stack, &place); /* its address is the runtime's own affair */
    else
        location_push_unnamed(&reader->stack, &reader->objects,
                              (struct input_mapping){(uint32_t)location->mapping_index,
                                                     mapping->memory_start, mapping->file_offset},
                              &place);
}

static bool marks_estimate(struct otlp_reader *reader, int32_t index)
{
    const Otlp__Location *location = OTLP_ENTRY(reader, location_table, index);
    if (!location || location->n_lines != 1 || location->n_attribute_indices)
        return false;
    const Otlp__Function *function =
        OTLP_ENTRY(reader, function_table, location->lines[0]->function_index);
    return function && !strcmp(otlp_string(reader, function->name_strindex) ?: "", ESTIMATED_LABEL);
}

/* Returns what `stacks` holds: the profile's number, with IS_ESTIMATE, plus 1. */
static uint64_t add_stack(struct otlp_reader *reader, const Otlp__Stack *message)
{
    static const Otlp__Location unknown = OTLP__LOCATION__INIT;
    struct printed_stack *stack = &reader->stack;
    size_t count = message ? message->n_location_indices : 0;
    bool is_estimate = count && marks_estimate(reader, message->location_indices[count - 1]);
    stack->frames.count = 0;
    for (size_t i = 0; i < count - is_estimate && stack->frames.count <= PRINTED_MOST_FRAMES; i++) {
        int32_t index = message->location_indices[i];
        size_t before = stack->frames.count;
        if (printed_recall(stack, &reader->runs, (uint32_t)index))
            continue;
        push_location(reader, OTLP_ENTRY(reader, location_table, index) ?: &unknown);
        printed_remember(stack, &reader->runs, (uint32_t)index, before);
    }
    struct frame_list frames = printed_frames(stack);
    uint32_t id = stack->import->error ? NO_ID : profile_add_stack(stack->import->profile, frames);
    return (id | (is_estimate ? IS_ESTIMATE : 0)) + 1;
}

uint32_t otlp_read_stack(struct otlp_reader *reader, int32_t index, bool *is_estimate)
{
    uint64_t known = sym_map_get(&reader->stacks, (uint32_t)index);
    if (!known) {
        known = add_stack(reader, OTLP_ENTRY(reader, stack_table, index));
        if (!sym_map_put(&reader->stacks, (uint32_t)index, known))
            return NO_ID;
    }
    *is_estimate = (known - 1) & IS_ESTIMATE;
    return (uint32_t)(known - 1);
}
