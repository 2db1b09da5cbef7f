/* HotSpot's stacks, read from outside the process.
 *
 * A Java thread has one machine stack, on which native, interpreted and compiled frames alternate.
 * All the code that HotSpot generates lies in its *code cache*, as *blobs*; a segment map takes an
 * address to its blob. Tables that libjvm exports for debuggers give the layout of nearly every
 * structure (tables.c, layout.c).
 *
 *  - A *compiled* frame has a fixed size, which its blob states, and no frame pointer. At
 *    each call the blob describes a chain of scopes, the methods that were inlined there (sites.c).
 *    When the VM deoptimises a frame, it swaps the return address for a handler's, and keeps the
 *    original in the frame.
 *  - An *interpreted* frame hangs from the frame pointer, and holds its Method, its place in the
 *    bytecodes and its caller's stack pointer (interpreter.c).
 *  - Native code enters Java through the *call stub*, and is called through wrappers and stubs. The
 *    core unwinds it by its own tables, and hands back when a return address leaves the ELF
 *    modules.
 *  - A virtual thread runs on its carrier's stack. After a yield only its newest frames are copied
 *    back from the heap; a *return barrier* stands for the rest. A parked one has all of its
 *    frames in the heap (parked.c).
 *
 * The VM itself looks at a stack only at calls and polls, but a sample falls anywhere: in a
 * prologue, an adapter, a stub with no description. There the frame's shape comes from the code
 * (machine.h), and counts only if it leads to callers that are sound (frames.c, step.c).
 *
 * The stack and the thread's name (plan.c) are read from the sample, and all else from the process,
 * later. By then code may have been freed, and classes unloaded, and others put in their place
 * (history.h).
 */
#include "allocators.h"
#include "carriers.h"
#include "map_names.h"
#include "step.h"
#include "threads.h"

#include <libsym/kit/text.h>

#define MAX_CACHE_BYTES (16U << 20)
#define MAX_FLAGS 8192

static int probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol symbol;
    return !host->find_export(host->context, object, "gHotSpotVMStructs", &symbol);
}

static void refuse(struct jvm *jvm, const char *cause, const char *detail)
{
    struct sym_text text = sym_text_in(jvm->remedy, sizeof jvm->remedy);
    if (!jvm->history.offline && target_is_gone(&jvm->target, jvm->target.libjvm.start))
        sym_text_add(&text, "The process ended before its JVM could be read.");
    else
        sym_text_printf(
            &text, "%s%s. HotSpot 8 and 11 to 27 can be read on x86-64, and 17 to 25 on arm64; %s",
            cause, detail, "a perf map names the frames of any other JVM.");
    jvm->state = SYM_RUNTIME_UNSUPPORTED;
}

/* Returns the name of an option that the VM should have and lacks, or NULL. */
static const char *read_options(struct jvm *jvm)
{
    const struct layout *layout = &jvm->layout;
    struct options *options = &jvm->options;
    struct {
        const char *name;
        bool *value;
        bool needed;
    } wanted[] = {
        {"UseCompressedOops", &options->compressed_oops, true},
        {"UseCompressedClassPointers", &options->compressed_classes, layout->version < 27},
        {"UseCompactObjectHeaders", &options->compact_headers, layout->version >= 24},
        {"UseZGC", &options->zgc, layout->zgc.globals.width},
        {"UseShenandoahGC", &options->shenandoah},
        {"ZGenerational", &options->generational_zgc},
        {"DebugNonSafepoints", &options->describes_every_pc},
        {"EnableJVMCI", &options->jvmci},
    };
    /* An option is removed once it is always on. */
    options->compressed_classes = true;
    options->generational_zgc = layout->zgc.load_good_mask.width;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t flag = sym_read_field(&reader, 0, layout->vm.flags);
    uint64_t count = sym_read_field(&reader, 0, layout->vm.flag_count);
    /* The last entry is empty. */
    for (uint64_t i = 1; i < count && i < MAX_FLAGS; i++, flag += layout->vm.flag_size) {
        char name[32];
        sym_read_string(&reader, sym_read_field(&reader, flag, layout->vm.flag_name), name,
                        sizeof name);
        for (size_t j = 0; j < SYM_COUNT(wanted); j++) {
            if (strcmp(name, wanted[j].name) != 0)
                continue;
            *wanted[j].value =
                sym_read_u8(&reader, sym_read_field(&reader, flag, layout->vm.flag_address));
            wanted[j].needed = reader.failed;
        }
    }
    for (size_t j = 0; j < SYM_COUNT(wanted); j++)
        if (wanted[j].needed)
            return wanted[j].name;
    return NULL;
}

