/* Every function of one name: static ones in several files, or the versions of an exported one. */
#include "module/internal.h"
#include "module/symbols.h"

static int list_table(const struct symbol_table *table, const char *name,
                      int (*visit)(void *user, const struct sym_symbol *), void *user)
{
    int result = SYM_ENOENT;
    bool is_indirect = false;
    GElf_Sym symbol;
    for (size_t i = table->count; (i = symbol_table_find(table, i, name, &symbol));) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        is_indirect |= type == STT_GNU_IFUNC;
        if (type != STT_FUNC)
            result = result ? SYM_EINVAL : 0;
        else if ((result =
                      visit(user, &(struct sym_symbol){symbol.st_value, symbol.st_size, name})))
            return result;
    }
    return is_indirect ? SYM_EUNSUPPORTED : result;
}

int module_list_namesakes(struct module *module, const char *name,
                          int (*visit)(void *user, const struct sym_symbol *), void *user)
{
    const struct symbols *symbols = symbols_of(module);
    if (!symbols)
        return SYM_ENOMEM;
    int result = name[0] ? list_table(&symbols->full, name, visit, user) : SYM_ENOENT;
    if (result == SYM_ENOENT && name[0])
        result = list_table(&symbols->exported, name, visit, user);
    struct sym_symbol function; /* such as one of Go's table */
    if (result == SYM_ENOENT && !(result = module_find_symbol(module, name, &function)))
        result = visit(user, &function);
    return result;
}
