#include "scratch.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/map.h>
#include <libsym/kit/planner.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

TEST(a_cursor_stays_failed)
{
    const uint8_t bytes[] = {1, 2, 3, 0xe5, 0x8e, 0x26, 0x7f, 'a'};
    struct sym_cursor cursor = sym_cursor_of(bytes, sizeof bytes);
    assert_int_equal(sym_cursor_uint(&cursor, 3), 0x030201);
    assert_int_equal(sym_cursor_uleb(&cursor), 624485);
    assert_int_equal(sym_cursor_sleb(&cursor), -1);
    assert_true(sym_cursor_slice(&cursor, 4, UINT64_MAX).failed);
    assert_false(cursor.failed);
    assert_null(sym_cursor_string(&cursor));
    assert_int_equal(sym_cursor_u8(&cursor), 0);
    assert_false(sym_cursor_seek(&cursor, 0));
}

TEST(a_map_equals_an_array)
{
    struct sym_map map = {0};
    uint64_t expected[500] = {0}, seed = 1;
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = next_random(&seed) % SYM_COUNT(expected);
        expected[key] = next_random(&seed) % 2 ? step : 0;
        if (expected[key])
            assert_true(sym_map_put(&map, key << 12, step));
        else
            sym_map_remove(&map, key << 12);
        key = next_random(&seed) % SYM_COUNT(expected);
        assert_int_equal(sym_map_get(&map, key << 12), expected[key]);
    }
    sym_map_free(&map);
}

TEST(a_vector_refuses_an_impossible_size)
{
    SYM_VECTOR(uint64_t) numbers = {0};
    for (uint64_t i = 100; i--;)
        assert_true(sym_vector_push(&numbers, i * 2));
    assert_false(sym_vector_reserve(&numbers, SIZE_MAX / 8));
    sym_vector_sort(&numbers, sym_compare_keys);
    assert_int_equal(sym_count_up_to(numbers.items, numbers.count, 8, 7), 4);
    assert_int_equal(sym_count_up_to(numbers.items, numbers.count, 8, 8), 5);
    sym_vector_free(&numbers);
}

TEST(an_arena_never_moves_what_it_gave)
{
    struct sym_arena arena = {0};
    const char *first = sym_arena_string(&arena, "first");
    for (size_t size = 1; size < (1U << 20); size *= 3) {
        void *bytes = sym_arena_alloc(&arena, size);
        assert_non_null(bytes);
        assert_int_equal((uintptr_t)bytes % 8, 0);
        if (bytes)
            memset(bytes, 'x', size);
    }
    assert_string_equal(first, "first");
    sym_arena_free(&arena);
}

TEST(text_is_cut_and_converted)
{
    char buffer[16];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    const uint16_t units[] = {0xf6, 0x51fd, 0xd83d, 0xde00, 0xd800};
    sym_text_add_utf16(&text, units, SYM_COUNT(units));
    assert_string_equal(buffer, "\u00f6\u51fd\U0001f600\ufffd");
    assert_false(text.overflowed);
    sym_text_printf(&text, "%d", 123456);
    assert_true(text.overflowed);
    assert_int_equal(text.length, 15);
    assert_true(sym_ends_with(buffer, "123"));
}

TEST(a_digest_covers_the_chosen_bytes_only)
{
    const __u64 words[] = {1, 2, 0x0303}, other[] = {1, 9, 0x0903};
    assert_true(sym_plan_digest(7, words, 17, 5) == sym_plan_digest(7, other, 17, 5));
    assert_true(sym_plan_digest(7, words, 18, 5) != sym_plan_digest(7, other, 18, 5));
    assert_true(sym_plan_digest(7, words, 17, 7) != sym_plan_digest(7, other, 17, 7));
    assert_true(sym_plan_digest(7, words, 17, 5) != sym_plan_digest(8, words, 17, 5));
}

TEST(the_planner_resolves_labels_and_refuses_bad_plans)
{
    struct sym_plan plan;
    struct sym_planner planner;
    sym_planner_init(&planner, &plan);
    sym_planner_goto(&planner, 5);
    sym_planner_stop(&planner, true);
    sym_planner_label(&planner, 5);
    sym_planner_stop(&planner, false);
    assert_true(sym_planner_finish(&planner));
    assert_int_equal(plan.ops[0].jump, 2);

    sym_planner_init(&planner, &plan);
    sym_planner_goto(&planner, 5);
    assert_false(sym_planner_finish(&planner));

    sym_planner_init(&planner, &plan);
    sym_planner_copy(&planner, SYM_PLAN_THREAD_POINTER, 1 << 15, 8, -1);
    assert_false(sym_planner_finish(&planner));

    sym_planner_init(&planner, &plan);
    for (int i = 0; i <= SYM_PLAN_OPS; i++)
        sym_planner_stop(&planner, false);
    assert_false(sym_planner_finish(&planner));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_stays_failed),
        cmocka_unit_test(a_map_equals_an_array),
        cmocka_unit_test(a_vector_refuses_an_impossible_size),
        cmocka_unit_test(an_arena_never_moves_what_it_gave),
        cmocka_unit_test(text_is_cut_and_converted),
        cmocka_unit_test(a_digest_covers_the_chosen_bytes_only),
        cmocka_unit_test(the_planner_resolves_labels_and_refuses_bad_plans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
