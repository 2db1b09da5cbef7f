/* The `step` hook. Opcache's JIT makes no frames: execute_ex jumps to its code, which runs on that
 * function's frame. So the code is left by execute_ex's rule, and stands for that call of it. */
#include "runtime.h"

/* The code's stubs push a little more. The most is for leaving a trace, which saves 32 registers.
 */
#define PUSHED_MAX 384

/* The JIT's buffer is the only shared memory that is executable. PCRE's JIT has private memory. */
static bool is_jit_buffer(const struct sym_mapping *mapping)
{
    return mapping->path && (sym_starts_with(mapping->path, "/dev/zero") ||
                             sym_starts_with(mapping->path, "/anon_hugepage"));
}

static uint32_t find_caller(const struct runtime *runtime, sym_walk *walk, struct sym_step *step)
{
    const struct binary *binary = &runtime->binary;
    for (int32_t pushed = 0; binary->loop_rule.cfa_offset && pushed <= PUSHED_MAX; pushed += 8) {
        struct sym_code_rule rule = binary->loop_rule;
        struct sym_step_frame caller;
        rule.cfa_offset += pushed;
        uint32_t reason = runtime->host->apply_rule(walk, &rule, &step->frame, &caller);
        if (reason)
            return reason;
        if (calls_loop(binary, caller.pc)) {
            step->frame = caller;
            step->guessed = pushed != 0;
            return 0;
        }
    }
    return SYM_REASON_GENERATED_CODE;
}

/* `object` caches the interned frame. */
static int emit_code(const struct sym_host *host, sym_walk *walk, const char *name, uint32_t flags,
                     uint32_t *object)
{
    struct sym_function code = {.size = sizeof code,
                                .name = name,
                                .language = "native",
                                .kind = SYM_KIND_STUB,
                                .flags = flags};
    int error = *object ? 0 : host->intern(host->context, &code, object);
    return error ?: host->emit(walk, sym_location_line(*object, 0, 0), 0);
}

int runtime_step(void *attached, sym_walk *walk, struct sym_step *step)
{
    struct runtime *runtime = attached;
    const struct sym_host *host = runtime->host;
    struct sym_mapping mapping = {.size = sizeof mapping};
    if (runtime->binary.fiber_root && step->frame.pc == runtime->binary.fiber_root)
        return fiber_step(runtime, walk, step);
    if (!runtime->binary.layout || host->mapping_at(runtime->process, step->frame.pc, &mapping) ||
        !(mapping.flags & SYM_MAPPING_EXECUTABLE))
        return SYM_STEP_NOT_MINE;
    if (!is_jit_buffer(&mapping)) {
        if (!regex_find_caller(runtime, walk, &mapping, step))
            return SYM_STEP_NOT_MINE;
        return emit_code(host, walk, "[PCRE JIT]", 0, &runtime->regex_object) ?: SYM_STEP_FRAME;
    }
    int error = emit_code(host, walk, "[opcache JIT]", SYM_FRAME_INTERNAL, &runtime->jit_object);
    if (error)
        return error;
    uint32_t reason = find_caller(runtime, walk, step);
    if (!reason)
        return SYM_STEP_FRAME;
    return host->emit(walk, sym_location_gap(reason), 0) ?: SYM_STEP_END;
}
