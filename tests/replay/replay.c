#include "replay.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/vector.h>

#define FIRST_FUNCTION 0x40000000U /* apart from the modules' numbers */
#define FRAMES_MAX 65536

struct answer {
    struct tape_entry entry;
    const char *name;
    const uint8_t *data;
};

/* The context, the process and the walk are all this. */
struct mock {
    SYM_VECTOR(struct answer) answers;
    SYM_VECTOR(const char *) functions; /* "NAME|FILE" */
    struct sym_arena arena;
    struct sym_sample sample;
    struct sym_native_frame *native;
    size_t native_count, frame_count;
    struct sym_text *output;
};

/* analyze_code is given no handle. */
static _Thread_local struct mock *current;

void (*replay_on_forget)(void);

const uint8_t *replay_next(const void *tape, size_t length, size_t *position,
                           struct tape_entry *entry)
{
    struct sym_cursor cursor = sym_cursor_of(tape, length);
    sym_cursor_seek(&cursor, *position);
    const uint8_t *header = sym_cursor_take(&cursor, sizeof *entry);
    if (!header)
        return NULL;
    memcpy(entry, header, sizeof *entry);
    const uint8_t *name = sym_cursor_take(&cursor, entry->name_length);
    if (!name || (entry->name_length && name[entry->name_length - 1]))
        return NULL;
    const uint8_t *data = sym_cursor_take(&cursor, entry->length);
    *position = cursor.position;
    return data;
}

uint8_t *replay_load(const char *path, size_t *length)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    uint8_t *bytes = size > 0 && !fseek(file, 0, SEEK_SET) ? malloc((size_t)size) : NULL;
    *length = bytes ? fread(bytes, 1, (size_t)size, file) : 0;
    fclose(file);
    return bytes;
}

/* Copies the data of the answer, if there is one of that size. */
static const struct answer *look_up(enum tape_kind kind, uint32_t object, uint64_t key,
                                    const char *name, void *to, size_t length)
{
    for (size_t i = 0; i < current->answers.count; i++) {
        const struct answer *answer = &current->answers.items[i];
        if (answer->entry.kind == kind && answer->entry.object == object &&
            answer->entry.key == key && answer->entry.length == length &&
            (!name || (answer->name && strcmp(name, answer->name) == 0))) {
            if (length)
                memcpy(to, answer->data, length);
            return answer;
        }
    }
    return NULL;
}

/* A plugin may read in other pieces than it did when the tape was made. */
static int gather(enum tape_kind kind, uint32_t object, uint64_t address, void *to, size_t length)
{
    for (size_t i = 0; length && i < current->answers.count;) {
        const struct answer *answer = &current->answers.items[i++];
        uint64_t offset = address - answer->entry.key;
        if (offset >= answer->entry.length || answer->entry.kind != kind ||
            answer->entry.object != object)
            continue;
        size_t part = SYM_MIN(length, answer->entry.length - offset);
        memcpy(to, answer->data + offset, part);
        to = (char *)to + part;
        address += part;
        length -= part;
        i = 0;
    }
    return length ? SYM_EFAULT : 0;
}

