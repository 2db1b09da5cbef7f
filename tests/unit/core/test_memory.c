#include "scratch.h"

#include "process/memory.h"

#include <fcntl.h>

static struct memory own_memory(void)
{
    struct memory memory = {.fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC)};
    assert_true(memory.fd >= 0);
    return memory;
}

TEST(windows_come_before_memory)
{
    static char live[] = "now-now-now";
    uint64_t address = (uintptr_t)live;
    const struct sym_window windows[] = {{address + 4, 4, "THEN"}, {address, 4, "then"}};
    struct sym_sample sample = {.windows = windows, .window_count = 2};
    struct memory memory = own_memory();
    char got[12] = "";
    memory_begin(&memory, &sample);
    assert_int_equal(memory_read(&memory, address, got, 8, SYM_READ_CAPTURED), 0);
    assert_string_equal(got, "thenTHEN");
    assert_int_equal(memory_read(&memory, address, got, 9, SYM_READ_CAPTURED), SYM_EFAULT);
    assert_int_equal(memory_read(&memory, address, got, 11, SYM_READ_STABLE), 0);
    assert_string_equal(got, "thenTHENnow");
    assert_false(memory.read_late);
    assert_int_equal(memory_read(&memory, address, got, 11, SYM_READ_VOLATILE), SYM_READ_WAS_LATE);
    assert_true(memory.read_late);
    assert_int_equal(memory_read(&memory, address, got, 11, SYM_READ_CURRENT), SYM_READ_WAS_LATE);
    assert_string_equal(got, live);
    sample.flags = SYM_SAMPLE_NO_LATE_READS;
    assert_int_equal(memory_read(&memory, address, got, 11, SYM_READ_VOLATILE), SYM_EFAULT);
    sample.flags = SYM_SAMPLE_STOPPED;
    assert_int_equal(memory_read(&memory, address, got, 11, SYM_READ_CAPTURED), 0);
    assert_int_equal(memory_read(&memory, 8, got, 1, SYM_READ_STABLE), SYM_EFAULT);
    assert_int_equal(memory_read(&memory, UINT64_MAX - 2, got, 8, SYM_READ_STABLE), SYM_EFAULT);
    memory_deinit(&memory);
}

TEST(a_recording_keeps_what_was_read)
{
    static _Alignas(MEMORY_PAGE) volatile char pages[4][MEMORY_PAGE];
    struct memory memory = own_memory();
    struct sym_sample sample = {.flags = SYM_SAMPLE_STOPPED};
    char got[2];
    pages[0][0] = 'a';
    pages[3][0] = 'd';
    memory_start_recording(&memory);
    memory_begin(&memory, &sample);
    assert_int_equal(memory_read(&memory, (uintptr_t)pages[0], got, 1, SYM_READ_VOLATILE), 0);
    assert_int_equal(memory_read(&memory, (uintptr_t)pages[3] - 1, got, 2, SYM_READ_CAPTURED), 0);
    assert_int_equal(memory_finish_recording(&memory, (uintptr_t)pages[3]), 0);
    pages[3][0] = 'x';

    sample = (struct sym_sample){.windows = memory.recording.windows.items,
                                 .window_count = memory.recording.windows.count};
    assert_int_equal(sample.window_count, 2);
    assert_int_equal(sample.windows[0].address, (uintptr_t)pages[2]);
    assert_int_equal(sample.windows[0].length, 2 * MEMORY_PAGE);
    memory_begin(&memory, &sample);
    assert_int_equal(memory_read(&memory, (uintptr_t)pages[3], got, 1, SYM_READ_CAPTURED), 0);
    assert_int_equal(got[0], 'd');
    assert_int_equal(memory_read(&memory, (uintptr_t)pages[1], got, 1, SYM_READ_CAPTURED),
                     SYM_EFAULT);
    memory_deinit(&memory);
}

TEST(a_recording_fetches_a_forgotten_page_again)
{
    static _Alignas(MEMORY_PAGE) volatile char page[MEMORY_PAGE] = "a";
    struct memory memory = own_memory();
    struct sym_sample sample = {.flags = SYM_SAMPLE_STOPPED};
    char got;
    memory_start_recording(&memory);
    memory_begin(&memory, &sample);
    for (int i = 0; i < 3; i++) {
        if (i == 2)
            memory_forget(&memory);
        assert_int_equal(memory_read(&memory, (uintptr_t)page, &got, 1, SYM_READ_VOLATILE), 0);
        assert_int_equal(got, i == 2 ? 'b' : 'a');
        page[0] = 'b';
    }
    assert_int_equal(memory_finish_recording(&memory, 0), 0);
    assert_int_equal(memory.recording.windows.count, 1);
    assert_string_equal(memory.recording.windows.items[0].bytes, "b");
    memory_deinit(&memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_come_before_memory),
        cmocka_unit_test(a_recording_keeps_what_was_read),
        cmocka_unit_test(a_recording_fetches_a_forgotten_page_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
