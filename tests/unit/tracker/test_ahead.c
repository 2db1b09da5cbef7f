/* Unwinding on several threads gives what unwinding on one does. A plugin that is slow makes the
 * tracker fall behind. */
#include "records.h"
#include "unit.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define PROCESSES 6
#define STEPS 3000
#define KERNEL_ADDRESS 0xffffffff81000000U
#define TEXT 0x10000U

static pthread_t caller;
static atomic_uint elsewhere; /* samples that were unwound on another thread */

static int describe_slowly(void *plugin, sym_walk *walk, uint64_t address, uint32_t kind)
{
    const struct sym_host *host = plugin;
    (void)kind;
    elsewhere += !pthread_equal(pthread_self(), caller);
    sym_sleep_until(sym_now_ns() + SYM_MILLISECOND_NS / 10);
    char name[24];
    snprintf(name, sizeof name, "%d", (int)(address - KERNEL_ADDRESS));
    host->set_task(walk, name, name);
    return host->emit(walk, (struct sym_location){address}, 0);
}

struct run {
    sym_context *context;
    sym_stack *stack;
    char expected[STEPS][24]; /* the module of each sample, by its cookie */
    size_t next;
};

static int check_stack(void *user, const struct sym_stack_trace *trace)
{
    struct run *run = user;
    assert_true(pthread_equal(pthread_self(), caller));
    assert_int_equal((uintptr_t)trace->cookie, run->next);
    assert_int_equal(trace->locations[0].value, KERNEL_ADDRESS + run->next);
    assert_int_equal(strtoul(trace->virtual_thread ?: "-1", NULL, 10), run->next);
    assert_string_equal(trace->awaited_by, trace->virtual_thread);
    assert_int_equal(sym_resolve(run->context, trace->locations + 1, 1, run->stack), 0);
    assert_string_equal(sym_stack_frame(run->stack, 0)->module, run->expected[run->next++]);
    return 0;
}

static void feed(sym_tracker *tracker, struct sym_event event, size_t cookie)
{
    struct record record;
    event.tid = event.pid;
    record_of_event(&record, &event);
    assert_int_equal(sym_tracker_perf(tracker, &record_attributes, &record, record.header.size, 0,
                                      (void *)cookie),
                     0);
}

/* Processes map other files and exec between their samples, all within one flush. */
static void play(uint32_t flags)
{
    static const struct sym_plugin plugin = {sizeof plugin, SYM_PLUGIN_ABI, .name = "slow",
                                             .describe_kernel = describe_slowly};
    static struct run run;
    char paths[PROCESSES][24] = {0};
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct sym_tracker_options tracking = {sizeof tracking, SYM_TRACKER_OFFLINE | flags,
                                           .user = &run, .on_stack = check_stack};
    sym_tracker *tracker;
    caller = pthread_self();
    elsewhere = run.next = 0;
    assert_int_equal(sym_context_create(&options, &run.context), 0);
    assert_int_equal(sym_context_add_plugin(run.context, &plugin), 0);
    assert_int_equal(sym_stack_create(&run.stack), 0);
    assert_int_equal(sym_tracker_create(run.context, &tracking, &tracker), 0);

    uint64_t seed = 11, time_ns = 0;
    for (size_t step = 0; step < STEPS; step++) {
        int32_t index = (int32_t)(next_random(&seed) % PROCESSES), pid = 100 + index;
        uint64_t draw = next_random(&seed) % 200;
        if (!draw)
            feed(tracker,
                 (struct sym_event){.type = SYM_EVENT_EXEC, pid, .time_ns = ++time_ns, "next"}, 0);
        if (draw < 3 || !*paths[index]) {
            snprintf(paths[index], sizeof *paths, "/missing/%zu", step);
            struct sym_mapping text = {sizeof text, TEXT, 2 * TEXT, .path = paths[index],
                                       .flags = SYM_MAPPING_EXECUTABLE};
            feed(tracker,
                 (struct sym_event){
                     .type = SYM_EVENT_MAP, pid, .time_ns = ++time_ns, .mapping = &text},
                 0);
        }
        struct sym_sample sample = {
            sizeof sample, .kernel_chain = &(uint64_t){KERNEL_ADDRESS + step}, .kernel_count = 1,
            .user_chain = &(uint64_t){TEXT + 8}, .user_count = 1};
        memcpy(run.expected[step], paths[index], sizeof *paths);
        feed(tracker,
             (struct sym_event){
                 .type = SYM_EVENT_SAMPLE, pid, .time_ns = ++time_ns, .sample = &sample},
             step);
    }
    assert_int_equal(sym_tracker_flush(tracker, UINT64_MAX), 0);
    assert_int_equal(run.next, STEPS);
    sym_tracker_destroy(tracker);
    sym_stack_destroy(run.stack);
    sym_context_destroy(run.context);
}

TEST(no_thread_is_started_unasked)
{
    play(0);
    assert_int_equal(elsewhere, 0);
}

TEST(stacks_come_in_order_and_meet_their_own_mappings)
{
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    play(SYM_TRACKER_THREADS);
    assert_int_equal(elsewhere > 0, CPU_COUNT(&cpus) > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_thread_is_started_unasked),
        cmocka_unit_test(stacks_come_in_order_and_meet_their_own_mappings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
