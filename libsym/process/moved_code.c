/* A program may copy its code to huge pages, and map those where the code was. The mapping then
 * names no ELF file, but what it replaced, or a neighbour of it, still does. */
#include "process/space.h"

#define HUGE_PAGE (UINT64_C(2) << 20)
#define COMPARED 128 /* bytes in each of a few places, since a probe may have changed one */
#define PLACES 3

static bool is_orphan(const struct mapping *mapping)
{
    return mapping && (mapping->flags & SYM_MAPPING_EXECUTABLE) && !mapping->has_bias &&
           !(mapping->path && mapping->path[0] == '[' && strncmp(mapping->path, "[anon:", 6));
}

/* Of the mappings that hold no code, the one before a file's code is its start, and the one after
 * is further in. */
static bool may_be_origin(const struct mapping *orphan, const struct mapping *other)
{
    if (!other || !other->path || other->path[0] == '[' ||
        (orphan->path && !strcmp(orphan->path, other->path)))
        return false;
    if (other->flags & SYM_MAPPING_EXECUTABLE)
        return other->has_bias;
    return other->start < orphan->start ? !other->offset && !(other->flags & SYM_MAPPING_WRITABLE)
                                        : other->start >= orphan->end && other->offset;
}

/* Without the process's memory, only a program's own code is sure not to have been unloaded, and
 * its place given to a JIT. */
static bool holds_code_of(struct space *space, const struct mapping *orphan, struct module *module,
                          uint64_t bias, bool is_mapped)
{
    const struct module_info *info = module_info(module);
    uint64_t start = SYM_MAX(orphan->start, info->code_start + bias);
    uint64_t end = SYM_MIN(orphan->end, info->code_end + bias);
    if (start >= end || start - orphan->start >= HUGE_PAGE || orphan->end - end >= HUGE_PAGE)
        return false;
    size_t length = SYM_MIN(end - start, COMPARED), readable = 0, equal = 0;
    for (size_t i = 0; i < PLACES; i++) {
        uint64_t address = start + (end - start - length) / (PLACES - 1) * i;
        uint8_t loaded[COMPARED], stored[COMPARED];
        static const uint8_t blank[COMPARED]; /* mapped, and not yet filled */
        if (memory_read_now(&space->memory, address, loaded, length) != length ||
            !memcmp(loaded, blank, length))
            continue;
        readable++;
        equal += module_read(module, address - bias, stored, length) == length &&
                 !memcmp(loaded, stored, length);
    }
    return readable ? 2 * equal > readable : is_mapped && info->is_program;
}

static int adopt_from(struct space *space, struct mapping *orphan, const struct mapping *origin)
{
    if (!may_be_origin(orphan, origin))
        return 0;
    struct mapping file = *origin;
    int error = 0;
    if (origin->has_bias) {
        module_ref(file.module);
    } else if (memory_is_open(&space->memory)) {
        /* None of the code is still mapped from the file, so the orphan starts where the code does.
         */
        error = space_load_file(space, &file);
        if (file.module)
            file.bias =
                orphan->start - (module_info(file.module)->code_start & -(uint64_t)MEMORY_PAGE);
    }
    char *path = NULL;
    if (file.module && holds_code_of(space, orphan, file.module, file.bias, origin->has_bias) &&
        !(path = strdup(origin->path)))
        error = SYM_ENOMEM;
    if (!path) {
        module_unref(file.module);
        return error;
    }
    free(orphan->path);
    module_unref(orphan->module);
    orphan->path = path;
    orphan->module = file.module;
    orphan->bias = file.bias;
    orphan->has_bias = true;
    orphan->flags |= origin->flags & SYM_MAPPING_UNVERIFIED;
    return 0;
}

int space_adopt_moved_code(struct space *space, struct mapping *mapping)
{
    /* A program that was linked for huge pages has a hole before its code. */
    const uint64_t places[] = {mapping->start, mapping->start - 1, mapping->end,
                               (mapping->start - 1) & -HUGE_PAGE};
    int error = 0;
    for (size_t i = 0; !error && i < SYM_COUNT(places) && is_orphan(mapping); i++)
        error = adopt_from(space, mapping, mappings_find(&space->mappings, places[i], 0));
    return error;
}

static int revisit(struct space *space, uint64_t place, uint64_t file_start)
{
    const struct mapping *orphan = mappings_find(&space->mappings, place, 0);
    const struct mapping *file =
        is_orphan(orphan) ? mappings_find(&space->mappings, file_start, 0) : NULL;
    if (!file)
        return 0;
    struct mapping adopted = *orphan;
    adopted.module = NULL;
    if (orphan->path && !(adopted.path = strdup(orphan->path)))
        return SYM_ENOMEM;
    int error = adopt_from(space, &adopted, file);
    if (!adopted.has_bias) {
        free(adopted.path);
        return error;
    }
    space->modules_added++;
    return mappings_add(&space->mappings, &adopted);
}

int space_revisit_neighbours(struct space *space, uint64_t start, uint64_t end)
{
    return revisit(space, start - 1, start) ?: revisit(space, end, start);
}
