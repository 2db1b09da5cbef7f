/* A VM that is nothing but its count of unloaded classes. */
#include "jvm.h"
#include "unit.h"

#include <libsym/kit/clock.h>

static uint32_t unloads;

static int read_unloads(sym_process *process, uint64_t address, void *buffer, size_t length,
                        int mode)
{
    (void)process, (void)address, (void)mode;
    if (length != sizeof unloads)
        return SYM_EFAULT;
    memcpy(buffer, &unloads, length);
    return 0;
}

static void forget_reads(sym_process *process)
{
    (void)process;
}

static int find_no_symbol(sym_context *context, uint32_t object, const char *name,
                          struct sym_symbol *symbol)
{
    (void)context, (void)object, (void)name, (void)symbol;
    return SYM_ENOENT;
}

/* The trust in a method that is first read after `count` unloadings, each of which was seen. */
static enum sym_trust trust_after(unsigned count, bool sampled_before_start)
{
    static const struct sym_host host = {
        .read = read_unloads, .forget_reads = forget_reads, .find_symbol = find_no_symbol};
    static const struct release release;
    struct jvm jvm = {.target.host = &host,
                      .layout = {.release = &release, .vm.collections.offset = 1 << 20}};
    unloads = 7;
    history_start(&jvm);
    struct sym_sample sample = {.time_ns = sampled_before_start ? 1 : sym_now_ns()};
    while (sym_now_ns() <= sample.time_ns)
        continue;
    for (unsigned i = 0; i < count; i++) {
        unloads++;
        history_now(&jvm);
    }
    history_turn_to(&jvm, &sample);
    struct observation seen = history_now(&jvm);
    return history_trust_method(&jvm.history, &seen);
}

TEST(more_unloading_never_gives_more_trust)
{
    assert_int_equal(trust_after(0, false), SYM_TRUST_SURE);
    for (unsigned count = 1; count <= 3 * HISTORY_LENGTH; count++)
        assert_int_equal(trust_after(count, false), SYM_TRUST_NONE);
}

TEST(a_sample_from_before_the_first_look_is_late)
{
    assert_int_equal(trust_after(0, true), SYM_TRUST_LATE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_unloading_never_gives_more_trust),
        cmocka_unit_test(a_sample_from_before_the_first_look_is_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
