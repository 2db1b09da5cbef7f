/* Finding CPython in a process, and telling which it is. */
#include "runtime.h"

#include "code.h"
#include "names.h"
#include "objects.h"

#define FINAL_RELEASE 0xf0

/* An interpreter that is linked into a program need not export anything. */
static bool find_symbol(const struct sym_host *host, uint32_t object, const char *name,
                        struct sym_symbol *symbol)
{
    struct sym_symbol exported;
    if (!host->find_export(host->context, object, name, symbol))
        return true;
    return host->find_export(host->context, object, "PyEval_EvalFrameEx", &exported) &&
           !host->find_symbol(host->context, object, name, symbol);
}

int runtime_probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol symbol;
    return !host->find_export(host->context, object, "PyEval_EvalFrameEx", &symbol) ||
           !host->find_section(host->context, object, ".PyRuntime", &symbol);
}

/* Before 3.11 no symbol holds the version, but each minor version added to the C API. */
static uint32_t version_by_api(const struct sym_host *host, uint32_t object)
{
    static const struct {
        char function[32];
        uint32_t minor;
    } firsts[] = {
        {"PyFrame_GetLasti", 0}, /* 3.11 or later, which should have had Py_Version */
        {"Py_NewRef", 10},
        {"PyFrame_GetCode", 9},
        {"PyCode_NewWithPosOnlyArgs", 8},
    };
    struct sym_symbol symbol;
    /* A build with Py_TRACE_REFS has a longer object header. */
    if (find_symbol(host, object, "_Py_PrintReferences", &symbol))
        return 0;
    for (size_t i = 0; i < SYM_COUNT(firsts); i++)
        if (find_symbol(host, object, firsts[i].function, &symbol))
            return firsts[i].minor ? 3U << 24 | firsts[i].minor << 16 | FINAL_RELEASE : 0;
    return 0;
}

static void spell_version(struct binary *binary, uint32_t version, bool micro_is_known)
{
    struct sym_text text = sym_text_in(binary->version, sizeof binary->version);
    uint32_t level = version >> 4 & 0xf;
    if (!version)
        return;
    sym_text_printf(&text, "%u.%u", version >> 24, version >> 16 & 0xff);
    if (micro_is_known)
        sym_text_printf(&text, ".%u", version >> 8 & 0xff);
    if (level != 0xf)
        sym_text_printf(&text, "%s%u",
                        level == 0xa   ? "a"
                        : level == 0xb ? "b"
                                       : "rc",
                        version & 0xf);
    if (binary->supported && binary->layout.free_threaded)
        sym_text_add(&text, " free-threaded");
}

static void read_layout(const struct sym_host *host, const struct sym_mapped_module *module,
                        struct binary *binary)
{
    uint32_t object = module->object;
    struct sym_symbol symbol;
    uint8_t published[PUBLISHED_SIZE] = {0};
    if (find_symbol(host, object, "_PyRuntime", &symbol) ||
        !host->find_section(host->context, object, ".PyRuntime", &symbol)) {
        binary->runtime = module->bias + symbol.address;
        if (host->read_module(host->context, object, symbol.address, published, sizeof published))
            memset(published, 0, sizeof published);
    }

    uint32_t version = layout_published_version(published);
    if (!version && find_symbol(host, object, "Py_Version", &symbol) &&
        host->read_module(host->context, object, symbol.address, &version, sizeof version))
        version = 0;
    bool micro_is_known = version != 0;
    if (!version)
        version = version_by_api(host, object);

    binary->supported =
        binary->runtime && layout_find(version, published, &binary->layout) &&
        (binary->layout.minor >= 13 || !find_symbol(host, object, "_Py_PrintReferences", &symbol));
    spell_version(binary, version, micro_is_known);
}

static uint64_t address_of(const struct sym_host *host, const struct sym_mapped_module *module,
                           const char *name)
{
    struct sym_symbol symbol;
    return find_symbol(host, module->object, name, &symbol) ? module->bias + symbol.address : 0;
}

static void read_binary(const struct sym_host *host, const struct sym_mapped_module *module,
                        struct binary *binary)
{
    struct sym_symbol eval;
    binary->object = module->object;
    binary->start = module->start;
    binary->end = module->end;
    if (find_symbol(host, module->object, "_PyEval_EvalFrameDefault", &eval)) {
        binary->eval_start = module->bias + eval.address;
        binary->eval_end = binary->eval_start + eval.length;
    }
    read_layout(host, module, binary);
    if (!binary->supported)
        return;
    binary->code_type = address_of(host, module, "PyCode_Type");
    binary->string_type = address_of(host, module, "PyUnicode_Type");
    binary->bytes_type = address_of(host, module, "PyBytes_Type");
    binary->state_span = layout_state_span(&binary->layout);
    binary->frame_span = layout_frame_span(&binary->layout);
    binary->code_span = layout_code_span(&binary->layout);
    binary->string_span = layout_string_span(&binary->layout);
    binary->code_identity = layout_code_identity(&binary->layout);
}

