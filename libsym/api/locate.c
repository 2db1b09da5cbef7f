/* The locations of single addresses and names. */
#include "host/roles.h"
#include "host/spelling.h"
#include "host/walk.h"
#include "module/cfi.h"

static int locate_in_module(sym_walk *walk, const struct sym_address *address)
{
    struct module *module = module_by_id(&walk->context->objects, address->object);
    if (!module || (address->symbol && address->space != SYM_SPACE_ELF))
        return SYM_EINVAL;
    struct sym_location location = {address->value, address->object, 0};
    if (address->kind == SYM_ADDRESS_RETURN)
        location.flags |= SYM_LOCATION_RETURN;
    if (address->symbol) {
        struct sym_symbol symbol;
        int error = module_find_symbol(module, address->symbol, &symbol);
        if (error)
            return error;
        location.value += symbol.address;
    } else if (address->space == SYM_SPACE_FILE) {
        /* A return address may lie just past its segment. */
        uint64_t back = address->kind == SYM_ADDRESS_RETURN, found;
        if (module_offset_to_address(module, address->value - back, &found))
            location.value = found + back;
        else
            location.flags |= SYM_LOCATION_OFFSET;
    }
    return walk_emit(walk, location, 0);
}

static int locate_in_kernel(sym_walk *walk, const struct sym_address *address)
{
    uint64_t base = 0;
    int error = address->symbol ? SYM_ENOENT : 0;
    for (size_t i = 0; error == SYM_ENOENT && i < walk->context->plugin_count; i++) {
        const struct plugin *plugin = &walk->context->plugins[i];
        if (plugin->hooks.find_kernel_symbol)
            error = plugin->hooks.find_kernel_symbol(plugin->state, address->symbol, &base);
    }
    if (!error)
        walk_kernel_address(walk, base + address->value, address->kind);
    return error;
}

static void locate_absolute(sym_walk *walk, const struct sym_address *address)
{
    struct space *space = &walk->process->space;
    uint64_t generation = space->mappings.generation;
    walk_user_address(walk, address->value, address->kind);
    if (!space_is_polled(space))
        return;
    space_check_modules(space, walk->stack->locations.items, walk->stack->locations.count);
    if (generation != space->mappings.generation) {
        walk->stack->locations.count = 0;
        walk_user_address(walk, address->value, address->kind);
    }
}

int sym_locate(sym_context *context, sym_process *process, const struct sym_address *theirs,
               sym_stack *stack)
{
    struct sym_address address;
    int error = sized_copy_in(&address, sizeof address, theirs);
    if (error)
        return error;
    if (address.space > SYM_SPACE_KERNEL || address.kind > SYM_ADDRESS_ADJUSTED || address.reserved)
        return SYM_EUNSUPPORTED;
    if (address.space == SYM_SPACE_ABSOLUTE && (!process || address.symbol))
        return SYM_EINVAL;
    struct sym_sample sample = {.size = sizeof sample, .time_ns = address.time_ns};
    sym_walk walk;
    walk_begin(&walk, context, process, &sample, stack);
    if (address.space == SYM_SPACE_ABSOLUTE)
        locate_absolute(&walk, &address);
    else if (address.space == SYM_SPACE_KERNEL)
        error = locate_in_kernel(&walk, &address);
    else
        error = locate_in_module(&walk, &address);
    int ended = walk_end(&walk);
    return error ? error : ended;
}

int sym_locate_name(sym_context *context, const char *name, struct sym_location *location)
{
    *location = sym_location_line(0, 0, 0);
    if (!name || !*name)
        return SYM_EINVAL;
    return spell_name(context, NULL, name, NULL, SYM_KIND_NATIVE, &location->object);
}

uint32_t sym_function_role(sym_context *context, const char *name)
{
    return role_of_name(context, name);
}

int sym_function_bounds(sym_context *context, const struct sym_location *location, uint64_t *start,
                        uint64_t *end)
{
    struct module *module = location->flags & (SYM_LOCATION_GAP | SYM_LOCATION_LINE)
                                ? NULL
                                : module_by_id(&context->objects, location->object);
    uint64_t address = location->value - (location->flags & SYM_LOCATION_RETURN ? 1 : 0);
    if (!module || module_info(module)->reason ||
        (location->flags & SYM_LOCATION_OFFSET &&
         !module_offset_to_address(module, address, &address)))
        return SYM_ENOENT;
    struct guard *guard = module_store_guard(context->modules);
    size_t stalls = guard_stalls(guard);
    struct cfi *cfi = module_cfi(module);
    int error = cfi ? cfi_find_bounds(cfi, address, start, end) : SYM_ENOMEM;
    return error && stalls != guard_stalls(guard) ? SYM_ESTALLED : error;
}
