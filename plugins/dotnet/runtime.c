/* Attaching: the version, the layout, and the check that the layout fits. */
#include "runtime.h"

#include "assemblies.h"
#include "code.h"
#include "methods.h"
#include "ranges.h"

#include <elf.h>

#define MAX_DATA_SIZE (16U << 20)
#define MAX_DESCRIPTOR_SIZE (1U << 20)
#define MAX_ARENA_BYTES (32U << 20)
#define MAX_HELD_BYTES (256U << 20)
#define MAX_RETURNS (1U << 18)
#define CORE_LIBRARY "System.Private.CoreLib"

#define USE_PERF_MAP ": start the process with DOTNET_PerfMapEnabled=1 to have its methods named."
static const char unknown_version[] = "Only .NET 6 to 10 can be read from memory" USE_PERF_MAP;
static const char unknown_machine[] = "Only on x86-64 can .NET be read from memory" USE_PERF_MAP;
static const char unknown_layout[] =
    "This build of .NET is not laid out as its version's releases are" USE_PERF_MAP;

struct contract_descriptor {
    char magic[8];
    uint32_t flags, json_size;
    uint64_t json;
    uint32_t pointer_count, padding;
    uint64_t pointers;
};

static uint64_t find_export(const struct sym_host *host, const struct sym_mapped_module *module,
                            const char *name)
{
    struct sym_symbol symbol;
    return host->find_export(host->context, module->object, name, &symbol)
               ? 0
               : module->bias + symbol.address;
}

static int read_version(const struct sym_host *host, uint32_t object, struct version *version)
{
    struct sym_symbol section;
    if (host->find_section(host->context, object, ".data", &section) || !section.length ||
        section.length > MAX_DATA_SIZE)
        return SYM_ENOENT;
    void *data = malloc(section.length);
    if (!data)
        return SYM_ENOMEM;
    bool found = !host->read_module(host->context, object, section.address, data, section.length) &&
                 version_find(sym_cursor_of(data, section.length), version);
    free(data);
    return found ? 0 : SYM_ENOENT;
}

int runtime_create(const struct sym_host *host, sym_process *process,
                   const struct sym_mapped_module *module, struct runtime **created)
{
    struct version version = {0};
    int error = read_version(host, module->object, &version);
    struct runtime *runtime = error == SYM_ENOMEM ? NULL : calloc(1, sizeof *runtime);
    if (!runtime || !(runtime->path = strdup(module->path))) {
        free(runtime);
        return SYM_ENOMEM;
    }
    struct sym_process_info info = {.size = sizeof info};
    host->process_info(process, &info);
    runtime->target = (struct target){host, process, info.flags & SYM_PROCESS_OFFLINE, 0};
    runtime->object = module->object;
    runtime->bias = module->bias;
    runtime->dac_table = find_export(host, module, DAC_TABLE_SYMBOL);
    runtime->descriptor = find_export(host, module, DESCRIPTOR_SYMBOL);
    if (!error)
        snprintf(runtime->version, sizeof runtime->version, "%u.%u.%u", version.major,
                 version.minor, version.patch);

    if (info.arch != SYM_ARCH_X86_64)
        runtime->remedy = unknown_machine;
    else if (error || !layout_init(&runtime->layout, &version))
        runtime->remedy = unknown_version;
    runtime->version_known = !runtime->remedy;
    runtime->state = runtime->remedy ? SYM_RUNTIME_UNSUPPORTED : SYM_RUNTIME_STARTING;
    *created = runtime;
    return 0;
}

void runtime_forget(struct runtime *runtime)
{
    ranges_forget(runtime);
    assemblies_forget(runtime);
    sym_map_free(&runtime->compilations);
    sym_map_free(&runtime->surveyed);
    runtime->witness_count = 0;
    sym_map_free(&runtime->sites);
    sym_map_free(&runtime->returns);
    sym_map_free(&runtime->async_types);
    sym_arena_free(&runtime->arena);
    runtime->target.held_bytes = 0;
}

void runtime_bound(struct runtime *runtime)
{
    if (runtime->arena.bytes > MAX_ARENA_BYTES || runtime->target.held_bytes > MAX_HELD_BYTES ||
        runtime->returns.count > MAX_RETURNS)
        runtime_forget(runtime);
}

void runtime_destroy(struct runtime *runtime)
{
    runtime_forget(runtime);
    free(runtime->path);
    free(runtime);
}

/* A pointer in the runtime's own data. The runtime's createdump may leave its page out of a core,
 * and the file then has it only as a relocation. */
static bool read_own_pointer(const struct runtime *runtime, uint64_t address, uint64_t *pointer)
{
    const struct sym_host *host = runtime->target.host;
    struct sym_symbol section;
    struct sym_reader reader = runtime_reader(runtime);
    if ((*pointer = sym_read_pointer(&reader, address)))
        return true;
    if (!runtime->target.offline ||
        host->find_section(host->context, runtime->object, ".rela.dyn", &section))
        return false;
    Elf64_Rela batch[256];
    for (uint64_t at = 0; at < SYM_MIN(section.length, MAX_DATA_SIZE); at += sizeof batch) {
        size_t length = SYM_MIN(section.length - at, sizeof batch);
        if (host->read_module(host->context, runtime->object, section.address + at, batch, length))
            break;
        for (size_t i = 0; i < length / sizeof *batch; i++) {
            if (batch[i].r_offset == address - runtime->bias &&
                batch[i].r_info == R_X86_64_RELATIVE) {
                *pointer = runtime->bias + (uint64_t)batch[i].r_addend;
                return true;
            }
        }
    }
    return false;
}

