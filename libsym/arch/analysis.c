/* Three searches of the control flow graph find a frame's shape, and the first that can tell wins:
 *
 *  1. from the function's entry to the pc, watching the frame being built;
 *  2. from the pc to a return, watching it being taken down;
 *  3. as the first, from a place before the pc that behaves as only an entry does.
 *
 * The trap in each is a call that never returns, since what follows it belongs to another path or
 * another function. So paths that pass fewer calls go first, and a return counts only if it undoes
 * something that the first call needed.
 */
#include "arch/analysis.h"

#include "arch/values.h"

#include <libsym/kit/vector.h>

#define MAX_STEPS 65536 /* in all searches together */
#define ENTRY_REACH 2048
#define MAX_ENTRIES_TRIED 48
#define SMALL_FUNCTION 128 /* instructions */
#define SMALL_THUNK 6
#define X86_CALL 5 /* the length of a direct one */
#define UNKNOWN_HEIGHT INT32_MIN

struct path {
    uint64_t address;
    uint32_t calls;
    struct value sp_at_call; /* at the first of them */
    struct values values;
};

typedef SYM_VECTOR(struct path) path_vector;

struct analysis {
    struct decoder decoder;
    const struct machine *machine;
    uint64_t pc;
    bool returned_to;
    bool any_base;  /* the CFA may be counted from any register */
    bool switching; /* the function may have moved the stack pointer to another stack */
    size_t steps;

    uint32_t search;
    path_vector paths, after_call;
    bool sp_varies; /* a loop moves the stack pointer */
};

static void add_path(struct analysis *analysis, path_vector *paths, const struct path *path)
{
    if (!sym_vector_push(paths, *path))
        analysis->decoder.error = SYM_ENOMEM;
}

static void begin_search(struct analysis *analysis, struct path *path, uint64_t address,
                         bool at_entry)
{
    analysis->search++;
    analysis->paths.count = analysis->after_call.count = 0;
    analysis->sp_varies = false;
    *path = (struct path){.address = address};
    values_init(&path->values, analysis->machine, at_entry);
}

static bool next_path(struct analysis *analysis, struct path *path)
{
    if (!analysis->paths.count) {
        path_vector empty = analysis->paths;
        analysis->paths = analysis->after_call;
        analysis->after_call = empty;
    }
    if (!analysis->paths.count)
        return false;
    *path = analysis->paths.items[--analysis->paths.count];
    return true;
}

static int32_t height_of(const struct analysis *analysis, const struct path *path)
{
    struct value sp = path->values.registers[analysis->machine->sp];
    return sp.kind == VALUE_REGISTER && sp.base == analysis->machine->sp ? -sp.offset
                                                                         : UNKNOWN_HEIGHT;
}

/* Whether this search has been here. */
static bool seen(struct analysis *analysis, const struct instruction *instruction,
                 const struct path *path)
{
    if (!instruction || instruction->search != analysis->search)
        return false;
    if (instruction->calls_before == path->calls &&
        instruction->height != height_of(analysis, path))
        analysis->sp_varies = true;
    return true;
}

/* The next instruction to run, on this path or another. NULL when the search is over. */
static const struct instruction *fetch(struct analysis *analysis, struct path *path)
{
    do {
        if (++analysis->steps > MAX_STEPS || analysis->decoder.error)
            return NULL;
        struct instruction *instruction =
            path->address ? decoder_at(&analysis->decoder, path->address) : NULL;
        if (instruction && !seen(analysis, instruction, path)) {
            instruction->search = analysis->search;
            instruction->calls_before = path->calls;
            instruction->height = height_of(analysis, path);
            return instruction;
        }
    } while (next_path(analysis, path));
    return NULL;
}

/* Whether the call is of a small function that plainly returns. Compilers call those without first
 * aligning the stack, and so perhaps with no frame at all. */
static bool surely_returns(struct analysis *analysis, const struct instruction *call)
{
    uint64_t address = call->target, returns[4];
    size_t depth = 0;
    for (unsigned steps = 0; steps < SMALL_FUNCTION && address; steps++) {
        const struct instruction *instruction = decoder_at(&analysis->decoder, address);
        if (!instruction)
            return false;
        address += instruction->length;
        if (instruction->flow == FLOW_RETURN && !depth)
            return true;
        if (instruction->flow == FLOW_RETURN) {
            address = returns[--depth];
        } else if (instruction->flow == FLOW_CALL && depth < SYM_COUNT(returns)) {
            returns[depth++] = address;
            address = instruction->target;
        } else if (instruction->flow == FLOW_JUMP) {
            address = instruction->target;
        } else if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_BRANCH) {
            return false;
        }
    }
    return false;
}

