/* Usage: memory MODE ROUNDS. Prints READY, and begins after a line of input or its end.
 *
 *   faults, sizes  heavy() has three times the page faults or bytes of light()
 *   family         each function of the malloc family gets ROUNDS blocks of 64 KB
 *   leak           the same, of which every fourth block is kept
 *   flood          calls getppid() as fast as it can, three times in heavy() to once in light()
 */
#undef _GNU_SOURCE
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCK 65536
#define NAMED __attribute__((noipa))

static void *volatile sink;
static const char *mode;

static inline __attribute__((always_inline)) void act(int units, size_t size)
{
    if (*mode == 's') {
        for (size_t i = 0; i < units * 524288 / size; i++)
            free(sink = malloc(size));
    } else if (mode[1] == 'l') {
        for (int i = 0; i < units; i++)
            getppid();
    } else {
        size_t page = getpagesize(), length = units * 100 * page;
        char *pages = (char *)mmap(NULL, length, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, length, MADV_NOHUGEPAGE);
        for (size_t at = 0; at < length; at += page)
            pages[at] = 1;
        munmap(pages, length);
    }
}

/* Its blocks are few and large, so counting calls would put it far behind light(). */
NAMED static void heavy(void)
{
    act(3, 8192);
    sink = NULL;
}

NAMED static void light(void)
{
    act(1, 512);
    sink = NULL;
}

NAMED static void *by_malloc(void)
{
    return sink = malloc(BLOCK);
}

NAMED static void *by_calloc(void)
{
    return sink = calloc(BLOCK / 16, 16);
}

NAMED static void *by_realloc_of_null(void)
{
    sink = NULL;
    return sink = realloc(sink, BLOCK);
}

NAMED static void *seed(void)
{
    return sink = malloc(BLOCK / 2);
}

NAMED static void *by_realloc(void)
{
    return sink = realloc(seed(), BLOCK);
}

NAMED static void *by_posix_memalign(void)
{
    void *block;
    return sink = posix_memalign(&block, 16, BLOCK) ? NULL : block;
}

NAMED static void *by_aligned_alloc(void)
{
    return sink = aligned_alloc(256, BLOCK);
}

NAMED static void *by_memalign(void)
{
    return sink = memalign(8, BLOCK);
}

#ifdef __cplusplus
NAMED static void *by_new(void)
{
    return sink = new char[BLOCK];
}
#endif

NAMED static void failing(void)
{
    static volatile size_t too_much = (size_t)1 << 60;
    sink = malloc(too_much);
}

static void use_family(int keeps)
{
    void *(*const makers[])(void) = {by_malloc,  by_calloc,         by_realloc_of_null,
                                     by_realloc, by_posix_memalign, by_aligned_alloc,
                                     by_memalign};
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++) {
        void *block = makers[i]();
        if (!keeps)
            free(block);
    }
#ifdef __cplusplus
    char *block = (char *)by_new();
    if (!keeps)
        delete[] block;
#endif
    failing();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    mode = argv[1];
    puts("READY");
    fflush(stdout);
    getchar();
    for (int round = 0, rounds = atoi(argv[2]); round < rounds; round++) {
        if (!strcmp(mode, "family") || !strcmp(mode, "leak")) {
            use_family(*mode == 'l' && round % 4 == 0);
        } else {
            heavy();
            light();
        }
    }
    return 0;
}
