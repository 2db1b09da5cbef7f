#include "fuzz.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WINDOW 32

const char *fuzz_root;

const char *fuzz_option(int argc, char **argv, const char *prefix)
{
    for (int i = 1; i < argc; i++)
        if (sym_starts_with(argv[i], prefix))
            return argv[i] + strlen(prefix);
    return NULL;
}

const struct fuzz_target *fuzz_start(int argc, char **argv)
{
    const char *name = fuzz_option(argc, argv, "--target=");
    bool lists = fuzz_option(argc, argv, "--list");
    fuzz_root = fuzz_option(argc, argv, "--root=");
    unsetenv("DEBUGINFOD_URLS");
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        if (lists)
            puts(target->name);
        else if (name && fuzz_root && !strcmp(name, target->name))
            return target;
    }
    if (!lists)
        fprintf(stderr, "usage: %s (--list | --target=NAME --root=FOLDER FILE...)\n", argv[0]);
    exit(lists ? 0 : 2);
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: false: %s\n", file, line, condition);
    abort();
}

void fuzz_mutate_in_place(uint8_t *data, size_t size, uint64_t *random)
{
    uint8_t window[WINDOW];
    size_t start = fuzz_below(random, size);
    size_t length = 1 + fuzz_below(random, WINDOW);
    length = SYM_MIN(length, size - start);
    if (length)
        memcpy(data + start, window,
               fuzz_mutate(memcpy(window, data + start, length), length, length));
}

const char *fuzz_file(const void *data, size_t size)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(pwrite(fd, data, size, 0) == (ssize_t)size && !ftruncate(fd, (off_t)size));
    return path;
}

const char *fuzz_path(const char *inside)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", fuzz_root, inside);
    return path;
}

uint8_t *fuzz_load(const char *path, size_t *size)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(fd >= 0 && !fstat(fd, &status));
    *size = (size_t)status.st_size;
    uint8_t *bytes = malloc(SYM_MAX(*size, 1));
    REQUIRE(bytes && read(fd, bytes, *size) == status.st_size);
    close(fd);
    return bytes;
}

char *fuzz_string(const uint8_t *data, size_t size)
{
    char *string = strndup(size ? (const char *)data : "", size);
    REQUIRE(string);
    return string;
}

bool fuzz_touch(const char *string)
{
    volatile size_t length = string ? strlen(string) : 0;
    return length != 0;
}
