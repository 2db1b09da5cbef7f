/* The table that plugins call. */
#include "arch/analysis.h"
#include "host/extents.h"
#include "host/plugins.h"
#include "host/runtimes.h"
#include "host/walk.h"

#include <libsym/kit/clock.h>
#include <stdio.h>
#include <sys/stat.h>

static void host_log(sym_context *context, int level, const char *message)
{
    log_message(&context->logger, level, "%s", message);
}

static const char *host_setting(sym_context *context, const char *key)
{
    size_t length = strlen(key);
    for (size_t i = context->settings.count; i--;) {
        const char *setting = context->settings.items[i];
        if (!strncmp(setting, key, length) && setting[length] == '=')
            return setting + length + 1;
    }
    return NULL;
}

static int host_intern(sym_context *context, const struct sym_function *function, uint32_t *object)
{
    struct sym_function copy;
    int error = sized_copy_in(&copy, sizeof copy, function);
    return error ? error : functions_intern(&context->functions, &copy, object);
}

static int note_shortage(sym_context *context, int result)
{
    if (result == SYM_ENOMEM)
        context->shortages++;
    return result;
}

static int host_find_export(sym_context *context, uint32_t object, const char *name,
                            struct sym_symbol *symbol)
{
    struct module *module = module_by_id(&context->objects, object);
    return module ? note_shortage(context, module_find_export(module, name, symbol)) : SYM_EINVAL;
}

static int host_find_symbol(sym_context *context, uint32_t object, const char *name,
                            struct sym_symbol *symbol)
{
    struct module *module = module_by_id(&context->objects, object);
    return module ? note_shortage(context, module_find_symbol(module, name, symbol)) : SYM_EINVAL;
}

static int host_symbol_at(sym_context *context, uint32_t object, uint64_t address,
                          struct sym_symbol *symbol)
{
    struct module *module = module_by_id(&context->objects, object);
    return module ? note_shortage(context, module_symbol_at(module, address, symbol)) : SYM_EINVAL;
}

static int host_function_at(sym_context *context, uint32_t object, uint64_t address,
                            struct sym_symbol *function)
{
    struct module *module = module_by_id(&context->objects, object);
    if (!module)
        return SYM_EINVAL;
    int error = note_shortage(context, module_symbol_at(module, address, function));
    return error == SYM_ENOENT ? note_shortage(context, extent_at(module, address, function))
                               : error;
}

static int host_find_section(sym_context *context, uint32_t object, const char *name,
                             struct sym_symbol *section)
{
    struct module *module = module_by_id(&context->objects, object);
    return module ? module_find_section(module, name, section) : SYM_EINVAL;
}

static int host_read_module(sym_context *context, uint32_t object, uint64_t address, void *buffer,
                            size_t length)
{
    struct module *module = module_by_id(&context->objects, object);
    if (!module)
        return SYM_EINVAL;
    return module_read(module, address, buffer, length) == length ? 0 : SYM_EFAULT;
}

int context_open_module(sym_context *context, const struct sym_object_options *theirs,
                        uint32_t *object)
{
    struct sym_object_options options;
    *object = 0;
    int error = sized_copy_in(&options, sizeof options, theirs);
    if (error || (!options.path && !options.build_id))
        return error ? error : SYM_EINVAL;
    struct module_source source = {
        .path = options.path ? options.path : "", .fd = -1, .build_id = options.build_id};
    if (options.root && (error = root_open(options.root, &source.root)))
        return error;
    struct module *module;
    error = module_open(context->modules, &source, &module);
    root_unref(source.root);
    if (!module)
        return error;
    uint32_t id = module_id(module);
    pthread_mutex_lock(&context->lock);
    bool known = sym_map_get(&context->pinned, id);
    bool kept = !known && sym_map_put_pointer(&context->pinned, id, module);
    pthread_mutex_unlock(&context->lock);
    if (!kept)
        module_unref(module);
    if (!known && !kept)
        return SYM_ENOMEM;
    *object = id;
    return error;
}

static int host_read(sym_process *process, uint64_t address, void *buffer, size_t length, int mode)
{
    return memory_read(&process->space.memory, address, buffer, length, mode);
}

