/* Each allocation of the core fails in turn. The first at each call site also fails with all that
 * follow it. */
#include "unit.h"

#include "sweep.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct subject subject;
static struct sweep sweep;
static char folder[] = "/tmp/libsym-faults-XXXXXX";

/* `sign` is in what the calls give, if the scenario does what it is meant to. */
static void check(const struct call *calls, const char *sign)
{
    for (int lasting = 0; lasting < 2; lasting++) {
        memset(&sweep, 0, sizeof sweep);
        sweep.lasting = lasting;
        sweep.most_repeats = lasting;
        sweep_run(&sweep, calls, &subject);
        print_message("# %zu of %zu failed: %zu errors, %zu marked\n", sweep.trials,
                      sweep.allocations, sweep.errors, sweep.marked);
        assert_int_equal(sweep.problems, 0);
        assert_true(sweep.errors > 0);
        if (!strstr(sweep.transcript, sign))
            fail_msg("no %s in:\n%s", sign, sweep.transcript);
    }
}

static const char *in_folder(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

TEST(files_with_dwarf)
{
    static const char *const debug_dirs[] = {folder, NULL};
    subject.options = (struct sym_context_options){.debug_dirs = debug_dirs};
    subject_of_file(&subject, SAMPLE_DIR "/packed.elf");
    check(file_calls, "second.c");
    subject_of_file(&subject, SAMPLE_DIR "/dwarf2.elf"); /* which has no build ID */
    check(file_calls, "second.c");
}

TEST(the_disk_cache)
{
    subject.options = (struct sym_context_options){.cache_dir = folder};
    subject_of_file(&subject, PARKED);
    check(cache_calls, "1 cached");
}

TEST(kernel_symbols)
{
    FILE *file = fopen(in_folder("kallsyms"), "w");
    assert_non_null(file);
    fputs("ffffffff81000000 T _stext\nffffffff81000100 T schedule\nffffffff81000200 T _etext\n"
          "ffffffffc0000000 t probe\t[driver]\n",
          file);
    fclose(file);
    char setting[PATH_MAX + 32];
    snprintf(setting, sizeof setting, "kernel.kallsyms=%s", in_folder("kallsyms"));
    subject.options = (struct sym_context_options){.settings = (const char *[]){setting, NULL}};
    check(kernel_calls, "schedule");
}

static void start_parked(const char *format)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (!pid) {
        dup2(ends[1], STDOUT_FILENO);
        execl(PARKED, PARKED, format, in_folder("jit-1.dump"), NULL);
        _exit(1);
    }
    subject.pid = pid;
    close(ends[1]);
    char ready[8];
    assert_true(read(ends[0], ready, sizeof ready) > 0);
    close(ends[0]);
    subject.options = (struct sym_context_options){.flags = SYM_CONTEXT_NO_DEBUG_INFO};
    subject_of_process(&subject, pid);
}

static const char *own_perf_map(void)
{
    static char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", subject.pid);
    return path;
}

static int stop_parked(void **state)
{
    (void)state;
    unlink(own_perf_map());
    if (subject.pid > 0 && !kill(subject.pid, SIGKILL))
        while (waitpid(-1, NULL, __WALL) > 0)
            continue;
    subject.pid = 0;
    return 0;
}

TEST(a_process_with_a_perf_map)
{
    start_parked("map");
    check(live_calls, "generated|");
    subject.perf_map = own_perf_map();
    check(offline_calls, "!no-file");
}

TEST(a_process_with_a_jitdump)
{
    start_parked("dump");
    check(live_calls, "generated.src:7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_with_dwarf),
        cmocka_unit_test(the_disk_cache),
        cmocka_unit_test(kernel_symbols),
        cmocka_unit_test_teardown(a_process_with_a_perf_map, stop_parked),
        cmocka_unit_test_teardown(a_process_with_a_jitdump, stop_parked),
    };
    if (!mkdtemp(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    remove_folder(folder);
    return failures;
}