/* The VM runs no Java code before its interpreter is complete, and then soon has a second thread.
 */
static bool is_ready(struct jvm *jvm)
{
    if (jvm->state != SYM_RUNTIME_STARTING)
        return jvm->state == SYM_RUNTIME_READY;
    struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    sym_read_string(&reader, sym_read_field(&reader, 0, layout->vm.name), jvm->version,
                    sizeof jvm->version);
    const char *missing;
    int error = layout_choose_release(&jvm->target, layout, &missing);
    if (!error && (layout->version < jvm->machine->first_version ||
                   layout->version > jvm->machine->last_version))
        error = SYM_EUNSUPPORTED;
    if (error == SYM_EFORMAT)
        refuse(jvm, "This JVM does not describe ", missing);
    if (error == SYM_EUNSUPPORTED)
        refuse(jvm, "This version of HotSpot is not known", "");
    jvm->call_stub_return = sym_read_field(&reader, 0, layout->vm.call_stub_return);
    if (error || !jvm->call_stub_return || threads_count(jvm) < 2 || !code_heaps_read(jvm) ||
        !interpreter_start(jvm))
        return false;
    if ((missing = read_options(jvm))) {
        if (!target_is_gone(&jvm->target, layout->vm.major.offset))
            refuse(jvm, "This JVM lacks the option ", missing);
        return false;
    }
    layout->bytecode_slot = layout->release->bytecode_slot + jvm->machine->extra_slots;
    threads_prepare(jvm);
    stubs_start(jvm);
    history_start(jvm);
    jvm->state = SYM_RUNTIME_READY;
    return true;
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **runtime)
{
    struct jvm *jvm = calloc(1, sizeof *jvm);
    if (!jvm)
        return SYM_ENOMEM;
    jvm->target = (struct target){plugin, process, *module};
    jvm->target.libjvm.path = NULL;
    jvm->state = SYM_RUNTIME_STARTING;
    struct sym_process_info info = {.size = sizeof info};
    jvm->target.host->process_info(process, &info);
    jvm->history.offline = info.flags & SYM_PROCESS_OFFLINE;

    const char *missing = NULL;
    jvm->machine = jvm_machine_of(info.arch);
    int error = jvm->machine ? layout_read(&jvm->target, &jvm->layout, &missing) : 0;
    if (error && error != SYM_EFORMAT) {
        free(jvm);
        return error;
    }
    if (!jvm->machine)
        refuse(jvm, "This JVM runs on another architecture", "");
    else if (error)
        refuse(jvm, "This JVM does not describe ", missing);
    is_ready(jvm);
    *runtime = jvm;
    return 0;
}

static void drop_caches(struct jvm *jvm)
{
    sym_map_free(&jvm->blobs);
    sym_map_free(&jvm->sites);
    sym_map_free(&jvm->methods);
    sym_arena_free(&jvm->arena);
}

static void trim(void *runtime)
{
    struct jvm *jvm = runtime;
    drop_caches(jvm);
    interpreter_free(&jvm->interpreter);
    stubs_free(&jvm->stubs);
    sym_thread_names_clear(&jvm->names);
    sym_map_free(&jvm->field_offsets);
}

