#include "generated.h"

#include "objects.h"

#define FIRST_WITH_TRAMPOLINES 12
#define FIRST_WITH_JIT 13
#define JIT_FRAME_WORDS 48 /* the JIT's code and its entry stub use less stack than this */
#define TRAMPOLINE_MAX 20
#define ENTRY_MARK 4 /* an endbr64 or a bti may come first */
#define TRAMPOLINES_MAX 65536

static bool is_compiled(struct runtime *runtime, const struct native_stack *native, size_t index)
{
    const struct sym_native_frame *frame = &native->frames[index];
    struct sym_mapped_module module = {.size = sizeof module};
    if (native->roles[index] != ROLE_FOREIGN || !frame->location.object ||
        frame->location.object == runtime->trampoline_object)
        return false;
    return frame->location.object == runtime->jit_object ||
           runtime->host->module_at(runtime->process, frame->pc, &module) == SYM_ENOENT;
}

/* From 3.15 the eval loop enters the JIT's code through a function. */
static bool is_jit_entry(struct runtime *runtime, const struct native_stack *native, size_t index)
{
    const struct sym_host *host = runtime->host;
    const struct sym_native_frame *frame = &native->frames[index];
    struct sym_symbol symbol;
    return native->roles[index] == ROLE_MACHINERY && index &&
           is_compiled(runtime, native, index - 1) &&
           !host->symbol_at(host->context, frame->location.object, frame->location.value - 1,
                            &symbol) &&
           sym_starts_with(symbol.name, "_PyJIT_Entry");
}

/* The JIT's code sets a frame's instruction pointer only before a call that might look at it. In
 * 3.13 the line is stale during other calls too. */
void generated_review(struct runtime *runtime, struct native_stack *native)
{
    int32_t minor = runtime->binary.layout.minor;
    size_t call = native_find(native, 0, ROLE_EVAL);
    if (minor < FIRST_WITH_JIT || !native->count)
        return;
    /* With no call in sight, the stack may have broken in the JIT's code. */
    size_t entry = call && is_jit_entry(runtime, native, call - 1) ? call - 1 : call;
    size_t first = entry;
    while (first && is_compiled(runtime, native, first - 1))
        first--;
    if (first == entry)
        return;
    if (entry < native->count) {
        runtime->jit_return = native->frames[entry].pc;
        for (size_t i = first; i < entry; i++)
            native->frames[i].location.flags |= SYM_FRAME_INTERNAL;
    }
    bool is_stale = first == 0 || minor == FIRST_WITH_JIT;
    for (size_t i = 0; is_stale && i < runtime->frames.count; i++) {
        runtime->frames.items[i].line = 0;
        is_stale = !runtime->frames.items[i].object;
    }
}

static int emit_stub(struct runtime *runtime, sym_walk *walk, const char *name, uint32_t *object)
{
    const struct sym_host *host = runtime->host;
    struct sym_function function = {.size = sizeof function,
                                    .name = name,
                                    .language = "native",
                                    .kind = SYM_KIND_STUB,
                                    .flags = SYM_FRAME_INTERNAL};
    int error = *object ? 0 : host->intern(host->context, &function, object);
    return error ? error : host->emit(walk, sym_location_line(*object, 0, 0), 0);
}

/* Every call that the eval loop makes leaves its return address in the same place, so the JIT's is
 * there only while its code runs. Returns that place, or 0. */
static uint64_t find_jit_return(struct runtime *runtime, uint64_t sp)
{
    struct sym_reader stack = reader_in(runtime, SYM_READ_CAPTURED);
    for (uint64_t slot = sp; runtime->jit_return && slot - sp < 8ULL * JIT_FRAME_WORDS; slot += 8)
        if (sym_read_u64(&stack, slot) == runtime->jit_return)
            return slot;
    return 0;
}

/* Every trampoline is a copy of one of these, which calls its fourth argument. The rules are for
 * the instruction after that call. */
