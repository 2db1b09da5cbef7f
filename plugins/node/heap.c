#include "heap.h"

#include "captured.h"
#include "isolate.h"

#define MAX_ARRAY (16U << 20)
#define MAX_STRING_PARTS 4096
#define MAX_STRING_DEPTH 64

enum { STRING_SECOND = 24, RESOURCE_DATA = 8 };

struct heap heap_begin(struct walker *walker)
{
    struct runtime *runtime = walker->runtime;
    struct heap heap = {.reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE),
                        .walker = walker,
                        .layout = &runtime->layout,
                        .may_change = !(walker->sample->flags & SYM_SAMPLE_STOPPED),
                        .is_counted = isolate_count(walker)};
    heap.collections = heap.is_counted ? walker->isolate->collections : 0;
    return heap;
}

struct heap heap_begin_saved(struct walker *walker)
{
    return (struct heap){
        .reader = saved_reader(walker), .walker = walker, .layout = &walker->runtime->layout};
}

/* Two full collections could take an object away and bring it back, so not one is allowed. */
bool heap_end(struct heap *heap)
{
    struct walker *walker = heap->walker;
    if (heap->may_change && !heap->reader.failed) {
        bool is_counted = isolate_count(walker);
        heap_require(heap, !heap->is_counted ||
                               (is_counted && walker->isolate->collections == heap->collections));
    }
    for (size_t i = heap->reads.count; i-- && !heap->reader.failed;)
        heap_require(heap, sym_read_u64(&heap->reader, heap->reads.items[i].address) ==
                               heap->reads.items[i].value);
    sym_vector_free(&heap->reads);
    return !heap->reader.failed;
}

int32_t object_type(struct sym_reader *reader, uint64_t object)
{
    if (!is_object(object))
        return -1;
    uint64_t map = sym_read_u64(reader, field_address(object, 0));
    if (!is_object(map)) /* the collector has left the address of the object's new copy */
        map = sym_read_u64(reader, map);
    uint16_t type = sym_read_u16(reader, field_address(map, MAP_TYPE));
    return reader->failed ? -1 : type;
}

uint64_t heap_word(struct heap *heap, uint64_t address)
{
    struct pointer_read read = {address, sym_read_u64(&heap->reader, address)};
    if (heap->may_change && !heap->reader.failed)
        heap_allocated(heap, sym_vector_push(&heap->reads, read));
    return read.value;
}

uint64_t heap_field(struct heap *heap, uint64_t object, int64_t offset)
{
    heap_require(heap, is_object(object));
    return heap_word(heap, field_address(object, offset));
}

int32_t heap_type(struct heap *heap, uint64_t object)
{
    if (is_object(object))
        heap_field(heap, object, 0);
    return object_type(&heap->reader, object);
}

uint64_t heap_typed(struct heap *heap, uint64_t object, int64_t offset, int32_t type)
{
    uint64_t value = heap_field(heap, object, offset);
    heap_require(heap, heap_type(heap, value) == type);
    return value;
}

int32_t heap_integer(struct heap *heap, uint64_t object, int64_t offset)
{
    uint64_t value = sym_read_u64(&heap->reader, field_address(object, offset));
    heap_require(heap, is_small_integer(value));
    return (int32_t)(value >> 32);
}

uint64_t heap_element(struct heap *heap, uint64_t array, int64_t index)
{
    heap_require(heap, index >= 0 && index < heap_integer(heap, array, ARRAY_LENGTH));
    return heap_field(heap, array, ARRAY_DATA + 8 * index) & ~UINT64_C(2);
}

bool heap_is_string(struct heap *heap, uint64_t object)
{
    int32_t type = heap_type(heap, object);
    return type >= 0 && type < FIRST_NONSTRING;
}

bool heap_is_bytes(struct heap *heap, uint64_t object)
{
    int32_t type = heap_type(heap, object);
    return type == heap->layout->type_bytes || type == heap->layout->type_trusted_bytes;
}

