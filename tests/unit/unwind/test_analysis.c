/* Code analysis, on the shapes of code that JIT compilers and assembly programmers write. */
#include "arch/analysis.h"
#include "arch/idioms.h"
#include "unit.h"

#include <libsym/kit/vector.h>

#define BASE 0x10000
#define RSP SYM_X86_RSP
#define RBP SYM_X86_RBP

enum { KNOWN_ENTRY = 1, RETURNED_TO = 2 };

#define X86(text)                                                                                  \
    ((struct sym_code){sizeof(struct sym_code), text, sizeof(text) - 1, BASE, 0, SYM_ARCH_X86_64})
#define ARM64(words)                                                                               \
    ((struct sym_code){sizeof(struct sym_code), words, sizeof(words), BASE, 0, SYM_ARCH_ARM64})

static int analyze(struct sym_code code, uint64_t offset, int flags, struct sym_code_rule *rule)
{
    code.entry = flags & KNOWN_ENTRY ? BASE : 0;
    code.returned_to = !!(flags & RETURNED_TO);
    return analyze_code(&code, BASE + offset, rule);
}

#define EXPECT_RULE(code, offset, flags, ...)                                                      \
    do {                                                                                           \
        struct sym_code_rule found, expected = {__VA_ARGS__};                                      \
        assert_int_equal(analyze(code, offset, flags, &found), 0);                                 \
        assert_memory_equal(&found, &expected, sizeof found);                                      \
    } while (0)

#define EXPECT_UNTOLD(code, offset, flags)                                                         \
    assert_int_equal(analyze(code, offset, flags, &(struct sym_code_rule){0}), SYM_ENOENT)

TEST(a_compiled_java_method_at_each_instruction)
{
    struct sym_code code = X86("\x89\x84\x24\x00\xc0\xfe\xff" /* 0: mov %eax, -0x14000(%rsp) */
                               "\x55"                         /* 7: push %rbp */
                               "\x48\x83\xec\x20"             /* 8: sub $32, %rsp */
                               "\x48\x89\xf5"                 /* 12: mov %rsi, %rbp */
                               "\xff\xd0"                     /* 15: call *%rax */
                               "\x48\x83\xc4\x20"             /* 17: add $32, %rsp */
                               "\x5d"                         /* 21: pop %rbp */
                               "\xc3");                       /* 22: ret */
    for (int entry = 0; entry <= KNOWN_ENTRY; entry++) {
        EXPECT_RULE(code, 0, entry, RSP, 8, -8, 0);
        EXPECT_RULE(code, 7, entry, RSP, 8, -8, 0);
        EXPECT_RULE(code, 8, entry, RSP, 16, -8, -16);
        EXPECT_RULE(code, 15, entry, RSP, 48, -8, -16);
        EXPECT_RULE(code, 17, entry | RETURNED_TO, RSP, 48, -8, -16);
        EXPECT_RULE(code, 21, entry, RSP, 16, -8, -16);
        EXPECT_RULE(code, 22, entry, RSP, 8, -8, 0);
    }
}

TEST(a_realigned_stub_goes_by_its_frame_pointer)
{
    struct sym_code code = X86("\x55\x48\x89\xe5"             /* push %rbp; mov %rsp, %rbp */
                               "\x48\x83\xe4\xc0"             /* 4: and $-64, %rsp */
                               "\x62\xf1\x7f\x49\x6f\x47\x01" /* 8: vmovdqu8 64(%rdi), %zmm0{%k1} */
                               "\xc4\xe1\xfb\x92\xc8"         /* 15: kmovq %rax, %k1 */
                               "\xc9\xc3");                   /* 20: leave; ret */
    for (int entry = 0; entry <= KNOWN_ENTRY; entry++) {
        EXPECT_RULE(code, 8, entry, RBP, 16, -8, -16);
        EXPECT_RULE(code, 20, entry, RBP, 16, -8, -16);
        EXPECT_RULE(code, 21, entry, RSP, 8, -8, 0);
    }
}

TEST(a_call_that_never_returns_does_not_lead_into_the_next_function)
{
    struct sym_code code = X86("\x53\x48\x83\xec\x10" /* push %rbx; sub $16, %rsp */
                               "\xff\xd0"             /* 5: call *%rax */
                               "\x53\xff\xd0\x5b\xc3" /* 7: push %rbx; call *%rax; pop %rbx; ret */
    );
    EXPECT_RULE(code, 7, RETURNED_TO, RSP, 32, -8, 0);
    EXPECT_RULE(code, 7, 0, RSP, 8, -8, 0);
    EXPECT_RULE(code, 5, 0, RSP, 32, -8, 0);
}

TEST(a_tail_call_may_reuse_the_slots)
{
    struct sym_code code = X86("\x5b\x5d\xeb\x00"               /* pop %rbx; pop %rbp; jmp */
                               "\x53\x55\x31\xed\x5d\x5b\xc3"); /* saves them the other way round */
    EXPECT_RULE(code, 0, 0, RSP, 24, -8, -16);
}

