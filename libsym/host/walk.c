#include "host/walk.h"

#include "host/runtimes.h"
#include "host/spelling.h"

#include <xxhash.h>

#define MAX_KNOWN_JIT_ENTRIES (1U << 18)

void walk_begin(sym_walk *walk, sym_context *context, sym_process *process,
                const struct sym_sample *sample, sym_stack *stack)
{
    *walk = (sym_walk){.context = context, .process = process, .sample = sample, .stack = stack};
    stack->locations.count = stack->native.count = stack->interpreted.count = 0;
    stack->thread_flags = 0;
    stack->return_slot = 0;
    stack->thread_name[0] = stack->virtual_thread[0] = stack->awaited_by[0] = '\0';
    if (!process)
        return;
    struct memory *memory = &process->space.memory;
    memory_begin(memory, NULL);
    walk->error = runtimes_update(process, sample->time_ns);
    memory->sample = sample;
}

int walk_end(sym_walk *walk)
{
    if (!walk->process)
        return walk->error;
    memory_end(&walk->process->space.memory);
    return runtimes_conclude(walk->process, walk->error);
}

int walk_emit(sym_walk *walk, struct sym_location location, uint64_t anchor)
{
    sym_stack *stack = walk->stack;
    bool is_gap = location.flags & SYM_LOCATION_GAP;
    size_t count = walk->interpreting ? stack->interpreted.count : stack->locations.count;
    if (count >= MAX_FRAMES + (is_gap ? 2U : 0U))
        return SYM_ELIMIT;
    if (!is_gap)
        location.flags |=
            walk->flags |
            (walk->process && walk->process->space.memory.read_late ? SYM_FRAME_LATE : 0);
    if (walk->interpreting
            ? sym_vector_push(&stack->interpreted, (struct anchored_location){location, anchor})
            : sym_vector_push(&stack->locations, location))
        return 0;
    return walk->error = SYM_ENOMEM;
}

static uint32_t kind_flags(uint32_t kind)
{
    return kind == SYM_ADDRESS_RETURN ? SYM_LOCATION_RETURN : 0;
}

static void note_error(sym_walk *walk, int error)
{
    if (error == SYM_ENOMEM)
        walk->error = error;
}

static void emit_unnamed(sym_walk *walk, const struct sym_function *function, uint64_t address,
                         uint32_t kind)
{
    uint32_t object = 0;
    note_error(walk, functions_intern(&walk->context->functions, function, &object));
    walk_emit(walk, (struct sym_location){address, object, kind_flags(kind)}, 0);
}

void walk_kernel_address(sym_walk *walk, uint64_t address, uint32_t kind)
{
    size_t before = walk->stack->locations.count;
    for (size_t i = 0; i < walk->context->plugin_count; i++) {
        const struct plugin *plugin = &walk->context->plugins[i];
        if (plugin->hooks.describe_kernel)
            note_error(walk, plugin->hooks.describe_kernel(plugin->state, walk, address, kind));
        if (walk->stack->locations.count > before)
            return;
    }
    struct sym_function function = {.module = "[kernel]",
                                    .language = language_tags[LANGUAGE_KERNEL].name,
                                    .kind = SYM_KIND_KERNEL,
                                    .reason = SYM_REASON_NO_KERNEL_SYMBOLS};
    emit_unnamed(walk, &function, address, kind);
}

/* The flags for a name from a perf map or jitdump. */
static uint32_t doubt_of(const sym_walk *walk, const struct jit_entry *entry)
{
    const struct space *space = &walk->process->space;
    if (!(entry->in_dump ? space->jit_names.dump_unverified : space->jit_names.map_unverified))
        return 0;
    if (!atomic_exchange(&walk->context->warned_of_perf_maps, true))
        log_message(space->logger, SYM_LOG_WARNING,
                    "process %d: its %s may have been written by another process with that PID; "
                    "names from such files are marked as guessed",
                    space->pid, entry->in_dump ? "jitdump" : "perf map");
    return SYM_FRAME_GUESSED;
}

