/* A JIT that uses the same memory for each object file that it is given, and runs the next at each
 * SIGUSR1. Their code needs no relocation, and takes a pointer to a flag that ends it. */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct entry {
    struct entry *next, *previous;
    char *image;
    size_t size;
} entry;

struct {
    unsigned version, action;
    struct entry *changed, *first;
} __jit_debug_descriptor = {1};

static _Alignas(8) char image[1 << 16];
static volatile int stop;

static void on_signal(int number)
{
    stop = number;
}

static void load(const char *path, char *code)
{
    int fd = open(path, O_RDONLY);
    entry = (struct entry){.image = image, .size = (size_t)read(fd, image, sizeof image)};
    close(fd);
    Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    Elf64_Shdr *text = (Elf64_Shdr *)(image + header->e_shoff);
    while (!(text->sh_flags & SHF_EXECINSTR))
        text++;
    memcpy(code, image + text->sh_offset, text->sh_size);
    text->sh_addr = (Elf64_Addr)code;
    if (strstr(path, "cycle"))
        entry.next = entry.previous = &entry;
    if (strstr(path, "damaged"))
        header->e_shoff = -(Elf64_Off)64;
}

int main(int argc, char **argv)
{
    char *code =
        mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGUSR1, on_signal);
    for (int i = 1; i < argc; i++) {
        __jit_debug_descriptor.first = NULL;
        load(argv[i], code);
        __jit_debug_descriptor.first = __jit_debug_descriptor.changed = &entry;
        stop = 0;
        puts("READY");
        fflush(stdout);
        ((void (*)(volatile int *))code)(&stop);
    }
}
