/* The follower and the real tracker on a scripted machine. Every program is mapped at one address,
 * so a sample that meets the wrong mappings shows the wrong program. */
#include "fake_kernel.h"
#include "sampler/perf/follower.h"
#include "unit.h"

enum { TARGET = 10, CHILD, GRANDCHILD, THREAD, STRANGER };

#define SAMPLED_ADDRESS (TEXT_START + 16)

/* What can become of a sample, besides getting a program's name. */
#define LOST "lost"
#define IGNORED "ignored"
#define KERNEL_ONLY "kernel only"
#define UNMAPPED "unmapped"
#define UNNAMED "unnamed"

static struct fixture {
    struct sampler sampler;
    struct selection selection;
    struct follower follower;
    char program[32]; /* of the last sample */
} fixture;

struct tick {
    int32_t pid;
    uint64_t time_ns;
    const char *program; /* the truth */
};

static int name_sample(void *user, const struct sym_stack_trace *trace)
{
    (void)user;
    sym_stack *stack;
    assert_int_equal(sym_stack_create(&stack), 0);
    assert_int_equal(
        sym_resolve(fixture.sampler.context, trace->locations, trace->location_count, stack), 0);
    const char *program = KERNEL_ONLY;
    for (size_t i = 0; i < sym_stack_frame_count(stack); i++) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        if (frame->module && frame->module[0] == '/')
            program = frame->module;
        else if (frame->address == SAMPLED_ADDRESS)
            program = UNNAMED;
        else if (frame->kind == SYM_KIND_GAP && frame->reason == SYM_REASON_NO_MAPPING && i == 1)
            program = UNMAPPED;
    }
    snprintf(fixture.program, sizeof fixture.program, "%s", program);
    sym_stack_destroy(stack);
    return 0;
}

static int take_record(void *user, const struct sym_perf_record *record)
{
    follower_take_record(user, record);
    return 0;
}

static void note_stale(void *user, int32_t pid)
{
    follower_note_stale(user, pid);
}

static void count_warning(void *user, int level, const char *message)
{
    (void)user, (void)message;
    kernel.warnings += level == SYM_LOG_WARNING;
}

static int set_up(void **state)
{
    (void)state;
    kernel_reset();
    kernel_start(TARGET, 1, "/old");
    fixture = (struct fixture){.sampler.options.log = count_warning};
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct sym_tracker_options tracking = {.size = sizeof tracking,
                                           .user = &fixture.follower,
                                           .on_stack = name_sample,
                                           .on_perf = take_record,
                                           .on_stale = note_stale};
    int error = sym_context_create(&options, &fixture.sampler.context)
                    ?: sym_tracker_create(fixture.sampler.context, &tracking, &kernel.tracker);
    fixture.sampler.tracker = kernel.tracker;
    return error;
}

static int tear_down(void **state)
{
    (void)state;
    follower_close(&fixture.follower);
    sym_tracker_destroy(kernel.tracker);
    sym_context_destroy(fixture.sampler.context);
    return fixture.sampler.error;
}

static void attach(int32_t pid, uint32_t flags)
{
    struct sym_problem note;
    struct sym_text problem = sym_text_in(note.text, sizeof note.text);
    fixture.sampler.options.pid = pid;
    fixture.sampler.options.flags = flags;
    assert_true(follower_open(&fixture.follower, &fixture.sampler, &problem));
}

static void start(void)
{
    struct sym_problem note;
    struct sym_text problem = sym_text_in(note.text, sizeof note.text);
    assert_true(follower_start(&fixture.follower, &problem));
}

static void follow_target(void)
{
    attach(TARGET, 0);
    start();
}

static void follow_selection(struct selection selection)
{
    fixture.selection = selection;
    fixture.sampler.selection = &fixture.selection;
    attach(0, 0);
    start();
}

static void catch_up(void)
{
    follower_advance(&fixture.follower, sym_now_ns());
}

