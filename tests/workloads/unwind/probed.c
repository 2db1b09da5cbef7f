/* Sets uretprobes on its own functions, given the type of the kernel's uprobe events. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

extern char __executable_start;

void works(void)
{
    puts("READY");
    fflush(stdout);
    for (volatile long i = 0; i >= 0; i++)
        continue;
}

void probed(int depth)
{
    if (depth)
        probed(depth - 1);
    else
        works();
}

void outer(void)
{
    probed(2);
}

int main(int argc, char **argv)
{
    struct perf_event_attr probe = {.size = sizeof probe,
                                    .type = atoi(argv[argc - 1]),
                                    .config = 1, /* on return */
                                    .uprobe_path = (long)argv[0],
                                    .probe_offset = (char *)probed - &__executable_start};
    if (syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) < 0)
        return 1;
    outer();
}
