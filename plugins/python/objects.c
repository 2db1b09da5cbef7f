#include "objects.h"

#define TYPE_NAME_MAX 48
#define LONG_DIGIT_BITS 30
#define SET_ENTRY_SIZE 16

bool read_stable(struct runtime *runtime, uint64_t address, void *buffer, size_t length)
{
    struct sym_reader reader = reader_in(runtime, SYM_READ_STABLE);
    return sym_try_read(&reader, address, buffer, length);
}

uint64_t pointer_at(struct runtime *runtime, uint64_t address)
{
    struct sym_reader reader = reader_in(runtime, SYM_READ_STABLE);
    return sym_read_pointer(&reader, address);
}

uint64_t object_member(struct runtime *runtime, uint64_t object, int word)
{
    return pointer_at(runtime, object + runtime->binary.layout.object_head + 8 * word);
}

uint64_t type_of(struct runtime *runtime, uint64_t object)
{
    return pointer_at(runtime, object + runtime->binary.layout.object_type);
}

static uint64_t type_flags(struct runtime *runtime, uint64_t type)
{
    return pointer_at(runtime, type + runtime->binary.layout.type_flags);
}

bool object_has(struct runtime *runtime, uint64_t object, uint32_t flags)
{
    return type_flags(runtime, type_of(runtime, object)) & flags;
}

bool type_is(struct runtime *runtime, uint64_t type, const char *name)
{
    char found[TYPE_NAME_MAX];
    size_t length = strlen(name) + 1;
    uint64_t address = pointer_at(runtime, type + runtime->binary.layout.type_name);
    return address && length <= sizeof found && read_stable(runtime, address, found, length) &&
           memcmp(found, name, length) == 0;
}

bool object_is(struct runtime *runtime, uint64_t object, const char *type_name)
{
    return type_is(runtime, type_of(runtime, object), type_name);
}

/* ---- Strings and numbers --------------------------------------------------------------------- */

struct string_place {
    uint64_t data, characters;
    uint32_t width;
};

static bool string_locate(struct runtime *runtime, uint64_t object, struct string_place *place)
{
    const struct binary *binary = &runtime->binary;
    const struct layout *layout = &binary->layout;
    uint8_t header[STRUCT_MAX];
    if (!object || !read_stable(runtime, object, header, binary->string_span))
        return false;
    uint64_t type = word_in(header, layout->object_type);
    if (type != binary->string_type && !(type_flags(runtime, type) & TYPE_IS_STRING))
        return false;

    int32_t state = int_in(header, layout->string_state);
    place->characters = word_in(header, layout->string_length);
    place->width = (uint32_t)state / (uint32_t)layout->string_narrow & 7;
    if (!(state & layout->string_compact))
        place->data = pointer_at(runtime, object + layout->string_compact_data);
    else if (state & layout->string_ascii)
        place->data = object + layout->string_ascii_data;
    else
        place->data = object + layout->string_compact_data;
    return place->characters <= UINT32_MAX &&
           (place->width == 1 || place->width == 2 || place->width == 4);
}

bool string_read_raw(struct runtime *runtime, uint64_t object, struct raw_string *string)
{
    struct string_place place;
    if (!string_locate(runtime, object, &place))
        return false;
    string->width = place.width;
    string->length = (uint32_t)SYM_MIN(place.characters * place.width, STRING_MAX);
    if (!string->length)
        return true;
    string->words[(string->length - 1) / 8] = 0;
    return read_stable(runtime, place.data, string->words, string->length);
}

void string_decode(const struct raw_string *string, struct sym_text *utf8)
{
    for (uint32_t offset = 0; offset < string->length; offset += string->width) {
        uint32_t point = 0;
        memcpy(&point, (const char *)string->words + offset, string->width);
        sym_text_add_code_point(utf8, point);
    }
}

bool string_read(struct runtime *runtime, uint64_t object, struct sym_text *utf8)
{
    struct raw_string string;
    if (!string_read_raw(runtime, object, &string))
        return false;
    string_decode(&string, utf8);
    return true;
}

