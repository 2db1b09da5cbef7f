/* Cython calls a function __pyx_KIND_, then its scopes, then perhaps a number, then its name. A
 * scope is its length, its name and "_", so "4calc_sum" is either calc.sum or function 4, calc_sum.
 * Functions are numbered within their scope: a body, then its wrapper, then any generator. */
#include "module/cython.h"
#include "module/index.h"
#include "module/symbols.h"

#include <ctype.h>
#include <xxhash.h>

#define NO_NUMBER UINT32_MAX

enum kind { KIND_WRAPPER, KIND_BODY, KIND_CDEF, KIND_GENERATOR, KIND_COUNT };

struct mangled {
    enum kind kind;
    const char *scopes, *scopes_end;
    uint32_t number;
    const char *name;
};

static uint64_t key_of(enum kind kind, const struct mangled *parts, uint32_t number)
{
    uint64_t seed = kind == KIND_CDEF ? XXH3_64bits(parts->name, strlen(parts->name))
                                      : (uint64_t)number << 8 | kind;
    return XXH3_64bits_withSeed(parts->scopes, (size_t)(parts->scopes_end - parts->scopes), seed);
}

static const char *sibling(const struct cython_symbols *symbols, enum kind kind,
                           const struct mangled *parts, uint32_t number)
{
    return sym_map_get_pointer(&symbols->siblings, key_of(kind, parts, number));
}

static const char *take_number(const char *text, uint32_t *number)
{
    for (*number = 0; isdigit((unsigned char)*text) && *number < MAX_NAME * 1000; text++)
        *number = *number * 10 + (uint32_t)(*text - '0');
    return text;
}

static bool is_lambda(const char *name)
{
    return sym_starts_with(name, "__pyx_lambda_funcdef_") ||
           (sym_starts_with(name, "lambda") && !name[6 + strspn(name + 6, "0123456789")]);
}

/* Whether `parts->number` is the length of one more scope. */
static bool begins_scope(const struct cython_symbols *symbols, const struct mangled *parts)
{
    size_t length = parts->number;
    if (!length || strnlen(parts->name, length + 2) < length + 2 || parts->name[length] != '_')
        return false;
    const char *next = parts->name + length + 1;
    if (parts->kind == KIND_CDEF || isdigit((unsigned char)*next) || is_lambda(next))
        return true;
    if (parts->kind != KIND_BODY) /* the others always have a number */
        return false;
    const char *wrapped = sibling(symbols, KIND_WRAPPER, parts, parts->number + 1);
    return !wrapped || strcmp(wrapped, parts->name) != 0;
}

static bool parse(const struct cython_symbols *symbols, const char *c_name, struct mangled *parts)
{
    static const char *const prefixes[KIND_COUNT] = {"__pyx_pw_", "__pyx_pf_", "__pyx_f_",
                                                     "__pyx_gb_"};
    if (sym_starts_with(c_name, "__pyx_fuse_")) /* one of a function's copies for fused types */
        c_name = strstr(c_name + 1, "__pyx_") ?: c_name;
    enum kind kind = 0;
    while (kind < KIND_COUNT && !sym_starts_with(c_name, prefixes[kind]))
        kind++;
    if (kind == KIND_COUNT)
        return false;
    *parts = (struct mangled){kind, c_name + strlen(prefixes[kind])};
    for (parts->scopes_end = parts->scopes;; parts->scopes_end = parts->name + parts->number + 1) {
        parts->name = take_number(parts->scopes_end, &parts->number);
        if (!begins_scope(symbols, parts))
            return parts->scopes_end > parts->scopes && *parts->name;
    }
}

static int add_symbols(struct cython_symbols *symbols, const symbol_vector *functions,
                       bool wrappers)
{
    for (size_t i = 0; i < functions->count; i++) {
        char c_name[MAX_NAME];
        struct mangled parts;
        if (!strstr(functions->items[i].name, "__pyx_"))
            continue;
        demangle(functions->items[i].name, c_name, sizeof c_name);
        if (!parse(symbols, c_name, &parts) || (parts.kind == KIND_WRAPPER) != wrappers)
            continue;
        const char *name = sym_arena_string(&symbols->names, parts.name);
        if (!name || !sym_map_put_pointer(&symbols->siblings,
                                          key_of(parts.kind, &parts, parts.number), name))
            return SYM_ENOMEM;
    }
    return 0;
}

/* The wrappers come first, since they settle how the bodies' names are read. */
int cython_symbols_read(struct module *module, struct cython_symbols *symbols)
{
    const struct symbols *all = symbols_of(module);
    if (!all)
        return SYM_ENOMEM;
    return add_symbols(symbols, &all->functions, true)
               ?: add_symbols(symbols, &all->functions, false);
}

/* Python's qualified names leave out the module. What came from another's .pxd keeps that one. */
static void add_scopes(const struct cython_symbols *symbols, const struct mangled *parts,
                       struct sym_text *name)
{
    bool past_module = false;
    uint32_t length;
    for (const char *scope = parts->scopes; scope < parts->scopes_end; scope += length + 1) {
        scope = take_number(scope, &length);
        sym_text_add_bytes(name, scope, length);
        sym_text_add_char(name, '.');
        if (!past_module && length == strlen(symbols->module) &&
            !memcmp(scope, symbols->module, length)) {
            *name = sym_text_in(name->chars, name->capacity);
            past_module = true;
        }
    }
}

static enum cython_role role_of(const struct cython_symbols *symbols, const struct mangled *parts)
{
    if (parts->kind == KIND_CDEF || parts->kind == KIND_GENERATOR)
        return CYTHON_FUNCTION;
    if (sibling(symbols, KIND_CDEF, parts, NO_NUMBER)) /* a cpdef function */
        return CYTHON_WRAPPER;
    if (parts->kind == KIND_BODY)
        return CYTHON_FUNCTION;
    return sibling(symbols, KIND_BODY, parts, parts->number - 1) ? CYTHON_WRAPPER : CYTHON_HOST;
}

static bool is_glue(const char *c_name)
{
    static const char *const prefixes[] = {
        "__pyx_getprop_", "__pyx_setprop_", "__pyx_specialmethod_", "__pyx_sq_", "__pyx_mp_",
        "__pyx_nb_",      "__pyx_tp_"};
    for (size_t i = 0; i < SYM_COUNT(prefixes); i++)
        if (sym_starts_with(c_name, prefixes[i]))
            return strstr(c_name, "_dealloc_") == NULL;
    return false;
}

enum cython_role cython_demangle(const struct cython_symbols *symbols, const char *c_name,
                                 struct sym_text *name)
{
    struct mangled parts;
    if (sym_starts_with(c_name, "__pyx_pymod_exec_") || is_lambda(c_name)) {
        sym_text_add(name, is_lambda(c_name) ? "<lambda>" : "<module>");
        return CYTHON_FUNCTION;
    }
    if (!parse(symbols, c_name, &parts))
        return is_glue(c_name) ? CYTHON_GLUE : CYTHON_OTHER;
    if (is_lambda(parts.name)) {
        sym_text_add(name, "<lambda>");
        return CYTHON_HOST;
    }
    add_scopes(symbols, &parts, name);
    if (parts.kind == KIND_GENERATOR) /* a generator expression has no wrapper */
        sym_text_add(name, sibling(symbols, KIND_WRAPPER, &parts, parts.number - 1) ?: "<genexpr>");
    else
        sym_text_add(name, parts.name);
    return role_of(symbols, &parts);
}