/* Runs the instruction. A path that ends, or that must wait, is left with no address. */
static void advance(struct analysis *analysis, struct path *path,
                    const struct instruction *instruction)
{
    uint64_t next = path->address + instruction->length;
    values_run(&path->values, analysis->machine, instruction);
    switch (instruction->flow) {
    case FLOW_BRANCH:
        path->address = instruction->target;
        if (!seen(analysis, sym_map_get_pointer(&analysis->decoder.decoded, path->address), path))
            add_path(analysis, &analysis->paths, path);
        path->address = next;
        break;
    case FLOW_NEXT:
        path->address = next;
        break;
    case FLOW_JUMP:
        path->address = instruction->target;
        break;
    case FLOW_CALL:
        path->address = next;
        if (surely_returns(analysis, instruction))
            break;
        if (!path->calls++)
            path->sp_at_call = path->values.registers[analysis->machine->sp];
        add_path(analysis, &analysis->after_call, path);
        path->address = 0;
        break;
    default:
        path->address = 0;
    }
}

/* ---- From the entry ---- */

static bool from_first_sp(const struct machine *machine, struct value value)
{
    return value.kind == VALUE_REGISTER && value.base == machine->sp;
}

/* Where the entry's value of a register is: at an offset from the CFA, or (0) still in place. */
static bool find_saved(const struct machine *machine, const struct values *values, unsigned number,
                       int32_t *offset)
{
    const struct slot *slot = values_find(values, value_of(number, 0));
    if (slot && from_first_sp(machine, slot->address)) {
        *offset = slot->address.offset - machine->call_push;
        return *offset < 0;
    }
    *offset = 0;
    return value_equal(values->registers[number], value_of(number, 0));
}

static bool rule_since_entry(const struct analysis *analysis, const struct values *values,
                             struct sym_code_rule *rule)
{
    const struct machine *machine = analysis->machine;
    if (!find_saved(machine, values, machine->link, &rule->return_offset) ||
        !find_saved(machine, values, machine->fp, &rule->fp_offset))
        return false;

    struct value sp = values->registers[machine->sp], fp = values->registers[machine->fp];
    bool sp_usable = from_first_sp(machine, sp) && !analysis->sp_varies;
    /* A true frame pointer holds on every path, while another may have called alloca. */
    bool chained = rule->fp_offset && fp.offset - machine->call_push == rule->fp_offset;
    bool by_fp = from_first_sp(machine, fp) && ((chained && !analysis->switching) || !sp_usable);
    rule->cfa_register = by_fp ? machine->fp : machine->sp;
    rule->cfa_offset = machine->call_push - (by_fp ? fp : sp).offset;
    bool found = by_fp || sp_usable;
    for (unsigned number = 0; !found && analysis->any_base && number < machine->register_count;
         number++) {
        found = (machine->preserved & register_bit(number)) &&
                from_first_sp(machine, values->registers[number]);
        rule->cfa_register = number;
        rule->cfa_offset = machine->call_push - values->registers[number].offset;
    }
    return found && rule->cfa_offset >= machine->call_push;
}

/* What the calling convention asks of a function before it calls. Code that is entered in the
 * middle of a function seems never to have done it. */
static bool ready_to_call(const struct analysis *analysis, const struct path *path)
{
    const struct machine *machine = analysis->machine;
    if (!machine->call_push)
        return values_find(&path->values, value_of(machine->link, 0));
    const struct slot *saved = values_find(&path->values, value_of(machine->fp, 0));
    if (saved && value_equal(saved->address, path->values.registers[machine->fp]))
        return true;
    return height_of(analysis, path) % 16 == 8;
}

/* In code with no bounds, this is most often the end of a function. */
static bool padding_follows(struct analysis *analysis, uint64_t address)
{
    const struct instruction *next = decoder_at(&analysis->decoder, address);
    return !analysis->decoder.code->entry && next && next->padding;
}

static bool search_from_entry(struct analysis *analysis, uint64_t entry, struct sym_code_rule *rule)
{
    struct path path;
    begin_search(analysis, &path, entry, true);
    for (const struct instruction *instruction; (instruction = fetch(analysis, &path));) {
        if (!analysis->returned_to && path.address == analysis->pc)
            return rule_since_entry(analysis, &path.values, rule);
        if (analysis->returned_to && instruction->flow == FLOW_CALL &&
            path.address + instruction->length == analysis->pc) {
            values_call(&path.values, analysis->machine);
            return rule_since_entry(analysis, &path.values, rule);
        }
        if (instruction->flow == FLOW_CALL &&
            padding_follows(analysis, path.address + instruction->length))
            path.address = 0;
        else
            advance(analysis, &path, instruction);
    }
    return false;
}

