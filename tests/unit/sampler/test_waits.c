/* The ledger of waits, driven by scripted events, and the arithmetic of thinning. */
#include "sampler/bpf/waits.h"
#include "unit.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <math.h>
#include <sys/syscall.h>

#define MS SYM_MILLISECOND_NS
#define T0 (100 * SYM_SECOND_NS)
#define PID 7
#define TID 8

/* A stack is one location, and known by its value. */
enum { GAP = SYM_REASON_NOT_CAPTURED, AT_BEGINNING = 1000, AT_END, FROM_PROC };

struct written {
    uint64_t from_ms, length_ms;
    const char *state;
    uint64_t stack;
    const char *thread;
    uint64_t count;
};

/* One thread, as the eBPF program, the tracker and /proc see it. */
static struct world {
    struct waits waits;
    struct program_wait wait;
    const char *name;
    bool unreadable, evicted, wakes_while_read;

    struct {
        struct sym_stack_trace trace;
        uint64_t stack;
        char thread[16];
    } written[16];
    size_t count, checked;
    uint64_t lost;
} world;

static struct program_wait look_up(void *user, uint32_t tid)
{
    (void)user;
    return tid == TID ? world.wait : (struct program_wait){0};
}

static void visit(void *user, wait_visitor *visitor, void *visitor_user)
{
    (void)user;
    visitor(visitor_user, &world.wait);
}

static struct wait_names present_names(void)
{
    return (struct wait_names){"process", world.name, strcmp(world.name, "unwanted") != 0};
}

static bool name(void *user, const struct program_wait *wait, struct wait_names *names)
{
    (void)user, (void)wait;
    *names = present_names();
    return true;
}

static bool read_stack(void *user, const struct program_wait *wait, struct wait_stack *stack)
{
    static const struct sym_location location = {.value = FROM_PROC};
    (void)user, (void)wait;
    if (world.wakes_while_read)
        world.wait.began_ns += SYM_SECOND_NS;
    *stack = (struct wait_stack){&location, 1, "sleep"};
    return !world.unreadable;
}

static bool is_evicted(void *user, const struct sym_location *locations, size_t count)
{
    (void)user, (void)count;
    return world.evicted && locations->value != FROM_PROC;
}

static void add(void *user, const struct sym_stack_trace *trace)
{
    (void)user;
    assert_int_equal(trace->location_count, 1);
    assert_true(world.count < SYM_COUNT(world.written));
    world.written[world.count].trace = *trace;
    world.written[world.count].stack = trace->locations->value;
    snprintf(world.written[world.count++].thread, sizeof world.written->thread, "%s",
             trace->thread);
}

static void add_lost(void *user, uint64_t count)
{
    (void)user;
    world.lost += count;
}

static int set_up(void **state)
{
    static const struct wait_source source = {look_up,    visit, name,    read_stack,
                                              is_evicted, add,   add_lost};
    (void)state;
    world = (struct world){{&source}, .name = "old"};
    return 0;
}

/* A test must expect all that was written, and take any loss off the count. */
static int tear_down(void **state)
{
    (void)state;
    waits_free(&world.waits);
    return world.checked != world.count || world.lost;
}

/* ---- The script's verbs. Times are milliseconds after T0. ---- */

static void send_stack(struct program_wait wait, uint64_t value)
{
    const struct sym_location location = {.value = value,
                                          .flags = value == GAP ? SYM_LOCATION_GAP : 0};
    struct wait_names names = present_names();
    wait.captured = true;
    waits_hold(&world.waits, &wait, &(struct wait_stack){&location, 1, "sleep"}, &names);
    if (wait.ended_ns)
        waits_end(&world.waits, &wait);
}

/* `stack` is 0 for a wait that the program doesn't capture now. */
static void block(uint64_t ms, uint64_t stack)
{
    world.wait = (struct program_wait){T0 + ms * MS, .pid = PID, .tid = TID, .call = SYS_nanosleep,
                                       .captured = stack != 0};
    if (stack)
        send_stack(world.wait, stack);
}

/* Returns the report, which has yet to be delivered. */
static struct program_wait wake(uint64_t ms)
{
    struct program_wait report = world.wait;
    report.ended_ns = T0 + ms * MS;
    report.count = 1;
    world.wait.began_ns = 0;
    return report;
}

