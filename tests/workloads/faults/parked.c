/* parked map|dump PATH: two threads that wait below generated code, which is named in the process's
 * perf map, or in a jitdump at PATH. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Enough DWARF for the index to be worth caching. */
__asm__(".pushsection .debug_ranges\n.zero 1 << 20\n.popsection");

/* Calls its argument, from a frame of its own. */
#ifdef __x86_64__
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif

static void (*generated)(void (*)(void));
static pthread_barrier_t arrived;

static void park(void)
{
    if (pthread_barrier_wait(&arrived))
        dprintf(STDOUT_FILENO, "READY\n");
    for (;;)
        pause();
}

static void *run(void *unused)
{
    generated(park);
    return unused;
}

/* With so many lines, the map is sorted. */
static void write_map(uint64_t start)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx stale\n", start, sizeof code);
    for (int i = 1; i < 300; i++)
        fprintf(map, "%lx 8 other%d\n", start + 32 + 8 * i, i);
    fprintf(map, "%lx %zx generated\n", start, sizeof code);
    fclose(map);
}

static void write_dump(const char *path, uint64_t start)
{
    struct __attribute__((packed)) {
        uint32_t header[6];
        uint64_t time, flags;
        uint32_t lines_type, lines_size;
        uint64_t lines_time, lines_start, rows, row_address;
        uint32_t line, discriminator;
        char file[16];
        uint32_t load_type, load_size;
        uint64_t load_time;
        uint32_t pid, tid;
        uint64_t address, start, length, index;
        char name[16];
    } dump = {{0x4a695444, 1, 40}, .lines_type = 2,      .lines_size = 64, .lines_start = start,
              .rows = 1,           .row_address = start, .line = 7,        .file = "generated.src",
              .load_size = 72,     .address = start,     .start = start,   .length = sizeof code,
              .name = "generated"};
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (write(fd, &dump, sizeof dump) != sizeof dump ||
        mmap(NULL, sizeof dump, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        _exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    prctl(PR_SET_PDEATHSIG, 9);
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    generated = (void (*)(void (*)(void)))page;
    if (!strcmp(argv[1], "map"))
        write_map((uintptr_t)page);
    else
        write_dump(argv[2], (uintptr_t)page);

    pthread_t thread;
    pthread_barrier_init(&arrived, NULL, 2);
    pthread_create(&thread, NULL, run, NULL);
    run(NULL);
}