static void review_later(void)
{
    kernel.now_ns += SYM_SECOND_NS;
    follower_review(&fixture.follower);
}

static bool lives(int32_t pid)
{
    return sampler_process_runs(&fixture.sampler, pid);
}

/* A timer fires in the process. Its sample may be delivered much later. */
static struct tick tick(int32_t pid)
{
    return (struct tick){pid, sym_now_ns(), kernel.processes[pid].program};
}

static uint64_t count_lost(void)
{
    struct sym_tracker_stats stats = {.size = sizeof stats};
    assert_int_equal(sym_tracker_stats(kernel.tracker, &stats), 0);
    return stats.lost + fixture.sampler.lost;
}

static const char *deliver(struct tick tick)
{
    const uint64_t in_kernel = 0xffffffff81000000, lost = count_lost();
    struct sym_sample sample = {.size = sizeof sample,
                                .tid = tick.pid,
                                .time_ns = tick.time_ns,
                                .registers.known = 1ULL << SYM_REGISTER_PC,
                                .registers.value[SYM_REGISTER_PC] = SAMPLED_ADDRESS,
                                .kernel_chain = &in_kernel,
                                .kernel_count = 1};
    strcpy(fixture.program, IGNORED);
    follower_advance(&fixture.follower, tick.time_ns);
    bool is_unmapped = follower_missed_entry(&fixture.follower, tick.pid, tick.time_ns);
    if (is_unmapped || follower_admit(&fixture.follower, tick.pid, tick.time_ns))
        sampler_push(&fixture.sampler,
                     (struct sym_event){.type = SYM_EVENT_SAMPLE,
                                        tick.pid,
                                        .gap = is_unmapped ? SYM_REASON_NO_MAPPING : 0,
                                        .time_ns = tick.time_ns,
                                        .sample = &sample});
    return count_lost() > lost ? LOST : fixture.program;
}

#define assert_delivered(tick, outcome) assert_string_equal(deliver(tick), outcome)
#define assert_sampled(pid, outcome) assert_delivered(tick(pid), outcome)

/* ---- Forks, execs and exits ------------------------------------------------------------------ */

TEST(a_command_counts_from_its_exec)
{
    attach(TARGET, SYM_SAMPLER_FROM_EXEC);
    start();
    struct tick early = tick(TARGET);
    kernel_exec(TARGET, TARGET, "/new");
    assert_delivered(early, IGNORED);
    assert_sampled(TARGET, "/new");
}

TEST(a_sample_gets_the_program_of_its_moment)
{
    follow_target();
    kernel.cpu = 1;
    kernel_fork(TARGET, CHILD);
    struct tick forked = tick(CHILD);
    kernel.cpu = 0;
    kernel_exec(CHILD, CHILD, "/second");
    struct tick second = tick(CHILD);
    kernel.cpu = 1;
    kernel_exec(CHILD, CHILD, "/third");
    struct tick third = tick(CHILD);
    kernel_exit(CHILD, CHILD);
    assert_delivered(forked, "/old");
    assert_delivered(second, "/second");
    assert_delivered(third, "/third");
    assert_sampled(TARGET, "/old");
    assert_int_equal(kernel.attachments, 1);
}

TEST(descendants_that_exist_already_are_followed)
{
    kernel_start(CHILD, TARGET, "/child");
    kernel_start(GRANDCHILD, CHILD, "/grandchild");
    follow_target();
    assert_sampled(CHILD, "/child");
    kernel_exec(GRANDCHILD, GRANDCHILD, "/new");
    assert_sampled(GRANDCHILD, "/new");
}

TEST(a_process_lives_until_its_last_thread_exits)
{
    follow_target();
    kernel_clone(TARGET, THREAD);
    kernel_exit(TARGET, TARGET);
    assert_sampled(TARGET, "/old");
    kernel_exit(TARGET, THREAD);
    assert_sampled(TARGET, KERNEL_ONLY);
}

