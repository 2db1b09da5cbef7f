#include "standins/spelling.h"

#include "cli/demangle.h"
#include "formats/text/scan.h"

#include <libsym/kit/vector.h>

#define LONGEST_MANGLED 8192
#define LONGEST_DEMANGLED 65536
#define MOST_NESTING 64

void spellings_free(struct spellings *spellings)
{
    sym_map_free(&spellings->by_address);
    sym_arena_free(&spellings->arena);
}

/* LLVM numbers lambdas and unnamed types from the second on, and starts at 0. */
static void add_ordinal(struct sym_text *text, const char *kind, uint64_t number)
{
    sym_text_printf(text, number > 1 ? "'%s%u'" : "'%s'", kind, (unsigned)number - 2);
}

/* The '#' of the "#N}" that closes a brace, or NULL. */
static const char *find_ordinal(const char *brace)
{
    size_t depth = 0;
    for (const char *at = brace; *(at += strcspn(at, "{}")); at++) {
        depth += *at == '{' ? 1 : (size_t)-1;
        if (depth > MOST_NESTING)
            break;
        if (!depth)
            return memrchr(brace, '#', (size_t)(at - brace));
    }
    return NULL;
}

/* The two demanglers agree but for how they write a few things. */
static void respell_for_llvm(struct sym_text *text, const char *at)
{
    static const char *const words[][2] = {
        {"> >", ">"},
        {"decltype(nullptr)", "std::nullptr_t"},
        {"decltype (", "decltype("},
        {"{parm#1}", "fp"},
        {"{parm#2}", "fp0"},
        {"{parm#3}", "fp1"},
    };
    while (*at) {
        size_t plain = strcspn(at, ">d{#a"), i = 0;
        sym_text_add_bytes(text, at, plain);
        at += plain;
        while (i < SYM_COUNT(words) && (*at != *words[i][0] || !sym_starts_with(at, words[i][0])))
            i++;
        const char *ordinal = matches(at, "{lambda(") ? find_ordinal(at) : NULL;
        uint64_t number;
        if (i < SYM_COUNT(words)) {
            sym_text_add(text, words[i][1]);
            at += strlen(words[i][0]) - (i == 0); /* the second bracket may start another pair */
        } else if (ordinal && scan(&ordinal, "#%u}", &number)) {
            add_ordinal(text, "lambda", number);
            at += strlen("{lambda");
        } else if (scan(&at, "{unnamed type#%u}", &number)) {
            add_ordinal(text, "unnamed", number);
        } else if (scan(&at, "auto:%d")) {
            sym_text_add(text, "auto");
        } else if (*at && !scan(&at, "#%d}")) {
            sym_text_add_char(text, *at++);
        }
    }
}

/* A version or "@plt" follows the mangled name. So may a compiler's suffix such as ".cold", which
 * libiberty writes as GNU does. */
static bool expand(struct sym_text *text, const char *name, enum dialect dialect)
{
    bool is_gnu = dialect == DIALECT_GNU;
    char mangled[LONGEST_MANGLED], plain[LONGEST_DEMANGLED];
    size_t length = strcspn(name, "@");
    if (length >= sizeof mangled)
        return false;
    *(char *)mempcpy(mangled, name, length) = '\0';
    struct sym_text expanded = sym_text_in(plain, sizeof plain);
    /* Rust's older scheme is valid C++ mangling, and LLVM reads it so. */
    if ((is_gnu || name[1] == 'R') &&
        demangle_into(&expanded, rust_demangle_callback, mangled, DMGL_PARAMS | DMGL_ANSI)) {
        sym_text_printf(text, "%s%s", plain, name + length);
        return true;
    }
    size_t stem = is_gnu ? length : strcspn(mangled, ".");
    mangled[stem] = '\0';
    expanded = sym_text_in(plain, sizeof plain);
    if (!demangle_into(&expanded, cplus_demangle_v3_callback, mangled,
                       DMGL_PARAMS | DMGL_ANSI | (is_gnu ? 0 : DMGL_NO_RECURSE_LIMIT)))
        return false;
    if (is_gnu)
        sym_text_add(text, plain);
    else
        respell_for_llvm(text, plain);
    if (stem < length)
        sym_text_printf(text, " (%.*s)", (int)(length - stem), name + stem);
    sym_text_add(text, name + length);
    return true;
}

const char *spell_demangled(struct spellings *spellings, const char *name, enum dialect dialect)
{
    if (name[0] != '_' || !name[1] || !strchr("ZRG", name[1]))
        return name;
    const char *known = sym_map_get_pointer(&spellings->by_address, (uintptr_t)name);
    if (known)
        return known;
    char buffer[LONGEST_DEMANGLED];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    if (expand(&text, name, dialect) && !text.overflowed)
        known = sym_arena_string(&spellings->arena, buffer);
    sym_map_put_pointer(&spellings->by_address, (uintptr_t)name, known ?: name);
    return known ?: name;
}

static void add_part(struct sym_text *path, const char *part, enum dialect dialect)
{
    if (!part || !*part)
        return;
    if (*part == '/')
        path->length = 0;
    else if (path->length && (dialect == DIALECT_GNU || path->chars[path->length - 1] != '/'))
        sym_text_add_char(path, '/');
    sym_text_add(path, part);
}

const char *spell_path(const struct sym_source_file *file, enum dialect dialect,
                       enum path_style style, char buffer[static PATH_MAX])
{
    if (!file->name)
        return NULL;
    if (style == PATH_BASE_NAME)
        return sym_base_name(file->name);
    /* DWARF 5 lists the build folder among the others. GNU joins a relative one to itself. */
    bool repeats = dialect == DIALECT_LLVM && file->folder && file->build_folder &&
                   !strcmp(file->folder, file->build_folder);
    struct sym_text path = sym_text_in(buffer, PATH_MAX);
    add_part(&path, style == PATH_WHOLE ? file->build_folder : NULL, dialect);
    add_part(&path, repeats ? NULL : file->folder, dialect);
    add_part(&path, file->name, dialect);
    return buffer;
}
