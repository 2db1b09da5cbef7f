/* Usage: timed REPORT COMMAND...
 * Runs the command, and writes its CPU seconds, wall seconds and peak kilobytes to the file REPORT.
 * A child's peak memory starts at that of its parent, which is why this small program is that. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    FILE *report = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!report)
        return 2;
    double started = now();
    pid_t child = fork();
    if (!child) {
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status = 1;
    struct rusage usage;
    if (child > 0 && wait4(child, &status, 0, &usage) == child)
        fprintf(report, "%f %f %ld\n", seconds(usage.ru_utime) + seconds(usage.ru_stime),
                now() - started, usage.ru_maxrss);
    if (fclose(report))
        return 2;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