TEST(a_thread_that_execs_becomes_the_main_one)
{
    follow_target();
    kernel_clone(TARGET, THREAD);
    kernel_exec(TARGET, THREAD, "/new");
    assert_sampled(TARGET, "/new");
    kernel_exit(TARGET, TARGET);
    catch_up();
    assert_false(lives(TARGET));
}

TEST(a_pid_that_is_used_again_is_a_new_process)
{
    follow_target();
    kernel_fork(TARGET, CHILD);
    kernel_exec(CHILD, CHILD, "/first");
    struct tick first = tick(CHILD);
    kernel_exit(CHILD, CHILD);
    kernel_fork(TARGET, CHILD);
    assert_delivered(first, "/first");
    assert_sampled(CHILD, "/old");
}

TEST(a_setuid_exec_is_no_exit)
{
    follow_target();
    kernel_exec_setuid(TARGET, "/setuid");
    assert_sampled(TARGET, LOST);
    assert_sampled(TARGET, "/setuid");
    kernel_exec(TARGET, TARGET, "/new");
    assert_sampled(TARGET, "/new");
}

/* ---- Races with the attachment --------------------------------------------------------------- */

TEST(a_sample_from_before_proc_was_read_is_lost)
{
    attach(TARGET, 0);
    struct tick early = tick(TARGET);
    kernel_exec(TARGET, TARGET, "/new");
    start();
    assert_delivered(early, LOST);
    assert_sampled(TARGET, "/new");
}

TEST(a_child_does_not_get_the_program_that_its_parent_ran_next)
{
    attach(TARGET, 0);
    kernel_fork(TARGET, CHILD);
    kernel_exec(TARGET, TARGET, "/new");
    start();
    catch_up();
    assert_sampled(CHILD, "/old");
    assert_sampled(TARGET, "/new");
}

static void fork_child(void)
{
    kernel_fork(TARGET, CHILD);
}

/* The child inherits an event for the first CPU only. */
static void check_fork_while_attaching(int cpu)
{
    kernel.cpu = cpu;
    kernel.while_attaching = fork_child;
    follow_target();
    kernel.cpu = 0;
    kernel_map(CHILD);
    kernel.cpu = 1;
    kernel_exec(CHILD, CHILD, "/unheard");
    assert_sampled(CHILD, LOST);
    assert_sampled(CHILD, "/unheard");
    kernel_exec(CHILD, CHILD, "/heard");
    assert_sampled(CHILD, "/heard");
    assert_int_equal(kernel.attachments, 2);
}

TEST(a_child_with_only_some_events_is_attached_again)
{
    check_fork_while_attaching(0);
}

TEST(so_is_one_whose_fork_went_unheard)
{
    check_fork_while_attaching(1);
}

TEST(the_records_of_such_a_child_may_lack_an_exec)
{
    kernel.while_attaching = fork_child;
    follow_target();
    kernel_exec(CHILD, CHILD, "/heard");
    kernel.cpu = 1;
    kernel_exec(CHILD, CHILD, "/unheard");
    catch_up();
    assert_sampled(CHILD, "/unheard");
}

TEST(a_pid_is_used_again_before_its_first_process_was_attached)
{
    kernel.cpu = 1;
    kernel.while_attaching = fork_child;
    follow_target();
    kernel.cpu = 0;
    kernel_map(CHILD);
    kernel_exit(CHILD, CHILD);
    kernel_fork(TARGET, CHILD);
    kernel_exec(CHILD, CHILD, "/new");
    catch_up();
    assert_sampled(CHILD, "/new");
}

TEST(late_attachments_are_bounded)
{
    follow_target();
    for (int32_t pid = STRANGER; pid < FAKE_PIDS; pid++) {
        kernel_start(pid, TARGET, "/unheard");
        assert_sampled(pid, LOST);
    }
    assert_int_equal(kernel.attachments, 1 + 256);
}

/* ---- Missing records ------------------------------------------------------------------------- */

