#include "unit.h"

#include "formats/unwind_codes.h"

#define BYTES(literal) sym_cursor_of(literal, sizeof(literal) - 1)

enum { SP = SYM_RULE_SP, FP = SYM_RULE_FP };

struct function {
    struct sym_cursor info, code;
};

static bool find_rule(struct function function, uint32_t offset, struct sym_code_rule *rule)
{
    struct function_point point = {offset, (uint32_t)function.code.length, function.code};
    sym_cursor_seek(&point.code, offset);
    return unwind_find_rule(function.info, &point, rule);
}

static void assert_rule(struct function function, uint32_t offset, uint32_t base, int32_t cfa,
                        int32_t fp)
{
    struct sym_code_rule rule;
    assert_true(find_rule(function, offset, &rule));
    assert_int_equal(rule.cfa_register, base);
    assert_int_equal(rule.cfa_offset, cfa);
    assert_int_equal(rule.return_offset, -8);
    assert_int_equal(rule.fp_offset, fp);
}

TEST(every_instruction_of_a_function)
{
    struct function function = {
        BYTES("\x19\x07\x03\x00\x07\x32\x03\xf0\x01\x50"),
        BYTES("\x55"             /*  0 push rbp */
              "\x41\x57"         /*  1 push r15 */
              "\x48\x83\xec\x20" /*  3 sub rsp, 32 */
              "\xeb\x00"         /*  7 jmp 9 */
              "\x48\x83\xc4\x20" /*  9 add rsp, 32 */
              "\x41\x5f"         /* 13 pop r15 */
              "\x5d"             /* 15 pop rbp */
              "\xc3"),
    };
    assert_rule(function, 0, SP, 8, 0);
    assert_rule(function, 1, SP, 16, -16);
    assert_rule(function, 3, SP, 24, -16);
    assert_rule(function, 7, SP, 56, -16);
    assert_rule(function, 9, SP, 56, -16);
    assert_rule(function, 13, SP, 24, -16);
    assert_rule(function, 15, SP, 16, -16);
    assert_rule(function, 16, SP, 8, 0);
}

#define PUSH_RBP BYTES("\x19\x01\x01\x00\x01\x50")

TEST(tail_calls_end_an_epilogue)
{
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\x5d\xe9\x00\x10\x00\x00")}, 2, SP, 8, 0);
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\x5d\xeb\xfc")}, 2, SP, 8, 0);
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\x5d\x48\xff\xe0")}, 2, SP, 8, 0);
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\x5d\xff\x25\0\0\0\0")}, 1, SP, 16, -16);
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\x5d\xff\x25\0\0\0\0")}, 2, SP, 8, 0);
    struct function no_pushes = {BYTES("\x19\x01\x01\x00\x01\x02"),
                                 BYTES("\x50\x48\x83\xc4\x08\x49\xff\x23")};
    assert_rule(no_pushes, 1, SP, 16, 0);
    assert_rule(no_pushes, 5, SP, 8, 0);
}

/* Each jump follows `mov al, 0x5d`, whose last byte looks like `pop rbp`. */
TEST(other_jumps_do_not)
{
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\xb0\x5d\xff\xe0")}, 3, SP, 16, -16);
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\xb0\x5d\xeb\xfc")}, 3, SP, 16, -16);
    /* To the function's cold part, with the frame still there. */
    assert_rule((struct function){PUSH_RBP, BYTES("\x55\x90\xe9\x00\x10\x00\x00")}, 2, SP, 16, -16);
}

TEST(on_stack_replacement_unwinds_both_frames)
{
    struct function function = {BYTES("\x19\x05\x03\x00\x05\x02\x00\x82\x00\x50"),
                                BYTES("\x48\x8b\x45\x00\x50\x48\x8b\xec")};
    assert_rule(function, 0, SP, 72 + 16, -16);
    assert_rule(function, 5, SP, 8 + 72 + 16, -16);
}

TEST(a_frame_that_grows_is_found_by_its_register)
{
    struct sym_cursor code = BYTES("\x55\x90\x90\x90\x5d\xc3");
    struct function small = {BYTES("\x19\x03\x03\x25\x03\x03\x02\x32\x01\x50"), code};
    assert_rule(small, 2, SP, 48, -16);
    assert_rule(small, 3, FP, 16, -16);
    assert_rule(small, 4, SP, 16, -16);
    struct function large = {
        BYTES("\x19\x03\x06\xf5\x03\x0b\x00\x01\x00\x00\x02\x01\x00\x02\x01\x50"), code};
    assert_rule(large, 2, SP, 4096 + 16, -16);
    assert_rule(large, 3, FP, 16, -16);
}

TEST(a_return_address_needs_no_code)
{
    struct sym_code_rule rule;
    assert_true(unwind_find_rule(PUSH_RBP, &(struct function_point){6, 8, {0}}, &rule));
    assert_int_equal(rule.cfa_offset, 16);
}

TEST(what_is_malformed_or_unknown_gives_no_rule)
{
    struct sym_cursor code = BYTES("\x90\x90\x90");
    const struct function functions[] = {
        {BYTES(""), code},
        {BYTES("\x19\x01\x02\x00\x01\x50"), code},                 /* cut short */
        {BYTES("\x1a\x01\x01\x00\x01\x50"), code},                 /* version 2 */
        {BYTES("\x21\x00\x00\x00"), code},                         /* chained */
        {BYTES("\x19\x01\x01\x00\x01\x0a"), code},                 /* a machine frame */
        {BYTES("\x19\x01\x01\x03\x01\x03"), code},                 /* framed by rbx */
        {BYTES("\x19\x01\x03\x00\x01\x11\xff\xff\xff\xff"), code}, /* 4 GB */
        {PUSH_RBP, BYTES("\x55\x5d\x90")},
    };
    struct sym_code_rule rule;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        assert_false(find_rule(functions[i], 1, &rule));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_a_function),
        cmocka_unit_test(tail_calls_end_an_epilogue),
        cmocka_unit_test(other_jumps_do_not),
        cmocka_unit_test(on_stack_replacement_unwinds_both_frames),
        cmocka_unit_test(a_frame_that_grows_is_found_by_its_register),
        cmocka_unit_test(a_return_address_needs_no_code),
        cmocka_unit_test(what_is_malformed_or_unknown_gives_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
