/* PHP 7.4 to 8.5: the command line, PHP-FPM and Apache's module.
 *
 * How its stacks work
 *
 * The global executor_globals points to the innermost frame, and each frame to its caller's, to a
 * function (name, class, file) and to the instruction that it has reached, which holds its line.
 * Functions that are written in C, called *internal*, have frames too. The frames are on the heap
 * and are reused within nanoseconds, so they must be read while the thread stands still: stopped,
 * or interrupted with a capture plan running. One walker reads both, through the host.
 *
 * On the machine's stack, PHP shows only as calls of execute_ex. One call runs frames until one of
 * them calls C, and when C calls back, it marks the new frame *top* and calls execute_ex again. So
 * the top frames are paired off with those calls. The innermost call also has its frame and its
 * instruction in registers, which check the pairing and give the running line.
 *
 * Opcache's JIT changes little of this. Its code keeps the list up, even for calls that it inlines,
 * and runs on the machine frame of execute_ex.
 *
 * A running generator is linked in as a top frame. A fiber has a machine stack of its own, but its
 * list goes on into the frames that resumed it, so the `step` hook goes on into their stack too.
 *
 * Versions differ by their rows in layouts.inc, which generate_layouts.py writes from the headers.
 */
#include "runtime.h"

#define LABEL_SETTING "php.label"

static int probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol symbol;
    return !host->find_export(host->context, object, "zend_generator_resume", &symbol);
}

static int create_runtime(const struct runtime *model, sym_process *process, void **created)
{
    struct runtime *runtime = *created = malloc(sizeof *runtime);
    if (!runtime)
        return SYM_ENOMEM;
    *runtime = (struct runtime){.host = model->host,
                                .process = process,
                                .binary = model->binary,
                                .labels_path = model->labels_path,
                                .sapi = model->sapi};
    return 0;
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **attached)
{
    const struct sym_host *host = plugin;
    const char *label = host->setting(host->context, LABEL_SETTING) ?: "script";
    struct runtime found = {
        .host = host, .process = process, .labels_path = !strcmp(label, "path")};
    if (!found.labels_path && strcmp(label, "script") != 0)
        host->log(host->context, SYM_LOG_WARNING,
                  LABEL_SETTING " takes script or path; samples are labelled with the script");
    struct sym_process_info info = {.size = sizeof info};
    host->process_info(process, &info);
    binary_inspect(host, module, info.arch, &found.binary);
    binary_check(&found);
    return create_runtime(&found, process, attached);
}

static int fork_runtime(void *attached, sym_process *process, void **child)
{
    return create_runtime(attached, process, child);
}

static void trim(void *attached)
{
    struct runtime *runtime = attached;
    functions_forget(runtime);
    sym_map_free(&runtime->machinery);
    sym_vector_free(&runtime->calls);
    sym_vector_free(&runtime->loops);
    sym_map_free(&runtime->regexes);
    runtime->jit_object = runtime->regex_object = 0;
}

static void detach(void *attached)
{
    trim(attached);
    free(attached);
}

static size_t runtime_bytes(void *attached)
{
    const struct runtime *runtime = attached;
    return runtime->function_bytes + sym_map_bytes(&runtime->functions) +
           sym_map_bytes(&runtime->objects) + sym_map_bytes(&runtime->machinery) +
           sym_map_bytes(&runtime->regexes) + sym_vector_bytes(&runtime->frameless) +
           sym_vector_bytes(&runtime->calls) + sym_vector_bytes(&runtime->loops);
}

static void status(void *attached, struct sym_runtime *answer)
{
    const struct binary *binary = &((const struct runtime *)attached)->binary;
    answer->version = binary->version[0] ? binary->version : NULL;
    answer->remedy = binary->remedy;
    if (!binary->layout)
        answer->state = SYM_RUNTIME_UNSUPPORTED;
}

/* The byte before a return address is where a frame's rule is looked up. */
static void claim(void *attached, uint64_t *start, uint64_t *end)
{
    const struct binary *binary = &((const struct runtime *)attached)->binary;
    *end = binary->fiber_root ? binary->fiber_root - binary->bias : 0;
    *start = *end - (*end != 0);
}

/* Compiled code hides execute_ex, so its callers count too. */
static uint32_t function_role(void *plugin, const char *name)
{
    (void)plugin;
    if (sym_starts_with(name, "execute_ex"))
        return SYM_ROLE_INTERPRETS;
    return !strcmp(name, "zend_execute") || !strcmp(name, "zend_call_function") ||
                   !strcmp(name, "zend_generator_resume")
               ? SYM_ROLE_MAY_INTERPRET
               : SYM_ROLE_NONE;
}

/* All state belongs to a process, so the plugin's own is just the host. */
static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "php",
    .probe = probe,
    .attach = attach,
    .fork = fork_runtime,
    .detach = detach,
    .status = status,
    .step = runtime_step,
    .walk = runtime_walk,
    .capture_plan = runtime_capture_plan,
    .trim = trim,
    .runtime_bytes = runtime_bytes,
    .function_role = function_role,
    .claim = claim,
};

SYM_PLUGIN_ENTRY(php, hooks)