TEST(records_are_whole_across_the_end_of_a_ring)
{
    static const char *const programs[] = {"/a", "/a-longer-name"};
    follow_target();
    for (size_t i = 0; i < 2000; i++) {
        kernel_exec(TARGET, TARGET, programs[i % 2]);
        assert_sampled(TARGET, programs[i % 2]);
    }
    assert_int_equal(kernel.warnings, 0);
}

TEST(an_overflow_is_noticed_before_the_kernel_reports_it)
{
    follow_target();
    kernel_fork(TARGET, CHILD);
    struct tick before = tick(TARGET);
    kernel_overflow(TARGET);
    kernel_exec(TARGET, TARGET, "/new");
    kernel_exit(CHILD, CHILD);
    struct tick during = tick(TARGET);
    assert_delivered(before, "/old");
    assert_delivered(during, LOST);
    assert_sampled(TARGET, "/new");
    assert_false(lives(CHILD));

    kernel_map(TARGET); /* which brings the kernel's report */
    catch_up();
    assert_sampled(TARGET, "/new");
    assert_int_equal(kernel.warnings, 1);
    assert_int_equal(kernel.readings, 2); /* at the start, and once after the overflow */
}

/* Twenty readings take as long as the machine needs to fill a ring. */
static void map_a_lot(void)
{
    for (int i = 0; i < 40; i++)
        kernel_map(TARGET);
}

TEST(reading_hundreds_of_processes_causes_no_overflow_of_its_own)
{
    const size_t count = 301;
    for (int32_t pid = CHILD; pid < TARGET + (int32_t)count; pid++)
        kernel_start(pid, TARGET, "/worker");
    kernel.while_reading = map_a_lot;
    follow_selection((struct selection){SELECT_ALL});
    assert_sampled(CHILD, "/worker");
    assert_int_equal(kernel.warnings, 0);

    kernel_overflow(TARGET);
    kernel_exec(CHILD, CHILD, "/new");
    assert_sampled(CHILD, LOST);
    for (int i = 0; i < 3; i++) {
        map_a_lot();
        assert_sampled(CHILD, "/new");
    }
    assert_int_equal(kernel.readings, 2 * count);
}

TEST(a_child_that_was_forked_in_an_overflow_is_found)
{
    follow_target();
    kernel_overflow(TARGET);
    kernel_fork(TARGET, CHILD);
    kernel_exec(CHILD, CHILD, "/child");
    assert_sampled(CHILD, LOST);
    assert_sampled(CHILD, "/child");
}

TEST(a_cpu_that_comes_online_may_have_run_an_exec)
{
    kernel.offline[1] = true;
    follow_selection((struct selection){SELECT_ALL});
    struct tick before = tick(TARGET);
    uint64_t checked_ns = sym_now_ns();
    kernel.offline[1] = false;
    kernel.cpu = 1;
    kernel_exec(TARGET, TARGET, "/unheard");
    struct tick during = tick(TARGET);
    assert_int_equal(follower_add_cpu(&fixture.follower, 1, checked_ns), 0);
    assert_delivered(before, "/old");
    assert_delivered(during, LOST);
    assert_sampled(TARGET, "/unheard");
    kernel_exec(TARGET, TARGET, "/heard");
    assert_sampled(TARGET, "/heard");
    assert_int_equal(kernel.warnings, 0);
}

/* ---- Selections ------------------------------------------------------------------------------ */

TEST(a_process_is_followed_while_it_matches_a_pattern)
{
    kernel_start(STRANGER, 1, "/other");
    follow_selection((struct selection){SELECT_PATTERN, .pattern = (char[]){"old"}});
    kernel_map(STRANGER);
    kernel_fork(STRANGER, CHILD);
    assert_sampled(TARGET, "/old");
    assert_sampled(STRANGER, IGNORED);
    assert_false(lives(STRANGER) || lives(CHILD));

    kernel_exec(CHILD, CHILD, "/older");
    kernel_exec(TARGET, TARGET, "/new");
    assert_sampled(CHILD, "/older");
    assert_sampled(TARGET, IGNORED);
    assert_int_equal(kernel.attachments, 0);
}