static const struct trampoline_form {
    uint8_t length, bytes[TRAMPOLINE_MAX];
    struct sym_code_rule rule;
} trampoline_forms[] = {
    {11, {0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3}, {SYM_RULE_SP, 16, -8}},
    {8, {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3}, {SYM_RULE_SP, 16, -8, -16}},
    {20,
     {0xfd, 0x7b, 0xbf, 0xa9, 0xfd, 0x03, 0x00, 0x91, 0x60, 0x00,
      0x3f, 0xd6, 0xfd, 0x7b, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6},
     {SYM_RULE_SP, 16, -8, -16}},
};

/* The number of the form from 1, or 0. */
static size_t match_trampoline(struct runtime *runtime, uint64_t pc)
{
    uint8_t bytes[TRAMPOLINE_MAX];
    for (size_t i = 0; i < SYM_COUNT(trampoline_forms); i++) {
        const struct trampoline_form *form = &trampoline_forms[i];
        for (uint64_t start = pc + ENTRY_MARK; start + form->length > pc && start; start--)
            if (read_stable(runtime, start, bytes, form->length) &&
                memcmp(bytes, form->bytes, form->length) == 0)
                return i + 1;
    }
    return 0;
}

/* The interpreter unmaps its trampolines as it ends, before its last samples are unwound. It fills
 * whole mappings with them, so one that was seen vouches for the rest of its mapping. */
static size_t identify_trampoline(struct runtime *runtime, uint64_t pc)
{
    struct sym_mapping arena = {.size = sizeof arena};
    uint8_t byte;
    size_t number = match_trampoline(runtime, pc);
    if (runtime->host->mapping_at(runtime->process, pc, &arena))
        return number;
    if (number)
        sym_map_put(&runtime->trampoline_arenas, arena.start, number); /* only a cache */
    return number || read_stable(runtime, pc, &byte, 1)
               ? number
               : sym_map_get(&runtime->trampoline_arenas, arena.start);
}

static const struct trampoline_form *find_trampoline(struct runtime *runtime, uint64_t pc)
{
    uint64_t known = sym_map_get(&runtime->trampolines, pc);
    if (!known) {
        if (runtime->trampolines.count >= TRAMPOLINES_MAX)
            sym_map_free(&runtime->trampolines);
        known = 1 + identify_trampoline(runtime, pc);
        sym_map_put(&runtime->trampolines, pc, known); /* only a cache */
    }
    return known > 1 ? &trampoline_forms[known - 2] : NULL;
}

/* The perf map would name the function a second time, beside the walk's own frame. */
static int step_trampoline(struct runtime *runtime, sym_walk *walk, struct sym_step *step)
{
    const struct trampoline_form *form =
        find_trampoline(runtime, step->registers.value[SYM_REGISTER_PC]);
    if (!form)
        return SYM_STEP_NOT_MINE;
    int error = emit_stub(runtime, walk, "perf trampoline", &runtime->trampoline_object);
    if (error)
        return error;
    return step->exact || runtime->host->apply_rule(walk, &form->rule, &step->frame, &step->frame)
               ? SYM_STEP_ANALYZE
               : SYM_STEP_FRAME;
}

int runtime_step(void *attached, sym_walk *walk, struct sym_step *step)
{
    struct runtime *runtime = attached;
    const struct binary *binary = &runtime->binary;
    if (!binary->supported || binary->layout.minor < FIRST_WITH_TRAMPOLINES)
        return SYM_STEP_NOT_MINE;
    uint64_t slot = find_jit_return(runtime, step->frame.sp);
    if (!slot)
        return step_trampoline(runtime, walk, step);
    int error = emit_stub(runtime, walk, "Python JIT code", &runtime->jit_object);
    if (error)
        return error;
    /* 3.13's code loops with no way out that analysis could follow. */
    if (binary->layout.minor != FIRST_WITH_JIT || binary->arch != SYM_ARCH_X86_64)
        return SYM_STEP_ANALYZE;
    step->frame = (struct sym_step_frame){.pc = runtime->jit_return, .sp = slot + 8};
    return SYM_STEP_FRAME;
}
