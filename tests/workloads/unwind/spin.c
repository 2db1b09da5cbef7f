/* Spends its time in known call paths, in the C library and in the vDSO, on two threads. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define FUNCTION __attribute__((noinline))

static volatile long sink;

FUNCTION int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

FUNCTION void sorts(void)
{
    int numbers[64];
    for (int i = 0; i < 64; i++)
        numbers[i] = (i * 37 + (int)sink % 64) % 64;
    qsort(numbers, 64, sizeof *numbers, compare);
    sink = numbers[1];
}

FUNCTION void formats(void)
{
    char *text = malloc(4000);
    if (!text)
        abort();
    memset(text, 0, 4000);
    snprintf(text, 4000, "%ld %s %g", sink, "words", (double)sink / 7);
    sink = (long)strlen(text) + (long)strtod(text, NULL);
    free(text);
}

FUNCTION void tells_time(void)
{
    struct timespec now;
    for (int i = 0; i < 50; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    sink = now.tv_nsec;
}

FUNCTION _Noreturn void works(void)
{
    for (;;) {
        sorts();
        formats();
        tells_time();
    }
}

/* With no padding between functions, its return address is the first byte of neighbour(). */
FUNCTION void ends_in_call(void)
{
    sink = 1;
    works();
}

FUNCTION void neighbour(void)
{
    sink = 2;
}

FUNCTION void *in_thread(void *unused)
{
    (void)unused;
    works();
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, in_thread, NULL))
        return 1;
    puts("READY");
    fflush(stdout);
#ifdef __GLIBC__
    if (argc > 1 && !strcmp(argv[1], "coroutine")) {
        static char stack[1 << 16];
        static ucontext_t context;
        getcontext(&context);
        context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        makecontext(&context, ends_in_call, 0);
        setcontext(&context);
    }
#endif
    ends_in_call();
}
