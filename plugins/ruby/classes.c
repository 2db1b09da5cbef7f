#include "classes.h"

#define EARLY_IDS 512 /* both are among the first that Ruby makes */

bool class_find_ids(struct runtime *runtime)
{
    const struct layout *layout = runtime->binary.layout;
    struct class_ids *ids = &runtime->class_ids;
    if (layout->class_path)
        return true;
    for (uint64_t serial = layout->last_operator + 1; !ids->path || !ids->attached; serial++) {
        struct sym_reader reader = stable_reader(runtime);
        struct string name;
        uint64_t id = serial << ID_SCOPE_BITS | ID_STATIC_LOCAL;
        string_read(&reader, layout, id_find_name(runtime, &reader, id),
                    &name); /* some have none */
        if (serial == EARLY_IDS || !runtime->names_address)
            return false;
        if (!strcmp(string_text(&name), "__classpath__"))
            ids->path = id;
        else if (!strcmp(string_text(&name), "__attached__"))
            ids->attached = id;
    }
    return true;
}

static uint64_t variable_in_table(struct sym_reader *reader, const struct layout *layout,
                                  uint64_t class, uint64_t id)
{
    uint64_t extension = sym_read_pointer(reader, class + layout->class_extension);
    uint64_t table = sym_read_pointer(reader, extension + layout->extension_variables);
    if (!table)
        return 0;
    uint64_t count = sym_read_u64(reader, table + TABLE_BOUND);
    uint64_t address = sym_read_pointer(reader, table + TABLE_ENTRIES);
    for (uint64_t i = 0; i < SYM_MIN(count, VARIABLES_MAX); i++, address += ENTRY_SIZE) {
        uint8_t entry[ENTRY_SIZE];
        if (!sym_read_bytes(reader, address, entry, sizeof entry))
            break;
        if (word_in(entry, ENTRY_KEY) == id && word_in(entry, ENTRY_HASH) != UINT64_MAX)
            return word_in(entry, ENTRY_VALUE);
    }
    return 0;
}

/* An object's flags hold its shape, which adds one variable to its parent's. */
static uint64_t variable_by_shape(struct sym_reader *reader, const struct layout *layout,
                                  uint64_t vm, uint64_t class, uint64_t id)
{
    uint64_t shapes = sym_read_nonnull(reader, vm + layout->vm_shapes);
    uint32_t number = sym_read_u32(reader, class + OBJECT_SHAPE);
    for (uint32_t i = 0; i < VARIABLES_MAX && number != NO_SHAPE && !reader->failed; i++) {
        uint64_t shape = shapes + (uint64_t)number * SHAPE_SIZE;
        if (sym_read_u64(reader, shape + SHAPE_NAME) == id) {
            uint64_t index = sym_read_u32(reader, shape + SHAPE_NEXT_INDEX) - 1;
            uint64_t values = sym_read_nonnull(reader, class + layout->class_variables);
            return sym_read_u64(reader, values + index * 8);
        }
        number = sym_read_u32(reader, shape + SHAPE_PARENT);
    }
    return 0;
}

/* The member at `offset` if this version has it, and otherwise the variable. */
static uint64_t attribute(struct sym_reader *reader, const struct layout *layout, uint64_t vm,
                          uint64_t class, uint32_t offset, uint64_t id)
{
    if (offset)
        return sym_read_u64(reader, class + offset);
    return layout->vm_shapes ? variable_by_shape(reader, layout, vm, class, id)
                             : variable_in_table(reader, layout, class, id);
}

static bool is_class(uint32_t type)
{
    return type == TYPE_CLASS || type == TYPE_MODULE;
}

static bool is_singleton(struct sym_reader *reader, const struct layout *layout, uint64_t class)
{
    uint64_t flags = sym_read_u64(reader, class);
    return (flags & TYPE_MASK) == TYPE_CLASS && flags & layout->singleton_flag;
}

void class_read_name(struct runtime *runtime, struct sym_reader *reader, uint64_t vm,
                     uint64_t class, struct class_name *name, uint64_t *digest)
{
    const struct layout *layout = runtime->binary.layout;
    const struct class_ids *ids = &runtime->class_ids;
    name->path.words[0] = 0;
    sym_reader_require(reader, reader->failed || class_find_ids(runtime));
    sym_reader_require(reader, is_class(object_type(reader, class)));
    name->is_singleton = is_singleton(reader, layout, class);
    if (name->is_singleton) {
        *digest += 1;
        class = attribute(reader, layout, vm, class, layout->class_attached, ids->attached);
        uint32_t type = object_type(reader, class);
        sym_reader_require(reader, type != TYPE_MOVED);
        if (!is_class(type) || is_singleton(reader, layout, class))
            return;
    }
    uint64_t path = attribute(reader, layout, vm, class, layout->class_path, ids->path);
    if (path >= SYM_READER_PAGE && string_read(reader, layout, path, &name->path))
        *digest = string_digest(*digest, &name->path);
}

void class_add_prefix(const struct class_name *name, struct sym_text *text)
{
    const char *path = string_text(&name->path);
    /* A class inside an anonymous module has that module's address in its name. */
    if (!path[0] || path[0] == '#')
        return;
    sym_text_add(text, path);
    sym_text_add_char(text, name->is_singleton ? '.' : '#');
}
