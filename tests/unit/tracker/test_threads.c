/* A thread's names over time, from scripted renames and looks. Times are in microseconds. */
#include "tracker/threads.h"
#include "unit.h"

#include <string.h>

#define US(count) ((UINT64_C(1000000) + (count)) * 1000)
#define KERNELS "Executor task l"
#define A "Executor task launch worker for A"
#define B "Executor task launch worker for B"

static struct thread *start(struct thread_set *set)
{
    *set = (struct thread_set){0};
    return threads_start(set, 7, KERNELS);
}

static void look_every_10_ms(struct thread *thread, const char *name, uint64_t from, uint64_t to)
{
    for (uint64_t time = from; time <= to; time += 10000)
        thread_look(thread, name, US(time));
}

TEST(a_steady_name_covers_samples_before_and_after_its_looks)
{
    struct thread_set set;
    struct thread *thread = start(&set);
    thread_rename(thread, KERNELS, US(10));
    assert_string_equal(thread_name_at(thread, US(20)), KERNELS);
    thread_look(thread, A, US(400000));
    assert_string_equal(thread_name_at(thread, US(20)), A);
    assert_string_equal(thread_name_at(thread, US(9000000)), A);
    threads_free(&set);
}

TEST(a_rename_voids_earlier_looks_though_the_kernels_name_is_the_same)
{
    struct thread_set set;
    struct thread *thread = start(&set);
    look_every_10_ms(thread, A, 0, 40000);
    thread_rename(thread, KERNELS, US(45000));
    assert_string_equal(thread_name_at(thread, US(50000)), KERNELS);
    assert_string_equal(threads_name_now(&set, thread, NULL, US(50000)), KERNELS);
    threads_free(&set);
}

TEST(a_sample_between_two_names_has_the_kernels_unless_a_look_came_at_once)
{
    struct thread_set set;
    struct thread *thread = start(&set);
    look_every_10_ms(thread, A, 0, 40000);
    thread_look(thread, B, US(50000));
    assert_string_equal(thread_name_at(thread, US(35000)), A);
    assert_string_equal(thread_name_at(thread, US(45000)), KERNELS);
    assert_string_equal(thread_name_at(thread, US(49900)), B);
    threads_free(&set);
}

TEST(a_name_may_come_and_go_between_two_looks)
{
    for (int is_recorded = 0; is_recorded < 2; is_recorded++) {
        struct thread_set set;
        struct thread *thread = start(&set);
        look_every_10_ms(thread, B, 0, 40000);
        look_every_10_ms(thread, A, 50000, 90000);
        uint64_t end = is_recorded ? 100000 : 160000;
        if (is_recorded)
            thread_rename(thread, KERNELS, US(92000));
        thread_look(thread, A, US(end));
        assert_string_equal(thread_name_at(thread, US((90000 + end) / 2)), KERNELS);
        threads_free(&set);
    }
}

TEST(a_thread_that_settles_is_trusted_over_longer_gaps)
{
    struct thread_set set;
    struct thread *thread = start(&set);
    thread_look(thread, A, US(0));
    look_every_10_ms(thread, B, 10000, 5000000);
    thread_look(thread, B, US(6000000));
    assert_string_equal(thread_name_at(thread, US(5500000)), B);
    assert_string_equal(thread_name_at(thread, US(6050000)), B);
    assert_string_equal(thread_name_at(thread, US(9000000)), KERNELS);
    threads_free(&set);
}

TEST(a_new_thread_has_nothing_of_an_earlier_one_with_its_id)
{
    struct thread_set set;
    thread_look(start(&set), A, US(0));
    threads_exit(&set, 7);
    assert_string_equal(thread_name_at(threads_start(&set, 7, "java"), US(10)), "java");
    threads_free(&set);
}

/* Samples come every 10 ms, and each is followed by a look, up to `most_late` after it. */
static void run_tasks(uint64_t task_length, uint64_t most_late, bool kernel_sees)
{
    struct thread_set set;
    struct thread *thread = start(&set);
    unsigned short seed[3] = {1, 2, 3};
    const unsigned samples = 20000;
    unsigned wrong = 0, right = 0;
    uint64_t looked = 0, renamed = 0;
    for (uint64_t time = 0; time < samples * UINT64_C(10007); time += 10007) {
        for (; kernel_sees && renamed <= time; renamed += task_length)
            thread_rename(thread, KERNELS, US(renamed));
        uint64_t late = (uint64_t)(erand48(seed) * (double)most_late);
        looked = time > looked ? time + late : looked + 20;
        thread_look(thread, looked / task_length % 2 ? B : A, US(looked));
        const char *name = thread_name_at(thread, US(time));
        right += !strcmp(name, time / task_length % 2 ? B : A);
        wrong += !strcmp(name, time / task_length % 2 ? A : B);
    }
    assert_in_range(wrong, 0, samples * 3 / 100);
    if (task_length >= 50000 && most_late <= task_length / 10)
        assert_in_range(right, samples * 7 / 10, samples);
    threads_free(&set);
}

TEST(late_looks_seldom_give_another_tasks_name)
{
    const uint64_t lengths[] = {3000, 20000, 50000, 300000}, delays[] = {200, 4000, 30000, 400000};
    for (size_t i = 0; i < 32; i++)
        run_tasks(lengths[i % 4], delays[i / 4 % 4], i / 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_name_covers_samples_before_and_after_its_looks),
        cmocka_unit_test(a_rename_voids_earlier_looks_though_the_kernels_name_is_the_same),
        cmocka_unit_test(a_sample_between_two_names_has_the_kernels_unless_a_look_came_at_once),
        cmocka_unit_test(a_name_may_come_and_go_between_two_looks),
        cmocka_unit_test(a_thread_that_settles_is_trusted_over_longer_gaps),
        cmocka_unit_test(a_new_thread_has_nothing_of_an_earlier_one_with_its_id),
        cmocka_unit_test(late_looks_seldom_give_another_tasks_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
