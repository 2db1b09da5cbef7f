#include "formats/write/towers.h"

#include "formats/write/diff.h"

#include <stdio.h>

/* No label's address is either. */
enum { NO_SERVICE = 1, SEVERAL_SERVICES };

/* The sides of a comparison count apart, so that a process lines up with itself under a new name.
 */
static uint64_t process_key(const struct origin *origin, bool before)
{
    return (uintptr_t)origin->labels[LABEL_PROCESS] << 1 | before;
}

/* Maps each process name that has samples to its service. */
static bool find_services(struct sym_map *services, const struct tables *tables)
{
    for (size_t i = 0; i < tables->totals.count; i++) {
        const struct origin *origin = tables_origin(tables, tables->totals.items[i].origin);
        const char *const *labels = origin->labels;
        uint64_t process = process_key(origin, origin->flags & ORIGIN_BEFORE);
        uint64_t own = labels[LABEL_SERVICE] ? (uintptr_t)labels[LABEL_SERVICE] : NO_SERVICE;
        uint64_t known = sym_map_get(services, process);
        if (known != own && !sym_map_put(services, process, known ? SEVERAL_SERVICES : own))
            return false;
    }
    return true;
}

bool towers_build(struct towers *towers, const struct tables *tables)
{
    struct sym_map services = {0};
    bool built = find_services(&services, tables);
    for (uint32_t id = 0; built && id < tables->origins.entries.count; id++) {
        const struct origin *origin = tables_origin(tables, id);
        const char *label = origin_label(origin), *service = origin->labels[LABEL_SERVICE];
        if (service && strcmp(service, label) != 0 &&
            (sym_map_get(&services, process_key(origin, true)) == SEVERAL_SERVICES ||
             sym_map_get(&services, process_key(origin, false)) == SEVERAL_SERVICES)) {
            char buffer[512];
            snprintf(buffer, sizeof buffer, "%.250s (%.250s)", label, service);
            label = sym_arena_string(&towers->arena, buffer);
        }
        built = label && sym_vector_push(&towers->labels, label);
    }
    sym_map_free(&services);
    return built;
}

void towers_free(struct towers *towers)
{
    sym_vector_free(&towers->labels);
    sym_arena_free(&towers->arena);
}
