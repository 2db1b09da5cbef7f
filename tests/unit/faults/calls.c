#include "calls.h"

#include <libsym/kit/vector.h>
#include <libsym/plan.h>

#include <dirent.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <unistd.h>

#define ADDRESSES_PER_FILE 64
#define SPARE_ADDRESS 0x10000U /* below all that a process maps */

#define CALL(name)                                                                                 \
    static int name(struct world *world, __attribute__((unused)) struct sym_text *transcript)
#define ENTRY(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

static const char *or_nothing(const char *text)
{
    return text ? text : "";
}

static int write_locations(struct world *world, const struct sym_location *locations, size_t count,
                           struct sym_text *transcript)
{
    int error = sym_resolve(world->context, locations, count, world->stack);
    for (size_t i = 0; !error && i < sym_stack_frame_count(world->stack); i++) {
        const struct sym_frame *frame = sym_stack_frame(world->stack, i);
        sym_text_printf(transcript, "%s%s %s|%s|%s:%u %s %s %#x %#" PRIx64 "\n",
                        frame->reason ? "!" : "", sym_reason_name(frame->reason),
                        or_nothing(frame->function), or_nothing(frame->raw),
                        or_nothing(frame->file), frame->line, or_nothing(frame->language),
                        sym_kind_name(frame->kind), frame->flags, frame->address);
    }
    return error;
}

static int write_stack(struct world *world, struct sym_text *transcript)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(world->stack, &count);
    return write_locations(world, locations, count, transcript);
}

static int locate(struct world *world, struct sym_address address, struct sym_text *transcript)
{
    address.size = sizeof address;
    int error = sym_locate(world->context, world->process, &address, world->stack);
    return error ? error : write_stack(world, transcript);
}

/* ---- The context ---- */

int world_open(struct world *world, __attribute__((unused)) struct sym_text *transcript)
{
    static const char *const plugins[] = {PLUGIN_PREFIX "kernel.so", PLUGIN_PREFIX "python.so",
                                          PLUGIN_PREFIX "jvm.so", PLUGIN_PREFIX "dotnet.so"};
    struct sym_context_options options = world->subject->options;
    options.size = sizeof options;
    options.flags |= SYM_CONTEXT_NO_PLUGINS;
    int error = world->context ? 0 : sym_context_create(&options, &world->context);
    for (size_t i = 0; !error && i < SYM_COUNT(plugins); i++) {
        /* It stays loaded, which saves time and lets reports name its functions. */
        dlopen(plugins[i], RTLD_NOW);
        error = sym_context_load_plugin(world->context, plugins[i]);
    }
    return error;
}

void world_clear(struct world *world)
{
    sym_process_destroy(world->child);
    sym_process_destroy(world->process);
    sym_stack_destroy(world->stack);
    *world = (struct world){world->subject, world->context};
}

CALL(create_stack)
{
    return sym_stack_create(&world->stack);
}

CALL(trim)
{
    sym_context_trim(world->context, 0);
    return 0;
}

CALL(take_stats)
{
    struct sym_stats stats = {.size = sizeof stats};
    return sym_context_stats(world->context, &stats);
}

CALL(locate_names)
{
    static const char *const names[] = {"_ZN5shape4areaEv", "JS:*draw /srv/app.js:3:9",
                                        "py::Loader.fill:/srv/app.py", "Ljava/util/HashMap;::put",
                                        "int32 [App] App.Program::Main(string[])[Optimized]"};
    int error = 0;
    for (size_t i = 0; !error && i < SYM_COUNT(names); i++) {
        struct sym_location location;
        error = sym_locate_name(world->context, names[i], &location);
        error = error ? error : write_locations(world, &location, 1, transcript);
    }
    return error;
}

/* Each of the stack's objects is exported and imported. */
CALL(carry_stack)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(world->stack, &count);
    int error = 0;
    for (size_t i = 0; !error && i < count; i++) {
        struct sym_location location = locations[i];
        char bytes[8192];
        size_t length;
        if (!location.object)
            continue;
        error = sym_object_export(world->context, location.object, bytes, sizeof bytes, &length);
        error = error ? error : sym_object_import(world->context, bytes, length, &location.object);
        error = error ? error : write_locations(world, &location, 1, transcript);
    }
    return error;
}

/* ---- Files ---- */

CALL(open_file)
{
    struct sym_object_options options = {.size = sizeof options, .path = world->subject->path};
    return sym_object_open(world->context, &options, &world->object);
}

CALL(resolve_file)
{
    const struct subject *subject = world->subject;
    uint64_t stride = (subject->end - subject->start) / ADDRESSES_PER_FILE + 1;
    struct sym_address address = {.space = SYM_SPACE_ELF, .object = world->object};
    int error = 0;
    for (address.value = subject->start; !error && address.value < subject->end;
         address.value += stride)
        error = locate(world, address, transcript);
    return error;
}

