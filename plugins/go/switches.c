/* The callers of the three functions that leave a goroutine's stack with no frame pointer to lead
 * back, or with one that goes stale when the stack is moved. */
#include "runtime.h"

#include <libsym/kit/vector.h>

#define PUSH_RBP 0x55
#define RET 0xc3
#define MAX_SITES 4096

enum function { OTHER = 1, SYSTEMSTACK, MORESTACK, ASMCGOCALL };

/* What the code says of one pc. It fits a map's value. */
union site {
    uint64_t packed;
    struct {
        uint8_t function;
        bool has_frame; /* since Go 1.21, the frame pointer lies on the return address */
        /* Of asmcgocall: where on g0's stack it keeps the g, with the depth just below; and whether
         * the pc is on the path that switches. */
        uint8_t g_slot;
        bool switches;
    };
};

static bool has_name(const struct sym_symbol *symbol, const char *name)
{
    size_t length = strlen(name);
    return !strncmp(symbol->name, name, length) &&
           (!symbol->name[length] || !strcmp(symbol->name + length, ".abi0"));
}

/* After its call: mov SLOT(%rsp), %rdi; mov 8(%rdi), %rsi; and soon mov %rsi, %rsp, and a return.
 */
static bool describe_asmcgocall(const struct code *code, size_t offset, union site *site)
{
    const uint8_t *end = code->bytes + code->length;
    const uint8_t *load = memmem(code->bytes, code->length, "\x48\x8b\x77\x08", 4);
    const uint8_t *back = load ? memmem(load, (size_t)(end - load), "\x48\x89\xf4", 3) : NULL;
    const uint8_t *ret = back ? memchr(back, RET, (size_t)(end - back)) : NULL;
    if (!ret || load - code->bytes < 5 || memcmp(load - 5, "\x48\x8b\x7c\x24", 4))
        return false;
    site->g_slot = load[-1];
    site->switches = code->bytes + offset <= ret;
    return true;
}

static union site describe_site(const struct runtime *runtime, uint64_t pc, bool exact)
{
    const struct sym_host *host = runtime->host;
    union site site = {0};
    site.function = OTHER;
    struct sym_symbol symbol;
    struct code code;
    if (host->symbol_at(host->context, runtime->object, pc - !exact - runtime->bias, &symbol) ||
        !code_read(runtime, &symbol, &code) || pc - code.address >= code.length)
        return site;
    size_t offset = pc - code.address;
    site.has_frame = code.bytes[0] == PUSH_RBP && code.bytes[offset] != RET;
    if (has_name(&symbol, "runtime.systemstack"))
        site.function = SYSTEMSTACK;
    else if (has_name(&symbol, "runtime.morestack"))
        site.function = MORESTACK;
    else if (has_name(&symbol, "runtime.asmcgocall") && describe_asmcgocall(&code, offset, &site))
        site.function = ASMCGOCALL;
    return site;
}

static union site find_site(struct runtime *runtime, uint64_t pc, bool exact)
{
    union site site = {sym_map_get(&runtime->sites, 2 * pc + exact)};
    if (site.packed)
        return site;
    site = describe_site(runtime, pc, exact);
    if (runtime->sites.count < MAX_SITES)
        sym_map_put(&runtime->sites, 2 * pc + exact, site.packed); /* only a cache */
    return site;
}

static int end_with_gap(const struct runtime *runtime, sym_walk *walk, uint32_t reason)
{
    runtime->host->emit(walk, sym_location_gap(reason), 0);
    return SYM_STEP_END;
}

static bool is_on_stack(struct sym_reader *reader, uint64_t g, uint64_t sp)
{
    return sp >= sym_read_u64(reader, g + G_STACK_LOW) &&
           sp < sym_read_u64(reader, g + G_STACK_HIGH);
}

/* A goroutine is preempted through morestack(). Once the scheduler runs, `curg` is the next one. */
static bool has_rescheduled(const struct runtime *runtime, sym_walk *walk)
{
    size_t count;
    const struct sym_location *callees = runtime->host->emitted(walk, &count);
    for (size_t i = 0; i < count; i++)
        if (callees[i].object == runtime->object &&
            callees[i].value - runtime->schedule.address < runtime->schedule.length)
            return true;
    return false;
}