static void deliver(struct program_wait report)
{
    waits_end(&world.waits, &report);
}

static void rename_to(const char *text)
{
    world.name = text;
    waits_rename(&world.waits, TID);
}

static void update(uint64_t ms)
{
    waits_update(&world.waits, T0 + ms * MS);
}

static bool prepare_stop(uint64_t ms)
{
    waits_begin_stop(&world.waits, T0 + ms * MS);
    return waits_prepare_stop(&world.waits);
}

static void expect(struct written wanted)
{
    assert_true(world.checked < world.count);
    const struct sym_stack_trace *trace = &world.written[world.checked].trace;
    uint64_t count = SYM_MAX(wanted.count, 1);
    assert_int_equal(trace->time_ns, T0 + wanted.from_ms * MS);
    assert_int_equal(trace->count, count);
    assert_int_equal(trace->weight_ns, wanted.length_ms * MS * count);
    assert_int_equal(trace->flags, count > 1 ? SYM_TRACE_ESTIMATED : 0);
    assert_int_equal(trace->pid, PID);
    assert_int_equal(trace->tid, TID);
    assert_string_equal(trace->state, wanted.state);
    assert_int_equal(world.written[world.checked].stack, wanted.stack);
    assert_string_equal(world.written[world.checked++].thread,
                        wanted.thread ? wanted.thread : "old");
}

#define EXPECT(...) expect((struct written){__VA_ARGS__})

static void expect_one_lost(void)
{
    assert_int_equal(world.lost, 1);
    world.lost = 0;
}

/* ---- Switches and wakes ---- */

TEST(a_wait_is_written_once_whenever_it_was_captured)
{
    block(0, AT_BEGINNING);
    deliver(wake(40));
    block(50, 0);
    send_stack(wake(90), AT_END);
    EXPECT(0, 40, "sleep", AT_BEGINNING);
    EXPECT(50, 40, "sleep", AT_END);
}

TEST(time_in_the_run_queue_is_split_off)
{
    block(0, AT_BEGINNING);
    struct program_wait report = wake(47);
    report.queued_ns = 7 * MS;
    deliver(report);
    EXPECT(0, 40, "sleep", AT_BEGINNING);
    EXPECT(40, 7, "runqueue", AT_BEGINNING);
}

TEST(a_thinned_wait_is_an_estimate_that_keeps_its_own_place)
{
    block(10, 0);
    struct program_wait report = wake(11);
    report.count = 30;
    send_stack(report, AT_END);
    EXPECT(10, 1, "sleep", AT_END, .count = 30);
}

TEST(a_stack_that_lacked_frames_is_replaced_at_the_end)
{
    block(0, GAP);
    send_stack(wake(40), AT_END);
    EXPECT(0, 40, "sleep", AT_END);
}

/* ---- Lost records ---- */

TEST(a_wait_whose_stack_found_no_room_keeps_its_time_and_state)
{
    block(0, 0);
    deliver(wake(40));
    block(50, 0);
    world.wait.call = PROGRAM_CALL_PREEMPTED;
    deliver(wake(70));
    EXPECT(0, 40, "sleep", GAP);
    EXPECT(50, 20, "runqueue", GAP);
}

TEST(a_lost_end_is_counted_when_the_next_wait_comes)
{
    block(0, AT_BEGINNING);
    wake(40);
    block(50, AT_BEGINNING);
    deliver(wake(60));
    EXPECT(50, 10, "sleep", AT_BEGINNING);
    expect_one_lost();
}

TEST(a_lost_end_never_prolongs_a_wait)
{
    block(0, AT_BEGINNING);
    wake(40);
    for (uint64_t ms = 0; ms <= 8000; ms += 100)
        update(ms);
    expect_one_lost();
}

TEST(an_end_that_is_only_late_is_no_loss)
{
    block(0, AT_BEGINNING);
    struct program_wait report = wake(2001);
    rename_to("new");
    update(2000);
    deliver(report);
    EXPECT(0, 2001, "sleep", AT_BEGINNING);
}

/* ---- Waits that last ---- */

TEST(a_long_wait_comes_in_pieces_that_meet)
{
    block(0, AT_BEGINNING);
    for (uint64_t ms = 0; ms <= 5000; ms += 100)
        update(ms);
    deliver(wake(5050));
    EXPECT(0, 2000, "sleep", AT_BEGINNING);
    EXPECT(2000, 2000, "sleep", AT_BEGINNING);
    EXPECT(4000, 1050, "sleep", AT_BEGINNING);
}

