/* The machine's frames: which are calls of execute_ex, and which tell a reader nothing. */
#include "runtime.h"

#include <fnmatch.h>

// clang-format off
static const char *const machinery[] = {
    /* Running a script */
    "do_cli*", "php_execute_script*", "zend_execute*", "execute_ex*", "execute_internal*",
    /* The handlers of instructions, and their helpers */
    "ZEND_*", "zend_*_helper_SPEC*", "zend_jit_*_helper*", "zend_init_*execute_data*",
    /* Calls from C, generators and fibers */
    "zend_call_*", "_call_user_function*", "zend_generator_resume*", "zend_generator_iterator_*",
    "zend_fiber_execute*", "zend_fiber_trampoline*", "zend_fiber_switch_*", "make_fcontext",
};
// clang-format on

/* With no name, a frame of the engine tells a reader nothing. */
static bool is_machinery(struct runtime *runtime, uint64_t address)
{
    uint64_t known = sym_map_get(&runtime->machinery, address);
    if (known)
        return known == 2;
    const struct sym_host *host = runtime->host;
    struct sym_symbol symbol;
    bool found = host->symbol_at(host->context, runtime->binary.object, address, &symbol) != 0;
    for (size_t i = 0; !found && i < SYM_COUNT(machinery); i++)
        found = !fnmatch(machinery[i], symbol.name, 0);
    if (runtime->machinery.count >= CACHED_MAX)
        sym_map_free(&runtime->machinery);
    sym_map_put(&runtime->machinery, address, found ? 2 : 1); /* only a cache */
    return found;
}

int native_review(struct runtime *runtime, sym_walk *walk, struct native_stack *stack)
{
    const struct binary *binary = &runtime->binary;
    stack->frames = runtime->host->native_frames(walk, &stack->count);
    stack->base = stack->count;
    stack->is_entering = stack->is_resuming = false;
    stack->resumers = stack->innermost_loops = runtime->loops.count = 0;
    for (size_t i = 0; i < stack->count; i++) {
        struct sym_native_frame *frame = &stack->frames[i];
        bool is_loop = runtime->jit_object && frame->location.object == runtime->jit_object;
        if (frame->location.object == binary->object) {
            uint64_t back = frame->location.flags & SYM_LOCATION_RETURN ? 1 : 0;
            is_loop = extent_holds(binary->loop, frame->pc - back) ||
                      extent_holds(binary->cold_loop, frame->pc - back);
            if (!runtime->loops.count) {
                stack->is_entering |= calls_loop(binary, frame->pc - back);
                stack->is_resuming |= extent_holds(binary->resume, frame->pc - back);
            }
            if (frame->pc == binary->fiber_root)
                stack->resumers +=
                    i + 1 < stack->count && !(frame[1].location.flags & SYM_LOCATION_GAP);
            else if (frame->cfa > frame->sp)
                stack->base = i;
            /* Where no PHP frames can be had, the engine's own are all there is to see. */
            if (binary->layout && (is_loop || is_machinery(runtime, frame->location.value - back)))
                frame->location.flags |= SYM_FRAME_INTERNAL;
        }
        stack->innermost_loops += is_loop && !stack->resumers;
        if (is_loop && !sym_vector_push(&runtime->loops, i))
            return SYM_ENOMEM;
    }
    return 0;
}