static bool string_equals(struct runtime *runtime, uint64_t object, const char *ascii)
{
    char found[TYPE_NAME_MAX];
    size_t length = strlen(ascii);
    struct string_place place;
    return length <= sizeof found && string_locate(runtime, object, &place) && place.width == 1 &&
           place.characters == length && read_stable(runtime, place.data, found, length) &&
           memcmp(found, ascii, length) == 0;
}

bool long_value(struct runtime *runtime, uint64_t object, uint64_t *value)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t count;
    uint32_t digits[3] = {0};
    if (!object_has(runtime, object, TYPE_IS_LONG) ||
        !read_stable(runtime, object + (layout->long_tag ? layout->long_tag : layout->object_size),
                     &count, sizeof count))
        return false;
    if (layout->long_tag) /* the count, above three bits of which the second means "negative" */
        count = count & 2 ? UINT64_MAX : count >> 3;
    if (count > SYM_COUNT(digits) ||
        !read_stable(runtime, object + layout->long_digits, digits, count * sizeof *digits) ||
        digits[2] >> (64 - 2 * LONG_DIGIT_BITS))
        return false;
    *value = digits[0] | (uint64_t)digits[1] << LONG_DIGIT_BITS |
             (uint64_t)digits[2] << 2 * LONG_DIGIT_BITS;
    return true;
}

/* ---- Containers ------------------------------------------------------------------------------ */

static struct items items_at(uint64_t first, uint64_t count, uint64_t stride)
{
    return (struct items){first, first && count <= ITEMS_MAX ? count : 0, stride, 0};
}

struct items items_of(struct runtime *runtime, uint64_t object)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t type = type_of(runtime, object), flags = type_flags(runtime, type);
    if (flags & (TYPE_IS_TUPLE | TYPE_IS_LIST))
        return items_at(flags & TYPE_IS_TUPLE ? object + layout->tuple_items
                                              : pointer_at(runtime, object + layout->list_items),
                        pointer_at(runtime, object + layout->object_size), sizeof(uint64_t));
    if (type_is(runtime, type, "set"))
        return items_at(pointer_at(runtime, object + layout->set_table),
                        pointer_at(runtime, object + layout->set_mask) + 1, SET_ENTRY_SIZE);
    return items_at(0, 0, 0);
}

bool items_next(struct runtime *runtime, struct items *items, uint64_t *item)
{
    while (items->left && read_stable(runtime, items->next, item, sizeof *item)) {
        items->left--;
        items->next += items->stride;
        if (*item)
            return true;
    }
    return false;
}

/* The entries follow a table of indices. `next` points at an entry's key, and its value is next. */
static struct items keys_items(struct runtime *runtime, uint64_t keys, uint64_t values)
{
    const struct layout *layout = &runtime->binary.layout;
    uint8_t header[STRUCT_MAX];
    if (!keys || !read_stable(runtime, keys, header, (size_t)layout->keys_indices))
        return items_at(0, 0, 0);
    uint64_t index_bytes;
    bool has_hashes = true;
    if (layout->keys_size) {
        uint64_t size = word_in(header, layout->keys_size);
        index_bytes = size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4);
    } else {
        index_bytes = (uint64_t)1 << (byte_in(header, layout->keys_index_bytes) & 63);
        has_hashes = byte_in(header, layout->keys_kind) == KEYS_GENERAL;
    }
    struct items items = items_at(keys + layout->keys_indices + index_bytes + (has_hashes ? 8 : 0),
                                  word_in(header, layout->keys_count), has_hashes ? 24 : 16);
    items.values = values ? values + layout->values_items : 0;
    return items;
}

struct items dict_items(struct runtime *runtime, uint64_t dict)
{
    const struct layout *layout = &runtime->binary.layout;
    if (!object_has(runtime, dict, TYPE_IS_DICT))
        return items_at(0, 0, 0);
    return keys_items(runtime, pointer_at(runtime, dict + layout->dict_keys),
                      pointer_at(runtime, dict + layout->dict_values));
}

