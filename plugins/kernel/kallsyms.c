#include "kallsyms.h"

#include <errno.h>
#include <libsym/kit/text.h>

#define MAX_SYMBOLS (1U << 22)
#define PAGE 4096U

enum rank { RANK_DATA, RANK_MARKER, RANK_FUNCTION };

/* Labels of the linker's, which share their address with a function or stand after the last. */
static bool is_marker(const char *name)
{
    static const char *const markers[] = {"_text", "_stext", "_etext", "_sinittext", "_einittext"};
    if (name[0] != '_' || sym_starts_with(name, "__pfx_"))
        return name[0] == '$';
    for (size_t i = 0; i < SYM_COUNT(markers); i++)
        if (!strcmp(name, markers[i]))
            return true;
    return name[1] == '_' && (sym_ends_with(name, "text_start") || sym_ends_with(name, "text_end"));
}

/* A global name before a local one, and then the one with the fewest leading underscores. */
static uint8_t rank_of(char type, const char *name)
{
    if (!strchr("tTwW", type))
        return RANK_DATA;
    if (is_marker(name))
        return RANK_MARKER;
    size_t underscores = strspn(name, "_");
    return (uint8_t)(RANK_FUNCTION + (type == 'T' ? 8 : 0) + 7 - SYM_MIN(underscores, 7));
}

/* "ffffffffc0401000 t name\t[module]". A line of another shape is skipped. */
static int add_line(struct kallsyms *table, char *line, const char **last_module)
{
    char *rest;
    if (sym_starts_with(line, "\xef\xbb\xbf"))
        line += 3;
    struct kernel_symbol symbol = {.start = strtoull(line, &rest, 16)};
    if (rest - line < 8)
        return 0;
    const char *type = strtok_r(rest, " \t\r\n", &rest), *name = strtok_r(NULL, " \t\r\n", &rest);
    const char *module = strtok_r(NULL, " \t\r\n", &rest);
    if (!type || type[1] || !name || strchr("aAU", *type))
        return 0;
    symbol.rank = rank_of(*type, name);
    if (!symbol.start) {
        table->restricted |= symbol.rank != RANK_DATA;
        return 0;
    }
    if (table->symbols.count >= MAX_SYMBOLS)
        return SYM_ELIMIT;
    if (module && (!*last_module || strcmp(module, *last_module) != 0) &&
        !(*last_module = sym_arena_string(&table->names, module)))
        return SYM_ENOMEM;
    symbol.module = module ? *last_module : NULL;
    symbol.name = symbol.rank == RANK_DATA ? "" : sym_arena_string(&table->names, name);
    return symbol.name && sym_vector_push(&table->symbols, symbol) ? 0 : SYM_ENOMEM;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->rank != b->rank ? a->rank - b->rank : strcmp(b->name, a->name);
}

/* The image's symbols, which are most of the list, come in the order of their addresses. Modules
 * follow in any order, above them. */
static void sort_symbols(struct kallsyms *table)
{
    struct kernel_symbol *symbols = table->symbols.items;
    size_t count = table->symbols.count, ordered = 0;
    while (ordered + 1 < count && symbols[ordered].start <= symbols[ordered + 1].start)
        ordered++;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = ordered; i < count; i++)
        lowest = SYM_MIN(lowest, symbols[i].start);
    for (size_t first = 0, end; first < count; first = end) {
        end = symbols[first].start >= lowest ? count : first + 1;
        while (end < count && symbols[end].start == symbols[first].start)
            end++;
        if (end - first > 1)
            qsort(symbols + first, end - first, sizeof *symbols, compare_symbols);
    }
}

static bool same_module(const struct kernel_symbol *a, const struct kernel_symbol *b)
{
    return a->module == b->module || (a->module && b->module && !strcmp(a->module, b->module));
}

/* What follows a module's last function is not its own, so that one ends with its page. So does
 * every eBPF program, since they lie far apart. */
static void set_ends(struct kallsyms *table)
{
    const struct kernel_symbol *next = NULL;
    for (size_t i = table->symbols.count; i--;) {
        struct kernel_symbol *symbol = &table->symbols.items[i];
        if (i + 1 < table->symbols.count && symbol[1].start > symbol->start)
            next = symbol + 1;
        bool alone = !next || !same_module(symbol, next) ||
                     (symbol->module && !strcmp(symbol->module, "[bpf]"));
        symbol->end = alone ? (symbol->start | (PAGE - 1)) + 1 : UINT64_MAX;
        if (next)
            symbol->end = SYM_MIN(symbol->end, next->start);
        if (symbol->rank < RANK_FUNCTION)
            symbol->end = symbol->start;
        if (!symbol->module && symbol->rank >= RANK_MARKER) {
            table->text_start = symbol->start;
            table->text_end = SYM_MAX(table->text_end, symbol->end);
        }
    }
}

int kallsyms_read(struct kallsyms *table, const char *path)
{
    *table = (struct kallsyms){0};
    FILE *file = fopen(path, "re");
    if (!file && (errno == EMFILE || errno == ENFILE))
        return SYM_EMFILE;
    if (!file)
        return errno == ENOENT ? SYM_ENOENT : errno == ENOMEM ? SYM_ENOMEM : SYM_EPERM;
    char buffer[1 << 14]; /* stdio would ask /proc for 1 KiB at a time */
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    char line[1024]; /* the kernel's names have at most 511 characters */
    const char *last_module = NULL;
    int error = 0;
    while (!error && fgets(line, sizeof line, file))
        error = add_line(table, line, &last_module);
    fclose(file);
    if (error) {
        kallsyms_free(table);
        return error;
    }
    sort_symbols(table);
    set_ends(table);
    return table->symbols.count || table->restricted ? 0 : SYM_EFORMAT;
}

void kallsyms_free(struct kallsyms *table)
{
    sym_vector_free(&table->symbols);
    sym_arena_free(&table->names);
}

struct kernel_symbol *kallsyms_at(const struct kallsyms *table, uint64_t address)
{
    struct kernel_symbol *symbols = table->symbols.items;
    size_t below = sym_count_up_to(symbols, table->symbols.count, sizeof *symbols, address);
    return below && address < symbols[below - 1].end ? &symbols[below - 1] : NULL;
}

const struct kernel_symbol *kallsyms_named(const struct kallsyms *table, const char *name)
{
    const struct kernel_symbol *found = NULL;
    for (size_t i = 0; *name && i < table->symbols.count; i++) {
        const struct kernel_symbol *symbol = &table->symbols.items[i];
        if (strcmp(symbol->name, name) != 0)
            continue;
        if (found && found->start != symbol->start)
            return NULL;
        found = symbol;
    }
    return found;
}
