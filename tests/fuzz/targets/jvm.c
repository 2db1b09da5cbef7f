#include "targets/tapes.h"

#include "lines.h"

const struct sym_plugin *sym_plugin_jvm(void);

static bool run_memory(const uint8_t *data, size_t size)
{
    return run_tape(sym_plugin_jvm(), data, size);
}

/* A class's source map, which no tape holds. */
static bool run_source_map(const uint8_t *data, size_t size)
{
    struct method_line rows[] = {{0, 1}, {1, 28}, {2, 33}, {3, UINT32_MAX}};
    char *map = fuzz_string(data, size);
    lines_apply_source_map(map, &(line_vector){rows, SYM_COUNT(rows), SYM_COUNT(rows)});
    free(map);
    return rows[1].line != 28;
}

const struct fuzz_target fuzz_targets[] = {
    {"jvm", run_memory, mutate_tape}, {"source-map", run_source_map}, {0}};
