/* The manual's ./app: it works for a moment and prints a backtrace, or with an argument waits. */
#include <execinfo.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc > 1) {
        puts(argv[1]);
        fflush(stdout);
        return getchar();
    }
    for (volatile long turn = 1; turn % 100000 || clock() < CLOCKS_PER_SEC / 20; turn++)
        ;
    void *addresses[16];
    backtrace_symbols_fd(addresses, backtrace(addresses, 16), STDERR_FILENO);
    return 0;
}