TEST(what_the_code_does_not_show_is_not_guessed)
{
    EXPECT_UNTOLD(X86("\x90\xff\xe0"), 0, 0);               /* a jump through %rax */
    EXPECT_UNTOLD(X86("\x48\x89\xdc\xc3"), 0, 0);           /* mov %rbx, %rsp; ret */
    EXPECT_UNTOLD(X86("\x58\x90\xff\xe0"), 1, KNOWN_ENTRY); /* pops its return address */
    EXPECT_UNTOLD(X86("\x50\xff\xc9\x75\xfb\x90\xf4"), 5, KNOWN_ENTRY);     /* pushes in a loop */
    EXPECT_UNTOLD(X86("\x48\x8b\x75\xf8\x56\xff\xd0\xf4"), 7, RETURNED_TO); /* inside a frame */
    EXPECT_UNTOLD(X86("\xc3"), 2, 0);
    EXPECT_RULE(X86("\x90\xff\xe0"), 1, KNOWN_ENTRY, RSP, 8, -8, 0);
}

TEST(arm64_with_signed_return_addresses)
{
    static const uint32_t words[] = {
        0xd503233f, /* 0: paciasp */
        0xa9be7bfd, /* 4: stp x29, x30, [sp, #-32]! */
        0xd282000c, /* 8: mov x12, #0x1000 */
        0xcb2c63ff, /* 12: sub sp, sp, x12 */
        0xd73f0801, /* 16: blraa x0, x1 */
        0x914007ff, /* 20: add sp, sp, #1, lsl #12 */
        0xa8c27bfd, /* 24: ldp x29, x30, [sp], #32 */
        0xd65f0bff, /* 28: retaa */
    };
    for (int entry = 0; entry <= KNOWN_ENTRY; entry++) {
        EXPECT_RULE(ARM64(words), 4, entry, SYM_ARM64_SP, 0, 0, 0);
        EXPECT_RULE(ARM64(words), 8, entry, SYM_ARM64_SP, 32, -24, -32);
        EXPECT_RULE(ARM64(words), 20, entry | RETURNED_TO, SYM_ARM64_SP, 4128, -24, -32);
        EXPECT_RULE(ARM64(words), 28, entry, SYM_ARM64_SP, 0, 0, 0);
    }
    assert_true(ends_in_call(SYM_ARCH_ARM64, (const uint8_t *)words, 20));
    assert_false(ends_in_call(SYM_ARCH_ARM64, (const uint8_t *)words, 16));
}

static bool calls(struct sym_code code)
{
    return ends_in_call(code.arch, code.bytes, code.length);
}

TEST(every_form_of_call_is_known)
{
    assert_true(calls(X86("\xe8\x01\x02\x03\x04")));
    assert_true(calls(X86("\x41\xff\xd3")));                 /* *%r11 */
    assert_true(calls(X86("\xff\x50\x08")));                 /* *8(%rax) */
    assert_true(calls(X86("\xff\x15\x01\x02\x03\x04")));     /* through the GOT */
    assert_true(calls(X86("\xff\x14\xc5\x01\x02\x03\x04"))); /* *table(,%rax,8) */
    assert_false(calls(X86("\xff\xe0")));
    assert_false(calls(X86("\xff\x50")));
    assert_false(calls(X86("")));
}

static bool starts_program(struct sym_code code, uint64_t offset)
{
    code.entry = BASE;
    return in_program_entry(&code, BASE + offset);
}

TEST(only_start_up_code_is_a_root)
{
    /* xor %ebp, %ebp; and $-16, %rsp; call *%rax; and the next function */
    struct sym_code start = X86("\x31\xed\x48\x83\xe4\xf0\xff\xd0\x8b\x37\xff\xe0");
    assert_true(starts_program(start, 6));
    assert_false(starts_program(start, 8));
    assert_false(starts_program(X86("\x53\xff\xd0\x5b\xc3"), 1));
    assert_false(starts_program(X86("\x48\x39\xf8\x74\x02\xff\xe0\xc3"), 0));
}

TEST(any_bytes_can_be_analyzed)
{
    uint8_t bytes[512];
    uint64_t seed = 1;
    unsigned told = 0;
    for (unsigned round = 0; round < 2000; round++) {
        for (size_t i = 0; i < sizeof bytes; i++) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            bytes[i] = (uint8_t)(seed >> 56);
        }
        struct sym_code code = {sizeof code, bytes, 1 + round % sizeof bytes,
                                BASE,        0,     round & 4 ? SYM_ARCH_ARM64 : SYM_ARCH_X86_64};
        uint64_t offset = (seed >> 32) % code.length;
        struct sym_code_rule rule;
        int error = analyze(code, offset, (int)round & 3, &rule);
        assert_true(error == SYM_ENOENT || (!error && rule.cfa_offset >= 0));
        told += !error;
        assert_int_equal(idiom_at(&code, BASE + offset), IDIOM_NONE);
    }
    assert_in_range(told, 1, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compiled_java_method_at_each_instruction),
        cmocka_unit_test(a_realigned_stub_goes_by_its_frame_pointer),
        cmocka_unit_test(a_call_that_never_returns_does_not_lead_into_the_next_function),
        cmocka_unit_test(a_tail_call_may_reuse_the_slots),
        cmocka_unit_test(what_the_code_does_not_show_is_not_guessed),
        cmocka_unit_test(arm64_with_signed_return_addresses),
        cmocka_unit_test(every_form_of_call_is_known),
        cmocka_unit_test(only_start_up_code_is_a_root),
        cmocka_unit_test(any_bytes_can_be_analyzed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
