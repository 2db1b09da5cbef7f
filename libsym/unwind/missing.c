#include "unwind/missing.h"

#include "host/roles.h"

static uint32_t role_in(struct unwinder *unwinder, const struct runtime *runtime,
                        struct sym_location location)
{
    if (location.object != runtime->module.object)
        return SYM_ROLE_NONE;
    if (!runtime->plugin->hooks.function_role)
        return SYM_ROLE_MAY_INTERPRET;
    uint32_t role = role_of_location(&unwinder->walk, &unwinder->rules.cache->roles, location);
    /* A part that the compiler split off the interpreter's loop has no name once it is stripped. */
    return role == ROLE_NAMELESS ? SYM_ROLE_MAY_INTERPRET : role;
}

static void insert_gap(sym_walk *walk, size_t index, uint32_t reason)
{
    location_vector *locations = &walk->stack->locations;
    if (!sym_vector_reserve(locations, 1)) {
        walk->error = SYM_ENOMEM;
        return;
    }
    memmove(locations->items + index + 1, locations->items + index,
            (locations->count++ - index) * sizeof *locations->items);
    locations->items[index] = sym_location_gap(reason);
}

/* An interpreter that writes a perf map enters its loop through a trampoline for each function. */
static bool is_trampoline(const location_vector *locations, size_t index)
{
    return index < locations->count && (locations->items[index].flags & SYM_LOCATION_LINE);
}

void mark_missing_frames(struct unwinder *unwinder, const struct runtime *runtime, size_t first)
{
    sym_walk *walk = &unwinder->walk;
    const location_vector *locations = &walk->stack->locations;
    uint32_t reason = !runtime->attached && space_is_live(&walk->process->space)
                          ? SYM_REASON_MEMORY_UNREADABLE
                          : SYM_REASON_NO_INTERPRETER_FRAMES;
    size_t suspected = 0; /* where a gap goes if the loop itself is nowhere to be seen */
    bool found = false;
    for (size_t i = first; i < SYM_MIN(locations->count, MAX_FRAMES) && !walk->error; i++) {
        uint32_t role = role_in(unwinder, runtime, locations->items[i]);
        if (role != SYM_ROLE_INTERPRETS && role != SYM_ROLE_MAY_INTERPRET)
            continue;
        bool named = is_trampoline(locations, i + 1);
        found |= named || role == SYM_ROLE_INTERPRETS;
        if (role == SYM_ROLE_INTERPRETS && !named)
            insert_gap(walk, ++i, reason);
        else if (!suspected)
            suspected = i + 1;
    }
    if (!found && suspected)
        insert_gap(walk, suspected, reason);
}
