/* Spins for a moment in generated code at a fixed address, which it names "fresh" in its perf map.
 * The first argument is the mode for fopen(), or "-" for no map. With a second, it prints READY and
 * waits for a line instead. A mode that appends names other code. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CODE 0x10000000UL

int main(int count, char **arguments)
{
    /* mov $0x100000, %ecx; dec %ecx; jnz; ret */
    static const char loop[] = "\xb9\0\0\x10\0\xff\xc9\x75\xfc\xc3";
    void *code = mmap((void *)CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (code == MAP_FAILED)
        return 1;
    memcpy(code, loop, sizeof loop);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = strcmp(arguments[1], "-") ? fopen(path, arguments[1]) : NULL;
    if (map) {
        fprintf(map, "%lx 10 fresh\n", CODE + (*arguments[1] == 'a' ? 0x100 : 0));
        fflush(map);
    }
    if (count > 2)
        return puts("READY") < 0 || fflush(stdout) || getchar() == EOF;
    while (clock() < CLOCKS_PER_SEC / 10)
        ((void (*)(void))code)();
    return 0;
}
