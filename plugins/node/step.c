/* One machine frame. The frame pointer always leads to a frame of V8's, or to one that is being
 * built. But the code at an interrupted pc need not own that frame: a bytecode's handler and most
 * small builtins run on their caller's, as any function does before its prologue and after its
 * epilogue. A step then emits both the leaf and the frame's function. */
#include "builtins.h"
#include "code.h"
#include "isolate.h"

#include <libsym/kit/arm64.h>
#include <libsym/kit/clock.h>

#define MAX_STRING (1U << 29)
#define MAX_PUSHED 2 /* words on top of the stack whose fingerprints the plan notes */

static const struct sym_code_rule chain = {SYM_RULE_FP, 16, -8, -16};
static const struct sym_code_rule no_frame = {SYM_RULE_SP, 8, -8, 0};
static const struct sym_code_rule in_link = {SYM_RULE_SP, 0, 0, 0};
static const struct sym_code_rule pushed_fp = {SYM_RULE_SP, 16, -8, -16};

/* What the frame pointer leads to. */
enum frame_kind {
    FRAME_FOREIGN,
    FRAME_UNFINISHED,
    FRAME_MACHINERY, /* has a marker, or a function that is no script's */
    FRAME_WASM,
    FRAME_REGEXP,
    FRAME_SCRIPT,
    FRAME_NOT_CAPTURED, /* has a function that the sample says nothing of */
};

struct stepper {
    struct walker walker;
    struct sym_step *step;
    enum frame_kind kind;
    struct identity identity; /* of a FRAME_SCRIPT */
};

/* 0 unless it is on the stack. */
static uint64_t stack_word(const struct stepper *stepper, uint64_t address)
{
    const struct runtime *runtime = stepper->walker.runtime;
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_CAPTURED);
    return address < stepper->step->frame.sp ? 0 : sym_read_u64(&reader, address);
}

static uint64_t slot_at(const struct stepper *stepper, int64_t offset)
{
    return stepper->step->frame.fp + (uint64_t)offset;
}

static const struct conventions *machine_of(const struct stepper *stepper)
{
    return &stepper->walker.runtime->layout.machine;
}

/* Where a leaf with no frame returns to, if it has pushed so many words. */
static uint64_t leaf_return(const struct stepper *stepper, uint64_t pushed)
{
    const struct sym_step_frame *frame = &stepper->step->frame;
    if (machine_of(stepper)->is_arm64)
        return pushed ? 0 : frame->link;
    return stack_word(stepper, frame->sp + 8 * pushed);
}

static bool is_unfilled(const struct stepper *stepper)
{
    const struct runtime *runtime = stepper->walker.runtime;
    const struct sym_step *step = stepper->step;
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
    uint8_t bytes[16];
    return machine_of(stepper)->is_arm64 && step->exact && step->frame.fp == step->frame.sp + 32 &&
           sym_read_bytes(&reader, step->frame.pc - 8, bytes, sizeof bytes) &&
           site_of(&runtime->layout, bytes + 8, 8, true) == SITE_UNFILLED;
}

static enum frame_kind classify(struct stepper *stepper)
{
    const struct layout *layout = &stepper->walker.runtime->layout;
    const struct sym_step_frame *frame = &stepper->step->frame;
    if (frame->fp < frame->sp || frame->fp % 8)
        return FRAME_FOREIGN;
    uint64_t context = stack_word(stepper, slot_at(stepper, FRAME_CONTEXT));
    if (frame->fp == frame->sp || (frame->fp == frame->sp + 8 && is_object(context)) ||
        is_unfilled(stepper))
        return FRAME_UNFINISHED;
    if (context == 2 * (uint64_t)layout->frame_wasm ||
        context == 2 * (uint64_t)layout->frame_wasm_to_js)
        return FRAME_WASM;
    if (context && context == 2 * (uint64_t)layout->frame_regexp)
        return FRAME_REGEXP;
    if (!is_object(context))
        return context && context <= MAX_MARKER ? FRAME_MACHINERY : FRAME_FOREIGN;
    if (!captured_function(&stepper->walker, stepper->step, slot_at(stepper, FRAME_FUNCTION),
                           &stepper->identity))
        return FRAME_NOT_CAPTURED;
    /* The wrapper of a WebAssembly function has a script too. Its source is empty or undefined, and
     * undefined has part of a NaN where a string has its length. */
    uint64_t length = stepper->identity.source_length;
    return length && length < MAX_STRING ? FRAME_SCRIPT : FRAME_MACHINERY;
}

