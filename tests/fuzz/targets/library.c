/* The core library, through its public functions. */
#include "targets/library.h"

#include <dlfcn.h>
#include <unistd.h>

#define BASE 0x10000U /* where the seeds have their code */
#define STACK 0x7f0000U
#define STACK_WORDS 64
#define SAMPLES 20

struct scene {
    sym_context *context;
    sym_process *process;
    sym_stack *stack;
};

/* The plugins that spell names. They stay loaded, since libFuzzer can't lose code that it has seen.
 */
__attribute__((constructor)) static void pin_plugins(void)
{
    REQUIRE(dlopen(PLUGIN_DIR "/jvm.so", RTLD_NOW | RTLD_NODELETE));
    REQUIRE(dlopen(PLUGIN_DIR "/dotnet.so", RTLD_NOW | RTLD_NODELETE));
    REQUIRE(dlopen(PLUGIN_DIR "/python.so", RTLD_NOW | RTLD_NODELETE));
}

static struct scene open_scene(bool spells)
{
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct scene scene = {0};
    REQUIRE(!sym_context_create(&options, &scene.context) && !sym_stack_create(&scene.stack));
    REQUIRE(!spells || (!sym_context_load_plugin(scene.context, PLUGIN_DIR "/jvm.so") &&
                        !sym_context_load_plugin(scene.context, PLUGIN_DIR "/dotnet.so") &&
                        !sym_context_load_plugin(scene.context, PLUGIN_DIR "/python.so")));
    return scene;
}

static bool add_process(struct scene *scene, uint32_t arch, const char *root, const char *perf_map)
{
    struct sym_process_options options = {.size = sizeof options,
                                          .pid = 1,
                                          .flags = SYM_PROCESS_OFFLINE,
                                          .arch = arch,
                                          .root = root,
                                          .perf_map = perf_map};
    return !sym_process_create(scene->context, &options, &scene->process);
}

static void close_scene(struct scene *scene)
{
    sym_stack_destroy(scene->stack);
    sym_process_destroy(scene->process);
    sym_context_destroy(scene->context);
}

/* Whether any frame has a name. */
static bool resolve(struct scene *scene, const struct sym_location *locations, size_t count)
{
    bool named = false;
    if (sym_resolve(scene->context, locations, count, scene->stack))
        return false;
    for (size_t i = 0; i < sym_stack_frame_count(scene->stack); i++)
        named |= touch_frame(sym_stack_frame(scene->stack, i));
    return named;
}

static bool resolve_stack(struct scene *scene)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(scene->stack, &count);
    return resolve(scene, locations, count);
}

static bool locate(struct scene *scene, uint64_t value, uint64_t time_ns)
{
    struct sym_address address = {.size = sizeof address, .value = value, .time_ns = time_ns};
    return !sym_locate(scene->context, scene->process, &address, scene->stack) &&
           resolve_stack(scene);
}

/* Starts all over an ELF file, with a stack of pointers into it and into itself. That reaches the
 * unwinding tables, their expressions, and code analysis where there are none. */
