/* A stop must not fail a call that the thread is blocked in. The release check runs this on arm64
 * too, where the call is restarted in another way. */
#include "process/procfs.h"
#include "sampler/ptrace/tracer.h"
#include "unit.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GOT_EVENT, FAILED };

static void await_call(pid_t child)
{
    char text[256];
    while (procfs_read(child, child, "syscall", text, sizeof text) &&
           strtol(text, NULL, 10) != SYS_epoll_pwait)
        usleep(1000);
}

static void ignore(int number)
{
    (void)number;
}

/* How a wait for a pipe ends, if it is stopped, and perhaps signalled, before the pipe is filled.
 */
static int stopped_wait(bool undo, int signal_number)
{
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (!child) {
        struct epoll_event event = {.events = EPOLLIN};
        int set = epoll_create1(0);
        signal(SIGUSR1, ignore);
        epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
        _exit(epoll_pwait(set, &event, 1, -1, NULL) == 1 ? GOT_EVENT : FAILED);
    }
    await_call(child);
    siginfo_t report;
    assert_int_equal(tracer_request(PTRACE_SEIZE, child, 0), 0);
    assert_int_equal(tracer_request(PTRACE_INTERRUPT, child, 0), 0);
    while (!tracer_peek(child, &report))
        usleep(1000);
    kill(child, signal_number);
    if (undo)
        tracer_undo_interruption(&report, true);
    assert_int_equal(write(ends[1], "", 1), 1);
    assert_int_equal(tracer_request(PTRACE_DETACH, child, 0), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    close(ends[0]);
    close(ends[1]);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(a_call_that_the_stop_failed_is_made_again)
{
    assert_int_equal(stopped_wait(false, 0), FAILED);
    assert_int_equal(stopped_wait(true, 0), GOT_EVENT);
}

TEST(a_signal_still_fails_the_call)
{
    assert_int_equal(stopped_wait(true, SIGUSR1), FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_that_the_stop_failed_is_made_again),
        cmocka_unit_test(a_signal_still_fails_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