static bool is_cpp(const struct stepper *stepper, uint64_t pc)
{
    struct runtime *runtime = stepper->walker.runtime;
    struct sym_mapped_module module = {.size = sizeof module};
    return !builtin_address(runtime, pc, false) &&
           !runtime->host->module_at(runtime->process, pc, &module);
}

/* On arm64, the code that C++ calls saves registers above its frame's record. Returns how many
 * bytes they take, or 0 if that is not known. */
static uint64_t saved_for_cpp(const struct stepper *stepper, const struct sym_code_rule *rule)
{
    uint64_t marker = stack_word(stepper, slot_at(stepper, FRAME_CONTEXT));
    if (rule != &chain)
        return 0;
    if (stepper->kind == FRAME_REGEXP)
        return 10 * sizeof(uint64_t);
    return marker == ENTRY_MARKER || marker == CONSTRUCT_ENTRY_MARKER ? 18 * sizeof(uint64_t) : 0;
}

static int leave(struct stepper *stepper, const struct sym_code_rule *rule)
{
    bool may_enter = machine_of(stepper)->is_arm64 && stepper->kind != FRAME_SCRIPT;
    uint64_t saved = may_enter ? saved_for_cpp(stepper, rule) : 0;
    struct walker *walker = &stepper->walker;
    struct sym_step_frame *frame = &stepper->step->frame;
    uint32_t reason = walker->runtime->host->apply_rule(walker->walk, rule, frame, frame);
    if (!reason && may_enter && is_cpp(stepper, frame->pc)) {
        frame->sp += saved;
        reason = saved ? 0 : SYM_REASON_NO_UNWIND_INFO;
    }
    if (!reason)
        return SYM_STEP_FRAME;
    walker_emit(walker, sym_location_gap(reason));
    return SYM_STEP_END;
}

static bool is_executable(const struct stepper *stepper, uint64_t address)
{
    const struct runtime *runtime = stepper->walker.runtime;
    struct sym_mapping mapping = {.size = sizeof mapping};
    return !runtime->host->mapping_at(runtime->process, address, &mapping) &&
           mapping.flags & SYM_MAPPING_EXECUTABLE;
}

/* The rule of an instruction that has no frame, or NULL. */
static const struct sym_code_rule *rule_of(const struct stepper *stepper, enum site site)
{
    if (site == SITE_NO_FRAME && is_executable(stepper, leaf_return(stepper, 0)))
        return machine_of(stepper)->is_arm64 ? &in_link : &no_frame;
    return site == SITE_PUSHED_FP &&
                   is_executable(stepper, stack_word(stepper, stepper->step->frame.sp + 8))
               ? &pushed_fp
               : NULL;
}

static bool emit_from_perf_map(struct stepper *stepper)
{
    const struct sym_step *step = stepper->step;
    return !stepper->walker.runtime->host->emit_from_perf_map(
        stepper->walker.walk, step->frame.pc, step->exact ? SYM_ADDRESS_EXACT : SYM_ADDRESS_RETURN);
}

static void emit_unnamed(struct stepper *stepper)
{
    stub_emit(&stepper->walker,
              stepper->kind == FRAME_NOT_CAPTURED ? STUB_NOT_CAPTURED : STUB_UNLOADED);
}

static const struct function *frame_function(struct stepper *stepper)
{
    return stepper->kind == FRAME_SCRIPT ? function_find(&stepper->walker, &stepper->identity)
                                         : NULL;
}

static void emit_without_place(struct stepper *stepper)
{
    const struct function *function = frame_function(stepper);
    if (function)
        function_emit(&stepper->walker, function, SYM_KIND_JIT, -1, 0);
    else
        emit_unnamed(stepper);
}

/* `offset` counts from the tagged pointer to the bytecode. */
static void emit_interpreted(struct stepper *stepper, int64_t offset, uint32_t flags)
{
    const struct function *function = frame_function(stepper);
    if (!function) {
        emit_unnamed(stepper);
        return;
    }
    offset -= stepper->walker.runtime->layout.bytecode_data - HEAP_TAG;
    function_emit(&stepper->walker, function, SYM_KIND_INTERPRETED,
                  positions_find(&function->positions, offset).character, flags);
}