bool dict_next(struct runtime *runtime, struct items *items, uint64_t *key, uint64_t *value)
{
    uint64_t entry[2];
    while (items->left && read_stable(runtime, items->next, entry, sizeof entry)) {
        items->left--;
        items->next += items->stride;
        if (items->values) {
            entry[1] = pointer_at(runtime, items->values);
            items->values += sizeof(uint64_t);
        }
        *key = entry[0];
        *value = entry[1];
        if (*key && *value)
            return true;
    }
    return false;
}

uint64_t dict_slot(const struct items *items)
{
    return items->values ? items->values - sizeof(uint64_t)
                         : items->next - items->stride + sizeof(uint64_t);
}

/* Hashes are salted in each process, so this looks at every key. */
static uint64_t find_slot(struct runtime *runtime, struct items items, const char *ascii_key)
{
    uint64_t key, value;
    while (dict_next(runtime, &items, &key, &value))
        if (string_equals(runtime, key, ascii_key))
            return dict_slot(&items);
    return 0;
}

uint64_t dict_get(struct runtime *runtime, uint64_t dict, const char *ascii_key)
{
    return pointer_at(runtime, find_slot(runtime, dict_items(runtime, dict), ascii_key));
}

/* The attributes of an instance that has no dictionary yet, in the order of its class's keys. */
static uint64_t instance_values(struct runtime *runtime, uint64_t object, uint64_t type)
{
    const struct layout *layout = &runtime->binary.layout;
    if (layout->values_style == VALUES_POINTER)
        return pointer_at(runtime, object + layout->managed_values);
    if (layout->values_style == VALUES_TAGGED) {
        uint64_t tagged = pointer_at(runtime, object + layout->managed_dict);
        return tagged & 1 ? tagged + 1 : 0;
    }
    uint64_t values = object + pointer_at(runtime, type + layout->type_basic_size);
    uint8_t valid = 0;
    return type_flags(runtime, type) & (uint32_t)layout->flag_inline_values &&
                   read_stable(runtime, values + layout->values_valid, &valid, 1) && valid
               ? values
               : 0;
}

uint64_t attribute_slot(struct runtime *runtime, uint64_t object, const char *ascii_name,
                        uint64_t *guard)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t type = type_of(runtime, object), dict_offset = (uint64_t)layout->managed_dict;
    if (type_flags(runtime, type) & (uint32_t)layout->flag_managed_dict) {
        uint64_t values = instance_values(runtime, object, type);
        if (values) {
            uint64_t keys = pointer_at(runtime, type + layout->type_cached_keys);
            *guard = layout->values_style == VALUES_INLINE    ? values
                     : layout->values_style == VALUES_POINTER ? object + layout->managed_values
                                                              : object + layout->managed_dict;
            return find_slot(runtime, keys_items(runtime, keys, values), ascii_name);
        }
    } else if (!(dict_offset = pointer_at(runtime, type + layout->type_dict_offset))) {
        return 0;
    }
    uint64_t dict = pointer_at(runtime, object + dict_offset);
    struct items items = dict_items(runtime, dict);
    *guard = dict + (items.values ? layout->dict_values : layout->dict_keys);
    return find_slot(runtime, items, ascii_name);
}

uint64_t attribute_get(struct runtime *runtime, uint64_t object, const char *ascii_name)
{
    uint64_t guard;
    return pointer_at(runtime, attribute_slot(runtime, object, ascii_name, &guard));
}

uint64_t module_count(struct runtime *runtime, uint64_t interpreter)
{
    const struct layout *layout = &runtime->binary.layout;
    return pointer_at(runtime, pointer_at(runtime, interpreter + layout->interp_modules) +
                                   layout->dict_used);
}

uint64_t module_get(struct runtime *runtime, uint64_t interpreter, const char *name)
{
    uint64_t modules = pointer_at(runtime, interpreter + runtime->binary.layout.interp_modules);
    return dict_get(runtime, modules, name);
}

uint64_t module_global(struct runtime *runtime, uint64_t module, const char *name)
{
    return dict_get(runtime, pointer_at(runtime, module + runtime->binary.layout.module_dict),
                    name);
}
