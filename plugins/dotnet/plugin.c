/* .NET: the stacks of CoreCLR, read from its memory.
 *
 * CoreCLR has no interpreter. A managed method is machine code on the thread's own stack, between
 * native frames, and comes from one of two places. ReadyToRun code was compiled ahead of time, and
 * is mapped from its assembly. All else is compiled on first use into code heaps, which are mapped
 * from /memfd:doublemapper so that no page is both writable and executable. A hot method is
 * compiled again, better, and the old code stays. Only dynamic methods and collectible assemblies
 * are ever freed (compilations.c).
 *
 * The runtime must walk its own stacks to collect garbage, so it keeps all that a profiler needs,
 * with no flag set (code.c). A radix tree, or before .NET 8 a list, leads from an address to its
 * range. In a code heap, a nibble map then gives the method's start, and a header before that
 * points to its MethodDesc. In an image, a sorted table gives the function, and a hash table its
 * MethodDesc. A MethodDesc is little more than a row number in its assembly's metadata, where the
 * names are, and a pointer to its type, which has the generic arguments (methods.c). What was
 * inlined is not recorded.
 *
 * The frame pointer is not enough to step with. Small methods don't set it up, nor does any in its
 * prologue, and then the caller would vanish. A method that loops for long is replaced while it
 * runs, by code that builds on the old frame, and would appear twice. Instead every function has
 * the unwind codes of Windows, on Linux too, and they cover both cases (walker.c). Exception
 * handlers are functions of their own, called funclets, with their own codes. Between the methods
 * run stubs, which have no codes, but hardly any frame either.
 *
 * Calls to and from native code are plain calls, so the core's unwinder takes over at the first
 * return address in an ELF module, and hands back at the next one outside. */
#include "allocators.h"
#include "async.h"
#include "compilations.h"
#include "lines.h"
#include "methods.h"
#include "threads.h"
#include "walker.h"

struct listing {
    struct runtime *runtime;
    int (*visit)(void *user, const struct sym_module *);
    void *user;
};

/* The plugin's only state is its host. */
/* A single-file program holds the runtime itself, and exports the same. */
static int probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol symbol;
    return !host->find_export(host->context, object, DAC_TABLE_SYMBOL, &symbol) ||
           !host->find_export(host->context, object, DESCRIPTOR_SYMBOL, &symbol) ||
           !host->find_export(host->context, object, "coreclr_initialize", &symbol);
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **state)
{
    struct runtime *runtime;
    int error = runtime_create(plugin, process, module, &runtime);
    if (error)
        return error;
    threads_prepare(runtime);
    if (runtime_is_ready(runtime, 0, false))
        compilations_survey(runtime);
    *state = runtime;
    return 0;
}

static void detach(void *state)
{
    struct runtime *runtime = state;
    sym_thread_names_clear(&runtime->names);
    runtime_destroy(runtime);
}

static void trim(void *state)
{
    struct runtime *runtime = state;
    sym_thread_names_clear(&runtime->names);
    runtime_forget(runtime);
}

static size_t runtime_bytes(void *state)
{
    const struct runtime *runtime = state;
    return runtime->arena.bytes + runtime->target.held_bytes +
           sym_map_bytes(&runtime->compilations) + sym_map_bytes(&runtime->sites) +
           sym_map_bytes(&runtime->returns) + sym_map_bytes(&runtime->async_types) +
           sym_thread_names_bytes(&runtime->names);
}

static int step(void *state, sym_walk *walk, struct sym_step *step)
{
    struct runtime *runtime = state;
    uint64_t sp = step->frame.sp;
    int result = walker_step(runtime, walk, step);
    if (result <= SYM_STEP_NOT_MINE || runtime->state != SYM_RUNTIME_READY)
        return result;
    int error = sym_thread_names_step(&runtime->names, walk, sp);
    return error ? error : result;
}

static int capture_plan(void *state, struct sym_plan *plan)
{
    struct runtime *runtime = state;
    if (runtime_is_ready(runtime, 0, false))
        return threads_capture_plan(runtime, plan);
    return runtime->state == SYM_RUNTIME_STARTING ? SYM_EAGAIN : SYM_ENOENT;
}

