/* What a context holds, and evicting some of it. */
#include "host/footprint.h"
#include "host/runtimes.h"
#include "unwind/unwind.h"

int sym_context_stats(sym_context *context, struct sym_stats *stats)
{
    struct sym_stats ours = {.bytes = footprint_of_plugins(context)};
    module_store_stats(context->modules, &ours);
    functions_stats(&context->functions, &ours);
    pthread_mutex_lock(&context->lock);
    for (const sym_process *process = context->processes; process; process = process->next)
        ours.bytes += process->bytes;
    pthread_mutex_unlock(&context->lock);
    return sized_copy_out(stats, &ours, sizeof ours);
}

void sym_context_trim_functions(sym_context *context)
{
    for (sym_process *process = context->processes; process; process = process->next) {
        runtimes_trim(process);
        footprint_update(process);
    }
    for (size_t i = 0; i < context->plugin_count; i++)
        if (context->plugins[i].hooks.trim_plugin)
            context->plugins[i].hooks.trim_plugin(context->plugins[i].state);
    functions_clear(&context->functions);
}

void sym_context_trim(sym_context *context, uint64_t budget)
{
    struct sym_stats names = {0};
    functions_stats(&context->functions, &names);
    for (sym_process *process = context->processes; process; process = process->next) {
        process_drop_rules(process);
        names.bytes += footprint_of_runtimes(process);
    }
    /* Functions go all at once, and some can never be read again, so they get the first half. */
    if (names.bytes > budget / 2)
        sym_context_trim_functions(context);
    sym_map_free(&context->probed);

    struct sym_stats all = {.size = sizeof all}, modules = {0};
    sym_context_stats(context, &all);
    module_store_stats(context->modules, &modules);
    module_store_trim(context->modules, budget - SYM_MIN(budget, all.bytes - modules.bytes));
}
