/* Files for the core's tests. */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static inline int scratch_file(void)
{
    int fd = memfd_create("scratch", MFD_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

static inline void append_bytes(int fd, const void *bytes, size_t length)
{
    assert_int_equal(write(fd, bytes, length), length);
}

static inline void append_text(int fd, const char *text)
{
    append_bytes(fd, text, strlen(text));
}

#endif
