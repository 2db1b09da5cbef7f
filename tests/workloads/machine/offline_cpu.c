/* Preloaded into symtool: while the file $OFFLINE_FILE exists, perf_event_open() treats the CPU
 * $OFFLINE_CPU as the kernel treats an offline one. A thread's event opens, and the CPU's own
 * fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    const char *file = getenv("OFFLINE_FILE"), *cpu = getenv("OFFLINE_CPU");
    if (number == SYS_perf_event_open && file && cpu && (int)words[1] == -1 &&
        (int)words[2] == strtol(cpu, NULL, 10) && !access(file, F_OK)) {
        errno = ENODEV;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