/* Small objects are cut from arenas, which come from mmap(). A free-threaded build has mimalloc
 * instead, which maps far more than it uses. */
int runtime_allocators(void *plugin, uint32_t object,
                       int (*visit)(void *user, const struct sym_entry *), void *user)
{
    struct binary binary = {0};
    read_layout(plugin, &(struct sym_mapped_module){.object = object}, &binary);
    return binary.supported && binary.layout.free_threaded
               ? SYM_EUNSUPPORTED
               : visit(user,
                       &(struct sym_entry){sizeof(struct sym_entry), .kind = SYM_ENTRY_ARENAS});
}

static struct runtime *runtime_create(const struct sym_host *host, sym_process *process)
{
    struct runtime *runtime = calloc(1, sizeof *runtime);
    if (runtime) {
        runtime->host = host;
        runtime->process = process;
    }
    return runtime;
}

/* Reads no memory, so it serves a process that has yet to start Python, or has already gone. */
int runtime_attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                   void **attached)
{
    struct runtime *runtime = runtime_create(plugin, process);
    if (!runtime)
        return SYM_ENOMEM;
    struct sym_process_info info = {.size = sizeof info};
    runtime->host->process_info(process, &info);
    runtime->binary.arch = info.arch;
    read_binary(runtime->host, module, &runtime->binary);
    *attached = runtime;
    return 0;
}

/* The caches stay behind: a capture plan sends a child's names afresh. */
int runtime_fork(void *parent, sym_process *process, void **child)
{
    const struct runtime *original = parent;
    struct runtime *runtime = runtime_create(original->host, process);
    if (!runtime)
        return SYM_ENOMEM;
    runtime->binary = original->binary;
    *child = runtime;
    return 0;
}

void runtime_trim(void *attached)
{
    struct runtime *runtime = attached;
    code_cache_clear(&runtime->codes);
    name_cache_clear(&runtime->names);
    runtime->jit_object = runtime->trampoline_object = 0;
    sym_map_free(&runtime->trampolines);
    sym_map_free(&runtime->trampoline_arenas);
    sym_map_free(&runtime->states);
    sym_map_free(&runtime->roles);
    sym_map_free(&runtime->greenlets);
    sym_map_free_with(&runtime->task_registers, free);
    sym_vector_free(&runtime->frames);
    sym_vector_free(&runtime->native_roles);
}

size_t runtime_bytes(void *attached)
{
    const struct runtime *runtime = attached;
    const struct name_cache *names = &runtime->names;
    return runtime->codes.arena.bytes + sym_map_bytes(&runtime->codes.by_digest) +
           names->arena.bytes + sym_map_bytes(&names->by_thread_id) +
           sym_map_bytes(&names->entries) + sym_map_bytes(&names->sampled) +
           names->sampled.count * NAME_MAX_BYTES + sym_map_bytes(&runtime->states) +
           sym_map_bytes(&runtime->roles) + sym_map_bytes(&runtime->trampolines) +
           sym_vector_bytes(&runtime->frames);
}

void runtime_detach(void *attached)
{
    runtime_trim(attached);
    free(attached);
}

void runtime_status(void *attached, struct sym_runtime *status)
{
    struct runtime *runtime = attached;
    struct binary *binary = &runtime->binary;
    status->version = binary->version[0] ? binary->version : NULL;
    if (!binary->supported) {
        status->state = SYM_RUNTIME_UNSUPPORTED;
        status->remedy = "Python frames need a release of CPython 3.8 to 3.15 (free-threaded: 3.13 "
                         "or 3.14); this process gives native frames only.";
        return;
    }
    uint64_t interpreter = 0;
    bool readable = read_stable(runtime, binary->runtime + binary->layout.runtime_interpreters,
                                &interpreter, sizeof interpreter);
    status->state = readable && !interpreter ? SYM_RUNTIME_STARTING : SYM_RUNTIME_READY;

    uint64_t version;
    if (interpreter && binary->layout.interp_sysdict) {
        uint64_t sys = pointer_at(runtime, interpreter + binary->layout.interp_sysdict);
        if (long_value(runtime, dict_get(runtime, sys, "hexversion"), &version) &&
            version >> 16 == (3U << 8 | (uint32_t)binary->layout.minor))
            spell_version(binary, (uint32_t)version, true);
    }
}
