#include "tracker/dead_files.h"

#include "unwind/unwind.h"

/* Adds each module whose open file is at a path that some process maps. */
static bool find_held(const sym_context *context, struct sym_map *held)
{
    for (const sym_process *process = context->processes; process; process = process->next) {
        FOR_EACH_MAPPED_MODULE (mapping, &process->space.mappings) {
            uint32_t id = module_id(mapping->module);
            if (!sym_map_get(held, id) &&
                module_is_at(mapping->module, process->space.root, mapping->path) &&
                !sym_map_put(held, id, 1))
                return false;
        }
    }
    return true;
}

/* Whether it dropped a module's tables. */
static bool move_modules(const struct space *space, struct sym_map *held)
{
    bool dropped = false;
    FOR_EACH_MAPPED_MODULE (mapping, &space->mappings) {
        uint32_t id = module_id(mapping->module);
        if (sym_map_get(held, id) || !sym_map_put(held, id, 1))
            continue;
        int fd = space_open_mapped(space, mapping);
        if (fd >= 0)
            dropped |= module_move(mapping->module, fd, space->root, mapping->path);
    }
    return dropped;
}

void dead_files_release(sym_context *context)
{
    struct sym_map held = {0};
    bool dropped = false;
    if (find_held(context, &held))
        for (const sym_process *process = context->processes; process; process = process->next)
            dropped |= move_modules(&process->space, &held);
    sym_map_free(&held);
    /* Rules point into the tables. */
    for (sym_process *process = context->processes; dropped && process; process = process->next)
        process_drop_rules(process);
    module_store_release(context->modules);
}
