#include "unwind/derive.h"

#include "arch/analysis.h"
#include "arch/idioms.h"
#include "host/roles.h"

#include <libsym/kit/arm64.h>

#define ANALYSIS_REACH 16384 /* on each side of the pc, in code with no known bounds */
#define MAX_FUNCTION_BYTES (1 << 18)
#define MAX_ENTRY_BYTES 256
#define MAX_SWITCH_BYTES 1024
#define PLT_SLOT_BYTES 16

/* The frame that a rule is wanted for. */
struct site {
    const struct rules *rules;
    const struct mapping *mapping;
    uint64_t pc;
    uint64_t inside; /* an address within the frame's instruction */
    bool exact;
};

static bool set_offsets(const struct machine *machine, const struct sym_code_rule *offsets,
                        enum method method, struct rule *rule)
{
    if (offsets->return_offset != (int16_t)offsets->return_offset ||
        offsets->fp_offset != (int16_t)offsets->fp_offset)
        return false;
    rule->method = method == METHOD_OFFSETS && !offsets->return_offset ? METHOD_LINK : method;
    rule->from_fp = offsets->cfa_register == machine->fp;
    rule->cfa_offset = offsets->cfa_offset;
    rule->return_offset = (int16_t)offsets->return_offset;
    rule->fp_offset = (int16_t)offsets->fp_offset;
    return true;
}

/* False if the row needs more than the stack and frame pointers to give the caller's. */
static bool row_offsets(const struct machine *machine, const struct cfi_row *row,
                        struct sym_code_rule *offsets)
{
    *offsets = (struct sym_code_rule){row->cfa.source, row->cfa.offset};
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->rule_count; rule++) {
        bool is_return = rule->target == SYM_REGISTER_PC;
        if (is_return && rule->kind == CFI_REGISTER && rule->source == machine->link)
            continue;
        if (rule->target == machine->sp)
            return false;
        if (!is_return && rule->target != machine->fp)
            continue;
        if (rule->kind != CFI_AT_CFA || rule->offset >= 0)
            return false;
        *(is_return ? &offsets->return_offset : &offsets->fp_offset) = rule->offset;
    }
    return !row->signal && row->cfa.kind == CFI_REGISTER &&
           (row->cfa.source == machine->sp || row->cfa.source == machine->fp);
}

static void rule_from_row(const struct machine *machine, const struct cfi_row *row,
                          struct rule *rule)
{
    struct sym_code_rule offsets;
    if (row->root)
        rule->method = METHOD_ROOT;
    else if (!row_offsets(machine, row, &offsets) ||
             !set_offsets(machine, &offsets, METHOD_OFFSETS, rule))
        rule->method = METHOD_ROW;
}

/* A read that ends before the pc, at a hole or the end of a segment, is tried again from closer. */
static void read_code(const struct rules *rules, const struct mapping *mapping, uint64_t pc,
                      uint64_t start, uint64_t end, uint8_t *buffer, struct sym_code *code)
{
    start = SYM_MAX(start, mapping->start);
    end = SYM_MAX(start, SYM_MIN(end, mapping->end));
    size_t length = space_read_code(rules->space, start, buffer, end - start);
    while (start + length < pc && pc <= end) {
        start += (pc - start + 1) / 2;
        length = space_read_code(rules->space, start, buffer, end - start);
    }
    *code = (struct sym_code){.size = sizeof *code,
                              .bytes = buffer,
                              .length = length,
                              .address = start,
                              .arch = rules->machine->arch};
}

void read_code_near(const struct rules *rules, const struct mapping *mapping, uint64_t pc,
                    size_t reach, uint8_t *buffer, struct sym_code *code)
{
    read_code(rules, mapping, pc, pc - SYM_MIN(pc, reach), pc + reach, buffer, code);
}

/* Analyses the code from `start` to `end`. `pushed` bytes lie on the return address at `entry`. */
static int analyze(const struct site *site, uint64_t start, uint64_t end, uint64_t entry,
                   int32_t pushed, struct rule *rule)
{
    if (site->rules->skips_analysis)
        return 0;
    uint8_t *buffer = malloc(end - start);
    if (!buffer)
        return SYM_ENOMEM;
    struct sym_code code;
    read_code(site->rules, site->mapping, site->pc, start, end, buffer, &code);
    code.entry = entry;
    code.returned_to = !site->exact;
    struct sym_code_rule offsets;
    int error = analyze_code(&code, site->pc, &offsets);
    enum method method = METHOD_ANALYZED;
    if (error == SYM_ENOENT && site->exact &&
        !(error = analyze_interrupted_code(&code, site->pc, &offsets)))
        method = METHOD_FROM_REGISTER + offsets.cfa_register;
    free(buffer);
    if (!error) {
        offsets.cfa_offset += pushed;
        set_offsets(site->rules->machine, &offsets, method, rule);
    }
    return error == SYM_ENOMEM ? error : 0;
}

