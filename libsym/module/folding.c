/* A linker or a compiler may keep one copy of functions whose code is identical (ICF). They then
 * look like aliases in the symbol table, so their names have to tell the two cases apart. */
#include "module/index.h"
#include "module/symbols.h"

#define MAX_COMPARED 64 /* aliases of one address */

/* gold leaves a note, and lld and mold a comment, which a debug file keeps. GNU ld never folds. */
int symbols_note_linker(struct symbols *symbols, struct module *module)
{
    struct elf_file *elf = module_file_with(module, ".comment");
    uint8_t *comment;
    size_t size;
    int error = section_load(elf, elf_section(elf, ".comment"), &comment, &size);
    symbols->linker_folds =
        module_file_with(module, ".note.gnu.gold-version") ||
        (!error && (memmem(comment, size, "LLD ", 4) || memmem(comment, size, "mold ", 5)));
    free(comment);
    return only_fatal(error);
}

/* A constructor or a destructor has several symbols, which differ in one digit. */
static bool is_same_cpp_function(const char *a, const char *b)
{
    size_t length = strcspn(a, ".@"), differences = 0;
    if (length != strcspn(b, ".@"))
        return false;
    for (size_t i = 1; i < length; i++) {
        bool is_variant = a[i - 1] == 'C' || a[i - 1] == 'D' || a[i - 1] == 'I';
        differences += a[i] == b[i] ? 0 : is_variant ? 1 : 2;
    }
    return differences <= 1;
}

/* As __libc_malloc is for malloc. */
static bool is_private_name_of(const char *hidden, const char *plain)
{
    return hidden[0] == '_' && strstr(hidden, plain + strspn(plain, "_"));
}

static bool are_two_functions(const struct symbols *symbols, const struct symbol *a,
                              const struct symbol *b)
{
    bool are_static = a->flags & b->flags & SYMBOL_LOCAL;
    if (!strcmp(a->name, b->name)) /* of two source files */
        return are_static && symbols->linker_folds;
    char first[MAX_NAME], second[MAX_NAME];
    enum language first_language = demangle(a->name, first, sizeof first);
    enum language second_language = demangle(b->name, second, sizeof second);
    if (first_language == LANGUAGE_CPP && second_language == LANGUAGE_CPP)
        return !is_same_cpp_function(a->name, b->name);
    if (!strcmp(first, second))
        return false;
    if (first_language != LANGUAGE_NATIVE && second_language != LANGUAGE_NATIVE)
        return true;
    /* C has aliases by design. They are weak, or stand for a name that the library reserves. */
    if ((first_language == LANGUAGE_NATIVE && (a->flags & SYMBOL_WEAK)) ||
        (second_language == LANGUAGE_NATIVE && (b->flags & SYMBOL_WEAK)) ||
        is_private_name_of(first, second) || is_private_name_of(second, first))
        return false;
    return symbols->linker_folds || (are_static && first[0] != '_' && second[0] != '_');
}

bool symbol_is_folded(const struct symbols *symbols, const struct symbol *symbol)
{
    const struct symbol *aliases = symbols->aliases.items;
    size_t end = sym_count_up_to(aliases, symbols->aliases.count, sizeof *aliases, symbol->start);
    if (symbol->flags & (SYMBOL_GO | SYMBOL_IFUNC))
        return false;
    for (size_t i = end; i-- && aliases[i].start == symbol->start;)
        if (end - i > MAX_COMPARED || are_two_functions(symbols, symbol, &aliases[i]))
            return true;
    return false;
}