uint8_t *heap_copy(struct heap *heap, uint64_t address, size_t length)
{
    if (!heap_require(heap, length <= MAX_ARRAY))
        return NULL;
    uint8_t *bytes = malloc(length + 1);
    if (heap_allocated(heap, bytes) && sym_read_bytes(&heap->reader, address, bytes, length))
        return bytes;
    free(bytes);
    return NULL;
}

uint8_t *heap_bytes(struct heap *heap, uint64_t array, size_t *length)
{
    heap_require(heap, heap_is_bytes(heap, array));
    size_t wanted = (uint32_t)heap_integer(heap, array, ARRAY_LENGTH);
    uint8_t *bytes = heap_copy(heap, field_address(array, ARRAY_DATA), wanted);
    *length = bytes ? wanted : 0;
    return bytes;
}

static size_t string_length(struct heap *heap, uint64_t string)
{
    return sym_read_u32(&heap->reader, field_address(string, STRING_LENGTH));
}

/* Node's own library lies in its ELF file, which a core leaves out. */
static void read_flat(struct heap *heap, uint64_t data, int32_t type, size_t from, size_t count,
                      uint16_t *units)
{
    if (!(type & STRING_ONE_BYTE)) {
        sym_read_constant(&heap->reader, data + 2 * from, units, 2 * count);
        return;
    }
    uint8_t *latin1 = (uint8_t *)units;
    sym_read_constant(&heap->reader, data + from, latin1, count);
    while (count--)
        units[count] = latin1[count];
}

static void read_units(struct heap *heap, uint64_t string, size_t from, size_t count,
                       uint16_t *units, unsigned depth, unsigned *parts)
{
    while (count && heap_require(heap, ++*parts < MAX_STRING_PARTS && depth < MAX_STRING_DEPTH)) {
        int32_t type = heap_type(heap, string);
        if (!heap_require(heap, type >= 0 && type < FIRST_NONSTRING &&
                                    from + count <= string_length(heap, string)))
            return;
        uint64_t data = field_address(string, STRING_FIRST);
        switch (type & STRING_REPRESENTATION) {
        case STRING_EXTERNAL:
            data =
                sym_read_u64(&heap->reader, type & STRING_UNCACHED
                                                ? sym_read_u64(&heap->reader, data) + RESOURCE_DATA
                                                : field_address(string, STRING_SECOND));
            __attribute__((fallthrough));
        case STRING_SEQUENTIAL:
            read_flat(heap, data, type, from, count, units);
            return;
        case STRING_SLICED:
            from += (uint32_t)heap_integer(heap, string, STRING_SECOND);
            break;
        case STRING_CONS: {
            size_t split = string_length(heap, heap_field(heap, string, STRING_FIRST));
            size_t left = from < split ? SYM_MIN(count, split - from) : 0;
            if (left < count)
                read_units(heap, heap_field(heap, string, STRING_SECOND), from + left - split,
                           count - left, units + left, depth + 1, parts);
            count = left;
            break;
        }
        default:
            heap_require(heap, (type & STRING_REPRESENTATION) == STRING_THIN);
        }
        string = heap_field(heap, string, STRING_FIRST);
    }
}

uint16_t *heap_units(struct heap *heap, uint64_t string, size_t limit, size_t *length)
{
    *length = 0;
    size_t count = string_length(heap, string);
    count = SYM_MIN(count, limit);
    if (!heap_require(heap, heap_is_string(heap, string)))
        return NULL;
    uint16_t *units = calloc(count + 1, sizeof *units);
    unsigned parts = 0;
    if (heap_allocated(heap, units))
        read_units(heap, string, 0, count, units, 0, &parts);
    if (heap->reader.failed) {
        free(units);
        return NULL;
    }
    *length = count;
    return units;
}

size_t heap_text(struct heap *heap, uint64_t string, struct sym_text *text)
{
    size_t length; /* a unit takes up to three bytes, and no character may be cut in two */
    uint16_t *units = heap_units(heap, string, (text->capacity - text->length - 1) / 3, &length);
    if (units)
        sym_text_add_utf16(text, units, length);
    free(units);
    return length;
}