static int64_t saved_offset(const struct stepper *stepper)
{
    uint64_t word = stack_word(stepper, slot_at(stepper, FRAME_BYTECODE_OFFSET));
    return is_small_integer(word) ? (int64_t)word >> 32 : 0;
}

/* False unless `pc` returns into the code of the frame's function. */
static bool emit_returned_to(struct stepper *stepper, uint64_t pc)
{
    struct walker *walker = &stepper->walker;
    const struct code *code = stepper->kind == FRAME_SCRIPT ? code_find(walker, pc, false) : NULL;
    if (!code || (code->tier == TIER_OPTIMIZED && pc - code->start > code->exits))
        return false; /* in the latter case the leaf is the deoptimizer, and this ends an exit */
    const struct function *function = code_runs(walker, code, &stepper->identity);
    if (function)
        code_emit(walker, code, function, pc, false);
    return function;
}

static bool is_interpreter(struct stepper *stepper, uint64_t pc)
{
    uint64_t address = builtin_address(stepper->walker.runtime, pc, false);
    return address && builtin_site(&stepper->walker, address, false) == SITE_INTERPRETER;
}

/* The interpreter saves its offset only for calls. A handler starts with the offset and the
 * bytecode in registers, but may use both for other things. */
static bool emit_under_leaf(struct stepper *stepper)
{
    const struct sym_step *step = stepper->step;
    for (uint64_t i = 0; i < MAX_PUSHED; i++) {
        uint64_t pc = leaf_return(stepper, i);
        if (is_interpreter(stepper, pc)) {
            const uint64_t *registers = step->registers.value;
            bool is_live = !(registers[machine_of(stepper)->bytecode_offset] >> 24) &&
                           registers[machine_of(stepper)->bytecode] ==
                               stack_word(stepper, slot_at(stepper, FRAME_BYTECODE));
            emit_interpreted(stepper,
                             is_live ? (int64_t)registers[machine_of(stepper)->bytecode_offset]
                                     : saved_offset(stepper),
                             SYM_FRAME_APPROXIMATE);
            return true;
        }
        if (is_executable(stepper, pc) && !builtin_address(stepper->walker.runtime, pc, false) &&
            emit_returned_to(stepper, pc))
            return true;
    }
    return false;
}

/* The builtins that resume a deoptimized frame are jumped to. So a frame that they build on top of
 * it has the accumulator in place of a return address. */
static void skip_uncalled_frame(struct stepper *stepper)
{
    struct sym_step_frame *frame = &stepper->step->frame;
    uint64_t pc = stack_word(stepper, frame->fp + 8), fp = stack_word(stepper, frame->fp);
    if (builtin_address(stepper->walker.runtime, pc, false) || fp <= frame->fp ||
        !(is_object(pc) || is_small_integer(pc)) ||
        !is_object(stack_word(stepper, fp + (uint64_t)FRAME_CONTEXT)) || is_executable(stepper, pc))
        return;
    frame->sp = frame->fp + 16;
    frame->fp = fp;
    stepper->kind = classify(stepper);
}

/* Emits the frame, after code that may be running on it. */
static int finish_borrowed(struct stepper *stepper)
{
    if (stepper->kind == FRAME_MACHINERY)
        skip_uncalled_frame(stepper);
    if (stepper->kind == FRAME_WASM)
        stub_emit(&stepper->walker, STUB_WASM);
    if (stepper->kind == FRAME_NOT_CAPTURED)
        emit_unnamed(stepper);
    if (stepper->kind == FRAME_SCRIPT && !(stepper->step->exact && emit_under_leaf(stepper)))
        emit_without_place(stepper);
    return leave(stepper, &chain);
}

/* The deoptimizer has taken the function's frame off the stack, and holds the way to its caller.
 * The builtin has pushed the Deoptimizer's address, and then aligned the stack. */
