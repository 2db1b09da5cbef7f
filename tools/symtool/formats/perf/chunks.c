#include "formats/perf/chunks.h"

#include "cli/command.h"

#include <libsym/kit/vector.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUFFER_SIZE (256U << 10)
#define WINDOW_SIZE (4U << 20)

struct chunk *chunk_allocate(struct chunk_pool *pool)
{
    struct chunk *chunk = pool->spares;
    if (chunk)
        pool->spares = chunk->next_spare;
    else if (!(chunk = malloc(sizeof *chunk + BUFFER_SIZE)))
        return NULL;
    *chunk = (struct chunk){(uint8_t *)(chunk + 1), BUFFER_SIZE};
    pool->bytes_in_use += chunk->size;
    return chunk;
}

static void on_vanished_page(int signal_number)
{
    static const char message[] =
        "symtool: a file shrank or became unreadable while it was being read; try again\n";
    (void)signal_number;
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(STATUS_FAILED);
}

struct chunk *chunk_map(struct chunk_pool *pool, int fd, uint64_t offset, uint64_t end,
                        size_t *start)
{
    *start = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    offset -= *start;
    size_t size = SYM_MIN(end - offset, WINDOW_SIZE);
    struct chunk *chunk = malloc(sizeof *chunk);
    void *bytes = chunk ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)offset) : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        free(chunk);
        return NULL;
    }
    if (!pool->bytes_in_use)
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_vanished_page}, NULL);
    *chunk = (struct chunk){bytes, size, true};
    pool->bytes_in_use += size;
    return chunk;
}

void chunk_release(struct chunk_pool *pool, struct chunk *chunk)
{
    if (!chunk)
        return;
    pool->bytes_in_use -= chunk->size;
    if (chunk->mapped) {
        munmap(chunk->bytes, chunk->size);
        free(chunk);
    } else {
        chunk->next_spare = pool->spares;
        pool->spares = chunk;
    }
}

void chunk_pool_free(struct chunk_pool *pool)
{
    for (struct chunk *chunk; (chunk = pool->spares); free(chunk))
        pool->spares = chunk->next_spare;
}