static void host_forget_reads(sym_process *process)
{
    memory_forget(&process->space.memory);
}

static void host_process_info(sym_process *process, struct sym_process_info *info)
{
    const struct space *space = &process->space;
    struct sym_process_info ours = {sizeof ours,  space->pid, space->arch,
                                    space->flags, 0,          space->started_ns};
    sized_copy_out(info, &ours, sizeof ours);
}

static int32_t host_inner_tid(sym_process *process, int32_t tid)
{
    return space_inner_tid(&process->space, tid);
}

/* Never refreshes the mappings, which would free the strings of earlier answers. */
static const struct mapping *find_mapping(const sym_process *process, uint64_t address)
{
    const struct sym_sample *sample = process->space.memory.sample;
    return mappings_find(&process->space.mappings, address, sample ? sample->time_ns : 0);
}

static int host_mapping_at(sym_process *process, uint64_t address, struct sym_mapping *theirs)
{
    const struct mapping *mapping = find_mapping(process, address);
    if (!mapping)
        return SYM_ENOENT;
    struct sym_mapping ours = {
        .start = mapping->start,
        .end = mapping->end,
        .offset = mapping->offset,
        .time_ns = mapping->from_ns,
        .device = mapping->device,
        .inode = mapping->inode,
        .path = mapping->path,
        .build_id = mapping->module ? module_info(mapping->module)->build_id : NULL,
        .flags = mapping->flags,
    };
    return sized_copy_out(theirs, &ours, sizeof ours);
}

static int host_mapping_from(sym_process *process, uint64_t address, struct sym_mapping *theirs)
{
    const struct mapping *mapping = mappings_next_above(&process->space.mappings, address);
    return mapping ? host_mapping_at(process, mapping->start, theirs) : SYM_ENOENT;
}

static int host_module_at(sym_process *process, uint64_t address, struct sym_mapped_module *theirs)
{
    const struct mapping *mapping = find_mapping(process, address);
    struct sym_mapped_module ours;
    if (mapping && mapping->has_bias) {
        describe_mapped_module(mapping, &ours);
        return sized_copy_out(theirs, &ours, sizeof ours);
    }
    /* Only executable mappings know their module, so data is found by the modules' extents. */
    FOR_EACH_MAPPED_MODULE (code, &process->space.mappings) {
        if (!code->has_bias)
            continue;
        describe_mapped_module(code, &ours);
        if (ours.start <= address && address < ours.end)
            return sized_copy_out(theirs, &ours, sizeof ours);
    }
    return SYM_ENOENT;
}

static int host_open_file(sym_process *process, const char *path)
{
    return module_store_note(process->space.store,
                             guard_open(process->space.memory.guard, process->space.root, path));
}

static int host_load_file(sym_process *process, const char *path, size_t most, char **bytes,
                          size_t *length, uint64_t *changed_ns)
{
    struct guard *guard = process->space.memory.guard;
    struct stat status;
    *bytes = NULL;
    int fd = host_open_file(process, path);
    if (fd < 0)
        return fd;
    uint64_t device = guard_device(guard, fd);
    int error = file_status(fd, &status)          ? SYM_ENOENT
                : (uint64_t)status.st_size > most ? SYM_ELIMIT
                                                  : 0;
    *length = error ? 0 : (size_t)status.st_size;
    char *copy = error ? NULL : calloc(*length + 1, 1);
    error = error ?: copy ? guard_read(guard, device, fd, 0, copy, *length) : SYM_ENOMEM;
    guard_close(guard, device, fd);
    if (error) {
        free(copy);
        return error;
    }
    *bytes = copy;
    *changed_ns = sym_nanoseconds(status.st_ctim);
    return 0;
}

int process_open_mapped(sym_process *process, uint64_t address)
{
    const struct mapping *mapping = find_mapping(process, address);
    int fd = mapping ? space_open_mapped(&process->space, mapping) : SYM_ENOENT;
    return module_store_note(process->space.store, fd);
}

