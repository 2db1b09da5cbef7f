#include "objects.h"

#include "zgc.h"

#define MAX_FIELD_BYTES 4096 /* far more than the descriptions of the JDK's classes take */
#define MAX_ANCESTORS 64
#define MAX_CLASSES (1U << 20)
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
static uint64_t find_field(const struct jvm *jvm, uint64_t klass, const char *wanted)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    bool stream = layout->klass.field_stream.width;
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

uint64_t class_field(struct jvm *jvm, uint64_t klass, const char *name)
{
    uint64_t key = klass * UINT64_C(0x9e3779b97f4a7c15) + (uintptr_t)name;
    uint64_t known = sym_map_get(&jvm->field_offsets, key), offset = 0;
    if (known)
        return known - 1;
    struct sym_reader reader = jvm_reader(jvm);
    for (unsigned i = 0; klass && i < MAX_ANCESTORS && !(offset = find_field(jvm, klass, name));
         i++)
        klass = sym_read_field(&reader, klass, jvm->layout.klass.super);
    sym_map_put(&jvm->field_offsets, key, offset + 1); /* if this fails, it is looked for again */
    return offset;
}

uint64_t class_find(const struct jvm *jvm, const char *wanted)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    size_t left = MAX_CLASSES;
    for (uint64_t loader = sym_read_field(&reader, 0, layout->loader.first);
         loader && left && --left; loader = sym_read_field(&reader, loader, layout->loader.next)) {
        struct sym_reader inner = reader; /* a loader's classes may be unloaded meanwhile */
        for (uint64_t klass = sym_read_field(&inner, loader, layout->loader.classes);
             klass && left && --left; klass = sym_read_field(&inner, klass, layout->klass.next)) {
            char name[MAX_JVM_NAME];
            if (class_read_name(jvm, &inner, klass, name) && !strcmp(name, wanted))
                return klass;
        }
    }
    return 0;
}

/* Static fields lie in the class's java.lang.Class, its mirror. */
uint64_t class_static(struct jvm *jvm, struct sym_reader *reader, uint64_t klass, const char *name)
{
    uint64_t mirror =
        object_in_root(jvm, reader, sym_read_field(reader, klass, jvm->layout.klass.mirror));
    uint64_t offset = class_field(jvm, klass, name);
    sym_reader_require(reader, offset);
    return object_in_field(jvm, reader, mirror + offset);
}

uint64_t object_in_root(struct jvm *jvm, struct sym_reader *reader, uint64_t slot)
{
    uint64_t pointer = sym_read_pointer(reader, slot);
    return jvm->options.zgc && pointer ? zgc_locate(jvm, reader, pointer) : pointer;
}

uint64_t object_in_field(struct jvm *jvm, struct sym_reader *reader, uint64_t slot)
{
    if (!jvm->options.compressed_oops)
        return object_in_root(jvm, reader, slot);
    uint64_t narrow = sym_read_u32(reader, slot);
    return narrow ? jvm->heap.oop_base + (narrow << jvm->heap.oop_shift) : 0;
}

uint64_t object_class(const struct jvm *jvm, struct sym_reader *reader, uint64_t object)
{
    if (!jvm->options.compressed_classes)
        return sym_read_pointer(reader, object + 8);
    uint64_t narrow = jvm->options.compact_headers
                          ? sym_read_pointer(reader, object) >> COMPACT_CLASS_SHIFT
                          : sym_read_number(reader, object + 8, 4);
    return jvm->heap.klass_base + (narrow << jvm->heap.klass_shift);
}

uint64_t object_slot(struct jvm *jvm, uint64_t object, const char *name)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t klass = object_class(jvm, &reader, object);
    uint64_t offset = reader.failed ? 0 : class_field(jvm, klass, name);
    return offset ? object + offset : 0;
}

uint64_t object_follow(struct jvm *jvm, struct sym_reader *reader, uint64_t object,
                       const char *name)
{
    return object_in_field(jvm, reader, object_slot(jvm, object, name));
}