static int write_source(void *transcript, const struct sym_source *source)
{
    sym_text_printf(transcript, "%s %s:%u:%u, from %s:%u\n", source->name ?: "",
                    source->file.name ?: "", source->line, source->column,
                    source->start_file.name ?: "", source->start_line);
    return 0;
}

CALL(describe_file)
{
    const struct subject *subject = world->subject;
    uint64_t address = subject->start + (subject->end - subject->start) / 2;
    struct sym_source variable = {sizeof variable};
    struct sym_object_symbol symbol = {sizeof symbol};
    int errors[] = {
        sym_object_sources(world->context, world->object, address, write_source, transcript),
        sym_object_variable(world->context, world->object, address, &variable),
        sym_object_symbol_at(world->context, world->object, address, &symbol)};
    sym_text_printf(transcript, "%s\n", symbol.name ?: "");
    for (size_t i = 0; i < SYM_COUNT(errors); i++)
        if (errors[i] && errors[i] != SYM_ENOENT)
            return errors[i];
    return 0;
}

CALL(locate_symbol)
{
    struct sym_address address = {
        .symbol = "main", .space = SYM_SPACE_ELF, .object = world->object};
    int error = locate(world, address, transcript);
    return error == SYM_ENOENT ? 0 : error;
}

static size_t visit_cache(const struct world *world, bool remove)
{
    size_t count = 0;
    DIR *folder = opendir(world->subject->options.cache_dir);
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.' && !(remove && unlinkat(dirfd(folder), entry->d_name, 0));
    closedir(folder);
    return count;
}

CALL(empty_cache)
{
    visit_cache(world, true);
    return 0;
}

CALL(save_cache)
{
    return sym_context_save_cache(world->context);
}

CALL(count_cache)
{
    sym_text_printf(transcript, "%zu cached\n", visit_cache(world, false));
    return 0;
}

/* ---- Processes ---- */

CALL(open_process)
{
    struct sym_process_options options = {.size = sizeof options, .pid = world->subject->pid};
    return sym_process_create(world->context, &options, &world->process);
}

CALL(refresh)
{
    return sym_process_refresh(world->process);
}

static int unwind(struct world *world, sym_process *process, const struct sym_sample *sample,
                  struct sym_text *transcript)
{
    int error = sym_unwind(process, sample, world->stack);
    sym_text_printf(transcript, "thread %d %s %#x\n", sample->tid,
                    or_nothing(sym_stack_thread_name(world->stack)),
                    sym_stack_thread_flags(world->stack));
    return error ? error : write_stack(world, transcript);
}

static int unwind_all(struct world *world, sym_process *process, struct sym_text *transcript)
{
    int error = 0;
    for (size_t i = 0; !error && i < world->subject->thread_count; i++)
        error = unwind(world, process, &world->subject->samples[i], transcript);
    return error;
}

CALL(unwind_stopped)
{
    return unwind_all(world, world->process, transcript);
}

CALL(capture_and_unwind)
{
    int error = 0;
    for (size_t i = 0; !error && i < SYM_MIN(world->subject->thread_count, 2); i++) {
        struct sym_sample sample = {.size = sizeof sample};
        error = sym_capture(world->process, world->subject->samples[i].tid, &sample);
        error = error ? error : unwind(world, world->process, &sample, transcript);
    }
    return error;
}

/* A child is its parent's copy, so the parent can stand in for it. */
CALL(fork_process)
{
    return sym_process_fork(world->process, world->subject->pid, &world->child);
}

CALL(unwind_child)
{
    return unwind_all(world, world->child, transcript);
}

struct listing {
    struct world *world;
    struct sym_text *transcript;
};

static int write_runtime(void *transcript, const struct sym_runtime *runtime)
{
    sym_text_printf(transcript, "runtime %s %s %u\n", runtime->name, or_nothing(runtime->version),
                    runtime->state);
    return 0;
}

static int write_module(void *transcript, const struct sym_module *module)
{
    sym_text_printf(transcript, "module %s %s %s %#x %u\n", or_nothing(module->path),
                    or_nothing(module->name), or_nothing(module->version), module->flags,
                    module->reason);
    return 0;
}

static int write_thread(void *user, const struct sym_thread *thread)
{
    struct listing *listing = user;
    sym_text_printf(listing->transcript, "thread %d %s < %s %#x\n", thread->tid,
                    or_nothing(thread->name), or_nothing(thread->awaited_by), thread->flags);
    return write_locations(listing->world, thread->locations, thread->location_count,
                           listing->transcript);
}

CALL(list_runtimes)
{
    return sym_process_runtimes(world->process, write_runtime, transcript);
}

CALL(list_modules)
{
    return sym_process_modules(world->process, world->subject->module_flags, write_module,
                               transcript);
}

