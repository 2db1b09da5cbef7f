/* Calls the C library without end. With LD_BIND_NOT set, glibc binds each call anew. */
#include <stdio.h>
#include <stdlib.h>

static const char *volatile digits = "12345";
static volatile long sink;

__attribute__((noinline)) static void convert(void)
{
    sink += strtol(digits, NULL, 10);
}

int main(void)
{
    puts("READY");
    fflush(stdout);
    for (;;)
        convert();
}
