/* Node.js, which is to say V8. All of its frames are on the machine's stack, linked by frame
 * pointers, and a JavaScript frame holds its function:
 *
 *     Ignition           runs in the builtins, and keeps a bytecode offset in the frame
 *     Sparkplug          compiles each bytecode by itself, and keeps the length of each piece
 *     Maglev, TurboFan   inline calls, and keep a table from the pc to a position in the source
 *
 * The collector moves and frees functions, their bytecode and their machine code, and a sample is
 * unwound some time after it was taken. A dead object stays in memory for a while, and its pointers
 * lead to whatever has taken the place of their targets. So no address is trusted:
 *
 *     A function   is known by its identity, which plan.c notes at the interrupt. It is read from
 *                  the copy that plan_saving.c made when it first saw that identity, or else
 *                  reached from the isolate's list of live scripts.
 *     Code         is known by its address and a fingerprint. It is flagged unless no full
 *                  collection ran between the sample and the reading, or it was seen both before
 *                  the sample and after.
 *
 * step.c walks the frames. functions.c, scripts.c and code.c hold what has been read, heap.c reads
 * it, and layout.c knows where things are, mostly from the constants that V8 exports for debuggers.
 */
#include "code.h"

static int probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol symbol;
    return SYM_HAS_FIELD(host, apply_rule) &&
           !host->find_export(host->context, object, "v8dbg_HeapObjectTag", &symbol) &&
           !host->find_export(host->context, object, "node_module_register", &symbol);
}

static void trim(void *state)
{
    struct runtime *runtime = state;
    codes_free(runtime);
    sym_map_free_with(&runtime->functions, function_destroy);
    sym_map_free_with(&runtime->scripts, script_destroy);
    sym_map_free(&runtime->objects);
    sym_map_free(&runtime->builtin_sites);
    sym_map_free_with(&runtime->builtin_pieces, free);
    sym_map_free(&runtime->not_code);
    sym_map_free_with(&runtime->isolates, free);
    memset(runtime->stubs, 0, sizeof runtime->stubs);
    runtime->cached_bytes = 0;
}

static size_t runtime_bytes(void *state)
{
    const struct runtime *runtime = state;
    return runtime->cached_bytes + sym_vector_bytes(&runtime->codes) +
           sym_map_bytes(&runtime->functions) + sym_map_bytes(&runtime->scripts) +
           sym_map_bytes(&runtime->objects) + sym_map_bytes(&runtime->builtin_sites) +
           sym_map_bytes(&runtime->not_code) + sym_map_bytes(&runtime->isolates) +
           sym_map_bytes(&runtime->builtin_pieces);
}

static void detach(void *runtime)
{
    trim(runtime);
    free(runtime);
}

static struct runtime *create(const struct sym_host *host, sym_process *process, uint32_t object)
{
    struct runtime *runtime = malloc(sizeof *runtime);
    if (runtime)
        *runtime = (struct runtime){.host = host, .process = process, .object = object};
    return runtime;
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **state)
{
    struct runtime *runtime = *state = create(plugin, process, module->object);
    if (!runtime)
        return SYM_ENOMEM;
    struct sym_process_info info = {.size = sizeof info};
    runtime->host->process_info(process, &info);
    layout_load(runtime->host, module->object, info.arch, &runtime->layout);
    return 0;
}

static int copy_for_child(void *state, sym_process *process, void **child)
{
    const struct runtime *parent = state;
    struct runtime *runtime = *child = create(parent->host, process, parent->object);
    if (!runtime)
        return SYM_ENOMEM;
    runtime->layout = parent->layout;
    return 0;
}

static void status(void *state, struct sym_runtime *status)
{
    const struct layout *layout = &((const struct runtime *)state)->layout;
    status->version = layout->version;
    status->remedy = *layout->refusal ? layout->refusal : NULL;
    status->state = *layout->refusal ? SYM_RUNTIME_UNSUPPORTED : SYM_RUNTIME_READY;
}

static void claim(void *state, uint64_t *start, uint64_t *end)
{
    const struct runtime *runtime = state;
    *start = runtime->layout.builtins_start;
    *end = runtime->layout.builtins_end;
}

static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "node",
    .probe = probe,
    .attach = attach,
    .fork = copy_for_child,
    .detach = detach,
    .status = status,
    .step = step_frame,
    .capture_plan = plan_build,
    .trim = trim,
    .runtime_bytes = runtime_bytes,
    .claim = claim,
};

SYM_PLUGIN_ENTRY(node, hooks)
