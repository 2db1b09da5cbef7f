/* CPython 3.8 to 3.15.
 *
 * How its stacks work
 *
 * The global _PyRuntime leads to a list of interpreters, each with a list of thread states. A state
 * points to its thread's innermost Python frame, and each frame to its caller's, to a code object
 * (name, file, table of lines) and to the instruction that it has reached. The frames are on the
 * heap and change every microsecond, so they must be read while the thread stands still: stopped,
 * or interrupted with a capture plan running. One walker reads both, through the host.
 *
 * On the machine's stack, Python shows only as calls of the eval loop, _PyEval_EvalFrameDefault. To
 * put each frame where it belongs, it gets an *anchor*, an address inside the call that runs it:
 *
 *  - Up to 3.10 each frame has a call of its own, so the two lists are paired off.
 *  - From 3.11 one call runs frames until one of them calls C. It keeps the innermost in a
 *    _PyCFrame, which is a local variable and so is the anchor.
 *  - From 3.13 a call instead links in an *entry frame*, likewise a local variable.
 *
 * The two stacks then check each other: each anchor must lie in a call of the eval loop, and each
 * call must have an anchor. A sample may land between the stores that link a frame, and this is how
 * it becomes a gap, and not a plausible wrong stack.
 *
 * A thread that has entered a sub-interpreter has a state in each, whose frames sort by anchor. A
 * greenlet swaps the state's list for its own. A suspended coroutine's frame is on no list, but
 * inside the coroutine, and is reached from asyncio's register of tasks. Nothing registers a
 * suspended greenlet, which is found among the collector's objects.
 *
 * Versions differ by their rows in layouts.inc, which generate_layouts.py writes from the headers.
 * From 3.13 the interpreter publishes most offsets itself, and those take precedence.
 */
#include "code.h"
#include "greenlets.h"
#include "names.h"
#include "tasks.h"

#define PERF_PREFIX "py::"
#define PERF_NAME_MAX 4096

/* "-X perf" names a function's trampoline "py::qualified name:file". */
static int spell(void *plugin, const char *name, const char *file, int present, uint32_t *object)
{
    (void)file;
    (void)present;
    if (!sym_starts_with(name, PERF_PREFIX))
        return SYM_ENOENT;
    const char *function = name + strlen(PERF_PREFIX), *colon = strchr(function, ':');
    if (!colon || colon == function || colon[1] == ':') /* C++, in a namespace of that name */
        return SYM_ENOENT;
    char buffer[PERF_NAME_MAX];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    sym_text_add_bytes(&text, function, (size_t)(colon - function));
    return code_intern(plugin, buffer, colon[1] ? colon + 1 : NULL, object);
}

static uint32_t function_role(void *plugin, const char *name)
{
    (void)plugin;
    if (sym_starts_with(name, "_PyEval_EvalFrameDefault"))
        return SYM_ROLE_INTERPRETS;
    /* Python 2's loop, the ways into today's, and the handlers of a tail-calling one. */
    return sym_starts_with(name, "PyEval_Eval") || sym_starts_with(name, "_TAIL_CALL_") ||
                   !strcmp(name, "_PyFunction_Vectorcall")
               ? SYM_ROLE_MAY_INTERPRET
               : SYM_ROLE_NONE;
}

static int list_threads(void *attached, uint32_t flags,
                        int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    struct runtime *runtime = attached;
    if (!runtime->binary.supported)
        return 0;
    struct reader reader = reader_of(runtime);
    struct state_iterator iterator = {.reader = &reader};
    struct state state;
    int result = names_refresh(runtime);
    while (!result && states_next(&iterator, &state)) {
        const struct thread_name *entry = names_find(runtime, &state);
        struct sym_runtime_thread thread = {
            .size = sizeof thread,
            .inner_tid = state.native_id || !entry ? state.native_id : entry->native_id,
            .flags = state_gil_flags(&reader, &state, 0),
            .thread_pointer = state.thread_id,
            .name = entry ? entry->name : NULL,
        };
        result = visit(user, &thread);
    }
    if (result || !(flags & SYM_LIST_TASKS))
        return result;
    return tasks_visit(runtime, true, visit, user) ?: greenlets_visit(runtime, visit, user);
}

static int list_awaits(void *attached, int (*visit)(void *user, const struct sym_runtime_thread *),
                       void *user)
{
    struct runtime *runtime = attached;
    return runtime->binary.supported ? tasks_visit(runtime, false, visit, user) : 0;
}

/* All state belongs to a process, so the plugin's own is just the host. */
static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "python",
    .probe = runtime_probe,
    .attach = runtime_attach,
    .fork = runtime_fork,
    .detach = runtime_detach,
    .status = runtime_status,
    .step = runtime_step,
    .walk = runtime_walk,
    .capture_plan = runtime_capture_plan,
    .threads = list_threads,
    .spell = spell,
    .trim = runtime_trim,
    .runtime_bytes = runtime_bytes,
    .function_role = function_role,
    .awaits = list_awaits,
    .allocators = runtime_allocators,
};

SYM_PLUGIN_ENTRY(python, hooks)
