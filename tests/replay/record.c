/* Makes a tape (tape.h) of one thread, which it stops for a moment.
 * Usage: replay-record PLUGIN.so PID TID > TAPE */
#include "tape.h"

#include <libsym/kit/map.h>
#include <libsym/kit/text.h>

#include <dlfcn.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static const struct sym_plugin *plugin;
static const struct sym_host *real;
static struct sym_host taping;
static struct sym_map written; /* answers are asked for many times */
static bool tapes_hooks;

static void put(enum tape_kind kind, uint32_t object, uint64_t key, const char *name,
                const void *data, size_t length)
{
    struct tape_entry entry = {(uint16_t)kind, name ? (uint16_t)(strlen(name) + 1) : 0, object, key,
                               length};
    uint64_t hash =
        sym_plan_mix(sym_plan_mix(sym_plan_mix(0, (uint64_t)object << 8 | kind), key), length);
    for (size_t i = 0; name && name[i]; i++)
        hash = sym_plan_mix(hash, (uint8_t)name[i]);
    if (kind >= TAPE_MEMORY && sym_map_get(&written, hash))
        return;
    if (!sym_map_put(&written, hash, 1) || !fwrite(&entry, sizeof entry, 1, stdout) ||
        (name && !fwrite(name, entry.name_length, 1, stdout)) ||
        (length && !fwrite(data, length, 1, stdout)))
        exit(EXIT_FAILURE);
}

static int put_symbol(int error, enum tape_kind kind, uint32_t object, uint64_t key,
                      const char *name, const struct sym_symbol *symbol)
{
    if (!error)
        put(kind, object, key, name ? name : symbol->name,
            &(struct tape_extent){symbol->address, symbol->length}, sizeof(struct tape_extent));
    return error;
}

static void put_module(enum tape_kind kind, uint64_t key, struct sym_mapped_module module)
{
    const char *name = module.path ? sym_base_name(module.path) : NULL;
    module.path = NULL;
    put(kind, 0, key, name, &module, sizeof module);
}

static int find_export(sym_context *c, uint32_t object, const char *name, struct sym_symbol *found)
{
    return put_symbol(real->find_export(c, object, name, found), TAPE_EXPORT, object, 0, name,
                      found);
}

static int find_symbol(sym_context *c, uint32_t object, const char *name, struct sym_symbol *found)
{
    return put_symbol(real->find_symbol(c, object, name, found), TAPE_SYMBOL, object, 0, name,
                      found);
}

static int find_section(sym_context *c, uint32_t object, const char *name, struct sym_symbol *found)
{
    return put_symbol(real->find_section(c, object, name, found), TAPE_SECTION, object, 0, name,
                      found);
}

static int symbol_at(sym_context *c, uint32_t object, uint64_t address, struct sym_symbol *found)
{
    return put_symbol(real->symbol_at(c, object, address, found), TAPE_SYMBOL_AT, object, address,
                      NULL, found);
}

static int function_at(sym_context *c, uint32_t object, uint64_t address, struct sym_symbol *found)
{
    return put_symbol(real->function_at(c, object, address, found), TAPE_FUNCTION_AT, object,
                      address, NULL, found);
}

static int native_registers(sym_walk *walk, size_t index, struct sym_registers *registers)
{
    int error = real->native_registers(walk, index, registers);
    if (!error)
        put(TAPE_REGISTERS, 0, index, NULL, registers, sizeof *registers);
    return error;
}

static void recover_registers(sym_walk *walk, struct sym_registers *registers)
{
    real->recover_registers(walk, registers);
    put(TAPE_RECOVERED, 0, registers->value[SYM_X86_RSP], NULL, registers, sizeof *registers);
}

static int read_module(sym_context *c, uint32_t object, uint64_t address, void *to, size_t length)
{
    int error = real->read_module(c, object, address, to, length);
    if (!error)
        put(TAPE_MODULE_BYTES, object, address, NULL, to, length);
    return error;
}

static int read_memory(sym_process *process, uint64_t address, void *to, size_t length, int mode)
{
    int result = real->read(process, address, to, length, mode);
    if (result >= 0)
        put(TAPE_MEMORY, 0, address, NULL, to, length);
    return result;
}

static int module_at(sym_process *process, uint64_t address, struct sym_mapped_module *module)
{
    int error = real->module_at(process, address, module);
    if (!error)
        put_module(TAPE_MODULE_AT, address, *module);
    return error;
}

static int mapping_at(sym_process *process, uint64_t address, struct sym_mapping *mapping)
{
    int error = real->mapping_at(process, address, mapping);
    if (error)
        return error;
    struct sym_mapping copy = *mapping;
    copy.path = copy.build_id = NULL;
    put(TAPE_MAPPING_AT, 0, address, mapping->path ? sym_base_name(mapping->path) : NULL, &copy,
        sizeof copy);
    return 0;
}

static int follows_call(sym_process *process, uint64_t address)
{
    int result = real->follows_call(process, address);
    if (result > 0)
        put(TAPE_FOLLOWS_CALL, 0, address, NULL, NULL, 0);
    return result;
}