static int analyze_unbounded(const struct site *site, struct rule *rule)
{
    return analyze(site, site->pc - SYM_MIN(site->pc, ANALYSIS_REACH), site->pc + ANALYSIS_REACH, 0,
                   0, rule);
}

/* Only GNU ld describes its linkage table, and only on x86-64. The table begins with a header, to
 * which a slot jumps on its first use; with GNU ld's layout the slot has by then pushed its number,
 * and the header's first instruction is another push. */
static int analyze_plt(const struct site *site, uint64_t table, struct rule *rule)
{
    uint8_t first[2] = {0};
    space_read_code(site->rules->space, table, first, sizeof first);
    bool slots_push = site->rules->machine->call_push && first[0] == 0xff && first[1] == 0x35;
    uint64_t header = slots_push ? PLT_SLOT_BYTES : 2 * PLT_SLOT_BYTES;
    if (site->pc - table < header)
        return analyze(site, table, table + header, table, slots_push ? 8 : 0, rule);

    uint64_t slot = site->pc - (site->pc - table) % PLT_SLOT_BYTES;
    /* After its first jump, a slot pushes and jumps again. */
    uint64_t entry = slots_push && site->pc - slot == 11 ? slot + 6 : site->pc;
    return analyze(site, slot, slot + PLT_SLOT_BYTES, entry, 0, rule);
}

static bool in_entry(const struct site *site)
{
    uint64_t entry = module_info(site->mapping->module)->entry;
    if (!entry || site->inside - site->mapping->bias - entry >= MAX_ENTRY_BYTES)
        return false;
    uint8_t buffer[MAX_ENTRY_BYTES];
    struct sym_code code;
    entry += site->mapping->bias;
    read_code(site->rules, site->mapping, entry, entry, entry + sizeof buffer, buffer, &code);
    code.entry = entry;
    code.returned_to = !site->exact;
    return in_program_entry(&code, site->pc);
}

static int rule_from_code(const struct site *site, struct rule *rule)
{
    struct module *module = site->mapping->module;
    uint64_t bias = site->mapping->bias;
    if (in_entry(site)) {
        rule->method = METHOD_ROOT;
        return 0;
    }
    struct sym_symbol found;
    if (!module_find_section(module, ".plt", &found) &&
        site->inside - bias - found.address < found.length)
        return analyze_plt(site, found.address + bias, rule);

    int error = module_symbol_at(module, site->inside - bias, &found);
    if (error == SYM_ENOMEM)
        return error;
    /* A function's cold part is entered with the frame already built. */
    if (error || !found.length || found.length > MAX_FUNCTION_BYTES || strstr(found.name, ".cold"))
        return analyze_unbounded(site, rule);
    uint64_t start = found.address + bias;
    return analyze(site, start, start + found.length, start, 0, rule);
}

static bool is_runtime(const struct go_frame *frame, const char *name)
{
    return frame->name && !strncmp(frame->name, "runtime.", 8) && !strcmp(frame->name + 8, name);
}

/* Go's table says that the function writes the stack pointer, and its code says whether it has yet.
 * These few functions are plain assembly, so what analysis finds in them is no guess. */
static int rule_from_go_switch(const struct site *site, const struct go_frame *frame,
                               struct rule *rule)
{
    const struct machine *machine = site->rules->machine;
    uint64_t start = frame->start + site->mapping->bias;
    struct sym_code_rule offsets;
    int error = SYM_ENOENT;
    if (!site->rules->skips_analysis && machine->call_push) {
        uint8_t buffer[MAX_SWITCH_BYTES];
        struct sym_code code;
        read_code(site->rules, site->mapping, site->pc, start,
                  start + SYM_MIN(frame->end - frame->start, sizeof buffer), buffer, &code);
        code.entry = start;
        code.returned_to = !site->exact;
        error = analyze_switching_code(&code, site->pc, &offsets);
    }
    rule->method = METHOD_SWITCHED;
    if (!error && offsets.cfa_register == machine->sp)
        set_offsets(machine, &offsets, METHOD_OFFSETS, rule);
    else if (is_runtime(frame, "mcall")) /* which leaves its goroutine for good */
        rule->method = METHOD_ROOT;
    else if (!error)
        set_offsets(machine, &offsets, METHOD_SWITCHED, rule);
    return error == SYM_ENOMEM ? error : 0;
}

