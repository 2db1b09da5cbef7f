/* A library to preload. It pauses before some reads of another process's memory, as a busy machine
 * seldom does, so that the process changes between one read and the next. */
#include <dlfcn.h>
#include <stdlib.h>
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
