/* Small plans, run on this process's memory. */
#include "unit.h"

#include "capture/runner.h"
#include "process/record.h"

#include <libsym/kit/planner.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ZERO = SYM_PLAN_ZERO, A = SYM_PLAN_FIRST_FREE, B, C };
enum { LOOP, OTHERWISE };

static struct runner runner;
static struct plan_memory memory;
static struct sym_plan plan;
static struct sym_planner planner, *p = &planner;
static uint64_t record[8192];
static window_vector windows;
static struct sym_sample sample;

static void run_undecoded(void)
{
    const struct sym_sample thread = {.tid = gettid(), .registers.value[3] = 33};
    struct draft draft;
    draft_begin(&draft, record, sizeof record, getpid(), &thread);
    fetch_begin(&runner.fetcher, (struct fetch_source){.tid = thread.tid, .is_own = true});
    runner_run(&runner, &plan, &memory, &draft, thread.tid);
    runner_add_pending(&runner, &draft);
    assert_int_equal(record_check(record, sizeof record), 0);
}

static void run(void)
{
    run_undecoded();
    assert_int_equal(record_decode((const void *)record, &windows, &sample), 0);
}

static uint64_t word_of(size_t window)
{
    assert_true(window < sample.window_count);
    return *(const uint64_t *)sample.windows[window].bytes;
}

static bool was_truncated(void)
{
    assert_true(sample.flags & SYM_SAMPLE_PLAN_RAN);
    return sample.flags & SYM_SAMPLE_PLAN_TRUNCATED;
}

/* More nodes than the fetcher has blocks, some across two of them, and a bad pointer at the end. */
TEST(a_list_is_copied_as_it_is_now)
{
    enum { NODES = FETCH_BLOCKS + 100, STRIDE = 2 * FETCH_BLOCK + 8, SIZE = NODES * STRIDE };
    char *nodes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sym_planner_init(p, &plan);
    sym_planner_set(p, A, ZERO, (uintptr_t)nodes);
    sym_planner_label(p, LOOP);
    sym_planner_copy(p, A, 0, 24, OTHERWISE);
    sym_planner_field(p, A, 16, UINT64_MAX);
    sym_planner_goto(p, LOOP);
    sym_planner_label(p, OTHERWISE);
    sym_planner_stop(p, false);
    assert_true(sym_planner_finish(p));
    for (uint64_t round = 0; round < 3; round++) {
        for (uint64_t i = 0; i < NODES; i++) {
            uint64_t next = i + 1 < NODES ? (uintptr_t)nodes + (i + 1) * STRIDE : 0x8000;
            memcpy(nodes + i * STRIDE, (uint64_t[]){round + i, 0, next}, 24);
        }
        run();
        assert_int_equal(sample.window_count, NODES);
        for (size_t i = 0; i < NODES; i++)
            assert_int_equal(word_of(i), round + i);
        assert_false(was_truncated());
    }
    /* The blocks that the last run read are now fetched in vain, from the first page's end on. */
    size_t page = (size_t)getpagesize();
    assert_int_equal(mprotect(nodes + page, SIZE - page, PROT_NONE), 0);
    run();
    assert_int_equal(sample.window_count, (page - 24) / STRIDE + 1);
    munmap(nodes, SIZE);
    run();
    assert_int_equal(sample.window_count, 0);
}

TEST(names_are_sent_until_a_record_with_them_is_unwound)
{
    static const _Alignas(8) char name[16] = "a function";
    sym_planner_init(p, &plan);
    sym_planner_set(p, A, ZERO, (uintptr_t)name);
    sym_planner_mark(p, C);
    sym_planner_copy(p, A, 0, 10, OTHERWISE);
    sym_planner_digest(p, B, ZERO, UINT64_MAX);
    sym_planner_recall(p, A, B, OTHERWISE);
    sym_planner_rewind(p, C);
    sym_planner_note(p, ZERO, B);
    sym_planner_stop(p, false);
    sym_planner_label(p, OTHERWISE);
    sym_planner_remember(p, B, B);
    sym_planner_stop(p, false);
    assert_true(sym_planner_finish(p));
    for (int dropped = 0; dropped < 2; dropped++) {
        run();
        assert_int_equal(sample.windows[0].length, 10);
        assert_memory_equal(sample.windows[0].bytes, name, 10);
    }
    plan_memory_commit(&memory, &sample);
    run();
    assert_int_equal(sample.window_count, 1);
    assert_int_equal(sample.windows[0].address, SYM_PLAN_NOTE_ADDRESS(0));
    assert_int_equal(word_of(0), sym_plan_digest(0, (const __u64 *)name, 10, UINT64_MAX));
}

TEST(a_plan_that_never_ends_is_cut_off)
{
    for (int copies = 0; copies < 2; copies++) {
        sym_planner_init(p, &plan);
        sym_planner_register(p, A, ZERO, 3, LOOP);
        sym_planner_note(p, ZERO, A);
        sym_planner_label(p, LOOP);
        if (copies)
            sym_planner_note(p, ZERO, ZERO);
        sym_planner_goto(p, LOOP);
        assert_true(sym_planner_finish(p));
        run();
        assert_true(was_truncated());
        assert_int_equal(word_of(0), 33);
    }
}

/* The sanitizers check the rest. */
TEST(random_plans_stay_inside_their_record)
{
    uint64_t seed = 1;
    const uint64_t values[] = {0, 1, 8, 300, 5000, 1 << 20, (uintptr_t)record, UINT64_MAX};
    for (int round = 0; round < 300; round++) {
        for (size_t i = 0; i < SYM_PLAN_OPS; i++)
            plan.ops[i] =
                (struct sym_plan_op){.code = (__u8)(1 + next_random(&seed) % SYM_PLAN_NEXT),
                                     .to = (__u8)(1 + next_random(&seed) % 4),
                                     .from = (__u8)(next_random(&seed) % 5),
                                     .with = (__u8)(next_random(&seed) % 5),
                                     .jump = (__u16)next_random(&seed),
                                     .offset = (__s16)next_random(&seed),
                                     .value = values[next_random(&seed) % 8]};
        run_undecoded();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_is_copied_as_it_is_now),
        cmocka_unit_test(names_are_sent_until_a_record_with_them_is_unwound),
        cmocka_unit_test(a_plan_that_never_ends_is_cut_off),
        cmocka_unit_test(random_plans_stay_inside_their_record),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sym_vector_free(&windows);
    return failures;
}
