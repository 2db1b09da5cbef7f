/* Opening, exporting and importing objects. An exported object is, in little-endian order:
 *
 *   "SYMO", u8 format, u8 type, u8 kind, u8 flags, u32 reason, u64 content hash
 *   five strings that end in NUL, empty if absent: name, raw, file, module, language
 *
 * A module has its build ID as its name and its path as its module. It has a hash only if it has no
 * build ID.
 */
#include "host/plugins.h"

#define MAGIC "SYMO"
#define FORMAT 1

struct exported_head {
    char magic[4];
    uint8_t format, type, kind, flags;
    uint32_t reason;
    uint8_t hash[8];
};

int sym_object_open(sym_context *context, const struct sym_object_options *options,
                    uint32_t *object)
{
    return context_open_module(context, options, object);
}

int sym_object_export(sym_context *context, uint32_t id, void *buffer, size_t capacity,
                      size_t *length)
{
    struct object *object = objects_get(&context->objects, id);
    if (!object)
        return SYM_ENOENT;
    struct sym_function fields = {0};
    uint64_t hash = 0;
    if (object->type == OBJECT_MODULE) {
        const struct module_info *info = module_info((struct module *)object);
        fields.name = info->build_id;
        fields.module = info->path;
        fields.reason = info->reason;
        if (!info->build_id && module_content_hash((struct module *)object, &hash))
            return SYM_ENOMEM;
    } else {
        fields = ((const struct function *)object)->description;
    }
    struct exported_head head = {
        MAGIC,         FORMAT, (uint8_t)object->type, (uint8_t)fields.kind, (uint8_t)fields.flags,
        fields.reason, {0}};
    memcpy(head.hash, &hash, sizeof hash);
    const char *strings[] = {fields.name, fields.raw, fields.file, fields.module, fields.language};
    *length = sizeof head;
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        *length += (strings[i] ? strlen(strings[i]) : 0) + 1;
    if (*length > capacity)
        return SYM_ELIMIT;
    char *at = mempcpy(buffer, &head, sizeof head);
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        at = stpcpy(at, strings[i] ? strings[i] : "") + 1;
    return 0;
}

static int import_module(sym_context *context, const struct sym_function *fields, uint64_t hash,
                         uint32_t *object)
{
    struct sym_object_options options = {sizeof options, fields->module, NULL,
                                         *fields->name ? fields->name : NULL};
    int error = context_open_module(context, &options, object);
    if (!*object)
        return error;
    if (error || options.build_id)
        return 0;
    uint64_t found;
    error = module_content_hash(module_by_id(&context->objects, *object), &found);
    if (error || (hash && hash == found))
        return error;
    /* Another file has its path. Its frames keep their module and address, and get no name. */
    struct sym_function unnamed = {.module = fields->module,
                                   .reason = SYM_REASON_BUILD_ID_MISMATCH};
    return functions_intern(&context->functions, &unnamed, object);
}

int sym_object_import(sym_context *context, const void *bytes, size_t length, uint32_t *object)
{
    *object = 0;
    struct sym_cursor cursor = sym_cursor_of(bytes, length);
    const uint8_t *magic = sym_cursor_take(&cursor, 4);
    if (!magic || memcmp(magic, MAGIC, 4))
        return SYM_EFORMAT;
    uint8_t format = sym_cursor_u8(&cursor), type = sym_cursor_u8(&cursor);
    if (!cursor.failed && format != FORMAT)
        return SYM_EUNSUPPORTED;
    struct sym_function fields = {0};
    fields.kind = sym_cursor_u8(&cursor);
    fields.flags = sym_cursor_u8(&cursor);
    fields.reason = sym_cursor_u32(&cursor);
    uint64_t hash = sym_cursor_u64(&cursor);
    const char **strings[] = {&fields.name, &fields.raw, &fields.file, &fields.module,
                              &fields.language};
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        if (!(*strings[i] = sym_cursor_string(&cursor)))
            return SYM_ETRUNCATED;
    if (type == OBJECT_MODULE)
        return import_module(context, &fields, hash, object);
    return type == OBJECT_FUNCTION ? functions_intern(&context->functions, &fields, object)
                                   : SYM_EFORMAT;
}
