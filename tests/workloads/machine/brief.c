/* With no argument, computes for a moment in the function WORK. Else starts that many processes,
 * one after the other, of the programs that follow. Copies that differ only in WORK have their code
 * at the same addresses, so a stale mapping shows as a wrong name. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef WORK
#define WORK work
#endif

__attribute__((noinline)) static void WORK(void)
{
    for (volatile int i = 0; i < 300000; i++)
        continue;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        WORK();
        return 0;
    }
    for (long i = 0, count = strtol(argv[1], NULL, 10); i < count; i++) {
        char *program = argv[2 + i % (argc - 2)];
        pid_t child = fork();
        if (!child) {
            execl(program, program, NULL);
            _exit(1);
        }
        int status;
        if (waitpid(child, &status, 0) < 0 || status)
            return 1;
    }
    return 0;
}
