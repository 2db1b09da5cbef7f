#include "host/roles.h"

#include "arch/idioms.h"
#include "host/extents.h"

#include <xxhash.h>

#define MAX_CACHED_ROLES 65536
#define MAX_ROOT_BYTES 2048

/* A C library without frame pointers ends a chain at the function that calls main() or a thread's
 * own function. Only the library's start-up code lies beyond that one, so it counts as a root. */
// clang-format off
static const char *const roots[] = {
    /* glibc */
    "_start", "_dl_start_user", "__libc_start_main", "__libc_start_main_impl",
    "__libc_start_call_main", "start_thread", "thread_start", "clone", "__clone", "__GI___clone",
    "clone3", "__clone3", "__GI___clone3", "__start_context",
    /* musl and Bionic */
    "_start_c", "libc_start_main_stage2", "_start_main", "__libc_init", "__start_thread",
    "__pthread_start", "__bionic_clone",
    /* Go */
    "runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall",
    /* Fibers: Boost.Context and its copies in brpc and Swoole; Ruby; libco, of Tencent and of higan;
     * libaco; minicoro; State Threads; Photon */
    "make_fcontext", "bthread_make_fcontext", "swoole_make_fcontext", "fiber_entry",
    "_ZL13CoRoutineFuncP13stCoRoutine_tPv", "co_entrypoint", "aco_funcp_protector_asm", "_mco_main",
    "_ZL9_mco_mainP8mco_coro", "_st_thread_main", "_photon_thread_stub",
};
// clang-format on

/* A symbol's version and Go's ".abi0" don't count. */
bool is_root_name(const char *name)
{
    for (size_t i = 0; i < SYM_COUNT(roots); i++) {
        if (name[0] != roots[i][0] || name[1] != roots[i][1])
            continue;
        size_t length = strlen(roots[i]);
        if (!strncmp(name, roots[i], length) &&
            (!name[length] || name[length] == '@' || !strcmp(name + length, ".abi0")))
            return true;
    }
    return false;
}

uint32_t role_of_name(const sym_context *context, const char *name)
{
    uint32_t role = is_root_name(name) ? SYM_ROLE_ROOT : SYM_ROLE_NONE;
    for (size_t i = 0; !role && i < context->plugin_count; i++) {
        const struct plugin *plugin = &context->plugins[i];
        if (plugin->hooks.function_role)
            role = plugin->hooks.function_role(plugin->state, name);
    }
    return role;
}

/* A stripped glibc has no symbol for the callers of main() and of a thread's function. They are the
 * only callers that go on to end their thread with a system call of their own. */
static bool ends_its_thread(struct module *module, uint64_t address)
{
    struct sym_symbol function;
    uint8_t bytes[MAX_ROOT_BYTES];
    if (extent_at(module, address, &function) || function.length > sizeof bytes)
        return false;
    struct sym_code code = {.size = sizeof code,
                            .bytes = bytes,
                            .length = module_read(module, function.address, bytes, function.length),
                            .arch = module_info(module)->arch};
    return has_thread_exit(&code);
}

uint32_t role_of_location(sym_walk *walk, struct sym_map *cache, struct sym_location location)
{
    uint64_t address = location.value - !!(location.flags & SYM_LOCATION_RETURN);
    uint64_t key = XXH3_64bits_withSeed(&address, sizeof address, location.object);
    uint64_t known = sym_map_get(cache, key);
    if (known)
        return (uint32_t)known - 1;
    struct module *module = module_by_id(&walk->context->objects, location.object);
    if (!module || (location.flags & SYM_LOCATION_OFFSET))
        return SYM_ROLE_NONE;
    struct sym_symbol symbol;
    int error = module_symbol_at(module, address, &symbol);
    if (error == SYM_ENOMEM) {
        walk->error = error;
        return SYM_ROLE_NONE;
    }
    uint32_t role = !error                             ? role_of_name(walk->context, symbol.name)
                    : ends_its_thread(module, address) ? SYM_ROLE_ROOT
                                                       : ROLE_NAMELESS;
    if (cache->count >= MAX_CACHED_ROLES)
        sym_map_free(cache);
    sym_map_put(cache, key, role + 1); /* only a cache */
    return role;
}