static bool run_unwind(const uint8_t *data, size_t size)
{
    struct scene scene = open_scene(false);
    bool is_arm64 = size > 18 && data[18] == 183;
    REQUIRE(add_process(&scene, is_arm64 ? SYM_ARCH_ARM64 : SYM_ARCH_X86_64, fuzz_root, NULL));
    char inside[32];
    snprintf(inside, sizeof inside, "/unwound-%d", getpid());
    FILE *file = fopen(fuzz_path(inside), "wbe");
    REQUIRE(file && fwrite(data, 1, size, file) == size && !fclose(file));
    struct sym_mapping mapping = {.size = sizeof mapping,
                                  .start = BASE,
                                  .end = BASE + 0x10000,
                                  .path = inside,
                                  .flags = SYM_MAPPING_EXECUTABLE};
    REQUIRE(!sym_process_map(scene.process, &mapping));

    uint64_t words[STACK_WORDS], random = size, code = BASE + 0x200, length = 0x500;
    for (size_t i = 0; i < STACK_WORDS; i++)
        words[i] = i % 2 ? code + fuzz_below(&random, length) : STACK + 8 * (i + 2);
    struct sym_window window = {STACK, sizeof words, words};
    struct sym_sample sample = {.size = sizeof sample, .windows = &window, .window_count = 1};
    for (size_t i = 0; i < SYM_REGISTER_COUNT; i++)
        sample.registers.value[i] = STACK + 64;
    sample.registers.known = is_arm64 ? 0x1ffffffff : 0x10000ffff;
    size_t deepest = 0, count;
    for (size_t i = 0; i < SAMPLES; i++) {
        sample.registers.value[SYM_REGISTER_PC] = (code + length * i / SAMPLES) & ~(is_arm64 * 3U);
        if (!sym_unwind(scene.process, &sample, scene.stack) &&
            sym_stack_locations(scene.stack, &count))
            deepest = SYM_MAX(deepest, count);
    }
    close_scene(&scene);
    unlink(fuzz_path(inside));
    return deepest > 2;
}

/* A perf map or a jitdump. */
static bool run_jit(const uint8_t *data, size_t size)
{
    struct scene scene = open_scene(false);
    bool named = false;
    if (add_process(&scene, SYM_ARCH_X86_64, fuzz_root, fuzz_file(data, size)))
        for (uint64_t i = 0; i < 32; i++)
            named |= locate(&scene, BASE + i * 0x18, i % 4 * 10);
    close_scene(&scene);
    return named;
}

/* A line for each name, which passes the demanglers and the plugins' spellers. */
static bool run_names(const uint8_t *data, size_t size)
{
    static struct scene scene; /* loading plugins takes longer than the rest */
    if (!scene.context)
        scene = open_scene(true);
    char *text = fuzz_string(data, size), *rest = NULL;
    bool respelled = false;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *name = fuzz_string((uint8_t *)line, strlen(line));
        struct sym_location location;
        if (!sym_locate_name(scene.context, name, &location) && resolve(&scene, &location, 1))
            respelled |= sym_stack_frame(scene.stack, 0)->raw != NULL;
        free(name);
    }
    free(text);
    sym_context_trim(scene.context, 0);
    return respelled;
}

static bool unwind_record(struct scene *scene, const uint8_t *data, size_t size)
{
    void *aligned = malloc(SYM_MAX(size, 1));
    struct sym_sample sample = {.size = sizeof sample};
    REQUIRE(aligned);
    bool unwound =
        !sym_capture_decode(scene->process, memcpy(aligned, data, size), size, &sample) &&
        !sym_unwind(scene->process, &sample, scene->stack);
    if (unwound)
        resolve_stack(scene);
    free(aligned);
    return unwound;
}

/* The rest of what callers hand over: a list of mappings, an exported object, an eBPF record. */
static bool run_handover(const uint8_t *data, size_t size)
{
    struct scene scene = open_scene(false);
    REQUIRE(add_process(&scene, SYM_ARCH_X86_64, fuzz_root, NULL));
    struct sym_location location = {0x300};
    bool understood = !sym_process_map_text(scene.process, (const char *)data, size);
    locate(&scene, location.value + BASE, 0);
    understood |= unwind_record(&scene, data, size);
    if (!sym_object_import(scene.context, data, size, &location.object))
        understood |= resolve(&scene, &location, 1);
    close_scene(&scene);
    return understood;
}

const struct fuzz_target fuzz_targets[] = {
    {"elf", run_elf, mutate_elf},
    {"go", run_elf, mutate_elf},
    {"unwind", run_unwind, mutate_elf},
    {"jit-object", run_jit_object, mutate_elf},
    {"cache", run_cache},
    {"jit", run_jit},
    {"names", run_names},
    {"handover", run_handover},
    {0},
};