TEST(a_stranger_does_not_inherit_a_targets_pid)
{
    kernel_start(STRANGER, 1, "/other");
    follow_selection((struct selection){SELECT_PATTERN, .pattern = (char[]){"old"}});
    kernel_exit(TARGET, TARGET);
    kernel_fork(STRANGER, TARGET);
    assert_sampled(TARGET, IGNORED);
}

TEST(a_sample_shows_that_a_process_has_entered_the_cgroup)
{
    follow_selection((struct selection){SELECT_CGROUP, .cgroup.unified = true});
    assert_false(lives(TARGET));
    kernel.processes[TARGET].in_cgroup = true;
    assert_sampled(TARGET, UNMAPPED);
    assert_sampled(TARGET, "/old");
    kernel.processes[TARGET].in_cgroup = false;
    review_later();
    assert_false(lives(TARGET));
}

TEST(a_sample_between_entering_the_cgroup_and_an_exec_is_kept)
{
    follow_selection((struct selection){SELECT_CGROUP, .cgroup.unified = true});
    kernel_fork(TARGET, CHILD);
    kernel.processes[CHILD].in_cgroup = true;
    struct tick first = tick(CHILD), second = tick(CHILD);
    kernel_exec(CHILD, CHILD, "/job");
    struct tick third = tick(CHILD);
    assert_delivered(first, UNMAPPED);
    assert_delivered(second, UNMAPPED);
    assert_delivered(third, "/job");
}

TEST(a_process_that_comes_back_to_the_cgroup_is_read_again)
{
    kernel.processes[TARGET].in_cgroup = true;
    follow_selection((struct selection){SELECT_CGROUP, .cgroup.unified = true});
    kernel.processes[TARGET].in_cgroup = false;
    kernel_exec(TARGET, TARGET, "/new");
    catch_up();
    kernel.processes[TARGET].in_cgroup = true;
    assert_string_not_equal(deliver(tick(TARGET)), "/old");
    review_later();
    assert_sampled(TARGET, "/new");
}

TEST(a_brief_member_of_the_cgroup_is_named_after_it_has_gone)
{
    kernel.processes[TARGET].in_cgroup = true;
    follow_selection((struct selection){SELECT_CGROUP, .cgroup.unified = true});
    kernel_fork(TARGET, CHILD);
    kernel_exec(CHILD, CHILD, "/brief");
    struct tick brief = tick(CHILD);
    kernel_exit(CHILD, CHILD);
    assert_delivered(brief, "/brief");
}

TEST(a_review_waits_for_the_last_samples_of_a_process)
{
    follow_selection((struct selection){SELECT_ALL});
    struct tick last = tick(TARGET);
    kernel_exit(TARGET, TARGET);
    review_later();
    assert_delivered(last, "/old");
    review_later();
    assert_false(lives(TARGET));
}

/* ---- Random scripts -------------------------------------------------------------------------- */

#define RANDOM_PIDS 6
#define MOST_TICKS 64

static void take_random_step(uint64_t *seed, int32_t pid)
{
    static const char *const programs[] = {"/a", "/b", "/c", "/d", "/e"};
    const struct fake_process *process = &kernel.processes[pid];
    int32_t tid = process->tids[next_random(seed) % process->thread_count];
    int32_t other = TARGET + (int32_t)(next_random(seed) % RANDOM_PIDS);
    uint64_t choice = next_random(seed) % 100;
    kernel.cpu = (int)(next_random(seed) % FAKE_CPUS);
    if (choice < 35 && !kernel.processes[other].thread_count)
        kernel_fork(pid, other);
    else if (choice < 60)
        kernel_exec(pid, tid, programs[next_random(seed) % SYM_COUNT(programs)]);
    else if (choice < 70 && process->thread_count < FAKE_THREADS - 1)
        kernel_clone(pid, FAKE_PIDS + 1 + (int32_t)(next_random(seed) % 1000000));
    else if (choice < 99 && pid != TARGET)
        kernel_exit(pid, tid);
    else if (choice == 99)
        kernel_overflow(pid);
}