TEST(an_uncaptured_wait_that_lasts_is_read_and_not_counted_twice)
{
    block(0, 0);
    update(1500);
    send_stack(wake(1800), AT_END);
    EXPECT(0, 1500, "sleep", FROM_PROC);
    EXPECT(1500, 300, "sleep", FROM_PROC);
}

TEST(an_unreadable_wait_is_held_back_until_its_stack_comes)
{
    world.unreadable = true;
    block(0, 0);
    update(1500);
    update(3500);
    send_stack(wake(4000), AT_END);
    EXPECT(0, 4000, "sleep", AT_END);
}

TEST(no_piece_of_a_sleep_covers_time_in_the_run_queue)
{
    block(0, AT_BEGINNING);
    world.wait.woken = true;
    update(2000);
    struct program_wait report = wake(3000);
    report.queued_ns = 2500 * MS;
    deliver(report);
    EXPECT(0, 500, "sleep", AT_BEGINNING);
    EXPECT(500, 2500, "runqueue", AT_BEGINNING);
}

TEST(the_stack_of_a_later_wait_is_not_taken)
{
    world.wakes_while_read = true;
    block(0, 0);
    struct program_wait report = world.wait;
    update(1500);
    report.ended_ns = T0 + 1501 * MS;
    report.count = 1;
    send_stack(report, AT_END);
    EXPECT(0, 1501, "sleep", AT_END);
}

TEST(a_stack_whose_names_were_trimmed_is_read_again)
{
    block(0, AT_BEGINNING);
    update(2000);
    world.evicted = true;
    update(4000);
    EXPECT(0, 2000, "sleep", AT_BEGINNING);
    EXPECT(2000, 2000, "sleep", FROM_PROC);
}

/* ---- Renames and exits ---- */

TEST(the_unwritten_part_takes_a_new_name)
{
    block(0, AT_BEGINNING);
    update(2000);
    rename_to("new");
    deliver(wake(2500));
    EXPECT(0, 2000, "sleep", AT_BEGINNING, "old");
    EXPECT(2000, 500, "sleep", AT_BEGINNING, "new");
}

TEST(a_new_name_decides_whether_the_wait_is_wanted)
{
    world.name = "unwanted";
    block(0, AT_BEGINNING);
    update(2000);
    rename_to("new");
    update(4000);
    rename_to("unwanted");
    deliver(wake(4500));
    EXPECT(2000, 2000, "sleep", AT_BEGINNING, "new");
}

TEST(a_thread_that_leaves_the_targets_ends_its_wait)
{
    block(0, AT_BEGINNING);
    waits_end_thread(&world.waits, TID, T0 + 30 * MS);
    deliver(wake(40));
    EXPECT(0, 30, "sleep", AT_BEGINNING);
}

TEST(an_exit_does_not_prolong_a_wait_whose_end_was_lost)
{
    block(0, AT_BEGINNING);
    wake(40);
    waits_end_thread(&world.waits, TID, T0 + 900 * MS);
    assert_true(prepare_stop(1000));
    waits_stop(&world.waits);
    expect_one_lost();
}

/* ---- Stopping ---- */

TEST(a_stop_cuts_a_wait_and_ignores_its_later_report)
{
    block(0, 0);
    assert_true(prepare_stop(30));
    waits_stop(&world.waits);
    send_stack(wake(40), AT_END);
    EXPECT(0, 30, "sleep", FROM_PROC);
}

TEST(a_stop_can_wait_for_a_stack)
{
    world.unreadable = true;
    block(0, 0);
    assert_false(prepare_stop(30));
    send_stack(wake(35), AT_END);
    assert_true(waits_prepare_stop(&world.waits));
    waits_stop(&world.waits);
    EXPECT(0, 30, "sleep", AT_END);
}

TEST(a_stop_that_gives_up_keeps_the_time)
{
    world.unreadable = true;
    block(0, 0);
    assert_false(prepare_stop(30));
    waits_stop(&world.waits);
    EXPECT(0, 30, "sleep", GAP);
}

/* ---- Thinning ---- */

static uint32_t random_word(uint64_t *seed)
{
    return (uint32_t)(next_random(seed) << 16 ^ next_random(seed));
}