static int symbol(enum tape_kind kind, uint32_t object, uint64_t key, const char *name,
                  struct sym_symbol *found)
{
    struct tape_extent extent;
    const struct answer *answer = look_up(kind, object, key, name, &extent, sizeof extent);
    if (!answer || (!answer->name && kind != TAPE_FUNCTION_AT))
        return SYM_ENOENT;
    *found = (struct sym_symbol){extent.address, extent.length, answer->name};
    return 0;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static int find_export(sym_context *c, uint32_t object, const char *name, struct sym_symbol *found)
{
    return symbol(TAPE_EXPORT, object, 0, name, found);
}

static int find_symbol(sym_context *c, uint32_t object, const char *name, struct sym_symbol *found)
{
    return symbol(TAPE_SYMBOL, object, 0, name, found);
}

static int find_section(sym_context *c, uint32_t object, const char *name, struct sym_symbol *found)
{
    return symbol(TAPE_SECTION, object, 0, name, found);
}

static int symbol_at(sym_context *c, uint32_t object, uint64_t address, struct sym_symbol *found)
{
    return symbol(TAPE_SYMBOL_AT, object, address, NULL, found);
}

static int function_at(sym_context *c, uint32_t object, uint64_t address, struct sym_symbol *found)
{
    return symbol(TAPE_FUNCTION_AT, object, address, NULL, found);
}

static int native_registers(sym_walk *walk, size_t index, struct sym_registers *registers)
{
    if (!look_up(TAPE_REGISTERS, 0, index, NULL, registers, sizeof *registers))
        *registers = (struct sym_registers){0};
    return 0;
}

static void recover_registers(sym_walk *walk, struct sym_registers *registers)
{
    look_up(TAPE_RECOVERED, 0, registers->value[SYM_X86_RSP], NULL, registers, sizeof *registers);
}

static int read_module(sym_context *c, uint32_t object, uint64_t address, void *to, size_t length)
{
    return gather(TAPE_MODULE_BYTES, object, address, to, length);
}

static int read_memory(sym_process *process, uint64_t address, void *to, size_t length, int mode)
{
    return gather(TAPE_MEMORY, 0, address, to, length);
}

static void process_info(sym_process *process, struct sym_process_info *info)
{
    info->started_ns = 0;
    if (!look_up(TAPE_PROCESS, 0, 0, NULL, info, offsetof(struct sym_process_info, started_ns)))
        *info = (struct sym_process_info){.size = sizeof *info, .arch = SYM_ARCH_X86_64};
}

static int module_at(sym_process *process, uint64_t address, struct sym_mapped_module *module)
{
    const struct answer *answer = look_up(TAPE_MODULE_AT, 0, address, NULL, module, sizeof *module);
    module->path = answer && answer->name ? answer->name : "";
    return answer ? 0 : SYM_ENOENT;
}

static int mapping_at(sym_process *process, uint64_t address, struct sym_mapping *found)
{
    const struct answer *answer = look_up(TAPE_MAPPING_AT, 0, address, NULL, found, sizeof *found);
    found->path = answer ? answer->name : NULL;
    found->build_id = NULL;
    return answer ? 0 : SYM_ENOENT;
}

static int follows_call(sym_process *process, uint64_t address)
{
    return look_up(TAPE_FOLLOWS_CALL, 0, address, NULL, NULL, 0) != NULL;
}

static int analyze_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule)
{
    return look_up(TAPE_CODE_RULE, 0, pc, NULL, rule, sizeof *rule) ? 0 : SYM_ENOENT;
}

/* The tapes are of x86-64. */
static uint32_t apply_rule(sym_walk *walk, const struct sym_code_rule *rule,
                           const struct sym_step_frame *frame, struct sym_step_frame *caller)
{
    bool from_fp = rule->cfa_register == SYM_RULE_FP || rule->cfa_register == SYM_X86_RBP;
    struct sym_step_frame found = {
        .sp = (from_fp ? frame->fp : frame->sp) + (uint64_t)rule->cfa_offset, .fp = frame->fp};
    uint64_t fp_at = found.sp + (uint64_t)rule->fp_offset;
    if (found.sp <= frame->sp || found.sp % 8)
        return SYM_REASON_BAD_FRAME;
    if (gather(TAPE_MEMORY, 0, found.sp + (uint64_t)rule->return_offset, &found.pc, 8) ||
        (rule->fp_offset && fp_at >= frame->sp && gather(TAPE_MEMORY, 0, fp_at, &found.fp, 8)))
        return SYM_REASON_MEMORY_UNREADABLE;
    *caller = found;
    return 0;
}

