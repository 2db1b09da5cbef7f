#include "host/footprint.h"

size_t footprint_of_plugins(const sym_context *context)
{
    size_t bytes = 0;
    for (size_t i = 0; i < context->plugin_count; i++)
        if (context->plugins[i].hooks.plugin_bytes)
            bytes += context->plugins[i].hooks.plugin_bytes(context->plugins[i].state);
    return bytes;
}

size_t footprint_of_runtimes(const sym_process *process)
{
    size_t bytes = sym_map_bytes(&process->space.jit_names.known);
    for (size_t i = 0; i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached && runtime->plugin->hooks.runtime_bytes)
            bytes += runtime->plugin->hooks.runtime_bytes(runtime->state);
    }
    return bytes;
}

void footprint_update(sym_process *process)
{
    process->bytes = sizeof *process + space_bytes(&process->space) + process->rule_bytes +
                     footprint_of_runtimes(process);
}
