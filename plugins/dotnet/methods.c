#include "methods.h"

#include "assemblies.h"
#include "formats/signature.h"

#define ROW_BITS 24
#define METHOD_ALIGNMENT 8

#define METHOD_CLASS_MASK 7
enum { METHOD_INSTANTIATED = 5, METHOD_DYNAMIC = 7 };

#define TYPE_HAS_COMPONENTS 0x80000000 /* then the low half of the flags is a size */
#define TYPE_IS_GENERIC 0x30
#define MAX_TYPE_ARGUMENTS 256

/* Instantiations over reference types share their code, and have this type for each of them. */
#define SHARED_TYPE "System.__Canon"

struct writer {
    struct runtime *runtime;
    bool collectible;
    /* Where the code is shared, write the parameter's name in place of the shared type. */
    bool name_parameters;
};

/* A generic type has a dictionary for each generic ancestor, and its own last. That begins with
 * its type arguments. */
bool type_read(const struct runtime *runtime, uint64_t address, struct type *type)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    sym_reader_require(&reader, address % 8 == 0);
    uint32_t flags = sym_read_u32(&reader, address + layout->type.flags);
    *type = (struct type){
        .module = sym_read_nonnull(&reader, address + layout->type.module),
        .row = sym_read_u32(&reader, address + layout->type.more_flags) >> layout->type.row_shift,
    };
    if (flags & TYPE_HAS_COMPONENTS || !(flags & TYPE_IS_GENERIC))
        return !reader.failed;
    uint64_t dictionaries = sym_read_nonnull(&reader, address + layout->type.dictionaries);
    uint64_t count = sym_read_u16(&reader, dictionaries - 8 + layout->type.dictionary_count);
    sym_reader_require(&reader, count);
    type->argument_count = sym_read_u16(&reader, dictionaries - 8 + layout->type.argument_count);
    type->arguments = sym_read_nonnull(&reader, dictionaries + (count - 1) * 8);
    return !reader.failed;
}

/* From here on, SYM_EFORMAT means bad metadata. */
static int find_metadata(const struct writer *writer, uint64_t module,
                         const struct metadata **metadata)
{
    struct assembly *assembly;
    int error = assembly_find(writer->runtime, module, writer->collectible, &assembly);
    if (error || assembly->reason)
        return error ? error : SYM_EFORMAT;
    *metadata = &assembly->metadata;
    return 0;
}

static int add_type(const struct writer *writer, struct sym_text *text, const struct type *type,
                    unsigned depth);

/* The arguments of `owner`, whose row is in `table`: a type, or a method in the shape of one. */
static int add_arguments(const struct writer *writer, struct sym_text *text,
                         const struct type *owner, enum table table, unsigned depth)
{
    if (owner->argument_count > MAX_TYPE_ARGUMENTS)
        return SYM_EFAULT;
    for (uint32_t i = 0; i < owner->argument_count && !text->overflowed; i++) {
        if (i)
            sym_text_add_char(text, ',');
        size_t start = text->length;
        struct sym_reader reader = runtime_reader(writer->runtime);
        struct type argument;
        if (!type_read(writer->runtime, sym_read_pointer(&reader, owner->arguments + i * 8),
                       &argument))
            return SYM_EFAULT;
        int error = add_type(writer, text, &argument, depth + 1);
        if (error)
            return error;
        if (!writer->name_parameters || strcmp(text->chars + start, SHARED_TYPE))
            continue;
        const struct metadata *metadata;
        if ((error = find_metadata(writer, owner->module, &metadata)))
            return error;
        const char *parameter = metadata_generic_parameter(metadata, table, owner->row, i);
        if (parameter && *parameter) {
            text->length = start;
            sym_text_add(text, parameter);
        }
    }
    return 0;
}

static int add_type(const struct writer *writer, struct sym_text *text, const struct type *type,
                    unsigned depth)
{
    const struct metadata *metadata;
    int error = find_metadata(writer, type->module, &metadata);
    if (error || !signature_add_type_def(text, metadata, type->row))
        return error ? error : SYM_EFORMAT;
    if (!type->argument_count || depth >= MAX_TYPE_DEPTH)
        return 0;
    sym_text_add_char(text, '[');
    error = add_arguments(writer, text, type, TABLE_TYPE_DEF, depth);
    sym_text_add_char(text, ']');
    return error;
}

static int name_dynamic(const struct runtime *runtime, uint64_t method, struct method_names *names)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint32_t flags = sym_read_u32(&reader, method + runtime->layout.method.dynamic_flags);
    uint64_t chars = sym_read_pointer(&reader, method + runtime->layout.method.dynamic_name);
    names->is_stub = flags & runtime->layout.method.stub_flag;
    struct sym_text raw = sym_text_in(names->raw, sizeof names->raw);
    sym_text_add(&raw, DYNAMIC_METHOD_TYPE "::");
    const char *own = raw.chars + raw.length;
    if (!sym_read_text(&reader, chars, 1, &raw))
        return SYM_EFAULT;
    struct sym_text name = sym_text_in(names->name, sizeof names->name);
    spell_method(
        &name, &(struct runtime_name){slice_of(DYNAMIC_METHOD_TYPE), slice_of(own), slice_of("")});
    return 0;
}

