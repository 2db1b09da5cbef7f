#include "targets/tapes.h"

const struct sym_plugin *sym_plugin_ruby(void);

static bool run_memory(const uint8_t *data, size_t size)
{
    return run_tape(sym_plugin_ruby(), data, size);
}

const struct fuzz_target fuzz_targets[] = {{"ruby", run_memory, mutate_tape}, {0}};