static int rule_from_go(const struct site *site, const struct go_frame *frame, struct rule *rule)
{
    const struct machine *machine = site->rules->machine;
    /* Go's own tracebacks stop at sigtramp, though the interrupted code lies beyond it. */
    if (frame->top_frame && !is_runtime(frame, "sigtramp")) {
        rule->method = METHOD_ROOT;
        return 0;
    }
    if (frame->writes_sp || is_runtime(frame, "mcall"))
        return rule_from_go_switch(site, frame, rule);
    rule->method = METHOD_DEAD_END;
    if (frame->sp_delta > INT32_MAX / 2)
        return 0;

    int32_t size = (int32_t)frame->sp_delta;
    struct sym_code_rule offsets = {machine->sp, size + machine->call_push, -8, size ? -16 : 0};
    if (!machine->call_push) {
        /* The frame pointer is saved below the frame, and no Go frame needs it here. */
        offsets.return_offset = -size;
        offsets.fp_offset = 0;
    }
    bool injected = is_runtime(frame, "asyncPreempt") || is_runtime(frame, "sigpanic");
    set_offsets(machine, &offsets, injected ? METHOD_INJECTED : METHOD_OFFSETS, rule);
    return 0;
}

static int find_row(const struct mapping *mapping, enum cfi_section section, uint64_t address,
                    const struct cfi_row **row)
{
    struct cfi *cfi = module_cfi(mapping->module);
    return cfi ? cfi_find(cfi, section, address - mapping->bias, row) : SYM_ENOMEM;
}

/* What the module says of a site. */
struct description {
    int error;
    const struct cfi_row *row; /* or NULL, and then there is `go` */
    struct go_frame go;
};

/* Go's own table goes before its .debug_frame, which marks neither roots nor stack switches. */
static struct description find_description(const struct mapping *mapping, uint64_t address)
{
    struct description found = {.error = SYM_ENOENT};
    if (!mapping->has_bias)
        return found;
    found.error = find_row(mapping, CFI_EH_FRAME, address, &found.row);
    if (found.error == SYM_ENOENT)
        found.error = module_go_frame(mapping->module, address - mapping->bias, &found.go);
    if (found.error == SYM_ENOENT)
        found.error = find_row(mapping, CFI_DEBUG_FRAME, address, &found.row);
    if (found.error == SYM_ENOENT)
        found.error = find_row(mapping, CFI_SFRAME, address, &found.row);
    return found;
}

int derive_row(const struct mapping *mapping, uint64_t address, const struct cfi_row **row)
{
    struct description given = find_description(mapping, address);
    *row = given.row;
    return given.error == SYM_ENOMEM ? SYM_ENOMEM : 0;
}

/* For a fault of the Cortex-A53, linkers move a load or a store out of its function, into a veneer
 * that jumps back. Nothing describes a veneer, but its frame is that of the place it leads to. */
static bool rule_from_veneer(const struct site *site, struct rule *rule, int *error)
{
    const struct machine *machine = site->rules->machine;
    uint32_t code[2];
    if (machine->arch != SYM_ARCH_ARM64 || !site->exact || !site->mapping->has_bias ||
        space_read_code(site->rules->space, site->pc, code, sizeof code) != sizeof code)
        return false;
    bool accesses = (code[0] & 0x3b000000) == 0x39000000; /* at an unsigned offset */
    const struct cfi_row *row;
    struct sym_code_rule offsets;
    if (!sym_a64_is_b(code[accesses]))
        return false;
    int result = find_row(site->mapping, CFI_EH_FRAME,
                          sym_a64_target(site->pc + 4 * (uint64_t)accesses, code[accesses]), &row);
    *error = result == SYM_ENOMEM ? result : 0;
    return !result && !row->root && row_offsets(machine, row, &offsets) &&
           set_offsets(machine, &offsets, METHOD_ANALYZED, rule);
}

static int rule_from_module(const struct site *site, const struct description *given,
                            struct rule *rule, bool *is_signal)
{
    int error = 0;
    if (given->error == SYM_ENOENT && (rule_from_veneer(site, rule, &error) || error))
        return error;
    if (given->error == SYM_ENOENT)
        return site->mapping->has_bias ? rule_from_code(site, rule) : analyze_unbounded(site, rule);
    if (given->error)
        return given->error == SYM_ENOMEM ? given->error : 0;
    if (!given->row)
        return rule_from_go(site, &given->go, rule);
    rule_from_row(site->rules->machine, given->row, rule);
    *is_signal = given->row->signal;
    return 0;
}

/* A sample's leaf is often at a new address, and reading code takes two system calls. But no idiom
 * lies in a function that has built a frame of more than two words. */
static bool needs_code(const struct site *site, const struct description *given)
{
    const struct cfi_row *row = given->row;
    return !site->exact || given->error || !row || row->signal || row->cfa.kind != CFI_REGISTER ||
           row->cfa.offset <= 16;
}