static void report_status(void *state, struct sym_runtime *status)
{
    struct runtime *runtime = state;
    runtime_is_ready(runtime, 0, false);
    status->version = runtime->version[0] ? runtime->version : NULL;
    status->remedy = runtime->remedy;
    status->state = runtime->state;
    if (SYM_HAS_FIELD(status, flags))
        status->flags = SYM_RUNTIME_STACK_SUFFICES;
}

static int list_threads(void *runtime, uint32_t flags,
                        int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    if (!runtime_is_ready(runtime, 0, false))
        return 0;
    int result = threads_visit(runtime, visit, user);
    return result || !(flags & SYM_LIST_TASKS)
               ? result
               : async_list(runtime, flags & SYM_LIST_ALL_TASKS, visit, user);
}

static int list_assembly(void *user, uint64_t address)
{
    const struct listing *listing = user;
    struct assembly *assembly;
    if (!address)
        return 0;
    runtime_bound(listing->runtime);
    int error = assembly_find(listing->runtime, address, true, &assembly);
    if (error || (error = lines_open_pdb(listing->runtime, assembly)))
        return error == SYM_ENOMEM ? error : 0;
    struct sym_module module = {
        .size = sizeof module,
        .path = assembly->path ? assembly->path : assembly->name,
        .name = assembly->name,
        .flags = SYM_MODULE_MANAGED | SYM_MODULE_UNWIND |
                 (assembly->reason ? 0 : SYM_MODULE_SYMBOLS) |
                 (assembly->pdb_bytes ? SYM_MODULE_LINES : 0),
        .reason = assembly->reason ? assembly->reason : assembly->pdb_reason,
    };
    char version[48];
    uint32_t cells[MAX_COLUMNS];
    if (!assembly->reason && metadata_row(&assembly->metadata, TABLE_ASSEMBLY, 1, cells)) {
        const uint32_t *parts = cells + ASSEMBLY_VERSION;
        snprintf(version, sizeof version, "%u.%u.%u.%u", parts[0], parts[1], parts[2], parts[3]);
        module.version = version;
    }
    return listing->visit(listing->user, &module);
}

static int list_modules(void *runtime, int (*visit)(void *user, const struct sym_module *),
                        void *user)
{
    struct listing listing = {runtime, visit, user};
    return runtime_is_ready(runtime, 0, false) ? assemblies_visit(runtime, list_assembly, &listing)
                                               : 0;
}

static int spell(void *plugin, const char *raw, const char *file, int present, uint32_t *object)
{
    (void)present; /* no other runtime writes names of these forms */
    const struct sym_host *host = plugin;
    struct map_name parsed;
    if (!map_name_parse(raw, &parsed))
        return SYM_ENOENT;
    char name_chars[MAX_NAME_SIZE], module_chars[PATH_MAX];
    struct sym_text name = sym_text_in(name_chars, sizeof name_chars);
    struct sym_text module = sym_text_in(module_chars, sizeof module_chars);
    if (parsed.is_stub)
        sym_text_add_bytes(&name, parsed.name.method.chars, parsed.name.method.length);
    else
        spell_method(&name, &parsed.name);
    sym_text_add_bytes(&module, parsed.assembly.chars, parsed.assembly.length);
    bool stub =
        parsed.is_stub || sym_starts_with(parsed.name.type.chars, DYNAMIC_METHOD_TYPE "::IL_STUB_");
    struct sym_function function = {
        .size = sizeof function,
        .name = name_chars,
        .raw = raw,
        .file = file,
        .module = module_chars,
        .language = LANGUAGE,
        .kind = stub ? SYM_KIND_STUB : SYM_KIND_JIT,
        .flags = stub ? SYM_FRAME_INTERNAL : 0,
    };
    return host->intern(host->context, &function, object);
}

static const struct sym_plugin dotnet_plugin = {
    .size = sizeof dotnet_plugin,
    .abi = SYM_PLUGIN_ABI,
    .name = "dotnet",
    .probe = probe,
    .attach = attach,
    .detach = detach,
    .status = report_status,
    .describe = walker_describe,
    .step = step,
    .capture_plan = capture_plan,
    .threads = list_threads,
    .modules = list_modules,
    .spell = spell,
    .trim = trim,
    .allocators = allocators_list,
    .runtime_bytes = runtime_bytes,
};

SYM_PLUGIN_ENTRY(dotnet, dotnet_plugin)