static int step_deoptimizer(struct stepper *stepper, enum site site)
{
    struct walker *walker = &stepper->walker;
    struct sym_step_frame *frame = &stepper->step->frame;
    uint64_t deoptimizer = stack_word(stepper, stack_word(stepper, frame->sp));
    uint64_t at = deoptimizer + (uint64_t)walker->runtime->layout.deoptimizer_caller;
    struct sym_reader reader = captured_reader(walker);
    sym_reader_require(&reader, site == SITE_DEOPTIMIZER);
    struct sym_step_frame caller = {.sp = sym_read_u64(&reader, at)};
    caller.fp = sym_read_u64(&reader, at + 8);
    caller.pc = sym_read_u64(&reader, at + 16);
    if (reader.failed || !caller.pc || caller.sp <= frame->sp || caller.fp < caller.sp) {
        walker_emit(walker, sym_location_gap(SYM_REASON_NOT_CAPTURED));
        return SYM_STEP_END;
    }
    stepper->kind = captured_function(walker, stepper->step, deoptimizer + DEOPTIMIZER_FUNCTION,
                                      &stepper->identity)
                        ? FRAME_SCRIPT
                        : FRAME_NOT_CAPTURED;
    emit_without_place(stepper);
    *frame = caller;
    return SYM_STEP_FRAME;
}

static int step_stub(struct stepper *stepper, enum site site)
{
    const struct sym_code_rule *rule = rule_of(stepper, site);
    if (rule)
        return leave(stepper, rule);
    if (site == SITE_DEOPTIMIZER || site == SITE_REBUILDING)
        return step_deoptimizer(stepper, site);
    if (site != SITE_INTERPRETER)
        return finish_borrowed(stepper);
    emit_interpreted(stepper, saved_offset(stepper), 0);
    return leave(stepper, &chain);
}

/* False unless the code is that of a function which is just being entered or left. */
static bool emit_frameless(struct stepper *stepper, const struct code *code)
{
    const struct sym_step *step = stepper->step;
    const uint64_t slots[] = {SLOT_OF_CALLEE,
                              step->frame.sp + (uint64_t)machine_of(stepper)->popped_function,
                              slot_at(stepper, FRAME_FUNCTION)};
    for (size_t i = 0; i < SYM_COUNT(slots); i++) {
        struct identity identity;
        const struct function *function =
            captured_function(&stepper->walker, step, slots[i], &identity)
                ? code_runs(&stepper->walker, code, &identity)
                : NULL;
        if (function) {
            function_emit(&stepper->walker, function, SYM_KIND_JIT, function->start, 0);
            return true;
        }
    }
    return false;
}

static enum site site_in(const struct stepper *stepper, const struct code *code)
{
    const struct sym_step *step = stepper->step;
    return site_of(&stepper->walker.runtime->layout, code_bytes_at(code, step->frame.pc),
                   FINGERPRINT_REACH + step->frame.pc - code->start, step->exact);
}

static const struct sym_code_rule *leaf_rule(const struct stepper *stepper, const struct code *code)
{
    uint64_t pc = stepper->step->frame.pc;
    if (!stepper->step->exact)
        return NULL;
    return rule_of(stepper, pc == code->start ? SITE_NO_FRAME : site_in(stepper, code));
}

/* SYM_STEP_NOT_MINE if the code isn't that of any function that the sample shows. */
static int step_compiled(struct stepper *stepper, const struct code *code)
{
    const struct sym_step *step = stepper->step;
    const struct sym_code_rule *rule = leaf_rule(stepper, code);
    const struct function *function = !rule && stepper->kind == FRAME_SCRIPT
                                          ? code_runs(&stepper->walker, code, &stepper->identity)
                                          : NULL;
    if (function) {
        code_emit(&stepper->walker, code, function, step->frame.pc, step->exact);
        return leave(stepper, &chain);
    }
    if (!step->exact || !emit_frameless(stepper, code))
        return SYM_STEP_NOT_MINE;
    if (!rule)
        rule = stepper->kind == FRAME_UNFINISHED ? &chain : rule_of(stepper, SITE_NO_FRAME);
    return rule ? leave(stepper, rule) : finish_borrowed(stepper);
}