static int read_descriptor(struct runtime *runtime, uint64_t *pointers)
{
    struct contract_descriptor descriptor;
    struct sym_reader reader = runtime_reader(runtime);
    if (!sym_read_constant(&reader, runtime->descriptor, &descriptor, sizeof descriptor) ||
        memcmp(descriptor.magic, "DNCCDAC", sizeof descriptor.magic) ||
        !read_own_pointer(runtime, runtime->descriptor + offsetof(struct contract_descriptor, json),
                          &descriptor.json) ||
        !read_own_pointer(runtime,
                          runtime->descriptor + offsetof(struct contract_descriptor, pointers),
                          pointers))
        return SYM_EAGAIN; /* until the library has been relocated */
    if (!descriptor.json_size || descriptor.json_size > MAX_DESCRIPTOR_SIZE)
        return SYM_EUNSUPPORTED;
    char *json = malloc(descriptor.json_size);
    int error = SYM_EAGAIN;
    if (json && sym_read_constant(&reader, descriptor.json, json, descriptor.json_size))
        error = layout_describe(&runtime->layout, json, strnlen(json, descriptor.json_size))
                    ? 0
                    : SYM_EUNSUPPORTED;
    free(json);
    return error;
}

uint64_t runtime_find_variable(const struct runtime *runtime, uint32_t dac_slot)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t slot = runtime->dac_table + dac_slot * (uint64_t)runtime->layout.dac.slot_size,
             address;
    if (runtime->layout.dac.slot_size == sizeof address)
        return read_own_pointer(runtime, slot, &address) ? address : 0;
    uint32_t offset = sym_read_u32(&reader, slot);
    return offset ? runtime->bias + offset : 0;
}

static int find_globals(struct runtime *runtime)
{
    uint64_t pointers = 0, found[GLOBAL_COUNT];
    int error = runtime->descriptor ? read_descriptor(runtime, &pointers) : 0;
    if (error || !layout_is_complete(&runtime->layout))
        return error ? error : SYM_EUNSUPPORTED;
    for (size_t i = 0; i < GLOBAL_COUNT; i++) {
        uint32_t slot = runtime->layout.globals[i].slot;
        if (runtime->layout.globals[i].described
                ? !read_own_pointer(runtime, pointers + slot * UINT64_C(8), &found[i])
                : !(found[i] = runtime_find_variable(runtime, slot)))
            return SYM_EAGAIN;
    }
    memcpy(runtime->globals, found, sizeof found);
    return 0;
}

struct first_assemblies {
    uint64_t core_library;
    size_t count;
};

static int count_assembly(void *user, uint64_t module)
{
    struct first_assemblies *first = user;
    if (module && !first->count++)
        first->core_library = module;
    return first->count > 1;
}

/* Follows the core library from the list of assemblies to its metadata, and from its image through
 * the code ranges to a named method. A field that has moved breaks one of those chains. */
static bool core_library_fits(struct runtime *runtime, uint64_t module)
{
    struct assembly *assembly;
    if (assembly_find(runtime, module, false, &assembly) || assembly->reason ||
        strcmp(assembly->name, CORE_LIBRARY))
        return false;
    runtime->core_library = assembly->pager.address;
    uint64_t method;
    int error = code_sample_method(runtime, module, assembly->pager.address, &method);
    if (error == SYM_ENOENT) /* DOTNET_ReadyToRun=0 */
        return true;
    struct method_names names;
    return !error && !method_read_names(runtime, method, false, &names) && !names.reason;
}

static int check(struct runtime *runtime)
{
    int error = runtime->globals[0] ? 0 : find_globals(runtime);
    if (error)
        return error;
    struct first_assemblies first = {0};
    assemblies_visit(runtime, count_assembly, &first);
    if (first.count && core_library_fits(runtime, first.core_library))
        return 0;
    runtime_forget(runtime);
    /* The core library is listed before it has finished loading. */
    return first.count > 1 ? SYM_EUNSUPPORTED : SYM_EAGAIN;
}

bool runtime_is_ready(struct runtime *runtime, uint64_t time_ns, bool running)
{
    if (runtime->state == SYM_RUNTIME_READY || !runtime->version_known)
        return runtime->state == SYM_RUNTIME_READY;
    if (!runtime->checked_ns ||
        (!runtime->target.offline && (!time_ns || time_ns > runtime->checked_ns))) {
        runtime->checked_ns = sym_now_ns();
        int error = check(runtime);
        if (error != SYM_EAGAIN)
            runtime->state = error ? SYM_RUNTIME_UNSUPPORTED : SYM_RUNTIME_READY;
    }
    struct sym_reader reader = runtime_reader(runtime);
    if (running && runtime->state == SYM_RUNTIME_STARTING &&
        !sym_reader_process_gone(&reader, runtime->dac_table))
        runtime->state = SYM_RUNTIME_UNSUPPORTED;
    runtime->remedy = runtime->state == SYM_RUNTIME_UNSUPPORTED ? unknown_layout : NULL;
    return runtime->state == SYM_RUNTIME_READY;
}
