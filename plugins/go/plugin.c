/* Go. The core names and unwinds Go functions from .gopclntab, as it does other native code from
 * DWARF. What is left for a plugin is that one thread runs on several stacks.
 *
 * A thread is an `m`. It runs one goroutine at a time, its `curg`, on that goroutine's own stack.
 * The scheduler, the garbage collector's inner parts, the vDSO and all C code run on the thread's
 * stack instead, which belongs to a pseudo-goroutine, `g0`. Signal handlers run on a third, that of
 * `gsignal`. A thread-local word points to the `g` whose stack is in use.
 *
 * A few functions in assembly go from one stack to another:
 *
 *     systemstack, morestack   to g0, having saved the goroutine's place in `curg.sched`
 *     asmcgocall               to g0, where it keeps how deep the goroutine's stack was, since a
 *                              callback may move that stack
 *     nanotime1, time.now      to g0, keeping the frame pointer
 *     cgocallback              from g0 back to the goroutine, keeping the frame pointer
 *     mcall                    to g0 for good
 *
 * The core follows a frame pointer by itself, and asks switches.c about the first three. plan.c has
 * an eBPF sampler copy the stacks that the thread is not on. goroutines.c lists the goroutines that
 * no thread runs.
 *
 * No table of versions is needed: the program holds reflection data for `g` and `m`, stripped or
 * not, and layout.c reads their fields from that.
 */
#include "runtime.h"

#include <libsym/kit/cursor.h>
#include <stdio.h>
#include <stdlib.h>

#define BUILD_INFO ".go.buildinfo"
#define BUILD_INFO_FLAGS 15
#define BUILD_INFO_INLINE 2 /* since Go 1.18 the version follows the header */
#define BUILD_INFO_HEADER 32

static int probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol section;
    return SYM_HAS_FIELD(host, unwind_task) &&
           !host->find_section(host->context, object, BUILD_INFO, &section);
}

static void read_version(struct runtime *runtime)
{
    const struct sym_host *host = runtime->host;
    struct sym_symbol section;
    if (host->find_section(host->context, runtime->object, BUILD_INFO, &section))
        return;
    struct sym_reader reader = sym_reader_of(host, runtime->process, SYM_READ_STABLE);
    uint64_t header = section.address + runtime->bias, text, length;
    if (sym_read_u8(&reader, header + BUILD_INFO_FLAGS) & BUILD_INFO_INLINE) {
        length = sym_read_u8(&reader, header + BUILD_INFO_HEADER);
        text = header + BUILD_INFO_HEADER + 1;
    } else {
        uint64_t string = sym_read_u64(&reader, header + 16);
        text = sym_read_u64(&reader, string);
        length = sym_read_u64(&reader, string + 8);
    }
    char version[sizeof runtime->version] = "";
    sym_read_bytes(&reader, text, version, SYM_MIN(length, sizeof version - 1));
    if (!reader.failed && !strncmp(version, "go", 2))
        snprintf(runtime->version, sizeof runtime->version, "%s", version + 2);
}

static void detach(void *state)
{
    struct runtime *runtime = state;
    sym_map_free(&runtime->sites);
    free(runtime);
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **state)
{
    struct runtime *runtime = malloc(sizeof *runtime);
    if (!runtime)
        return SYM_ENOMEM;
    *runtime = (struct runtime){
        .host = plugin, .process = process, .object = module->object, .bias = module->bias};
    int error = layout_load(runtime);
    if (error) {
        detach(runtime);
        return error;
    }
    read_version(runtime);
    *state = runtime;
    return 0;
}

static int copy_for_child(void *state, sym_process *process, void **child)
{
    struct runtime *copy = malloc(sizeof *copy);
    if (!copy)
        return SYM_ENOMEM;
    *copy = *(const struct runtime *)state;
    copy->process = process;
    copy->sites = (struct sym_map){0};
    *child = copy;
    return 0;
}

static void describe(void *state, struct sym_runtime *status)
{
    const struct runtime *runtime = state;
    status->version = *runtime->version ? runtime->version : NULL;
    status->remedy = *runtime->refusal ? runtime->refusal : NULL;
    status->state = *runtime->refusal ? SYM_RUNTIME_UNSUPPORTED : SYM_RUNTIME_READY;
}

static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "go",
    .probe = probe,
    .attach = attach,
    .fork = copy_for_child,
    .detach = detach,
    .status = describe,
    .capture_plan = plan_build,
    .threads = goroutines_list,
    .switch_stack = switches_step,
};

SYM_PLUGIN_ENTRY(go, hooks)