/* The code has been moved or freed since the sample, or is not V8's. */
static int step_lost(struct stepper *stepper)
{
    if (stepper->kind != FRAME_SCRIPT && stepper->kind != FRAME_NOT_CAPTURED)
        return SYM_STEP_NOT_MINE;
    /* A leaf that is seen to have been called by the frame's function has no frame of its own. */
    uint64_t top = leaf_return(stepper, 0);
    const struct function *function = frame_function(stepper);
    if (stepper->step->exact && is_interpreter(stepper, top))
        return SYM_STEP_NOT_MINE;
    if (function)
        function_emit(&stepper->walker, function, SYM_KIND_JIT, -1, 0);
    else if (!emit_from_perf_map(stepper))
        emit_unnamed(stepper);
    return leave(stepper, &chain);
}

/* On arm64, an expression's code saves x19 to x28 before it links its frame. */
static const struct sym_code_rule *regexp_rule(const struct stepper *stepper,
                                               const struct code *code)
{
    if (machine_of(stepper)->is_arm64 && stepper->step->exact) {
        uint32_t next = sym_a64_at(code_bytes_at(code, stepper->step->frame.pc), 0);
        if (sym_a64_is_stack_pair(next) && (next & 31) >= 19 && (next & 31) < SYM_ARM64_FP)
            return &in_link;
    }
    return leaf_rule(stepper, code) ?: &chain;
}

static int step_generated(struct stepper *stepper)
{
    struct walker *walker = &stepper->walker;
    const struct sym_step *step = stepper->step;
    frame_function(stepper); /* what the plan has saved of it is in this sample alone */
    const struct code *code = stepper->kind == FRAME_WASM && !step->exact
                                  ? NULL
                                  : code_find(walker, step->frame.pc, step->exact);
    if (code && code->tier == TIER_REGEXP) {
        stepper->kind = FRAME_REGEXP;
        if (!emit_from_perf_map(stepper))
            stub_emit(walker, STUB_REGEXP);
        return leave(stepper, regexp_rule(stepper, code));
    }
    if (code && code->tier == TIER_STUB) {
        stub_emit(walker, STUB_BUILTIN);
        return step_stub(stepper, site_in(stepper, code));
    }
    int result = code ? step_compiled(stepper, code) : SYM_STEP_NOT_MINE;
    if (result != SYM_STEP_NOT_MINE)
        return result;
    if (stepper->kind != FRAME_WASM && stepper->kind != FRAME_REGEXP)
        return step_lost(stepper);
    if (!emit_from_perf_map(stepper))
        stub_emit(walker, stepper->kind == FRAME_WASM ? STUB_WASM : STUB_REGEXP);
    return leave(stepper, &chain);
}

/* Every run of JavaScript begins in a builtin, so that is where its frames are marked as missing.
 */
static int step_unsupported(struct stepper *stepper, uint64_t builtin)
{
    struct walker *walker = &stepper->walker;
    if (!builtin)
        return SYM_STEP_NOT_MINE;
    if (emit_from_perf_map(stepper))
        return SYM_STEP_ANALYZE;
    size_t count;
    const struct sym_location *emitted = walker->runtime->host->emitted(walker->walk, &count);
    while (count && !(emitted[count - 1].flags & SYM_LOCATION_GAP))
        count--;
    if (!count)
        walker_emit(walker, sym_location_gap(SYM_REASON_UNSUPPORTED_RUNTIME));
    builtin_emit(walker, builtin, stepper->step->exact);
    return SYM_STEP_ANALYZE;
}

int step_frame(void *state, sym_walk *walk, struct sym_step *step)
{
    struct runtime *runtime = state;
    const struct sym_sample *sample = runtime->host->sample(walk);
    struct stepper stepper = {.walker = {.runtime = runtime,
                                         .walk = walk,
                                         .sample = sample,
                                         .moment_ns = sample->time_ns ?: sym_now_ns()},
                              .step = step};
    struct walker *walker = &stepper.walker;
    uint64_t builtin = builtin_address(runtime, step->frame.pc, step->exact);
    int result;
    if (*runtime->layout.refusal) {
        result = step_unsupported(&stepper, builtin);
        return walker->error ?: result;
    }
    if (builtin)
        builtin_emit(walker, builtin, step->exact);
    stepper.kind = classify(&stepper);
    isolate_enter(walker, step);
    result = builtin ? step_stub(&stepper, builtin_site(walker, builtin, step->exact))
                     : step_generated(&stepper);
    return walker->error ?: result;
}