/* Two kinds of wait alternate, which a fixed stride would mistake for one kind. */
TEST(each_kind_of_short_wait_gets_its_share)
{
    static const uint32_t lengths[][2] = {{1000000, 1000000}, {20000, 900000}, {3000, 9000000}};
    uint64_t seed = 1;
    for (size_t i = 0; i < SYM_COUNT(lengths); i++) {
        struct thinning_line line = {0, random_word(&seed)};
        struct thinning_meter cpu = {0};
        const int rounds = 2000000;
        double counts[2] = {0};
        uint64_t now_ns = T0;
        for (int wait = 0; wait < 2 * rounds; wait++) {
            uint32_t length = lengths[i][wait % 2];
            counts[wait % 2] +=
                thinning_draw(&line, &cpu, now_ns += length, length, random_word(&seed));
        }
        assert_true(fabs(counts[0] / rounds - 1) < 0.06 && fabs(counts[1] / rounds - 1) < 0.06);
    }
}

TEST(a_run_of_short_waits_is_off_by_at_most_two_captures)
{
    struct thinning_line line = {0, 12345};
    struct thinning_meter cpu = {0};
    uint64_t seed = 2, now_ns = T0;
    for (int run = 0; run < 1000; run++) {
        uint32_t count = 0;
        for (int wait = 0; wait < 207; wait++)
            count += thinning_draw(&line, &cpu, now_ns += 100000, 100000, random_word(&seed));
        assert_in_range(count, 207 - 2 * 20, 207 + 2 * 20);
    }
}

/* Each thread waits just once, so only its first random point gives it a chance. */
TEST(a_crowd_keeps_to_the_allowance_without_bias)
{
    struct thinning_meter cpu = {0};
    uint64_t seed = 3, count = 0, captures = 0, waits = 1000000, seconds = 10;
    for (uint64_t i = 0; i < waits; i++) {
        struct thinning_line line = {0, random_word(&seed)};
        uint32_t drawn = thinning_draw(&line, &cpu, T0 + i * seconds * SYM_SECOND_NS / waits,
                                       5000000, random_word(&seed));
        count += drawn;
        captures += drawn != 0;
    }
    assert_in_range(count, waits / 100 * 96, waits / 100 * 104);
    assert_in_range(captures, 800 * seconds, 1100 * seconds);
}

#define SCRIPT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT(a_wait_is_written_once_whenever_it_was_captured),
        SCRIPT(time_in_the_run_queue_is_split_off),
        SCRIPT(a_thinned_wait_is_an_estimate_that_keeps_its_own_place),
        SCRIPT(a_stack_that_lacked_frames_is_replaced_at_the_end),
        SCRIPT(a_wait_whose_stack_found_no_room_keeps_its_time_and_state),
        SCRIPT(a_lost_end_is_counted_when_the_next_wait_comes),
        SCRIPT(a_lost_end_never_prolongs_a_wait),
        SCRIPT(an_end_that_is_only_late_is_no_loss),
        SCRIPT(a_long_wait_comes_in_pieces_that_meet),
        SCRIPT(an_uncaptured_wait_that_lasts_is_read_and_not_counted_twice),
        SCRIPT(an_unreadable_wait_is_held_back_until_its_stack_comes),
        SCRIPT(no_piece_of_a_sleep_covers_time_in_the_run_queue),
        SCRIPT(the_stack_of_a_later_wait_is_not_taken),
        SCRIPT(a_stack_whose_names_were_trimmed_is_read_again),
        SCRIPT(the_unwritten_part_takes_a_new_name),
        SCRIPT(a_new_name_decides_whether_the_wait_is_wanted),
        SCRIPT(a_thread_that_leaves_the_targets_ends_its_wait),
        SCRIPT(an_exit_does_not_prolong_a_wait_whose_end_was_lost),
        SCRIPT(a_stop_cuts_a_wait_and_ignores_its_later_report),
        SCRIPT(a_stop_can_wait_for_a_stack),
        SCRIPT(a_stop_that_gives_up_keeps_the_time),
        cmocka_unit_test(each_kind_of_short_wait_gets_its_share),
        cmocka_unit_test(a_run_of_short_waits_is_off_by_at_most_two_captures),
        cmocka_unit_test(a_crowd_keeps_to_the_allowance_without_bias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
