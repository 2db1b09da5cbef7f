#include "objects.h"

#include <inttypes.h>

bool heap_prepare(struct jvm *jvm)
{
    if (jvm->heap.thread_name)
        return true;
    const struct layout *layout = &jvm->layout;
    const struct options *options = &jvm->options;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t thread_class = sym_read_field(&reader, 0, layout->heap.thread_class);
    uint64_t string_class = sym_read_field(&reader, 0, layout->heap.string_class);
    sym_map_free(&jvm->field_offsets); /* an earlier try may have come too soon */
    struct heap heap = {
        .thread_name = class_field(jvm, thread_class, "name"),
        .thread_address = class_field(jvm, thread_class, "eetop"),
        .thread_id = class_field(jvm, thread_class, "tid"),
        .string_value = class_field(jvm, string_class, "value"),
        .string_coder = class_field(jvm, string_class, "coder"),
        .array_length = options->compact_headers      ? 8
                        : options->compressed_classes ? 12
                                                      : 16,
        .thread_class = thread_class,
        .string_class = string_class,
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
    if (reader.failed || !heap.thread_name || !heap.thread_address || !heap.thread_id ||
        !heap.string_value)
        return false;
    jvm->heap = heap;
    return true;
}

/* A string's array holds chars before JDK 9. Since then it holds bytes, of Latin-1 or UTF-16. */
static bool read_java_string(struct jvm *jvm, struct sym_reader *reader, uint64_t string,
                             struct sym_text *text)
{
    const struct heap *heap = &jvm->heap;
    if (object_class(jvm, reader, string) != heap->string_class)
        return false;
    uint64_t array = object_in_field(jvm, reader, string + heap->string_value);
    uint64_t length =
        sym_read_number(reader, array + heap->array_length, 4) * (heap->string_coder ? 1 : 2);
    bool wide = !heap->string_coder || sym_read_number(reader, string + heap->string_coder, 1);
    uint8_t bytes[2 * MAX_THREAD_NAME];
    length = SYM_MIN(length, sizeof bytes);
    if (reader->failed ||
        (length && !sym_read_bytes(reader, array + heap->array_data, bytes, length)))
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
    uint64_t object = object_in_root(jvm, &reader, handle);
    uint64_t field = object + jvm->heap.thread_name;
    if (thread && sym_read_pointer(&reader, object + jvm->heap.thread_address) != thread)
        return 0;
    return read_java_string(jvm, &reader, object_in_field(jvm, &reader, field), name) &&
                   name->length
               ? field
               : 0;
}

bool heap_read_virtual_name(struct jvm *jvm, uint64_t object, char name[MAX_THREAD_NAME])
{
    const struct heap *heap = &jvm->heap;
    struct sym_reader reader = jvm_reader(jvm);
    struct sym_text text = sym_text_in(name, MAX_THREAD_NAME);
    /* Only a platform thread has a JavaThread of its own. */
    if (!object || sym_read_pointer(&reader, object + heap->thread_address) ||
        !read_java_string(jvm, &reader, object_in_field(jvm, &reader, object + heap->thread_name),
                          &text))
        return false;
    if (!text.length)
        sym_text_printf(&text, "VirtualThread[#%" PRIu64 "]",
                        sym_read_u64(&reader, object + heap->thread_id));
    return !reader.failed;
}