/* `method` has the method's row and generic arguments. */
static int name_defined(struct writer *writer, const struct type *type, const struct type *method,
                        struct method_names *names)
{
    char owner_chars[MAX_NAME_SIZE], argument_chars[MAX_NAME_SIZE];
    struct sym_text raw = sym_text_in(names->raw, sizeof names->raw);
    struct sym_text owner = sym_text_in(owner_chars, sizeof owner_chars);
    struct sym_text arguments = sym_text_in(argument_chars, sizeof argument_chars);
    int error = add_type(writer, &raw, type, 0);
    writer->name_parameters = true;
    if (!error && strstr(raw.chars, SHARED_TYPE))
        error = add_type(writer, &owner, type, 0);
    else
        sym_text_add(&owner, raw.chars);
    if (!error)
        error = add_arguments(writer, &arguments, method, TABLE_METHOD_DEF, 0);
    const struct metadata *metadata;
    if (error || (error = find_metadata(writer, type->module, &metadata)))
        return error;

    uint32_t cells[MAX_COLUMNS];
    const char *own = NULL;
    if (metadata_type_has_method(metadata, type->row, method->row) &&
        metadata_row(metadata, TABLE_METHOD_DEF, method->row, cells))
        own = metadata_string(metadata, cells[METHOD_NAME]);
    if (!own || !*own)
        return SYM_EFORMAT;
    sym_text_printf(&raw, "::%s", own);
    if (!signature_add_parameters(&raw, metadata,
                                  metadata_blob(metadata, cells[METHOD_SIGNATURE])) &&
        !raw.overflowed)
        return SYM_EFORMAT;
    struct sym_text name = sym_text_in(names->name, sizeof names->name);
    spell_method(&name, &(struct runtime_name){slice_of(owner_chars), slice_of(own),
                                               slice_of(argument_chars)});
    return 0;
}

static int name_module(const struct writer *writer, struct method_names *names)
{
    struct assembly *assembly;
    int error = assembly_find(writer->runtime, names->module, writer->collectible, &assembly);
    if (error)
        return error;
    snprintf(names->module_name, sizeof names->module_name, "%s",
             assembly->path ? assembly->path : assembly->name);
    names->unverified = assembly->unverified;
    memcpy(names->module_id, assembly->id, GUID_SIZE);
    return 0;
}

int method_read_names(struct runtime *runtime, uint64_t address, bool collectible,
                      struct method_names *names)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    uint32_t low = sym_read_u16(&reader, address + layout->method.token);
    uint64_t index = sym_read_u8(&reader, address + layout->method.chunk_index);
    uint32_t flags = sym_read_u16(&reader, address + layout->method.flags);
    uint64_t chunk = address - index * METHOD_ALIGNMENT - layout->chunk.size;
    uint32_t high = sym_read_u16(&reader, chunk + layout->chunk.token_range);
    struct type type;
    if (!type_read(runtime, sym_read_pointer(&reader, chunk + layout->chunk.type), &type))
        return SYM_EFAULT;

    struct writer writer = {runtime, collectible, false};
    names->module = type.module;
    names->reason = names->row = 0;
    names->is_stub = false;
    int error = name_module(&writer, names);
    if (error || (flags & METHOD_CLASS_MASK) == METHOD_DYNAMIC)
        return error ? error : name_dynamic(runtime, address, names);

    uint32_t bits = layout->method.row_bits;
    names->row = (high << bits | (low & ((1U << bits) - 1))) & ((1U << ROW_BITS) - 1);
    struct type method = {.module = type.module, .row = names->row};
    if ((flags & METHOD_CLASS_MASK) == METHOD_INSTANTIATED) {
        method.arguments = sym_read_pointer(&reader, address + layout->method.arguments);
        method.argument_count = sym_read_u16(&reader, address + layout->method.argument_count);
    }
    if (reader.failed)
        return SYM_EFAULT;
    error = name_defined(&writer, &type, &method, names);
    if (error != SYM_EFORMAT)
        return error;
    names->reason = SYM_REASON_BAD_METADATA;
    names->name[0] = names->raw[0] = '\0';
    return 0;
}

int type_add_name(struct runtime *runtime, const struct type *type, struct sym_text *text)
{
    struct type plain = {.module = type->module, .row = type->row};
    return add_type(&(struct writer){runtime, true, false}, text, &plain, 0);
}

int method_read_names_in(struct runtime *runtime, const struct type *type, const char *name,
                         struct method_names *names)
{
    struct writer writer = {runtime, true, false};
    const struct metadata *metadata;
    *names = (struct method_names){.module = type->module};
    int error = name_module(&writer, names);
    if (error || (error = find_metadata(&writer, type->module, &metadata)))
        return error;
    if (!(names->row = metadata_find_method(metadata, type->row, name)))
        return SYM_EFORMAT;
    return name_defined(&writer, type, &(struct type){.module = type->module, .row = names->row},
                        names);
}
