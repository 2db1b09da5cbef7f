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
    uint64_t word;
    for (uint64_t slot = sp; runtime->jit_return && slot - sp < 8ULL * JIT_FRAME_WORDS; slot += 8) {
        if (runtime->host->read(runtime->process, slot, &word, sizeof word, SYM_READ_CAPTURED))
            break;
        if (word == runtime->jit_return)
            return slot;
    }
    return 0;
}

/* Every trampoline is a copy of one of these, which calls its fourth argument. */
static bool matches_trampoline(struct runtime *runtime, uint64_t pc)
{
    static const struct {
        uint8_t length, bytes[TRAMPOLINE_MAX];
    } forms[] = {
        {11, {0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3}},
        {8, {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3}},
        {20, {0xfd, 0x7b, 0xbf, 0xa9, 0xfd, 0x03, 0x00, 0x91, 0x60, 0x00,
              0x3f, 0xd6, 0xfd, 0x7b, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6}},
    };
    uint8_t bytes[TRAMPOLINE_MAX];
    for (size_t i = 0; i < SYM_COUNT(forms); i++)
        for (uint64_t start = pc + ENTRY_MARK; start + forms[i].length > pc && start; start--)
            if (read_stable(runtime, start, bytes, forms[i].length) &&
                memcmp(bytes, forms[i].bytes, forms[i].length) == 0)
                return true;
    return false;
}

static bool is_trampoline(struct runtime *runtime, uint64_t pc)
{
    uint64_t known = sym_map_get(&runtime->trampolines, pc);
    if (!known) {
        if (runtime->trampolines.count >= TRAMPOLINES_MAX)
            sym_map_free(&runtime->trampolines);
        known = 1 + matches_trampoline(runtime, pc);
        sym_map_put(&runtime->trampolines, pc, known); /* only a cache */
    }
    return known == 2;
}

int runtime_step(void *attached, sym_walk *walk, struct sym_step *step)
{
    struct runtime *runtime = attached;
    if (!runtime->binary.supported || runtime->binary.layout.minor < FIRST_WITH_TRAMPOLINES)
        return SYM_STEP_NOT_MINE;
    struct sym_process_info process = {.size = sizeof process};
    runtime->host->process_info(runtime->process, &process);
    unsigned sp = process.arch == SYM_ARCH_ARM64 ? SYM_ARM64_SP : SYM_X86_RSP;
    uint64_t slot = find_jit_return(runtime, step->registers.value[sp]);
    if (!slot) {
        /* The perf map would name the function a second time, beside the walk's own frame. */
        if (!is_trampoline(runtime, step->registers.value[SYM_REGISTER_PC]))
            return SYM_STEP_NOT_MINE;
        int error = emit_stub(runtime, walk, "perf trampoline", &runtime->trampoline_object);
        return error ? error : SYM_STEP_ANALYZE;
    }
    int error = emit_stub(runtime, walk, "Python JIT code", &runtime->jit_object);
    if (error)
        return error;
    /* 3.13's code loops with no way out that analysis could follow. */
    if (runtime->binary.layout.minor != FIRST_WITH_JIT || process.arch != SYM_ARCH_X86_64)
        return SYM_STEP_ANALYZE;
    step->registers.known = 0;
    sym_register_set(&step->registers, sp, slot + 8);
    sym_register_set(&step->registers, SYM_REGISTER_PC, runtime->jit_return);
    step->exact = 0;
    return SYM_STEP_CALLER;
}
