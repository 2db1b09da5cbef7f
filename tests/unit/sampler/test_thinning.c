/* The draw among events, played with scripted times. */
#include "sampler/bpf/thinning.h"
#include "unit.h"

#define MICROSECOND_NS 1000

static uint32_t draw(void)
{
    static uint64_t state = 1;
    return (uint32_t)next_random(&state) << 1;
}

TEST(one_in_n_is_exact)
{
    for (uint64_t stride = 2; stride < 200; stride++) {
        struct thinning_line line = {.point = draw()};
        uint64_t total = 0;
        for (uint64_t i = 0; i < 30 * stride; i++)
            total += thinning_weigh(&line, 1, stride, draw());
        assert_int_equal(total, 30 * stride);
    }
}

/* Each thread makes one allocation, far shorter than a stride. */
TEST(brief_threads_get_their_share)
{
    uint64_t total = 0;
    for (int i = 0; i < 1000000; i++) {
        struct thinning_line line = {.point = draw()};
        total += thinning_weigh(&line, 100, 4096, draw());
    }
    assert_in_range(total, 97000000, 103000000);
}

/* A million allocations a second, in a cycle whose length divides the least stride. */
TEST(an_adapting_stride_keeps_shares_and_bounds_captures)
{
    static const uint64_t sizes[] = {64, 192, 768, 3072};
    struct thinning_pace pace = {0};
    struct thinning_line line = {.point = draw()};
    uint64_t totals[4] = {0}, rounds = 2500000;
    for (uint64_t i = 0; i < 4 * rounds; i++) {
        uint64_t stride = thinning_stride(&pace, i * MICROSECOND_NS, sizes[i % 4], 4096, 0);
        uint64_t weight = thinning_weigh(&line, sizes[i % 4], stride, draw());
        totals[i % 4] += weight;
        pace.captures += weight != 0;
    }
    for (int i = 0; i < 4; i++)
        assert_in_range(totals[i], sizes[i] * rounds * 9 / 10, sizes[i] * rounds * 11 / 10);
    assert_in_range(pace.captures, 40000, 100000);
}

TEST(one_huge_block_does_not_thin_the_rest)
{
    struct thinning_pace pace = {0};
    thinning_stride(&pace, 0, UINT64_C(1) << 39, 4096, 0);
    assert_int_equal(thinning_stride(&pace, 1, 64, 4096, 0), 4096);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_in_n_is_exact),
        cmocka_unit_test(brief_threads_get_their_share),
        cmocka_unit_test(an_adapting_stride_keeps_shares_and_bounds_captures),
        cmocka_unit_test(one_huge_block_does_not_thin_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