/* Returns how many of the samples got a name. */
static size_t check_batch(const struct tick *ticks, size_t count, uint64_t script)
{
    size_t named = 0;
    for (size_t i = 0; i < count; i++) {
        const char *outcome = deliver(ticks[i]);
        named += outcome[0] == '/';
        if (outcome[0] == '/' && strcmp(outcome, ticks[i].program) != 0)
            fail_msg("script %d: process %d ran %s, not %s", (int)script, ticks[i].pid,
                     ticks[i].program, outcome);
    }
    catch_up();
    follower_review(&fixture.follower);
    return named;
}

static void no_sample_gets_another_programs_name(void **state)
{
    size_t taken = 0, named = 0;
    for (uint64_t script = 0; script < 500; script++) {
        uint64_t seed = script;
        if (script % 2)
            follow_selection((struct selection){SELECT_ALL});
        else
            follow_target();
        for (int batch = 0; batch < 20; batch++) {
            struct tick ticks[MOST_TICKS];
            size_t count = 0;
            for (uint64_t steps = next_random(&seed) % MOST_TICKS; steps; steps--) {
                int32_t pid = TARGET + (int32_t)(next_random(&seed) % RANDOM_PIDS);
                if (!kernel.processes[pid].thread_count)
                    continue;
                ticks[count++] = tick(pid);
                take_random_step(&seed, pid);
            }
            taken += count;
            named += check_batch(ticks, count, script);
        }
        assert_int_equal(tear_down(state) || set_up(state), 0);
    }
    assert_true(named > taken / 2);
}

#define SCRIPT(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPT(a_command_counts_from_its_exec),
        SCRIPT(a_sample_gets_the_program_of_its_moment),
        SCRIPT(descendants_that_exist_already_are_followed),
        SCRIPT(a_process_lives_until_its_last_thread_exits),
        SCRIPT(a_thread_that_execs_becomes_the_main_one),
        SCRIPT(a_pid_that_is_used_again_is_a_new_process),
        SCRIPT(a_setuid_exec_is_no_exit),
        SCRIPT(a_sample_from_before_proc_was_read_is_lost),
        SCRIPT(a_child_does_not_get_the_program_that_its_parent_ran_next),
        SCRIPT(a_child_with_only_some_events_is_attached_again),
        SCRIPT(so_is_one_whose_fork_went_unheard),
        SCRIPT(the_records_of_such_a_child_may_lack_an_exec),
        SCRIPT(a_pid_is_used_again_before_its_first_process_was_attached),
        SCRIPT(late_attachments_are_bounded),
        SCRIPT(records_are_whole_across_the_end_of_a_ring),
        SCRIPT(an_overflow_is_noticed_before_the_kernel_reports_it),
        SCRIPT(reading_hundreds_of_processes_causes_no_overflow_of_its_own),
        SCRIPT(a_child_that_was_forked_in_an_overflow_is_found),
        SCRIPT(a_cpu_that_comes_online_may_have_run_an_exec),
        SCRIPT(a_process_is_followed_while_it_matches_a_pattern),
        SCRIPT(a_stranger_does_not_inherit_a_targets_pid),
        SCRIPT(a_sample_shows_that_a_process_has_entered_the_cgroup),
        SCRIPT(a_sample_between_entering_the_cgroup_and_an_exec_is_kept),
        SCRIPT(a_process_that_comes_back_to_the_cgroup_is_read_again),
        SCRIPT(a_brief_member_of_the_cgroup_is_named_after_it_has_gone),
        SCRIPT(a_review_waits_for_the_last_samples_of_a_process),
        SCRIPT(no_sample_gets_another_programs_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