static const struct sym_sample *host_sample(sym_walk *walk)
{
    return walk->sample;
}

static sym_process *host_process(sym_walk *walk)
{
    return walk->process;
}

static void host_set_thread(sym_walk *walk, const char *name, uint32_t flags)
{
    walk->stack->thread_flags |= flags;
    if (name)
        snprintf(walk->stack->thread_name, sizeof walk->stack->thread_name, "%s", name);
}

static void host_set_task(sym_walk *walk, const char *virtual_thread, const char *awaited_by)
{
    sym_stack *stack = walk->stack;
    if (virtual_thread)
        snprintf(stack->virtual_thread, sizeof stack->virtual_thread, "%s", virtual_thread);
    if (awaited_by)
        snprintf(stack->awaited_by, sizeof stack->awaited_by, "%s", awaited_by);
}

static uint32_t host_apply_rule(sym_walk *walk, const struct sym_code_rule *rule,
                                const struct sym_step_frame *frame, struct sym_step_frame *caller)
{
    return walk->apply_rule ? walk->apply_rule(walk, rule, frame, caller)
                            : SYM_REASON_MISSING_REGISTER;
}

static void host_fold_callers(sym_walk *walk, int (*is_own)(void *, uint32_t), void *runtime)
{
    walk_finish_fold(walk);
    walk->fold.is_own = is_own;
    walk->fold.runtime = runtime;
    walk->fold.first = walk->stack->locations.count;
}

static struct sym_native_frame *host_native_frames(sym_walk *walk, size_t *count)
{
    *count = walk->stack->native.count;
    return walk->stack->native.items;
}

static const struct sym_location *host_emitted(sym_walk *walk, size_t *count)
{
    *count = walk->stack->locations.count;
    return walk->stack->locations.items;
}

static void host_end_native(sym_walk *walk, size_t count)
{
    if (walk->interpreting && count <= walk->stack->native.count)
        walk->native_end = count;
}

static void host_recover_registers(sym_walk *walk, struct sym_registers *registers)
{
    if (walk->recover_registers)
        walk->recover_registers(walk, registers);
}

static int host_native_registers(sym_walk *walk, size_t index, struct sym_registers *registers)
{
    if (!walk->native_registers || index >= walk->stack->native.count)
        return SYM_EINVAL;
    walk->native_registers(walk, index, registers);
    return walk->error;
}

static int host_analyze_code(const struct sym_code *theirs, uint64_t pc, struct sym_code_rule *rule)
{
    struct sym_code code;
    int error = sized_copy_in(&code, sizeof code, theirs);
    return error ? error : analyze_code(&code, pc, rule);
}

static int host_follows_call(sym_process *process, uint64_t address)
{
    return space_follows_call(&process->space, address);
}

void services_init(sym_context *context)
{
    context->host = (struct sym_host){
        .size = sizeof context->host,
        .context = context,
        .log = host_log,
        .setting = host_setting,
        .intern = host_intern,
        .find_export = host_find_export,
        .find_symbol = host_find_symbol,
        .symbol_at = host_symbol_at,
        .find_section = host_find_section,
        .read_module = host_read_module,
        .open_module = context_open_module,
        .read = host_read,
        .forget_reads = host_forget_reads,
        .process_info = host_process_info,
        .inner_tid = host_inner_tid,
        .mapping_at = host_mapping_at,
        .module_at = host_module_at,
        .open_file = host_open_file,
        .open_mapped = process_open_mapped,
        .sample = host_sample,
        .process = host_process,
        .emit = walk_emit,
        .set_thread = host_set_thread,
        .native_frames = host_native_frames,
        .end_native = host_end_native,
        .recover_registers = host_recover_registers,
        .emit_from_perf_map = walk_perf_map_address,
        .analyze_code = host_analyze_code,
        .follows_call = host_follows_call,
        .native_registers = host_native_registers,
        .function_at = host_function_at,
        .emitted = host_emitted,
        .apply_rule = host_apply_rule,
        .fold_callers = host_fold_callers,
        .set_task = host_set_task,
        .mapping_from = host_mapping_from,
        .load_file = host_load_file,
    };
}
