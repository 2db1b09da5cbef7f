/* Stacks are spelled leaf first, a letter for each frame: capitals for the machine's, small letters
 * for an interpreter's, '|' for a gap and '?' for the gap before unanchored frames. */
#include "unit.h"
#include "unwind/merge.h"

#define FRAME_BYTES 16

static struct sym_location location_of(char letter)
{
    if (letter == '|')
        return sym_location_gap(SYM_REASON_CAPTURE_TRUNCATED);
    return (struct sym_location){(uint64_t)letter, 1, letter == 'I' ? SYM_FRAME_INLINED : 0};
}

static uint64_t address_of(char letter)
{
    return (uint64_t)letter * FRAME_BYTES;
}

/* 'K' is a kernel frame, and 'I' an inlined one. Returns the index of the first user frame. */
static size_t fill_native(sym_stack *stack, const char *letters)
{
    for (const char *letter = letters; *letter; letter++) {
        uint64_t sp = address_of(*letter);
        struct sym_native_frame frame = {location_of(*letter), 0, sp,
                                         *letter == 'I' ? sp : sp + FRAME_BYTES};
        assert_true(sym_vector_push(&stack->locations, frame.location));
        if (*letter != '|' && *letter != 'K')
            assert_true(sym_vector_push(&stack->native, frame));
    }
    return strspn(letters, "K");
}

/* A capital after a frame is the native frame that holds its anchor. */
static void fill_interpreted(sym_stack *stack, const char *letters)
{
    stack->interpreted.count = 0;
    for (const char *letter = letters; *letter; letter++) {
        struct anchored_location frame = {location_of(*letter), 0};
        if (letter[1] >= 'A' && letter[1] <= 'Z')
            frame.anchor = address_of(*++letter);
        assert_true(sym_vector_push(&stack->interpreted, frame));
    }
}

static void expect(const char *native, const char *interpreted, const char *second, size_t cut,
                   const char *expected)
{
    sym_stack *stack;
    placed_vector placed = {0};
    assert_int_equal(sym_stack_create(&stack), 0);
    size_t first = fill_native(stack, native);
    if (cut)
        merge_cut(stack, first, cut, &placed);
    fill_interpreted(stack, interpreted);
    assert_int_equal(merge_place(stack, first, &placed), 0);
    fill_interpreted(stack, second);
    assert_int_equal(merge_place(stack, first, &placed), 0);
    assert_int_equal(merge_finish(stack, first, &placed), 0);

    char found[32] = {0};
    for (size_t i = 0; i < stack->locations.count; i++) {
        struct sym_location location = stack->locations.items[i];
        found[i] = (char)location.value;
        if (location.flags & SYM_LOCATION_GAP)
            found[i] = location.value == SYM_REASON_UNANCHORED ? '?' : '|';
    }
    assert_string_equal(found, expected);
    sym_vector_free(&placed);
    sym_stack_destroy(stack);
}

TEST(frames_go_just_leafward_of_their_anchor)
{
    expect("KKABCD", "abBcD", "", 0, "KKAabBCcD");
    expect("AB", "aAbA", "", 0, "abAB");
    expect("AIB", "aB", "", 0, "AaIB");
    expect("AB", "", "", 0, "AB");
}

TEST(a_truncated_native_stack_loses_no_frame)
{
    expect("AB|", "aBbcDdE", "", 0, "AaB|bcd");
    expect("K|", "ab", "", 0, "K|ab");
}

TEST(frames_with_no_place_stand_behind_a_gap)
{
    expect("ABC", "aBbZ", "", 0, "AaBC?b");
    expect("ABC", "aZbC", "", 0, "ABC?ab");
    expect("ABC", "aCbA", "", 0, "ABaC?b");
    expect("ABC", "aBb", "", 0, "AaBC?b");
}

TEST(a_gap_of_the_interpreter_is_kept)
{
    expect("AB", "|", "", 0, "AB|");
    expect("AB", "aA|", "", 0, "aAB|");
    expect("AB", "a|B", "", 0, "Aa|B");
}

TEST(two_interpreters_interleave)
{
    expect("ABCD", "aAbD", "xByD", 0, "aAxBCbyD");
}

TEST(an_interpreter_may_end_the_native_stack)
{
    expect("KABC|", "aB", "", 2, "KAaB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_go_just_leafward_of_their_anchor),
        cmocka_unit_test(a_truncated_native_stack_loses_no_frame),
        cmocka_unit_test(frames_with_no_place_stand_behind_a_gap),
        cmocka_unit_test(a_gap_of_the_interpreter_is_kept),
        cmocka_unit_test(two_interpreters_interleave),
        cmocka_unit_test(an_interpreter_may_end_the_native_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
