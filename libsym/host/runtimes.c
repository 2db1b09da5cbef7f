#include "host/runtimes.h"

#include <libsym/kit/clock.h>

/* More than any real process holds. */
#define MAX_RUNTIMES 16

void describe_mapped_module(const struct mapping *mapping, struct sym_mapped_module *module)
{
    const struct module_info *info = module_info(mapping->module);
    *module = (struct sym_mapped_module){
        .size = sizeof *module,
        .path = mapping->path,
        .bias = mapping->bias,
        .start = info->start + mapping->bias,
        .end = info->end + mapping->bias,
        .object = module_id(mapping->module),
    };
}

/* Two threads may both ask, and get one answer. */
uint64_t runtimes_probe(sym_context *context, uint32_t object)
{
    pthread_mutex_lock(&context->lock);
    uint64_t answer = sym_map_get(&context->probed, object);
    pthread_mutex_unlock(&context->lock);
    if (answer)
        return answer >> 1;
    uint64_t shortages = context->shortages;
    size_t stalls = guard_stalls(module_store_guard(context->modules));
    for (size_t i = 0; i < context->plugin_count; i++) {
        const struct plugin *plugin = &context->plugins[i];
        if (plugin->hooks.probe && plugin->hooks.probe(plugin->state, object))
            answer |= UINT64_C(1) << i;
    }
    pthread_mutex_lock(&context->lock);
    if (shortages == context->shortages &&
        stalls == guard_stalls(module_store_guard(context->modules)))
        sym_map_put(&context->probed, object, answer << 1 | 1);
    pthread_mutex_unlock(&context->lock);
    return answer;
}

static bool runs_from(const struct runtime *runtime, const struct mapping *mapping)
{
    return mapping->has_bias && mapping->bias == runtime->module.bias &&
           module_id(mapping->module) == runtime->module.object;
}

static void detach(struct runtime *runtime)
{
    if (runtime->attached && runtime->plugin->hooks.detach)
        runtime->plugin->hooks.detach(runtime->state);
    free((char *)runtime->module.path);
}

static void drop_unmapped(sym_process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->runtimes.count; i++) {
        struct runtime *runtime = &process->runtimes.items[i];
        bool is_mapped = false;
        FOR_EACH_MAPPED_MODULE (mapping, &process->space.mappings)
            is_mapped |= runs_from(runtime, mapping);
        if (is_mapped)
            process->runtimes.items[kept++] = *runtime;
        else
            detach(runtime);
    }
    process->runtimes.count = kept;
}

static int add(sym_process *process, const struct plugin *plugin,
               const struct sym_mapped_module *module)
{
    struct runtime runtime = {.plugin = plugin, .module = *module, .error = SYM_EAGAIN};
    if (!sym_vector_reserve(&process->runtimes, 1) || !(runtime.module.path = strdup(module->path)))
        return SYM_ENOMEM;
    process->runtimes.items[process->runtimes.count++] = runtime;
    return 0;
}

static int add_if_new(sym_process *process, const struct plugin *plugin,
                      const struct mapping *mapping)
{
    for (size_t i = 0; i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        bool is_copy = plugin->hooks.claim && module_id(mapping->module) == runtime->module.object;
        if (runtime->plugin == plugin && (is_copy || runs_from(runtime, mapping)))
            return 0;
    }
    struct sym_mapped_module module;
    describe_mapped_module(mapping, &module);
    return process->runtimes.count < MAX_RUNTIMES ? add(process, plugin, &module) : 0;
}

static int discover(sym_process *process)
{
    const struct space *space = &process->space;
    drop_unmapped(process);
    FOR_EACH_MAPPED_MODULE (mapping, &space->mappings) {
        uint64_t wanted =
            mapping->has_bias ? runtimes_probe(process->context, module_id(mapping->module)) : 0;
        for (; wanted; wanted &= wanted - 1)
            if (add_if_new(process, &process->context->plugins[__builtin_ctzll(wanted)], mapping))
                return SYM_ENOMEM;
    }
    process->modules_seen = space->modules_added;
    process->generation_seen = space->mappings.generation;
    return 0;
}

