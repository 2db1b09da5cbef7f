/* Prints where its functions are, then spins if given an argument, or else waits for input. */
#include <stdio.h>
#include <sys/prctl.h>

static volatile unsigned long counter;

static inline __attribute__((always_inline)) void inner(void)
{
    __asm__ volatile(".globl inside_inner\n.set inside_inner, .\n\tnop"); /* line of inner */
}

__attribute__((noinline)) static void outer(void)
{
    inner(); /* line of outer */
    counter++;
}

__attribute__((noinline)) static void innocent(void)
{
    for (;;)
        counter++;
}

extern const char inside_inner[];

int main(int argc, char **argv)
{
    outer();
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    printf("READY %p\n", (const void *)inside_inner);
    fflush(stdout);
    if (argc > 1)
        innocent();
    return getchar() == EOF;
}
