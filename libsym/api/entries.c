/* Where a profiler may set probes: at a function of some name, and at those that allocate. */
#include "base/sized.h"
#include "host/runtimes.h"

#include <stdio.h>

struct listing {
    struct module *module;
    int (*visit)(void *user, const struct sym_entry *);
    void *user;
    struct sym_map offsets; /* that were given, since several names may share one function */
};

static const struct {
    const char *name;
    uint8_t kind, size_argument;
} family[] = {
    {"malloc", SYM_ENTRY_MALLOC, 0},
    {"calloc", SYM_ENTRY_CALLOC, 1},
    {"realloc", SYM_ENTRY_REALLOC, 1},
    {"posix_memalign", SYM_ENTRY_POSIX_MEMALIGN, 2},
    {"aligned_alloc", SYM_ENTRY_MALLOC, 1},
    {"memalign", SYM_ENTRY_MALLOC, 1},
    {"valloc", SYM_ENTRY_MALLOC, 0},
    {"pvalloc", SYM_ENTRY_MALLOC, 0},
    {"free", SYM_ENTRY_FREE},
    {"free_sized", SYM_ENTRY_FREE},
    {"free_aligned_sized", SYM_ENTRY_FREE},
    {"mallocx", SYM_ENTRY_MALLOC, 0},
    {"rallocx", SYM_ENTRY_REALLOC, 1},
    {"dallocx", SYM_ENTRY_FREE},
    {"sdallocx", SYM_ENTRY_FREE},
    {"mmap", SYM_ENTRY_MMAP, 1},
    {"munmap", SYM_ENTRY_FREE},
};

/* jemalloc is often linked into a program under one of these. */
static const char *const prefixes[] = {"", "je_", "_rjem_"};

/* An allocator's own operators `new` and `delete` don't go through its malloc() and free(). */
static const char *const new_forms[] = {"", "RKSt9nothrow_t", "St11align_val_t",
                                        "St11align_val_tRKSt9nothrow_t"};
static const char *const delete_forms[] = {"",
                                           "m",
                                           "RKSt9nothrow_t",
                                           "St11align_val_t",
                                           "mSt11align_val_t",
                                           "St11align_val_tRKSt9nothrow_t"};

/* The kernel would set a probe in constant data too, and so change it. */
static int pass_entry(void *user, const struct sym_entry *theirs)
{
    struct listing *listing = user;
    struct sym_entry entry;
    int error = sized_copy_in(&entry, sizeof entry, theirs);
    if (error)
        return error;
    if (entry.kind != SYM_ENTRY_ARENAS &&
        !module_code_offset(listing->module, entry.address, &entry.offset))
        return entry.kind == SYM_ENTRY_PLAIN ? SYM_EINVAL : 0;
    if (sym_map_get(&listing->offsets, entry.offset + 1))
        return 0;
    return sym_map_put(&listing->offsets, entry.offset + 1, 1)
               ? listing->visit(listing->user, &entry)
               : SYM_ENOMEM;
}

static int pass_function(void *listing, const struct sym_symbol *symbol)
{
    return pass_entry(
        listing, &(struct sym_entry){sizeof(struct sym_entry), symbol->address, symbol->length});
}

int sym_object_entries(sym_context *context, uint32_t object, const char *name,
                       int (*visit)(void *user, const struct sym_entry *), void *user)
{
    struct listing listing = {module_by_id(&context->objects, object), visit, user};
    int result = listing.module
                     ? module_list_namesakes(listing.module, name, pass_function, &listing)
                     : SYM_EINVAL;
    sym_map_free(&listing.offsets);
    return result;
}

/* Only a program's own calls can reach an allocator that it doesn't export. */
static int find(struct module *module, const char *start, const char *end,
                struct sym_symbol *symbol)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", start, end);
    int error = module_find_export(module, name, symbol);
    return error == SYM_ENOENT && module_info(module)->is_program && module_has_symtab(module)
               ? module_find_symbol(module, name, symbol)
               : error;
}

static int pass_named(struct listing *listing, const char *start, const char *end, uint32_t kind,
                      uint32_t size_argument)
{
    struct sym_symbol symbol;
    int error = find(listing->module, start, end, &symbol);
    if (error)
        return error == SYM_ENOENT ? 0 : error;
    return pass_entry(listing, &(struct sym_entry){sizeof(struct sym_entry), symbol.address,
                                                   symbol.length, 0, kind, size_argument});
}

static int list_operators(struct listing *listing)
{
    int result = 0;
    for (size_t i = 0; !result && i < 2 * SYM_COUNT(new_forms); i++)
        result =
            pass_named(listing, i % 2 ? "_Znam" : "_Znwm", new_forms[i / 2], SYM_ENTRY_MALLOC, 0);
    for (size_t i = 0; !result && i < 2 * SYM_COUNT(delete_forms); i++)
        result = pass_named(listing, i % 2 ? "_ZdaPv" : "_ZdlPv", delete_forms[i / 2],
                            SYM_ENTRY_FREE, 0);
    return result;
}

static int list_family(struct listing *listing, const char *prefix)
{
    struct sym_symbol symbol;
    int result = find(listing->module, prefix, "malloc", &symbol);
    if (result)
        return result == SYM_ENOENT ? 0 : result;
    for (size_t i = 0; !result && i < SYM_COUNT(family); i++)
        result =
            pass_named(listing, prefix, family[i].name, family[i].kind, family[i].size_argument);
    return result || *prefix ? result : list_operators(listing);
}

int sym_object_allocators(sym_context *context, uint32_t object,
                          int (*visit)(void *user, const struct sym_entry *), void *user)
{
    struct listing listing = {module_by_id(&context->objects, object), visit, user};
    if (!listing.module)
        return SYM_EINVAL;
    if (module_info(listing.module)->reason || module_info(listing.module)->is_32_bit)
        return 0;
    int result = 0;
    bool is_partial = false;
    for (size_t i = 0; !result && i < SYM_COUNT(prefixes); i++)
        result = list_family(&listing, prefixes[i]);
    for (uint64_t wanted = runtimes_probe(context, object); wanted && !result;
         wanted &= wanted - 1) {
        const struct plugin *plugin = &context->plugins[__builtin_ctzll(wanted)];
        is_partial |= !plugin->hooks.allocators;
        if (plugin->hooks.allocators)
            result = plugin->hooks.allocators(plugin->state, object, pass_entry, &listing);
    }
    result = result ?: is_partial ? SYM_EUNSUPPORTED : 0;
    sym_map_free(&listing.offsets);
    return result;
}
