#include "jvm.h"
#include "zgc.h"

#include <libsym/kit/text.h>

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
static uint64_t find_field(const struct jvm *jvm, struct field class_variable, const char *wanted)
{
    const struct layout *layout = &jvm->layout;
    struct reader reader = jvm_reader(jvm);
    bool stream = layout->klass.field_stream.width;
    uint64_t klass = read_field(&reader, 0, class_variable);
    uint64_t pool = read_field(&reader, klass, layout->klass.pool);
    uint64_t array =
        read_field(&reader, klass, stream ? layout->klass.field_stream : layout->klass.fields);
    uint64_t length = read_number(&reader, array, 4) * (stream ? 1 : 2);
    uint8_t bytes[MAX_FIELD_BYTES];
    struct sym_cursor cursor =
        read_some(&reader, array + (stream ? layout->vm.bytes_data : layout->vm.shorts_data).offset,
                  bytes, SYM_MIN(length, sizeof bytes));
    /* A stream begins with the numbers of declared and of injected fields. */
    for (int counts = stream ? 2 : 0; counts; counts--)
        take_unsigned5(&cursor, 1);
    while (sym_cursor_left(&cursor)) {
        struct field_info info = stream ? take_stream_field(&cursor) : take_array_field(&cursor);
        struct reader trial = jvm_reader(jvm);
        char name[32];
        if (!cursor.failed &&
            pool_read_text(jvm, &trial, pool, info.name_index, name, sizeof name) &&
            !strcmp(name, wanted))
            return info.offset;
    }
    return 0;
}

static bool find_fields(struct jvm *jvm)
{
    struct heap *heap = &jvm->heap;
    if (!heap->thread_name) {
        heap->string_value = find_field(jvm, jvm->layout.heap.string_class, "value");
        heap->string_coder = find_field(jvm, jvm->layout.heap.string_class, "coder");
        heap->thread_address = find_field(jvm, jvm->layout.heap.thread_class, "eetop");
        heap->thread_name = find_field(jvm, jvm->layout.heap.thread_class, "name");
    }
    return heap->thread_name && heap->thread_address && heap->string_value;
}

static uint64_t expand(struct reader *reader, uint64_t narrow, struct field base,
                       struct field shift)
{
    return read_field(reader, 0, base) + (narrow << (read_field(reader, 0, shift) & 31));
}

static uint64_t read_wide_reference(struct jvm *jvm, struct reader *reader, uint64_t slot)
{
    uint64_t pointer = read_pointer(reader, slot);
    return jvm->options.zgc && pointer ? zgc_locate(jvm, reader, pointer) : pointer;
}

static uint64_t read_reference(struct jvm *jvm, struct reader *reader, uint64_t slot)
{
    if (!jvm->options.compressed_oops)
        return read_wide_reference(jvm, reader, slot);
    uint64_t narrow = read_number(reader, slot, 4);
    reader->failed |= !narrow;
    return expand(reader, narrow, jvm->layout.heap.oop_base, jvm->layout.heap.oop_shift);
}

static uint64_t read_class(const struct jvm *jvm, struct reader *reader, uint64_t object)
{
    if (!jvm->options.compressed_classes)
        return read_pointer(reader, object + 8);
    uint64_t narrow = jvm->options.compact_headers
                          ? read_pointer(reader, object) >> COMPACT_CLASS_SHIFT
                          : read_number(reader, object + 8, 4);
    return expand(reader, narrow, jvm->layout.heap.klass_base, jvm->layout.heap.klass_shift);
}

/* A string's array holds chars before JDK 9. Since then it holds bytes, of Latin-1 or UTF-16. */
static bool read_java_string(struct jvm *jvm, struct reader *reader, uint64_t string,
                             struct sym_text *text)
{
    const struct heap *heap = &jvm->heap;
    if (read_class(jvm, reader, string) != read_field(reader, 0, jvm->layout.heap.string_class))
        return false;
    uint64_t array = read_reference(jvm, reader, string + heap->string_value);
    uint64_t header = jvm->options.compact_headers ? 8 : jvm->options.compressed_classes ? 12 : 16;
    uint64_t length = read_number(reader, array + header, 4) * (heap->string_coder ? 1 : 2);
    bool wide = !heap->string_coder || read_number(reader, string + heap->string_coder, 1);
    header = jvm->layout.release->packed_arrays ? header + 4 : (header + 4 + 7) / 8 * 8;
    uint8_t bytes[2 * MAX_THREAD_NAME];
    length = SYM_MIN(length, sizeof bytes);
    if (!length || !read_bytes(reader, array + header, bytes, length))
        return false;
    if (wide)
        sym_text_add_utf16(text, bytes, length / 2);
    for (size_t i = 0; !wide && i < length; i++)
        sym_text_add_code_point(text, bytes[i]);
    return true;
}

bool heap_read_thread_name(struct jvm *jvm, uint64_t thread, uint64_t slot,
                           char name[MAX_THREAD_NAME])
{
    struct reader reader = jvm_reader(jvm);
    struct sym_text text = sym_text_in(name, MAX_THREAD_NAME);
    if (!find_fields(jvm))
        return false;
    uint64_t object = read_wide_reference(jvm, &reader, slot);
    return read_pointer(&reader, object + jvm->heap.thread_address) == thread &&
           read_java_string(jvm, &reader,
                            read_reference(jvm, &reader, object + jvm->heap.thread_name), &text);
}