/* False if the idiom leaves the rule to be found. */
static bool rule_from_idiom(enum idiom idiom, struct rule *rule)
{
    if (idiom == IDIOM_NONE || idiom == IDIOM_CLONE_RETURN)
        return false;
    if (idiom == IDIOM_BINDER_ENTRY)
        *rule = (struct rule){.method = METHOD_ANALYZED, .cfa_offset = 16, .return_offset = -8};
    else
        rule->method = idiom == IDIOM_SIGNAL_RETURN ? METHOD_SIGNAL : METHOD_ROOT;
    return true;
}

/* A fiber library plants a return address in code of its own, for the fiber's first function. */
static bool is_planted_root(const struct site *site, int *error)
{
    const struct mapping *mapping = site->mapping;
    struct sym_symbol symbol;
    int result = mapping->has_bias
                     ? module_symbol_at(mapping->module, site->pc - mapping->bias, &symbol)
                     : SYM_ENOENT;
    *error = result == SYM_ENOMEM ? result : *error;
    return !result && is_root_name(symbol.name);
}

static void set_location(const struct site *site, struct rule *rule)
{
    struct sym_location location = mapping_locate(site->mapping, site->pc, rule->flags);
    rule->value = location.value;
    rule->object = location.object;
    rule->flags = (uint16_t)location.flags;
}

/* Leaves the flags of the location in the rule. `is_final` says that it holds in every process. */
static int examine_site(const struct site *site, struct rule *rule, bool *is_final)
{
    uint64_t pc = site->pc;
    uint8_t buffer[2 * IDIOM_REACH];
    struct description given = find_description(site->mapping, site->inside);
    struct sym_code near = {0};
    if (needs_code(site, &given))
        read_code_near(site->rules, site->mapping, pc, IDIOM_REACH, buffer, &near);
    enum idiom idiom = near.length ? idiom_at(&near, pc) : IDIOM_NONE;
    bool is_trampoline = idiom == IDIOM_SIGNAL_RETURN || idiom == IDIOM_CONTEXT_START;
    int error =
        rule_from_idiom(idiom, rule) ? 0 : rule_from_module(site, &given, rule, &is_trampoline);
    if (given.error == SYM_ENOMEM)
        error = SYM_ENOMEM;
    if (idiom == IDIOM_CLONE_RETURN && rule->method == METHOD_ANALYZED)
        rule->method = METHOD_CLONE;

    /* Nothing called a trampoline: its return address is its own first byte. Any other that follows
     * no call was put there by hand, or came from a wrong rule. */
    uint32_t flags = site->exact || is_trampoline ? 0 : SYM_LOCATION_RETURN;
    uint64_t before = pc - near.address;
    if (flags && before && before <= near.length) {
        size_t length = SYM_MIN(before, MAX_CALL_LENGTH);
        rule->follows_call = ends_in_call(near.arch, buffer + before - length, length);
        bool is_odd = !rule->follows_call && rule->method != METHOD_ROOT;
        if (is_odd && is_planted_root(site, &error)) {
            rule->method = METHOD_ROOT;
            flags = 0;
        } else if (is_odd) {
            flags |= SYM_FRAME_GUESSED;
        }
    }
    rule->flags = (uint16_t)flags;
    /* A mapping may end near the pc, and a debug file with more symbols may yet come. */
    *is_final = !error && given.row && (!flags || rule->follows_call) &&
                (near.length == sizeof buffer || !needs_code(site, &given));
    return error;
}

int derive_rule(const struct rules *rules, const struct mapping *mapping, uint64_t pc, bool exact,
                struct rule *rule)
{
    struct site site = {rules, mapping, pc, pc - !exact, exact};
    *rule = (struct rule){.method = METHOD_UNKNOWN};
    struct cfi *cfi = mapping->has_bias ? module_cfi(mapping->module) : NULL;
    uint64_t key = 2 * (pc - mapping->bias) + exact;
    const struct rule *known = cfi ? cfi_find_note(cfi, key) : NULL;
    bool is_final = false;
    int error = 0;
    if (known)
        *rule = *known;
    else if (module_info(mapping->module)->is_32_bit)
        *rule = (struct rule){.method = METHOD_32_BIT, .flags = exact ? 0 : SYM_LOCATION_RETURN};
    else
        error = examine_site(&site, rule, &is_final);
    if (cfi && is_final)
        cfi_add_note(cfi, key, rule, sizeof *rule);
    set_location(&site, rule);
    return error;
}

int derive_generated_rule(const struct rules *rules, const struct mapping *mapping, uint64_t pc,
                          bool exact, struct rule *rule)
{
    struct site site = {rules, mapping, pc, pc - !exact, exact};
    *rule = (struct rule){.method = METHOD_UNKNOWN};
    uint8_t buffer[2 * IDIOM_REACH];
    struct sym_code near;
    read_code_near(rules, mapping, pc, IDIOM_REACH, buffer, &near);
    return rule_from_idiom(idiom_at(&near, pc), rule) ? 0 : analyze_unbounded(&site, rule);
}
