/* All of a module's symbols by address, variables too, under the names that their tables give. */
#include "module/symbols.h"

struct listed_symbol {
    uint64_t start, length;
    uint32_t entry, file_entry; /* in the table */
};

struct listed_table {
    const struct symbol_table *table;
    SYM_VECTOR(struct listed_symbol) symbols;
};

struct symbol_list {
    const struct symbols *made_from;
    struct listed_table own, other; /* the binary's table, and a fuller one from elsewhere */
};

void symbol_list_destroy(struct symbol_list *list)
{
    if (!list)
        return;
    sym_vector_free(&list->own.symbols);
    sym_vector_free(&list->other.symbols);
    free(list);
}

size_t symbol_list_bytes(const struct symbol_list *list)
{
    if (!list)
        return 0;
    return (list->own.symbols.capacity + list->other.symbols.capacity) *
           sizeof(struct listed_symbol);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct listed_symbol *a = left, *b = right;
    return sym_compare_keys(a, b) ?: sym_compare_keys(&a->length, &b->length) ?: (a->entry > b->entry) - (a->entry < b->entry);
}

static bool list_table(struct listed_table *listed, const struct symbol_table *table, bool is_arm)
{
    listed->table = table;
    uint32_t file = 0;
    for (uint32_t i = 1; i < SYM_MIN(table->count, UINT32_MAX); i++) {
        GElf_Sym symbol;
        const char *name = symbol_table_entry(table, i, &symbol);
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC;
        if (type == STT_FILE)
            file = i;
        /* Arm marks code and data with "$x" and "$d". */
        if ((!is_code && type != STT_OBJECT && type != STT_NOTYPE) || !name[0] ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
            (name[0] == '$' && !symbol.st_size))
            continue;
        struct listed_symbol entry = {symbol.st_value & ~(uint64_t)(is_arm && is_code),
                                      symbol.st_size, i,
                                      GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? file : 0};
        if (!sym_vector_push(&listed->symbols, entry))
            return false;
    }
    sym_vector_sort(&listed->symbols, compare_symbols);
    return true;
}

/* Under the module's lock. A debug file that came late brings other symbols. */
static const struct symbol_list *list_of(struct module *module, const struct symbols *symbols)
{
    if (module->symbol_list && module->symbol_list->made_from == symbols)
        return module->symbol_list;
    symbol_list_destroy(module->symbol_list);
    struct symbol_list *list = calloc(1, sizeof *list);
    bool is_arm = module->binary && module->binary->header.e_machine == EM_ARM;
    bool is_stripped = !elf_section_of_type(module->binary, SHT_SYMTAB);
    if (list && list_table(&list->own, is_stripped ? &symbols->exported : &symbols->full, is_arm) &&
        (!is_stripped || list_table(&list->other, &symbols->full, is_arm))) {
        list->made_from = symbols;
        return module->symbol_list = list;
    }
    symbol_list_destroy(list);
    return module->symbol_list = NULL;
}

/* `function` is the one that holds the address, or NULL. It tells how far a symbol without a size
 * reaches, and a label inside it gives way to it. */
static bool search(const struct listed_table *listed, uint64_t address,
                   const struct sym_symbol *function, struct sym_object_symbol *symbol)
{
    size_t count = sym_count_up_to(listed->symbols.items, listed->symbols.count,
                                   sizeof(struct listed_symbol), address);
    if (!count)
        return false;
    const struct listed_symbol *near = &listed->symbols.items[count - 1];
    if (function ? near->start != function->address
                 : address - near->start >= SYM_MAX(near->length, 1))
        return false;
    GElf_Sym entry;
    const char *file = symbol_table_entry(listed->table, near->file_entry, &entry);
    symbol->name = symbol_table_entry(listed->table, near->entry, &entry);
    symbol->file = near->file_entry ? file : NULL;
    symbol->start = near->start;
    symbol->length = near->length;
    while (near > listed->symbols.items && near[-1].start == near->start &&
           near[-1].length == near->length)
        near--;
    symbol->first_name = symbol_table_entry(listed->table, near->entry, &entry);
    return true;
}

int module_any_symbol_at(struct module *module, uint64_t address, struct sym_object_symbol *symbol)
{
    struct sym_symbol holder;
    int error = module_symbol_at(module, address, &holder);
    const struct symbols *symbols = only_fatal(error) ? NULL : symbols_of(module);
    if (!symbols)
        return SYM_ENOMEM;
    const struct sym_symbol *function = error ? NULL : &holder;
    *symbol = (struct sym_object_symbol){sizeof *symbol, .flags = function ? SYM_SYMBOL_CODE : 0};
    module_lock(module);
    const struct symbol_list *list = list_of(module, symbols);
    if (list && search(&list->own, address, function, symbol))
        symbol->flags |= SYM_SYMBOL_IN_BINARY;
    else if (list && !search(&list->other, address, function, symbol) && function)
        *symbol = (struct sym_object_symbol){sizeof *symbol, holder.name,   holder.name,    NULL,
                                             holder.address, holder.length, SYM_SYMBOL_CODE};
    module_unlock(module);
    return !list ? SYM_ENOMEM : symbol->name ? 0 : SYM_ENOENT;
}
