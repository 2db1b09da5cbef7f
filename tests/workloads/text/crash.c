/* Fails in the way that its argument names. The call in `caller` is that function's last
 * instruction, so its return address is the first byte of `innocent`. Build with -O1. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int *volatile target;
static const char *mode = "";

static inline __attribute__((always_inline)) void inner(void)
{
    *target = 1; /* line of inner */
}

/* NOLINTBEGIN(bugprone-signal-handler): this is a crash handler as people write them. */
__attribute__((noinline, noreturn)) void fail(void)
{
    void *addresses[16];
    if (!strcmp(mode, "backtrace"))
        backtrace_symbols_fd(addresses, backtrace(addresses, 16), STDOUT_FILENO); /* line of fail */
    else if (!strcmp(mode, "wait"))
        for (char byte; puts("READY") >= 0 && !fflush(stdout) && read(0, &byte, 1) > 0;)
            ;
    else
        inner(); /* line of the inlined call */
    _exit(0);
}
/* NOLINTEND(bugprone-signal-handler) */

__attribute__((noinline)) void caller(void)
{
    fail(); /* line of caller */
}

__attribute__((noinline)) int innocent(void)
{
    return puts("innocent");
}

/* The fault is at this function's first byte, so one byte back is in another. */
__attribute__((noinline)) void store(volatile int *place)
{
    *place = 1; /* line of store */
}

static void on_signal(int number)
{
    mode = number == SIGSEGV ? "backtrace" : "";
    fail();
}

int main(int argc, char **argv)
{
    mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "overflow")) {
        char *block = malloc(4); /* line of the allocation */
        target = (int *)(block + 4);
    }
    if (!strcmp(mode, "handler") && signal(SIGSEGV, on_signal) != SIG_ERR)
        store(target);
    if (argc > 2)
        return innocent();
    caller(); /* line of main */
}
