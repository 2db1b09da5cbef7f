/* CRuby 3.1 to 4.0.
 *
 * How its stacks work
 *
 * Each fiber has an *execution context*, and a thread-local variable points to the one that the
 * thread runs. The context has a stack of its own, whose far end holds an array of *control
 * frames*. A frame points to an instruction sequence (label, file, table of lines), to its place in
 * that, and to an *environment*. The environment's flags give the kind of frame. It also holds the
 * entry of the method, with its class; a block's leads outwards to its method's. Methods that are
 * written in C have control frames too.
 *
 * On the machine's stack, Ruby code shows only as calls of vm_exec(). Each begins with a frame that
 * is flagged FINISH, and runs frames until one of them calls C. So the flagged frames are paired
 * off with those calls, and their counts check each other.
 *
 * YJIT keeps the control frames as the interpreter would, but for the pc of the innermost. Its code
 * is one machine frame inside vm_exec(), which the `step` hook crosses.
 *
 * Ruby publishes no offsets. Versions differ by their rows in layouts.inc, which
 * generate_layouts.py writes.
 */
#include "threads.h"

static int probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol symbol;
    return !host->find_export(host->context, object, "ruby_version", &symbol) &&
           !host->find_export(host->context, object, "rb_thread_current", &symbol);
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **attached)
{
    struct runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return SYM_ENOMEM;
    runtime->host = plugin;
    runtime->process = process;
    binary_read(runtime->host, process, module, &runtime->binary);
    *attached = runtime;
    return 0;
}

/* The functions stay behind: parent and child go on to give the same serial numbers. */
static int fork_runtime(void *attached, sym_process *process, void **child)
{
    const struct runtime *parent = attached;
    struct runtime *runtime = malloc(sizeof *runtime);
    if (!runtime)
        return SYM_ENOMEM;
    *runtime = (struct runtime){.host = parent->host,
                                .process = process,
                                .binary = parent->binary,
                                .layout_fits = parent->layout_fits,
                                .names_address = parent->names_address,
                                .class_ids = parent->class_ids,
                                .uses_zjit = parent->uses_zjit,
                                .jit_low = parent->jit_low,
                                .jit_high = parent->jit_high};
    *child = runtime;
    return 0;
}

static void trim(void *attached)
{
    struct runtime *runtime = attached;
    runtime->jit_object = 0;
    sym_map_free(&runtime->functions);
    sym_arena_free(&runtime->arena);
    sym_map_free(&runtime->natives);
    sym_map_free(&runtime->jit_returns);
    sym_map_free(&runtime->threads);
    sym_vector_free(&runtime->frames);
    sym_vector_free(&runtime->tables.entries);
    sym_vector_free(&runtime->tables.ranks);
}

static size_t runtime_bytes(void *attached)
{
    const struct runtime *runtime = attached;
    return runtime->arena.bytes + sym_map_bytes(&runtime->functions) +
           sym_map_bytes(&runtime->natives) + sym_map_bytes(&runtime->jit_returns) +
           sym_map_bytes(&runtime->threads) + sym_vector_bytes(&runtime->frames) +
           sym_vector_bytes(&runtime->tables.entries) + sym_vector_bytes(&runtime->tables.ranks);
}

static void detach(void *attached)
{
    trim(attached);
    free(attached);
}

static void status(void *attached, struct sym_runtime *status)
{
    const struct runtime *runtime = attached;
    status->version = runtime->binary.version[0] ? runtime->binary.version : NULL;
    status->state = SYM_RUNTIME_READY;
    if (runtime->binary.layout && !runtime->layout_misfits)
        return;
    status->state = SYM_RUNTIME_UNSUPPORTED;
    status->remedy = "Ruby frames need a release of CRuby 3.1 to 4.0 for x86-64, or 3.1 or 3.3 for "
                     "arm64, built with "
                     "--enable-shared and no debugging checks; this process gives native frames "
                     "only.";
}

static uint32_t function_role(void *plugin, const char *name)
{
    (void)plugin;
    if (!strcmp(name, "rb_vm_exec"))
        return SYM_ROLE_INTERPRETS;
    return sym_starts_with(name, "vm_exec_core") ? SYM_ROLE_MAY_INTERPRET : SYM_ROLE_NONE;
}

/* All state belongs to a process, so the plugin's own is just the host. */
static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "ruby",
    .probe = probe,
    .attach = attach,
    .fork = fork_runtime,
    .detach = detach,
    .status = status,
    .step = runtime_step,
    .walk = runtime_walk,
    .capture_plan = runtime_capture_plan,
    .threads = runtime_threads,
    .trim = trim,
    .runtime_bytes = runtime_bytes,
    .function_role = function_role,
};

SYM_PLUGIN_ENTRY(ruby, hooks)