static int intern(sym_context *c, const struct sym_function *function, uint32_t *object)
{
    const char *name = function->name ? function->name : "?";
    const char *file = function->file ? function->file : "";
    size_t size = strlen(name) + strlen(file) + 2;
    char *text = sym_arena_alloc(&current->arena, size);
    if (!text || !sym_vector_push(&current->functions, text))
        return SYM_ENOMEM;
    snprintf(text, size, "%s|%s", name, file);
    *object = FIRST_FUNCTION + (uint32_t)current->functions.count - 1;
    return 0;
}

static int emit(sym_walk *walk, struct sym_location location, uint64_t anchor)
{
    size_t index = location.object - FIRST_FUNCTION;
    if (current->frame_count++ >= FRAMES_MAX)
        return SYM_ELIMIT;
    if (location.flags & SYM_LOCATION_GAP)
        sym_text_printf(current->output, "gap %u\n", (unsigned)location.value);
    else
        sym_text_printf(current->output, "frame %s|%u\n",
                        index < current->functions.count ? current->functions.items[index] : "?|",
                        (unsigned)location.value);
    return 0;
}

static void set_thread(sym_walk *walk, const char *name, uint32_t flags)
{
    if (name)
        sym_text_printf(current->output, "name %s\n", name);
}

static int visit_thread(void *user, const struct sym_runtime_thread *thread)
{
    sym_text_printf(current->output, "%s %s%s%s\n",
                    thread->flags & SYM_THREAD_TASK ? "task" : "thread",
                    thread->name ? thread->name : "?", thread->awaited_by ? " < " : "",
                    thread->awaited_by ? thread->awaited_by : "");
    int error = 0;
    for (size_t i = 0; !error && i < thread->location_count; i++)
        error = emit(NULL, thread->locations[i], 0);
    return error;
}

static struct sym_native_frame *native_frames(sym_walk *walk, size_t *count)
{
    *count = current->native_count;
    return current->native;
}

// clang-format off
static const struct sym_sample *sample(sym_walk *walk) { return &current->sample; }
static sym_process *process_of(sym_walk *walk) { return (sym_process *)current; }
static int32_t inner_tid(sym_process *process, int32_t tid) { return tid; }
static void log_message(sym_context *c, int level, const char *message) {}
static const char *setting(sym_context *c, const char *key) { return NULL; }
static void forget_reads(sym_process *process) { if (replay_on_forget) replay_on_forget(); }
static void end_native(sym_walk *walk, size_t count) {}
static int open_file(sym_process *process, const char *path) { return SYM_ENOENT; }
static int load_file(sym_process *process, const char *path, size_t most, char **bytes,
                     size_t *length, uint64_t *changed_ns) { return SYM_ENOENT; }
static int open_mapped(sym_process *process, uint64_t address) { return SYM_ENOENT; }
static int emit_from_perf_map(sym_walk *walk, uint64_t at, uint32_t kind) { return SYM_ENOENT; }
static void fold_callers(sym_walk *walk, int (*is_own)(void *, uint32_t), void *runtime) {}
static const struct sym_location *emitted(sym_walk *walk, size_t *count) { *count = 0; return NULL; }
static void set_task(sym_walk *walk, const char *virtual_thread, const char *awaited_by) {}
// clang-format on

static int open_module(sym_context *c, const struct sym_object_options *options, uint32_t *object)
{
    return SYM_ENOENT;
}

#pragma GCC diagnostic pop

static void *attach(const struct sym_plugin *plugin, void *state, const struct answer *call)
{
    struct sym_mapped_module module;
    void *runtime = NULL;
    if (call->entry.length != sizeof module)
        return NULL;
    memcpy(&module, call->data, sizeof module);
    module.path = call->name ? call->name : "";
    if (!plugin->probe(state, module.object) ||
        plugin->attach(state, (sym_process *)current, &module, &runtime))
        return NULL;
    struct sym_runtime status = {.size = sizeof status};
    if (plugin->status)
        plugin->status(runtime, &status);
    sym_text_printf(current->output, "runtime %s\n", status.version ? status.version : "?");
    return runtime;
}

