#include "jvm.h"
#include "zgc.h"

#define MAX_FIELD_BYTES 4096 /* far more than Thread's and String's descriptions take */
#define COMPACT_CLASS_SHIFT 42

struct field_info {
    uint32_t name_index, offset;
};

/* Six shorts: access, name, signature, initial value, and the offset above a tag of two bits. */
static struct field_info take_array_field(struct sym_cursor *cursor)
{
    sym_cursor_u16(cursor);
    uint32_t name_index = sym_cursor_u16(cursor);
    sym_cursor_u32(cursor);
    return (struct field_info){name_index, sym_cursor_u32(cursor) >> 2};
}

/* Name, signature, offset, access and flags; then a number for each of three of those flags. */
static struct field_info take_stream_field(struct sym_cursor *cursor)
{
    uint32_t numbers[5];
    for (size_t i = 0; i < SYM_COUNT(numbers); i++)
        numbers[i] = take_unsigned5(cursor, 1);
    for (int extra = __builtin_popcount(numbers[4] & 0x15); extra; extra--)
        take_unsigned5(cursor, 1);
    return (struct field_info){numbers[0], numbers[2]};
}

/* 0 if the class declares no such field. */
static uint64_t find_field(const struct jvm *jvm, struct sym_field class_variable,
                           const char *wanted)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    bool stream = layout->klass.field_stream.width;
    uint64_t klass = sym_read_field(&reader, 0, class_variable);
    uint64_t pool = sym_read_field(&reader, klass, layout->klass.pool);
    uint64_t array =
        sym_read_field(&reader, klass, stream ? layout->klass.field_stream : layout->klass.fields);
    uint64_t length = sym_read_number(&reader, array, 4) * (stream ? 1 : 2);
    uint8_t bytes[MAX_FIELD_BYTES];
    struct sym_cursor cursor = sym_read_some(
        &reader, array + (stream ? layout->vm.bytes_data : layout->vm.shorts_data).offset, bytes,
        SYM_MIN(length, sizeof bytes));
    /* A stream begins with the numbers of declared and of injected fields. */
    for (int counts = stream ? 2 : 0; counts; counts--)
        take_unsigned5(&cursor, 1);
    while (sym_cursor_left(&cursor)) {
        struct field_info info = stream ? take_stream_field(&cursor) : take_array_field(&cursor);
        struct sym_reader trial = jvm_reader(jvm);
        char name[32];
        if (!cursor.failed &&
            pool_read_text(jvm, &trial, pool, info.name_index, name, sizeof name) &&
            !strcmp(name, wanted))
            return info.offset;
    }
    return 0;
}

bool heap_prepare(struct jvm *jvm)
{
    if (jvm->heap.thread_name)
        return true;
    const struct layout *layout = &jvm->layout;
    const struct options *options = &jvm->options;
    struct sym_reader reader = jvm_reader(jvm);
    struct heap heap = {
        .thread_name = find_field(jvm, layout->heap.thread_class, "name"),
        .thread_address = find_field(jvm, layout->heap.thread_class, "eetop"),
        .string_value = find_field(jvm, layout->heap.string_class, "value"),
        .string_coder = find_field(jvm, layout->heap.string_class, "coder"),
        .array_length = options->compact_headers      ? 8
                        : options->compressed_classes ? 12
                                                      : 16,
        .string_class = sym_read_field(&reader, 0, layout->heap.string_class),
    };
    heap.array_data = heap.array_length + 4;
    if (!layout->release->packed_arrays)
        heap.array_data = (heap.array_data + 7) / 8 * 8;
    if (options->compressed_oops) {
        heap.oop_base = sym_read_field(&reader, 0, layout->heap.oop_base);
        heap.oop_shift = sym_read_field(&reader, 0, layout->heap.oop_shift) & 31;
    }
    if (options->compressed_classes) {
        heap.klass_base = sym_read_field(&reader, 0, layout->heap.klass_base);
        heap.klass_shift = sym_read_field(&reader, 0, layout->heap.klass_shift) & 31;
    }
    if (reader.failed || !heap.thread_name || !heap.thread_address || !heap.string_value)
        return false;
    jvm->heap = heap;
    return true;
}

static uint64_t read_wide_reference(struct jvm *jvm, struct sym_reader *reader, uint64_t slot)
{
    uint64_t pointer = sym_read_pointer(reader, slot);
    return jvm->options.zgc && pointer ? zgc_locate(jvm, reader, pointer) : pointer;
}

static uint64_t read_reference(struct jvm *jvm, struct sym_reader *reader, uint64_t slot)
{
    if (!jvm->options.compressed_oops)
        return read_wide_reference(jvm, reader, slot);
    uint64_t narrow = sym_read_number(reader, slot, 4);
    reader->failed |= !narrow;
    return jvm->heap.oop_base + (narrow << jvm->heap.oop_shift);
}

static uint64_t read_class(const struct jvm *jvm, struct sym_reader *reader, uint64_t object)
{
    if (!jvm->options.compressed_classes)
        return sym_read_pointer(reader, object + 8);
    uint64_t narrow = jvm->options.compact_headers
                          ? sym_read_pointer(reader, object) >> COMPACT_CLASS_SHIFT
                          : sym_read_number(reader, object + 8, 4);
    return jvm->heap.klass_base + (narrow << jvm->heap.klass_shift);
}

/* A string's array holds chars before JDK 9. Since then it holds bytes, of Latin-1 or UTF-16. */
static bool read_java_string(struct jvm *jvm, struct sym_reader *reader, uint64_t string,
                             struct sym_text *text)
{
    const struct heap *heap = &jvm->heap;
    if (read_class(jvm, reader, string) != heap->string_class)
        return false;
    uint64_t array = read_reference(jvm, reader, string + heap->string_value);
    uint64_t length =
        sym_read_number(reader, array + heap->array_length, 4) * (heap->string_coder ? 1 : 2);
    bool wide = !heap->string_coder || sym_read_number(reader, string + heap->string_coder, 1);
    uint8_t bytes[2 * MAX_THREAD_NAME];
    length = SYM_MIN(length, sizeof bytes);
    if (!length || !sym_read_bytes(reader, array + heap->array_data, bytes, length))
        return false;
    if (wide)
        sym_text_add_utf16(text, bytes, length / 2);
    for (size_t i = 0; !wide && i < length; i++)
        sym_text_add_code_point(text, bytes[i]);
    return true;
}

uint64_t heap_read_thread_name(struct jvm *jvm, uint64_t thread, uint64_t handle,
                               struct sym_text *name)
{
    struct sym_reader reader = jvm_reader(jvm);
    if (!heap_prepare(jvm))
        return 0;
    uint64_t object = read_wide_reference(jvm, &reader, handle);
    uint64_t field = object + jvm->heap.thread_name;
    if (thread && sym_read_pointer(&reader, object + jvm->heap.thread_address) != thread)
        return 0;
    return read_java_string(jvm, &reader, read_reference(jvm, &reader, field), name) ? field : 0;
}
