/* Runs code whose mapping is no plain ELF file.
 *
 *     part | whole | memfd   moves a page of its own code, or all of it, as for huge pages
 *     foreign                puts other code in that page's place
 *     ARCHIVE OFFSET ENTRY   maps a library from inside an archive, and calls its function
 */
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL
#define MOVED __attribute__((noinline, section("moved")))

extern char _init, __etext;

static void ready(void)
{
    puts("READY");
    fflush(stdout);
}

MOVED __attribute__((aligned(PAGE))) void hot(void)
{
    for (volatile long i = 0;; i++)
        continue;
}

MOVED void middle(void)
{
    hot();
}

static void move(char *start, char *end, const char *how)
{
    start = (char *)((unsigned long)start & -PAGE);
    size_t size = (size_t)(end - start + PAGE - 1) & -PAGE;
    int fd = strcmp(how, "memfd") ? -1 : memfd_create("text", 0);
    if (fd >= 0 && ftruncate(fd, (off_t)size))
        exit(1);
    char *copy = mmap(0, size, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    memcpy(copy, start, size);
    for (size_t i = 0; !strcmp(how, "foreign") && i < size; i += 2)
        memcpy(copy + i, (unsigned char[]){0xeb, 0xfe}, 2); /* a jump to itself */
    if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
        exit(1);
}

/* The library needs no relocation. */
static void call_member(const char *archive, off_t offset, unsigned long entry)
{
    int fd = open(archive, O_RDONLY);
    const Elf64_Ehdr *header = mmap(0, PAGE, PROT_READ, MAP_PRIVATE, fd, offset);
    const Elf64_Phdr *segment = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
        segment++;
    char *code = mmap(0, segment->p_filesz + segment->p_offset % PAGE, PROT_READ | PROT_EXEC,
                      MAP_PRIVATE, fd, offset + (off_t)(segment->p_offset & -PAGE));
    ready();
    ((void (*)(void))(code + entry - (segment->p_vaddr & -PAGE)))();
}

int main(int argc, char **argv)
{
    if (argc == 4)
        call_member(argv[1], atol(argv[2]), strtoul(argv[3], NULL, 0));
    if (!strcmp(argv[1], "part") || !strcmp(argv[1], "foreign"))
        move((char *)hot, (char *)hot + 1, argv[1]);
    else
        move(&_init, &__etext, argv[1]);
    ready();
    if (!strcmp(argv[1], "foreign"))
        hot();
    middle();
}