/* ---- To a return ---- */

/* As find_saved(), for the value that a register is restored to. */
static bool find_restored(struct value value, unsigned number, const struct sym_code_rule *rule,
                          int32_t *offset)
{
    *offset = 0;
    if (value.kind != VALUE_MEMORY)
        return value_equal(value, value_of(number, 0));
    *offset = value.offset - rule->cfa_offset;
    return value.base == rule->cfa_register && *offset < 0;
}

static bool rule_at_return(const struct analysis *analysis, const struct path *path,
                           struct sym_code_rule *rule)
{
    const struct machine *machine = analysis->machine;
    const struct values *values = &path->values;
    struct value sp = values->registers[machine->sp];
    if (sp.kind != VALUE_REGISTER ||
        (sp.base != machine->sp && sp.base != machine->fp && !analysis->any_base))
        return false;
    if (sp.base == machine->sp && analysis->sp_varies)
        return false;
    if (path->calls && path->sp_at_call.base == sp.base && path->sp_at_call.offset >= sp.offset)
        return false;

    struct value link =
        machine->call_push ? values_load(values, machine, sp) : values->registers[machine->link];
    rule->cfa_register = sp.base;
    rule->cfa_offset = sp.offset + machine->call_push;
    return rule->cfa_offset >= machine->call_push &&
           find_restored(link, machine->link, rule, &rule->return_offset) &&
           find_restored(values->registers[machine->fp], machine->fp, rule, &rule->fp_offset);
}

static bool search_to_return(struct analysis *analysis, struct sym_code_rule *rule)
{
    struct path path;
    begin_search(analysis, &path, analysis->pc, false);
    if (analysis->returned_to) {
        const struct instruction *call = decoder_at(&analysis->decoder, analysis->pc - X86_CALL);
        values_call(&path.values, analysis->machine);
        path.calls = !analysis->machine->call_push || !call || call->flow != FLOW_CALL ||
                     call->length != X86_CALL || !surely_returns(analysis, call);
        path.sp_at_call = path.values.registers[analysis->machine->sp];
    }
    for (const struct instruction *instruction; (instruction = fetch(analysis, &path));) {
        if ((instruction->flow == FLOW_RETURN || instruction->flow == FLOW_TAIL_CALL) &&
            rule_at_return(analysis, &path, rule))
            return true;
        advance(analysis, &path, instruction);
    }
    return false;
}

/* ---- From an entry that has to be found ---- */

/* No function reads its caller's frame pointer, except to save it. */
static bool uses_callers_frame(const struct machine *machine, const struct path *path,
                               const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].base == machine->fp)
            return value_equal(path->values.registers[machine->fp], value_of(machine->fp, 0));
    return false;
}

/* Whether the code builds a frame, and on every path does so before its first call. */
static bool behaves_as_entry(struct analysis *analysis, uint64_t address)
{
    struct path path;
    bool builds_frame = false;
    begin_search(analysis, &path, address, true);
    for (const struct instruction *instruction;
         (instruction = fetch(analysis, &path)) && !path.calls;) {
        int32_t height = height_of(analysis, &path);
        if ((height < 0 && height != UNKNOWN_HEIGHT) ||
            uses_callers_frame(analysis->machine, &path, instruction))
            return false;
        bool leaves = instruction->flow == FLOW_CALL || instruction->flow == FLOW_COMPUTED;
        if (leaves && ready_to_call(analysis, &path))
            builds_frame = true;
        else if (instruction->flow == FLOW_CALL && !surely_returns(analysis, instruction))
            return false;
        advance(analysis, &path, instruction);
    }
    return builds_frame;
}

/* Whether the code only moves registers about and jumps through one: an adapter for a callback. A
 * switch, or an interpreter's dispatch, first computes or loads where to go. */
static bool behaves_as_thunk(struct analysis *analysis, uint64_t address)
{
    for (unsigned steps = 0; steps < SMALL_THUNK; steps++) {
        const struct instruction *instruction = decoder_at(&analysis->decoder, address);
        if (!instruction || instruction->flow != FLOW_NEXT || instruction->clobbered)
            return instruction && instruction->flow == FLOW_COMPUTED;
        for (size_t i = 0; i < instruction->effect_count; i++) {
            const struct effect *effect = &instruction->effects[i];
            if (effect->kind != EFFECT_COPY || effect->offset || effect->base == NO_REGISTER)
                return false;
        }
        address += instruction->length;
    }
    return false;
}

