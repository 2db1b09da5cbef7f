#include "native.h"

#include <fnmatch.h>

#define ROLES_MAX 65536

// clang-format off
static const char *const machinery[] = {
    /* Starting the program and its threads */
    "Py_BytesMain*", "Py_Main*", "Py_RunMain*", "pymain_*", "PyRun_*", "_PyRun_*", "pyrun_*",
    "run_mod*", "run_eval_code_obj*", "t_bootstrap*", "thread_run*", "pythread_wrapper*",
    /* The eval loop's parts and ways into it */
    "PyEval_Eval*", "_PyEval_Eval*", "_PyEval_Vector*", "_PyEvalFrame*", "_PyEval_Frame*",
    "_PyThreadState_P*Frame*", "_PyFrame*", "initialize_locals*", "_TAIL_CALL_*",
    "py_trampoline_evaluator*", "_PyJIT_Entry*", "_Py*StackRef*", "_PyForIter_*",
    "PyStackRef_*",
    /* Calls */
    "*[Vv]ector[Cc]all*", "*[Ff]ast[Cc]all*", "PyObject_Call*", "_PyObject_Call*",
    "_PyObject_MakeTpCall*", "PyEval_Call*", "PyCFunction_Call*", "_PyMethodDef_*",
    "cfunction_call*", "call_function*", "do_call_core*", "call_method*", "call_attribute*",
    "call_unbound*", "callmethod*", "object_vacall*", "method_call*", "type_call*", "wrapper_call*",
    "wrapperdescr_*call*", "wrap_*", "slot_*", "partial_call*", "context_run*",
    /* Generators, and the attributes that run functions */
    "gen_send*", "gen_iternext*", "gen_throw*", "_gen_throw*", "_PyGen_Send*", "PyGen_am_send*",
    "PyIter_Send*", "PyIter_Next*", "coro_wrapper_*", "async_gen_a*_send*", "property_descr_*",
    "PyObject_GetAttr*", "PyObject_GenericGetAttr*", "_PyObject_GenericGetAttr*",
    "_PyObject_GetAttr*",
};
// clang-format on

static enum native_role role_by_name(const char *name)
{
    if (sym_starts_with(name, "_PyEval_EvalFrameDefault"))
        return ROLE_EVAL;
    for (size_t i = 0; i < SYM_COUNT(machinery); i++)
        if ((machinery[i][0] == '*' || machinery[i][0] == name[0]) &&
            !fnmatch(machinery[i], name, 0))
            return ROLE_MACHINERY;
    return ROLE_BUILTIN;
}

/* With no name, a frame of the interpreter tells a reader nothing. A function's role is cached
 * under its first address, so that its name is matched once for all of its calls. */
static enum native_role role_by_symbol(struct runtime *runtime, uint64_t address)
{
    const struct sym_host *host = runtime->host;
    struct sym_symbol symbol;
    if (host->symbol_at(host->context, runtime->binary.object, address, &symbol))
        return ROLE_MACHINERY;
    enum native_role role = (enum native_role)sym_map_get(&runtime->roles, symbol.address);
    if (!role)
        sym_map_put(&runtime->roles, symbol.address, role = role_by_name(symbol.name));
    return role;
}

static enum native_role role_of(struct runtime *runtime, const struct sym_native_frame *frame)
{
    const struct binary *binary = &runtime->binary;
    if (frame->location.object != binary->object)
        return ROLE_FOREIGN;
    uint64_t back = frame->location.flags & SYM_LOCATION_RETURN ? 1 : 0;
    if (frame->pc - back >= binary->eval_start && frame->pc - back < binary->eval_end)
        return ROLE_EVAL;
    uint64_t address = frame->location.value - back;
    enum native_role role = (enum native_role)sym_map_get(&runtime->roles, address);
    if (role)
        return role;
    if (runtime->roles.count >= ROLES_MAX)
        sym_map_free(&runtime->roles);
    role = role_by_symbol(runtime, address);
    sym_map_put(&runtime->roles, address, role); /* only a cache */
    return role;
}

int native_classify(struct runtime *runtime, sym_walk *walk, struct native_stack *stack)
{
    stack->frames = runtime->host->native_frames(walk, &stack->count);
    if (!sym_vector_reserve(&runtime->native_roles, stack->count))
        return SYM_ENOMEM;
    stack->roles = runtime->native_roles.items;
    for (size_t i = 0; i < stack->count; i++) {
        stack->roles[i] = (uint8_t)role_of(runtime, &stack->frames[i]);
        /* Where no Python frames can be had, the interpreter's own are all there is to see. */
        if (stack->roles[i] >= ROLE_MACHINERY && runtime->binary.supported)
            stack->frames[i].location.flags |= SYM_FRAME_INTERNAL;
    }
    return 0;
}

size_t native_find(const struct native_stack *stack, size_t from, enum native_role at_least)
{
    while (from < stack->count && stack->roles[from] < at_least)
        from++;
    return SYM_MIN(from, stack->count);
}

size_t native_find_holder(const struct native_stack *stack, size_t from, uint64_t address)
{
    while (from < stack->count &&
           (address < stack->frames[from].sp || address >= stack->frames[from].cfa))
        from++;
    return from;
}

static bool is_greenlet(struct runtime *runtime, const struct native_stack *stack, size_t index)
{
    const struct sym_native_frame *frame = &stack->frames[index];
    if (stack->roles[index] != ROLE_FOREIGN || !frame->location.object ||
        frame->location.flags & SYM_LOCATION_LINE)
        return false;
    uint64_t known = sym_map_get(&runtime->greenlets, frame->location.object);
    if (!known) {
        struct sym_mapped_module module = {.size = sizeof module};
        if (runtime->host->module_at(runtime->process, frame->pc, &module) || !module.path)
            return false;
        const char *name = sym_base_name(module.path);
        known = 1 + (sym_starts_with(name, "_greenlet.") || sym_starts_with(name, "greenlet."));
        sym_map_put(&runtime->greenlets, frame->location.object, known); /* only a cache */
    }
    return known == 2;
}

void native_end_at_greenlet(struct runtime *runtime, sym_walk *walk, struct native_stack *stack,
                            size_t from)
{
    while (from < stack->count && stack->roles[from] != ROLE_EVAL &&
           !is_greenlet(runtime, stack, from))
        from++;
    if (from >= stack->count || stack->roles[from] == ROLE_EVAL)
        return;
    while (from < stack->count && is_greenlet(runtime, stack, from))
        from++;
    stack->count = from;
    runtime->host->end_native(walk, from);
}