static void set_caller(struct sym_step *step, uint64_t pc, uint64_t sp)
{
    step->registers.known = 0;
    step->exact = false;
    sym_register_set(&step->registers, SYM_REGISTER_PC, pc);
    sym_register_set(&step->registers, SYM_X86_RSP, sp);
}

/* `sp` is the stack pointer that the function had before it switched. */
static void return_from(struct sym_reader *reader, union site site, uint64_t sp,
                        struct sym_step *step)
{
    uint64_t slot = site.has_frame ? sp + 8 : sp;
    set_caller(step, sym_read_u64(reader, slot), slot + 8);
    if (site.has_frame)
        sym_register_set(&step->registers, SYM_X86_RBP, sym_read_u64(reader, sp));
}

/* C code may call back into Go, and that into C again, so `curg.sched` holds only the latest call.
 * Without a g, the call was made on a thread's own stack, and the pointer itself was kept. */
static void return_from_c(struct sym_reader *reader, union site site, struct sym_step *step)
{
    uint64_t slot = step->registers.value[SYM_X86_RSP] + site.g_slot;
    uint64_t g = sym_read_u64(reader, slot), kept = sym_read_u64(reader, slot - 8);
    return_from(reader, site, g ? sym_read_u64(reader, g + G_STACK_HIGH) - kept : kept, step);
}

static int return_to_goroutine(const struct runtime *runtime, sym_walk *walk,
                               struct sym_reader *reader, union site site, struct sym_step *step)
{
    const struct layout *layout = &runtime->layout;
    uint64_t thread_pointer = runtime->host->sample(walk)->thread_pointer;
    uint64_t running = sym_read_u64(reader, thread_pointer + (uint64_t)layout->tls_g);
    uint64_t g = sym_read_u64(reader, sym_read_u64(reader, running + layout->g_m) + layout->m_curg);
    if (site.function == MORESTACK && ((!g && !reader->failed) || has_rescheduled(runtime, walk)))
        return SYM_STEP_END;

    uint64_t sp = step->registers.value[SYM_X86_RSP];
    if (!is_on_stack(reader, g, sp)) /* else the function has switched back, and is returning */
        sp = sym_read_u64(reader, g + layout->sched_sp);
    if (!is_on_stack(reader, g, sp) && !reader->failed) /* the stack is being moved */
        return end_with_gap(runtime, walk, SYM_REASON_INCONSISTENT_RUNTIME);
    if (site.function != MORESTACK) {
        return_from(reader, site, sp, step);
    } else {
        set_caller(step, sym_read_u64(reader, g + layout->sched_pc), sp);
        sym_register_set(&step->registers, SYM_X86_RBP, sym_read_u64(reader, g + layout->sched_bp));
    }
    return SYM_STEP_CALLER;
}

int switches_step(void *state, sym_walk *walk, struct sym_step *step)
{
    struct runtime *runtime = state;
    union site site = find_site(runtime, step->registers.value[SYM_REGISTER_PC], step->exact);
    if (site.function == OTHER || (site.function == ASMCGOCALL && step->exact && !site.switches))
        return SYM_STEP_NOT_MINE;
    if (*runtime->refusal)
        return end_with_gap(runtime, walk, SYM_REASON_UNSUPPORTED_RUNTIME);

    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_CAPTURED);
    struct sym_step caller = *step;
    int result = SYM_STEP_CALLER;
    if (site.function == ASMCGOCALL && !step->exact)
        return_from_c(&reader, site, &caller);
    else
        result = return_to_goroutine(runtime, walk, &reader, site, &caller);
    if (result != SYM_STEP_CALLER)
        return result;
    if (reader.failed)
        return end_with_gap(runtime, walk, SYM_REASON_OTHER_STACK);
    *step = caller;
    return SYM_STEP_CALLER;
}
