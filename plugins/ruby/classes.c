/* The names of classes. Up to 3.2 a class keeps its name, and a singleton class its object, in
 * instance variables that Ruby code can't see. */
#include "classes.h"

#include "objects.h"

#define VARIABLES_MAX 1024
#define TABLE_ENTRY_SIZE 24
#define NO_SHAPE UINT32_MAX

/* Some IDs have no name. */
static bool id_is(struct runtime *runtime, uint64_t id, const char *wanted)
{
    struct sym_reader reader = stable_reader(runtime);
    struct string name;
    return id_read_name(runtime, &reader, id, &name) && !strcmp(string_text(&name), wanted);
}

static uint64_t variable_in_table(struct runtime *runtime, struct sym_reader *reader,
                                  uint64_t class, const char *name)
{
    const struct layout *layout = runtime->binary.layout;
    uint64_t extension = sym_read_pointer(reader, class + layout->class_extension);
    uint64_t table = sym_read_pointer(reader, extension + layout->extension_variables);
    if (!table)
        return 0;
    uint64_t count = sym_read_u64(reader, table + TABLE_BOUND);
    uint64_t entry = sym_read_pointer(reader, table + TABLE_ENTRIES);
    for (uint64_t i = 0; i < SYM_MIN(count, VARIABLES_MAX) && !reader->failed;
         i++, entry += TABLE_ENTRY_SIZE) {
        bool is_deleted = sym_read_u64(reader, entry) == UINT64_MAX;
        if (!is_deleted && id_is(runtime, sym_read_u64(reader, entry + 8), name))
            return sym_read_u64(reader, entry + 16);
    }
    return 0;
}

/* An object's flags hold its shape, which adds one variable to its parent's. */
static uint64_t variable_by_shape(struct runtime *runtime, struct sym_reader *reader, uint64_t vm,
                                  uint64_t class, const char *name)
{
    const struct layout *layout = runtime->binary.layout;
    uint64_t shapes = sym_read_nonnull(reader, vm + layout->vm_shapes);
    uint32_t number = (uint32_t)(sym_read_u64(reader, class) >> 32);
    for (int i = 0; i < VARIABLES_MAX && number != NO_SHAPE && !reader->failed; i++) {
        uint64_t shape = shapes + (uint64_t)number * SHAPE_SIZE;
        if (id_is(runtime, sym_read_u64(reader, shape + SHAPE_NAME), name)) {
            uint64_t index = sym_read_u32(reader, shape + SHAPE_NEXT_INDEX) - 1;
            uint64_t values = sym_read_nonnull(reader, class + layout->class_variables);
            return sym_read_u64(reader, values + index * 8);
        }
        number = sym_read_u32(reader, shape + SHAPE_PARENT);
    }
    return 0;
}

/* The member at `offset` if this version has it, and otherwise the variable. */
static uint64_t attribute(struct runtime *runtime, struct sym_reader *reader, uint64_t vm,
                          uint64_t class, uint32_t offset, const char *variable)
{
    if (offset)
        return sym_read_u64(reader, class + offset);
    return runtime->binary.layout->vm_shapes
               ? variable_by_shape(runtime, reader, vm, class, variable)
               : variable_in_table(runtime, reader, class, variable);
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

void class_add_prefix(struct runtime *runtime, struct sym_reader *reader, uint64_t vm,
                      uint64_t class, struct sym_text *text)
{
    const struct layout *layout = runtime->binary.layout;
    if (!sym_reader_require(reader, is_class(object_type(reader, class))))
        return;
    char separator = '#';
    if (is_singleton(reader, layout, class)) {
        separator = '.';
        class = attribute(runtime, reader, vm, class, layout->class_attached, "__attached__");
        uint32_t type = object_type(reader, class);
        sym_reader_require(reader, type != TYPE_MOVED);
        if (!is_class(type) || is_singleton(reader, layout, class))
            return;
    }
    uint64_t path = attribute(runtime, reader, vm, class, layout->class_path, "__classpath__");
    struct string name;
    /* A class inside an anonymous module has that module's address in its name. */
    if (path < SYM_READER_PAGE || !string_read(reader, layout, path, &name) ||
        string_text(&name)[0] == '#')
        return;
    sym_text_add(text, string_text(&name));
    sym_text_add_char(text, separator);
}