static size_t runtime_bytes(void *runtime)
{
    const struct jvm *jvm = runtime;
    const struct interpreter *interpreter = &jvm->interpreter;
    return jvm->arena.bytes + sym_map_bytes(&jvm->blobs) + sym_map_bytes(&jvm->sites) +
           sym_map_bytes(&jvm->methods) + sym_vector_bytes(&jvm->stubs.routines) +
           (interpreter->code ? interpreter->end - interpreter->begin : 0) +
           sym_thread_names_bytes(&jvm->names);
}

static void detach(void *runtime)
{
    trim(runtime);
    free(runtime);
}

static void status(void *runtime, struct sym_runtime *status)
{
    struct jvm *jvm = runtime;
    is_ready(jvm);
    status->state = jvm->state;
    if (SYM_HAS_FIELD(status, flags))
        status->flags = SYM_RUNTIME_STACK_SUFFICES;
    status->version = jvm->version[0] ? jvm->version : NULL;
    if (jvm->state != SYM_RUNTIME_READY)
        status->remedy = jvm->remedy[0] ? jvm->remedy : "The JVM is still starting: try again.";
}

static bool begin_hook(struct jvm *jvm)
{
    jvm->error = 0;
    if (jvm->arena.bytes > MAX_CACHE_BYTES)
        drop_caches(jvm);
    return is_ready(jvm);
}

static int step(void *runtime, sym_walk *walk, struct sym_step *step)
{
    struct jvm *jvm = runtime;
    uint64_t sp = step->frame.sp;
    bool ready = begin_hook(jvm);
    int result =
        ready ? step_frame(jvm, walk, step)
              : step_give_up(jvm, walk, step,
                             jvm->state == SYM_RUNTIME_STARTING ? SYM_REASON_RUNTIME_NOT_READY
                                                                : SYM_REASON_UNSUPPORTED_RUNTIME,
                             false);
    if (ready && result > SYM_STEP_NOT_MINE && !jvm->error)
        jvm->error = sym_thread_names_step(&jvm->names, walk, sp);
    if (jvm->has_continuations && result > SYM_STEP_NOT_MINE && !jvm->error)
        jvm->error = carrier_step(jvm, walk, sp);
    return jvm->error ? jvm->error : result;
}

static int capture_plan(void *runtime, struct sym_plan *plan)
{
    struct jvm *jvm = runtime;
    if (begin_hook(jvm))
        return threads_capture_plan(jvm, plan);
    bool starting = jvm->state == SYM_RUNTIME_STARTING &&
                    !target_is_gone(&jvm->target, jvm->layout.vm.major.offset);
    return starting ? SYM_EAGAIN : SYM_ENOENT;
}

static int describe(void *runtime, sym_walk *walk, uint64_t address, uint32_t kind)
{
    struct jvm *jvm = runtime;
    int result = begin_hook(jvm) ? step_describe(jvm, walk, address, kind) : SYM_ENOENT;
    return jvm->error ? jvm->error : result;
}

static int threads(void *runtime, uint32_t flags,
                   int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    return begin_hook(runtime) ? threads_list(runtime, flags, visit, user) : 0;
}

static int spell(void *plugin, const char *name, const char *file, int present, uint32_t *object)
{
    const struct sym_host *host = plugin;
    struct spelling spelling;
    struct sym_function function;
    if (!map_name_read(name, file, present, &spelling, &function))
        return SYM_ENOENT;
    return host->intern(host->context, &function, object);
}

static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "jvm",
    .probe = probe,
    .attach = attach,
    .detach = detach,
    .status = status,
    .describe = describe,
    .step = step,
    .capture_plan = capture_plan,
    .threads = threads,
    .spell = spell,
    .trim = trim,
    .allocators = allocators_list,
    .runtime_bytes = runtime_bytes,
};

SYM_PLUGIN_ENTRY(jvm, hooks)
