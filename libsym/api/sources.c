/* What an ELF file itself says of an address. */
#include "base/sized.h"
#include "host/context.h"

int sym_object_sources(sym_context *context, uint32_t object, uint64_t address,
                       int (*visit)(void *user, const struct sym_source *), void *user)
{
    struct module *module = module_by_id(&context->objects, object);
    return module ? module_sources(module, address, visit, user) : SYM_EINVAL;
}

int sym_object_variable(sym_context *context, uint32_t object, uint64_t address,
                        struct sym_source *variable)
{
    struct module *module = module_by_id(&context->objects, object);
    struct sym_source found;
    int error = module ? module_variable(module, address, &found) : SYM_EINVAL;
    return error ?: sized_copy_out(variable, &found, sizeof found);
}

int sym_object_symbol_at(sym_context *context, uint32_t object, uint64_t address,
                         struct sym_object_symbol *symbol)
{
    struct module *module = module_by_id(&context->objects, object);
    struct sym_object_symbol found;
    int error = module ? module_any_symbol_at(module, address, &found) : SYM_EINVAL;
    return error ?: sized_copy_out(symbol, &found, sizeof found);
}

int sym_object_section(sym_context *context, uint32_t object, const char *name,
                       struct sym_object_symbol *section)
{
    struct module *module = module_by_id(&context->objects, object);
    struct sym_symbol header;
    int error = module ? module_find_section(module, name, &header) : SYM_EINVAL;
    if (error)
        return error;
    struct sym_object_symbol found = {sizeof found,   header.name,   header.name,         NULL,
                                      header.address, header.length, SYM_SYMBOL_IN_BINARY};
    return sized_copy_out(section, &found, sizeof found);
}
