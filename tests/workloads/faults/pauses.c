/* A library to preload. It pauses where a busy machine seldom does, so that a target changes
 * between two reads of its memory, or between the attachment of one CPU's event and the next. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAST_ANY_FILE (1LL << 40)

ssize_t pread64(int fd, void *buffer, size_t length, off64_t offset)
{
    static ssize_t (*real)(int, void *, size_t, off64_t);
    if (!real)
        real = dlsym(RTLD_NEXT, "pread64");
    if (offset > PAST_ANY_FILE && random() % 8 == 0)
        usleep(700);
    return real(fd, buffer, length, offset);
}

int ioctl(int fd, unsigned long request, void *argument)
{
    int result = (int)syscall(SYS_ioctl, fd, request, argument);
    if (!result && request == PERF_EVENT_IOC_SET_OUTPUT)
        usleep(1500);
    return result;
}
