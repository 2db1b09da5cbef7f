/* Nine tenths of the page faults are heavy()'s, and most of the time is light()'s. perf, when it
 * aims at a frequency, therefore gives light() most of the samples, each with a small period. */
#include <stddef.h>
#include <sys/mman.h>

#define PAGE 4096L

static char *fresh_pages(long count)
{
    char *pages =
        mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
    return pages;
}

__attribute__((noinline)) static void heavy(volatile char *pages, long count)
{
    for (long i = 0; i < count; i++)
        pages[i * PAGE] = 1;
}

__attribute__((noinline)) static void light(volatile char *pages, long count)
{
    for (long i = 0; i < count; i++) {
        pages[i * PAGE] = 1;
        for (volatile int j = 0; j < 100000; j++)
            continue;
    }
}

int main(void)
{
    light(fresh_pages(10000), 10000);
    heavy(fresh_pages(90000), 90000);
    return 0;
}