static void take_claim(sym_process *process, struct runtime *runtime)
{
    if (!runtime->attached || !runtime->plugin->hooks.claim)
        return;
    runtime->plugin->hooks.claim(runtime->state, &runtime->claim_start, &runtime->claim_end);
    process->claims_made++;
}

bool runtimes_claim(const sym_process *process, const struct mapping *mapping, uint64_t address)
{
    address -= mapping->bias;
    for (size_t i = 0; mapping->has_bias && i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (address >= runtime->claim_start && address < runtime->claim_end &&
            module_id(mapping->module) == runtime->module.object)
            return true;
    }
    return false;
}

static void attach(sym_process *process, struct runtime *runtime)
{
    const struct plugin *plugin = runtime->plugin;
    runtime->asked_ns = sym_now_ns();
    runtime->error = SYM_EFAULT;
    if (!plugin->hooks.attach || !memory_is_there(&process->space.memory))
        return;
    runtime->error =
        plugin->hooks.attach(plugin->state, process, &runtime->module, &runtime->state);
    runtime->attached = !runtime->error;
    take_claim(process, runtime);
    if (runtime->error && !memory_is_there(&process->space.memory))
        runtime->error = SYM_EFAULT;
}

static int update(sym_process *process, uint64_t time_ns)
{
    const struct space *space = &process->space;
    if ((process->modules_seen != space->modules_added ||
         process->generation_seen != space->mappings.generation) &&
        discover(process))
        return SYM_ENOMEM;
    for (size_t i = 0; i < process->runtimes.count; i++) {
        struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached)
            continue;
        /* Another failure may pass too: a library's data is mapped after its code. */
        uint64_t pause = runtime->error == SYM_EAGAIN ? 0 : 10 * SYM_MILLISECOND_NS;
        if (!runtime->asked_ns ||
            (space_is_live(space) && (!time_ns || time_ns > runtime->asked_ns + pause)))
            attach(process, runtime);
        if (runtime->error == SYM_ENOMEM) {
            runtime->asked_ns = 0;
            return SYM_ENOMEM;
        }
    }
    return 0;
}

int runtimes_follow_fork(sym_process *process)
{
    if (!space_has_forked(&process->space))
        return 0;
    runtimes_detach(process);
    process->modules_seen = UINT64_MAX;
    return space_follow_fork(&process->space);
}

int runtimes_update(sym_process *process, uint64_t time_ns)
{
    process->shortages_seen = process->context->shortages;
    process->stalls_seen = guard_stalls(process->space.memory.guard);
    int error = runtimes_follow_fork(process);
    if (!error && process->space.has_stalled_files)
        error = space_retry_stalled(&process->space);
    return runtimes_conclude(process, error ?: update(process, time_ns));
}

int runtimes_conclude(sym_process *process, int result)
{
    memory_release_pages(&process->space.memory);
    if (space_take_error(&process->space))
        result = SYM_ENOMEM;
    bool has_stalled = process->stalls_seen != guard_stalls(process->space.memory.guard);
    if (process->shortages_seen == process->context->shortages && !has_stalled)
        return result;
    runtimes_detach(process);
    process->modules_seen = UINT64_MAX;
    return has_stalled ? SYM_ESTALLED : SYM_ENOMEM;
}

int runtimes_fork(sym_process *child, const sym_process *parent)
{
    for (size_t i = 0; i < parent->runtimes.count; i++) {
        const struct runtime *original = &parent->runtimes.items[i];
        if (add(child, original->plugin, &original->module))
            return SYM_ENOMEM;
        struct runtime *copy = &child->runtimes.items[i];
        if (original->attached && original->plugin->hooks.fork) {
            copy->error = original->plugin->hooks.fork(original->state, child, &copy->state);
            copy->attached = !copy->error;
            take_claim(child, copy);
        }
    }
    return 0;
}

void runtimes_trim(sym_process *process)
{
    sym_map_free(&process->space.jit_names.known);
    for (size_t i = 0; i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached && runtime->plugin->hooks.trim)
            runtime->plugin->hooks.trim(runtime->state);
    }
}

void runtimes_detach(sym_process *process)
{
    for (size_t i = 0; i < process->runtimes.count; i++)
        detach(&process->runtimes.items[i]);
    sym_vector_free(&process->runtimes);
}
