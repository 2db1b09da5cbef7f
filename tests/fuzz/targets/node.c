#include "classes.h"
#include "source_map.h"
#include "targets/tapes.h"

const struct sym_plugin *sym_plugin_node(void);

static bool run_memory(const uint8_t *data, size_t size)
{
    return run_tape(sym_plugin_node(), data, size);
}

/* The input is taken both for a script and for a source map. */
static bool run_source(const uint8_t *data, size_t size)
{
    uint16_t *units = calloc(size + 1, sizeof *units);
    REQUIRE(units);
    for (size_t i = 0; i < size; i++)
        units[i] = data[i];
    struct classes classes = {0};
    REQUIRE(classes_find(units, size, &classes));
    bool starved, understood = false;
    struct source_map *map = source_map_parse((const char *)data, size, "/a/b.js", &starved);
    for (uint32_t i = 0; i < SYM_MIN(size, 256); i++) {
        const struct class_name *class = classes_at(&classes, i);
        struct origin origin;
        understood |= class && fuzz_touch(class->text);
        understood |= map && source_map_find(map, (struct place){i / 16, i % 16}, &origin) &&
                      fuzz_touch(origin.name ?: origin.file);
    }
    source_map_destroy(map);
    classes_free(&classes);
    free(units);
    return understood;
}

const struct fuzz_target fuzz_targets[] = {
    {"node", run_memory, mutate_tape}, {"node-source", run_source, NULL}, {0}};
