/* PHP has PCRE compile every regular expression, and its code has too many indirect jumps for the
 * host's analysis. But each expression is one function with a fixed frame, so its rule is that of
 * the nearest prologue above. Expressions are freed, so a rule counts only if it leads to PCRE. */
#include "runtime.h"

#define SAVES "\x53\x41\x57\x41\x56\x41\x55\x55" /* push %rbx, %r15, %r14, %r13 and %rbp */
#define CODE_MAX (256U << 10)                    /* bytes of one expression */

/* 0 if there is none. */
static uint64_t find_prologue(const struct runtime *runtime, uint64_t lowest, uint64_t pc)
{
    struct sym_reader reader = reader_of(runtime, SYM_READ_STABLE);
    const size_t length = strlen(SAVES);
    uint8_t code[SYM_READER_PAGE];
    for (uint64_t end = pc; end >= lowest + length && pc - end < CODE_MAX;) {
        uint64_t start = end - SYM_MIN(end - lowest, sizeof code);
        if (!sym_read_bytes(&reader, start, code, end - start))
            break;
        for (size_t at = end - start - length + 1; at--;)
            if (!memcmp(code + at, SAVES, length))
                return start + at;
        end = start + length - 1;
    }
    return 0;
}

static bool is_matcher(struct runtime *runtime, uint64_t pc)
{
    const struct sym_host *host = runtime->host;
    struct sym_mapped_module module = {.size = sizeof module};
    struct sym_symbol symbol;
    if (!runtime->regex_caller.length && !host->module_at(runtime->process, pc, &module) &&
        (!host->find_export(host->context, module.object, "pcre2_jit_match_8", &symbol) ||
         !host->find_export(host->context, module.object, "php_pcre2_jit_match", &symbol)))
        runtime->regex_caller = (struct extent){module.bias + symbol.address, symbol.length};
    return extent_holds(runtime->regex_caller, pc);
}

static bool leave(struct runtime *runtime, sym_walk *walk, uint64_t prologue, struct sym_step *step)
{
    struct sym_reader reader = reader_of(runtime, SYM_READ_STABLE);
    uint8_t code[PROLOGUE_MAX];
    if (!sym_read_bytes(&reader, prologue, code, sizeof code))
        return false;
    struct sym_code_rule rule = prologue_rule(code);
    /* A local subroutine pops its return address at once. */
    for (int tries = rule.cfa_offset ? 2 : 0; tries--; rule.cfa_offset += 8) {
        struct sym_step_frame caller;
        if (!runtime->host->apply_rule(walk, &rule, &step->frame, &caller) &&
            is_matcher(runtime, caller.pc)) {
            step->frame = caller;
            return true;
        }
    }
    return false;
}

bool regex_find_caller(struct runtime *runtime, sym_walk *walk, const struct sym_mapping *mapping,
                       struct sym_step *step)
{
    uint64_t pc = step->frame.pc;
    if (runtime->binary.is_arm64) /* where the code has a frame pointer, which the host follows */
        return false;
    if (leave(runtime, walk, sym_map_get(&runtime->regexes, pc), step))
        return true;
    uint64_t prologue = find_prologue(runtime, mapping->start, pc);
    if (!leave(runtime, walk, prologue, step))
        return false;
    if (runtime->regexes.count >= CACHED_MAX)
        sym_map_free(&runtime->regexes);
    sym_map_put(&runtime->regexes, pc, prologue); /* only a cache */
    return true;
}