int walk_perf_map_address(sym_walk *walk, uint64_t address, uint32_t kind)
{
    struct space *space = &walk->process->space;
    struct sym_map *known = &space->jit_names.known;
    struct jit_entry entry;
    if (!jit_names_find(space, address - (kind == SYM_ADDRESS_RETURN), walk->sample->time_ns,
                        &entry))
        return SYM_ENOENT;
    uint64_t key = XXH3_64bits(&entry, sizeof entry), value = sym_map_get(known, key);
    if (!value) {
        struct jit_description description;
        uint32_t object;
        if (!jit_names_describe(space, &entry, &description))
            return SYM_ENOENT;
        int error =
            spell_name(walk->context, walk->process, description.name,
                       description.file[0] ? description.file : NULL, SYM_KIND_JIT, &object);
        note_error(walk, error);
        if (error)
            return error;
        value = (uint64_t)description.line << 32 | object;
        if (known->count >= MAX_KNOWN_JIT_ENTRIES)
            sym_map_free(known);
        sym_map_put(known, key, value);
    }
    return walk_emit(
        walk, sym_location_line((uint32_t)value, (uint32_t)(value >> 32), doubt_of(walk, &entry)),
        0);
}

static bool emit_registered(sym_walk *walk, uint64_t address, uint32_t kind, bool thorough)
{
    const struct mapping *mapping =
        gdb_jit_find(&walk->process->space, address - (kind == SYM_ADDRESS_RETURN),
                     walk->sample->time_ns, thorough);
    if (mapping)
        walk_emit(walk, mapping_locate(mapping, address, kind_flags(kind)), 0);
    return mapping;
}

/* For an address outside every module that no runtime wanted. A registered object says more than a
 * perf map: it has inlined calls, and unwinding rules. */
static void emit_generated(sym_walk *walk, uint64_t address, uint32_t kind)
{
    if (emit_registered(walk, address, kind, false) || !walk_perf_map_address(walk, address, kind))
        return;
    /* A uretprobe's trampoline is the first byte of its mapping, and stands in a caller's place. */
    const struct mappings *mappings = &walk->process->space.mappings;
    const struct mapping *mapping = mappings_find(mappings, address, walk->sample->time_ns);
    if (mapping && mapping_is_of_uprobes(mapping) && kind != SYM_ADDRESS_EXACT) {
        walk_emit(walk, sym_location_gap(SYM_REASON_UPROBE), 0);
        return;
    }
    if (kind == SYM_ADDRESS_RETURN && (!mapping || mapping->start == address))
        mapping = mappings_find(mappings, address - 1, walk->sample->time_ns);
    if (!mapping || !(mapping->flags & SYM_MAPPING_EXECUTABLE)) {
        walk_emit(walk, (struct sym_location){address, 0, kind_flags(kind)}, 0);
        return;
    }
    if (emit_registered(walk, address, kind, true))
        return;
    struct sym_function function = {
        .module = mapping->path, .kind = SYM_KIND_JIT, .reason = SYM_REASON_UNKNOWN_CODE};
    if (mapping_is_of_uprobes(mapping))
        function = (struct sym_function){
            .module = mapping->path, .kind = SYM_KIND_STUB, .reason = SYM_REASON_UPROBE};
    emit_unnamed(walk, &function, address, kind);
}

/* Whether a hook emitted anything. A late read counts for that hook alone. */
static bool hook_emitted(sym_walk *walk, size_t before, int result)
{
    walk->process->space.memory.read_late = false;
    note_error(walk, result);
    return walk->stack->locations.count > before;
}

void walk_user_address(sym_walk *walk, uint64_t address, uint32_t kind)
{
    sym_process *process = walk->process;
    const struct mapping *mapping =
        space_find(&process->space, address - (kind == SYM_ADDRESS_RETURN), walk->sample->time_ns);
    if (mapping && mapping->module) {
        walk_emit(walk, mapping_locate(mapping, address, kind_flags(kind)), 0);
        return;
    }
    size_t before = walk->stack->locations.count;
    for (size_t i = 0; i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        const struct sym_plugin *hooks = &runtime->plugin->hooks;
        if (runtime->attached && hooks->describe &&
            hook_emitted(walk, before, hooks->describe(runtime->state, walk, address, kind)))
            return;
    }
    emit_generated(walk, address, kind);
}