static void call_hook(const struct sym_plugin *plugin, void *runtime, const struct answer *call)
{
    const struct tape_entry *entry = &call->entry;
    struct sym_step step = {0};
    if (entry->kind == TAPE_SAMPLE) {
        current->sample.tid = (int32_t)entry->object;
        current->sample.thread_pointer = entry->key;
    } else if (entry->kind == TAPE_STEP && plugin->step && entry->length == TAPE_STEP_SIZE) {
        memcpy(&step, call->data, TAPE_STEP_SIZE);
        const uint64_t *value = step.registers.value;
        step.frame = (struct sym_step_frame){
            value[SYM_REGISTER_PC], value[SYM_X86_RSP],
            sym_register_known(&step.registers, SYM_X86_RBP) ? value[SYM_X86_RBP] : 0};
        plugin->step(runtime, (sym_walk *)current, &step);
    } else if (entry->kind == TAPE_WALK && plugin->walk) {
        current->native = (void *)sym_arena_copy(&current->arena, call->data, entry->length);
        current->native_count = current->native ? entry->length / sizeof *current->native : 0;
        plugin->walk(runtime, (sym_walk *)current);
    } else if (entry->kind == TAPE_THREADS && plugin->threads) {
        plugin->threads(runtime, (uint32_t)entry->key, visit_thread, NULL);
    }
}

void replay(const struct sym_plugin *plugin, const void *tape, size_t length,
            struct sym_text *output)
{
    struct mock mock = {
        .sample = {.size = sizeof mock.sample, .flags = SYM_SAMPLE_STOPPED, .time_ns = 1},
        .output = output};
    const struct sym_host host = {
        .size = sizeof host,
        .context = (sym_context *)&mock,
        .log = log_message,
        .setting = setting,
        .intern = intern,
        .find_export = find_export,
        .find_symbol = find_symbol,
        .symbol_at = symbol_at,
        .find_section = find_section,
        .read_module = read_module,
        .open_module = open_module,
        .read = read_memory,
        .forget_reads = forget_reads,
        .process_info = process_info,
        .inner_tid = inner_tid,
        .mapping_at = mapping_at,
        .module_at = module_at,
        .open_file = open_file,
        .load_file = load_file,
        .open_mapped = open_mapped,
        .sample = sample,
        .process = process_of,
        .emit = emit,
        .set_thread = set_thread,
        .native_frames = native_frames,
        .end_native = end_native,
        .recover_registers = recover_registers,
        .emit_from_perf_map = emit_from_perf_map,
        .analyze_code = analyze_code,
        .follows_call = follows_call,
        .native_registers = native_registers,
        .function_at = function_at,
        .emitted = emitted,
        .apply_rule = apply_rule,
        .fold_callers = fold_callers,
        .set_task = set_task,
        .mapping_from = mapping_at,
    };
    struct answer answer;
    for (size_t position = 0;
         (answer.data = replay_next(tape, length, &position, &answer.entry));) {
        uint16_t name_length = answer.entry.name_length;
        answer.name = name_length ? (const char *)answer.data - name_length : NULL;
        if (!sym_vector_push(&mock.answers, answer))
            break;
    }

    current = &mock;
    void *state = (void *)&host, *runtime = NULL;
    if (!plugin->create || !plugin->create(&host, &state)) {
        for (size_t i = 0; i < mock.answers.count; i++) {
            if (runtime)
                call_hook(plugin, runtime, &mock.answers.items[i]);
            else if (mock.answers.items[i].entry.kind == TAPE_ATTACH)
                runtime = attach(plugin, state, &mock.answers.items[i]);
        }
        if (runtime)
            plugin->detach(runtime);
        if (plugin->destroy)
            plugin->destroy(state);
    }
    current = NULL;
    sym_vector_free(&mock.answers);
    sym_vector_free(&mock.functions);
    sym_arena_free(&mock.arena);
}