/* The host reads the stack by itself, so the same words are read again for the tape. */
static uint32_t apply_rule(sym_walk *walk, const struct sym_code_rule *rule,
                           const struct sym_step_frame *frame, struct sym_step_frame *caller)
{
    uint32_t reason = real->apply_rule(walk, rule, frame, caller);
    const int32_t offsets[] = {rule->return_offset, rule->fp_offset};
    uint64_t word;
    for (size_t i = 0; !reason && i < sizeof offsets / sizeof *offsets; i++)
        if (offsets[i])
            read_memory(real->process(walk), caller->sp + (uint64_t)offsets[i], &word, sizeof word,
                        SYM_READ_CAPTURED);
    return reason;
}

static int analyze_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule)
{
    int error = real->analyze_code(code, pc, rule);
    if (!error)
        put(TAPE_CODE_RULE, 0, pc, NULL, rule, sizeof *rule);
    return error;
}

static int create(const struct sym_host *host, void **state)
{
    real = host;
    taping = *host;
    taping.find_export = find_export;
    taping.find_symbol = find_symbol;
    taping.find_section = find_section;
    taping.symbol_at = symbol_at;
    taping.function_at = function_at;
    taping.native_registers = native_registers;
    taping.recover_registers = recover_registers;
    taping.read_module = read_module;
    taping.read = read_memory;
    taping.module_at = module_at;
    taping.mapping_at = mapping_at;
    taping.follows_call = follows_call;
    taping.analyze_code = analyze_code;
    taping.apply_rule = apply_rule;
    *state = &taping;
    return plugin->create ? plugin->create(&taping, state) : 0;
}

static int attach(void *state, sym_process *process, const struct sym_mapped_module *module,
                  void **runtime)
{
    struct sym_process_info info = {.size = sizeof info};
    real->process_info(process, &info);
    put(TAPE_PROCESS, 0, 0, NULL, &info, offsetof(struct sym_process_info, started_ns));
    put_module(TAPE_ATTACH, 0, *module);
    return plugin->attach(state, process, module, runtime);
}

static int step(void *runtime, sym_walk *walk, struct sym_step *frame)
{
    if (tapes_hooks)
        put(TAPE_STEP, 0, 0, NULL, frame, TAPE_STEP_SIZE);
    return plugin->step(runtime, walk, frame);
}

static int walk_frames(void *runtime, sym_walk *walk)
{
    size_t count;
    const struct sym_native_frame *frames = real->native_frames(walk, &count);
    if (tapes_hooks)
        put(TAPE_WALK, 0, 0, NULL, frames, count * sizeof *frames);
    return plugin->walk(runtime, walk);
}

static int ignore_thread(void *user, const struct sym_thread *thread)
{
    (void)user;
    (void)thread;
    return 0;
}

/* The capture unwinds too, perhaps twice, so only the unwinding after it is taped. */
static int record(sym_process *process, int32_t tid, sym_stack *stack)
{
    struct sym_sample sample = {.size = sizeof sample};
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
        waitpid(tid, NULL, __WALL) != tid)
        return SYM_EPERM;
    int error = sym_capture(process, tid, &sample);
    tapes_hooks = true;
    put(TAPE_SAMPLE, (uint32_t)tid, sample.thread_pointer, NULL, NULL, 0);
    if (!error)
        error = sym_unwind(process, &sample, stack);
    put(TAPE_THREADS, 0, SYM_LIST_TASKS, NULL, NULL, 0);
    if (!error)
        error = sym_process_threads(process, SYM_LIST_TASKS, ignore_thread, NULL);
    ptrace(PTRACE_DETACH, tid, 0, 0);
    return error;
}

int main(int argc, char **argv)
{
    void *library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
    const struct sym_plugin *(*entry)(void) = library ? dlsym(library, "sym_plugin_v1") : NULL;
    if (!entry) {
        fprintf(stderr, "usage: replay-record PLUGIN.so PID TID > TAPE\n");
        return 2;
    }
    plugin = entry();
    struct sym_plugin wrapper = *plugin;
    wrapper.create = create;
    wrapper.attach = attach;
    wrapper.step = plugin->step ? step : NULL;
    wrapper.walk = plugin->walk ? walk_frames : NULL;

    struct sym_context_options bare = {.size = sizeof bare, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct sym_process_options target = {.size = sizeof target,
                                         .pid = (int32_t)strtol(argv[2], NULL, 10)};
    sym_context *context = NULL;
    sym_process *process = NULL;
    sym_stack *stack = NULL;
    int error = sym_context_create(&bare, &context);
    error = error ? error : sym_context_add_plugin(context, &wrapper);
    error = error ? error : sym_process_create(context, &target, &process);
    error = error ? error : sym_stack_create(&stack);
    error = error ? error : record(process, (int32_t)strtol(argv[3], NULL, 10), stack);
    if (error)
        fprintf(stderr, "replay-record: %s\n", sym_strerror(error));
    sym_stack_destroy(stack);
    sym_process_destroy(process);
    sym_context_destroy(context);
    sym_map_free(&written);
    return error || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