static bool search_for_entry(struct analysis *analysis, struct sym_code_rule *rule)
{
    /* Decoding from the middle of an instruction falls into step within a few more. */
    uint64_t reach = analysis->pc - analysis->decoder.code->address;
    uint64_t address = analysis->pc - SYM_MIN(reach, ENTRY_REACH);
    uint64_t candidates[MAX_ENTRIES_TRIED];
    size_t count = 0;
    bool may_begin = reach <= ENTRY_REACH;
    while (address < analysis->pc + !analysis->returned_to) {
        const struct instruction *instruction = decoder_at(&analysis->decoder, address);
        if (!instruction)
            return false;
        if (may_begin && !instruction->padding)
            candidates[count++ % MAX_ENTRIES_TRIED] = address;
        may_begin = instruction->padding ||
                    (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_BRANCH);
        address += instruction->length;
    }
    for (size_t tried = 1; tried <= count && tried <= MAX_ENTRIES_TRIED; tried++) {
        uint64_t entry = candidates[(count - tried) % MAX_ENTRIES_TRIED];
        if (!behaves_as_entry(analysis, entry))
            continue;
        if (search_from_entry(analysis, entry, rule))
            return true;
        break;
    }
    uint64_t nearest = count ? candidates[(count - 1) % MAX_ENTRIES_TRIED] : 0;
    return nearest && behaves_as_thunk(analysis, nearest) &&
           search_from_entry(analysis, nearest, rule);
}

static int analyze(const struct sym_code *code, struct analysis analysis,
                   struct sym_code_rule *rule)
{
    if (!code->bytes || analysis.pc - code->address > code->length)
        return SYM_ENOENT;
    analysis.returned_to = code->returned_to;
    int error = decoder_init(&analysis.decoder, code);
    if (error)
        return error;
    analysis.machine = analysis.decoder.machine;

    struct sym_code_rule found;
    bool told = (code->entry && search_from_entry(&analysis, code->entry, &found)) ||
                (!analysis.switching && search_to_return(&analysis, &found)) ||
                (!code->entry && search_for_entry(&analysis, &found));
    error = analysis.decoder.error ? analysis.decoder.error : told ? 0 : SYM_ENOENT;
    if (!error)
        *rule = found;
    sym_vector_free(&analysis.paths);
    sym_vector_free(&analysis.after_call);
    decoder_deinit(&analysis.decoder);
    return error;
}

int analyze_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule)
{
    return analyze(code, (struct analysis){.pc = pc}, rule);
}

int analyze_interrupted_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule)
{
    return analyze(code, (struct analysis){.pc = pc, .any_base = true}, rule);
}

int analyze_switching_code(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule)
{
    return analyze(code, (struct analysis){.pc = pc, .switching = true}, rule);
}

/* Start-up code runs straight to a call, or to a jump, with no frame of its own. Some linkers give
 * a library the start of its text as an entry, and that is ordinary code. */
bool in_program_entry(const struct sym_code *code, uint64_t pc)
{
    struct decoder decoder;
    if (decoder_init(&decoder, code))
        return false;
    const struct machine *machine = decoder.machine;
    struct values values;
    values_init(&values, machine, true);
    uint64_t end = code->entry;
    bool starts = false;
    for (const struct instruction *instruction; (instruction = decoder_at(&decoder, end));) {
        end += instruction->length;
        values_run(&values, machine, instruction);
        if (instruction->flow == FLOW_NEXT)
            continue;
        struct value sp = values.registers[machine->sp];
        bool has_frame = from_first_sp(machine, sp) && sp.offset < 0;
        bool fp_cleared = !value_equal(values.registers[machine->fp], value_of(machine->fp, 0)) &&
                          !values_find(&values, value_of(machine->fp, 0));
        bool calls = instruction->flow == FLOW_CALL;
        /* A program's one call never returns. A dynamic linker calls twice, and then jumps. */
        if (starts ? calls : calls && !has_frame && !fp_cleared) {
            starts = true;
            continue;
        }
        starts = instruction->flow != FLOW_RETURN &&
                 (starts || (fp_cleared && (calls || instruction->flow == FLOW_JUMP)));
        break;
    }
    decoder_deinit(&decoder);
    return starts && pc - code->returned_to - code->entry < end - code->entry;
}