int walk_step_generated(sym_walk *walk, struct sym_step *step)
{
    sym_process *process = walk->process;
    uint64_t pc = step->registers.value[SYM_REGISTER_PC];
    uint32_t kind = step->exact ? SYM_ADDRESS_EXACT : SYM_ADDRESS_RETURN;
    size_t before = walk->stack->locations.count;
    int result = SYM_STEP_NOT_MINE;
    for (size_t i = 0; result == SYM_STEP_NOT_MINE && i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached && runtime->plugin->hooks.step)
            result = runtime->plugin->hooks.step(runtime->state, walk, step);
    }
    if (!hook_emitted(walk, before, result))
        emit_generated(walk, pc, kind);
    if (result >= SYM_STEP_NOT_MINE && result <= SYM_STEP_FRAME)
        return result == SYM_STEP_NOT_MINE ? SYM_STEP_ANALYZE : result;
    walk_emit(walk,
              sym_location_gap(result == SYM_ELIMIT   ? SYM_REASON_TOO_DEEP
                               : result == SYM_EFAULT ? SYM_REASON_MEMORY_UNREADABLE
                                                      : SYM_REASON_INCONSISTENT_RUNTIME),
              0);
    return SYM_STEP_END;
}

int walk_switch_stack(sym_walk *walk, struct sym_step *step)
{
    sym_process *process = walk->process;
    int result = SYM_STEP_NOT_MINE;
    for (size_t i = 0; result == SYM_STEP_NOT_MINE && i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached && runtime->plugin->hooks.switch_stack)
            result = runtime->plugin->hooks.switch_stack(runtime->state, walk, step);
    }
    hook_emitted(walk, 0, result);
    if (result >= SYM_STEP_NOT_MINE && result <= SYM_STEP_END)
        return result;
    walk_emit(walk, sym_location_gap(SYM_REASON_INCONSISTENT_RUNTIME), 0);
    return SYM_STEP_END;
}

void walk_finish_fold(sym_walk *walk)
{
    sym_stack *stack = walk->stack;
    for (size_t i = walk->fold.first; walk->fold.is_own && i < stack->locations.count; i++) {
        struct sym_location *location = &stack->locations.items[i];
        if (!location->object || location->flags & SYM_LOCATION_LINE ||
            !walk->fold.is_own(walk->fold.runtime, location->object))
            break;
        location->flags |= SYM_FRAME_INTERNAL;
    }
    walk->fold.is_own = NULL;
}

static bool interprets(const sym_walk *walk, const struct runtime *runtime)
{
    /* A bare chain says nothing of an interpreter's frames. */
    const struct sym_sample *sample = walk->sample;
    return runtime->plugin->hooks.walk && runtime->attached &&
           (!sample->user_count || sample->window_count || (sample->flags & SYM_SAMPLE_STOPPED));
}

bool walk_has_interpreter(const sym_walk *walk)
{
    for (size_t i = 0; walk->process && i < walk->process->runtimes.count; i++)
        if (interprets(walk, &walk->process->runtimes.items[i]))
            return true;
    return false;
}

bool walk_lacks_interpreter(const sym_walk *walk, size_t index)
{
    const struct runtime *runtime = &walk->process->runtimes.items[index];
    bool starting = !runtime->attached && runtime->error == SYM_EAGAIN;
    return runtime->plugin->hooks.walk && !starting && !interprets(walk, runtime);
}

bool walk_interpreter(sym_walk *walk, size_t index)
{
    const struct runtime *runtime = &walk->process->runtimes.items[index];
    if (!interprets(walk, runtime))
        return false;
    anchored_vector *emitted = &walk->stack->interpreted;
    uint32_t flags = walk->flags;
    emitted->count = 0;
    walk->flags = 0;
    walk->interpreting = true;
    int error = runtime->plugin->hooks.walk(runtime->state, walk);
    hook_emitted(walk, 0, error);
    if (error < 0 &&
        !(emitted->count && (emitted->items[emitted->count - 1].location.flags & SYM_LOCATION_GAP)))
        walk_emit(walk,
                  sym_location_gap(error == SYM_ELIMIT ? SYM_REASON_TOO_DEEP
                                                       : SYM_REASON_INCONSISTENT_RUNTIME),
                  0);
    walk->interpreting = false;
    walk->flags = flags;
    return true;
}
