/* A module's functions by address, from its symbol tables, its PLT and Go's table. */
#ifndef MODULE_SYMBOLS_H
#define MODULE_SYMBOLS_H

#include "module/internal.h"

#define NO_SYMBOL UINT32_MAX

enum symbol_flags {
    SYMBOL_GO = 1 << 0,
    SYMBOL_IFUNC = 1 << 1,
    SYMBOL_WEAK = 1 << 2,
    SYMBOL_LOCAL = 1 << 3,
};

struct symbol {
    uint64_t start, end;
    const char *name;
    uint32_t enclosing; /* the symbol that this one starts inside, or NO_SYMBOL */
    uint16_t rank;      /* among those at one address, the lowest gives the name */
    uint16_t flags;
};

/* A symbol table as the file has it. */
struct symbol_table {
    uint8_t *entries, *strings;
    size_t count, entry_size, strings_size;
    struct spill *spill; /* or NULL */
};

typedef SYM_VECTOR(struct symbol) symbol_vector;

struct symbols {
    struct spill *spill; /* may have the tables and the vectors */
    struct symbol_table full, exported;
    symbol_vector functions; /* sorted, one for each address */
    symbol_vector aliases;   /* sorted: the other sized symbols at those addresses */
    bool linker_folds;       /* the file's linker is one that can fold identical functions */
    struct sym_arena names;
    uint32_t reason; /* why a table could not be read */
};

/* Reads them on first use, and `module->go` with them. NULL when memory ran out. */
const struct symbols *symbols_of(struct module *module);
void symbols_destroy(struct symbols *symbols);
size_t symbols_bytes(const struct symbols *symbols);

/* The innermost function that holds `address`, given how many start at or below it. */
uint32_t symbols_holding(const struct symbols *symbols, size_t started, uint64_t address);

static inline size_t symbol_entry_size(const struct elf_file *elf)
{
    return elf_word_size(elf) == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

GElf_Sym symbol_decode(const uint8_t *entry, size_t entry_size);
/* The name of an entry, or "". */
const char *symbol_table_entry(const struct symbol_table *table, size_t index, GElf_Sym *symbol);

/* The index of the last definition of a name below that index, or 0. */
size_t symbol_table_find(const struct symbol_table *table, size_t below, const char *name,
                         GElf_Sym *symbol);

/* These take NULL too. */
void symbol_list_destroy(struct symbol_list *list);
size_t symbol_list_bytes(const struct symbol_list *list);

/* Whether several functions share the symbol's code, as opposed to one having several names. */
bool symbol_is_folded(const struct symbols *symbols, const struct symbol *symbol);
/* Sets `linker_folds`. Fails only with SYM_ENOMEM. */
int symbols_note_linker(struct symbols *symbols, struct module *module);

/* Appends a "name@plt" for each slot. `symbols->functions` is sorted, and names the ifuncs. */
int plt_symbols(struct elf_file *binary, struct symbols *symbols, symbol_vector *slots);

#endif
