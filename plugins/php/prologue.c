/* The frame that a plain prologue builds. On x86-64: some pushes, and then one subtraction. */
#include "runtime.h"

#include <libsym/kit/arm64.h>

#define REX_B 0x41
#define PUSH 0x50
#define PUSH_RBP 0x55

static bool begins(const uint8_t *code, const char *bytes)
{
    return !memcmp(code, bytes, strlen(bytes));
}

struct sym_code_rule prologue_rule(const uint8_t *code)
{
    struct sym_code_rule rule = {SYM_RULE_SP, 8, -8, 0};
    for (const uint8_t *at = code; at < code + PROLOGUE_MAX - 8;) {
        if (begins(at, "\xf3\x0f\x1e\xfa")) { /* endbr64 */
            at += 4;
        } else if ((begins(at, "\x48\x89") || begins(at, "\x48\x8b")) && at[2] >= 0xc0) {
            at += 3; /* a move between registers */
        } else if ((at[at[0] == REX_B] & 0xf8) == PUSH) {
            rule.cfa_offset += 8;
            if (at[0] == PUSH_RBP)
                rule.fp_offset = -rule.cfa_offset;
            at += 1 + (at[0] == REX_B);
        } else if (begins(at, "\x48\x83\xec")) { /* sub $imm8, %rsp */
            rule.cfa_offset += at[3];
            return rule;
        } else if (begins(at, "\x48\x81\xec") && !at[5] && !at[6]) { /* the same, with an imm32 */
            rule.cfa_offset += at[3] | at[4] << 8;
            return rule;
        } else {
            break;
        }
    }
    return (struct sym_code_rule){0};
}

/* One or two subtractions, and a store of x29 and x30, before any branch. */
struct sym_code_rule arm64_prologue_rule(const uint8_t *code)
{
    struct sym_code_rule rule = {SYM_RULE_SP};
    for (ptrdiff_t i = 0; i < PROLOGUE_MAX / 4; i++) {
        uint32_t word = sym_a64_at(code, i);
        if ((word & 0x1c000000) == 0x14000000 && word >> 24 != 0xd5) /* but for hints */
            break;
        if (sym_a64_stores_record(word)) {
            rule.fp_offset = sym_a64_pair_offset(word) - rule.cfa_offset;
            rule.return_offset = rule.fp_offset + 8;
        }
        rule.cfa_offset += sym_a64_pushed(word);
    }
    return rule.return_offset < 0 ? rule : (struct sym_code_rule){0};
}