CALL(list_threads)
{
    return sym_process_threads(world->process, SYM_LIST_TASKS, write_thread,
                               &(struct listing){world, transcript});
}

CALL(make_plan)
{
    struct sym_plan plan;
    int error = sym_process_capture_plan(world->process, SYM_PLAN_FORMAT, &plan);
    sym_text_printf(transcript, "plan: %s\n", sym_strerror(error));
    return error == SYM_ENOENT ? 0 : error;
}

CALL(open_offline)
{
    struct sym_process_options options = {.size = sizeof options,
                                          .flags = SYM_PROCESS_OFFLINE,
                                          .root = "/",
                                          .perf_map = world->subject->perf_map};
    return sym_process_create(world->context, &options, &world->process);
}

CALL(map_text)
{
    return sym_process_map_text(world->process, world->subject->maps, strlen(world->subject->maps));
}

static int map_spare(struct world *world, uint64_t start, uint64_t end, const char *path,
                     uint64_t time_ns)
{
    struct sym_mapping mapping = {.size = sizeof mapping,
                                  .start = SPARE_ADDRESS + start,
                                  .end = SPARE_ADDRESS + end,
                                  .time_ns = time_ns,
                                  .path = path,
                                  .flags = SYM_MAPPING_EXECUTABLE};
    return sym_process_map(world->process, &mapping);
}

CALL(map_missing_file)
{
    return map_spare(world, 0, 0x3000, "/no/such/library.so", 10);
}

CALL(map_over_its_middle)
{
    return map_spare(world, 0x1000, 0x2000, NULL, 20);
}

/* Each thread's own address, and the spare one as it was before and after it changed. */
CALL(unwind_chains)
{
    uint64_t chain[MAX_THREADS + 1] = {SPARE_ADDRESS + 0x1800};
    size_t count = 1;
    for (size_t i = 0; i < world->subject->thread_count; i++)
        chain[count++] = world->subject->samples[i].registers.value[SYM_REGISTER_PC];
    struct sym_sample sample = {.size = sizeof sample, .user_chain = chain, .user_count = count};
    int error = 0;
    for (sample.time_ns = 15; !error && sample.time_ns < 30; sample.time_ns += 10)
        error = unwind(world, world->process, &sample, transcript);
    return error;
}

CALL(locate_in_kernel)
{
    struct sym_address address = {.symbol = "schedule", .value = 1, .space = SYM_SPACE_KERNEL};
    int error = locate(world, address, transcript);
    return error == SYM_ENOENT ? 0 : error;
}

// clang-format off
const struct call file_calls[] = {
    ENTRY(world_open), ENTRY(create_stack), ENTRY(open_file), ENTRY(locate_symbol),
    ENTRY(resolve_file), ENTRY(carry_stack), ENTRY(locate_names), ENTRY(describe_file), {0}};
const struct call cache_calls[] = {
    ENTRY(empty_cache), ENTRY(world_open), ENTRY(create_stack), ENTRY(open_file),
    ENTRY(resolve_file), ENTRY(save_cache), ENTRY(count_cache), ENTRY(trim), ENTRY(resolve_file),
    {0}};
const struct call live_calls[] = {
    ENTRY(world_open), ENTRY(create_stack), ENTRY(open_process), ENTRY(list_runtimes),
    ENTRY(capture_and_unwind), ENTRY(unwind_stopped), ENTRY(carry_stack), ENTRY(list_threads),
    ENTRY(make_plan), ENTRY(list_modules), ENTRY(refresh), ENTRY(fork_process),
    ENTRY(unwind_child), ENTRY(trim), ENTRY(unwind_stopped), {0}};
const struct call offline_calls[] = {
    ENTRY(world_open), ENTRY(create_stack), ENTRY(open_offline), ENTRY(map_text),
    ENTRY(map_missing_file), ENTRY(map_over_its_middle), ENTRY(unwind_chains), {0}};
const struct call kernel_calls[] = {
    ENTRY(world_open), ENTRY(create_stack), ENTRY(locate_in_kernel), ENTRY(carry_stack),
    ENTRY(trim), ENTRY(locate_in_kernel), {0}};
const struct call shared_file_calls[] = {
    ENTRY(create_stack), ENTRY(open_file), ENTRY(locate_symbol), ENTRY(resolve_file),
    ENTRY(take_stats), ENTRY(save_cache), ENTRY(carry_stack), ENTRY(locate_names),
    ENTRY(locate_in_kernel), {0}};
const struct call shared_process_calls[] = {
    ENTRY(create_stack), ENTRY(open_process), ENTRY(unwind_stopped), ENTRY(take_stats),
    ENTRY(carry_stack), ENTRY(list_runtimes), ENTRY(list_threads), ENTRY(make_plan),
    ENTRY(list_modules), ENTRY(refresh), ENTRY(fork_process), ENTRY(unwind_child), {0}};
// clang-format on
