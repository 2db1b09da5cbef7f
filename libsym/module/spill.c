#include "module/spill.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SMALLEST_BLOCK (1U << 20)
#define LEAST_FREE_BYTES (UINT64_C(512) << 20)
/* The page cache keeps a large write in large pieces, and touching one makes all of it resident. */
#define WRITE_SIZE ((size_t)64 << 10)
#define RETRY_PAUSE_NS (10 * SYM_SECOND_NS)
#define DISK_BYTES_PER_COUNTED 16

bool spill_enable(struct spill *spill, const char *folder, size_t limit)
{
    char *copy = strdup(folder);
    if (!copy)
        return false;
    pthread_mutex_lock(&spill->lock);
    free(spill->folder);
    spill->folder = copy;
    spill->limit = SYM_MAX(limit, 1);
    pthread_mutex_unlock(&spill->lock);
    return true;
}

void spill_deinit(struct spill *spill)
{
    free(spill->folder);
    sym_vector_free(&spill->blocks);
}

void spill_offer(struct spill *spill, const void *owner, void *bytes, size_t size)
{
    if (!spill->limit || !bytes || size < SMALLEST_BLOCK)
        return;
    size_t page = (size_t)getpagesize(), lead = -(uintptr_t)bytes % page;
    struct spilled_block block = {owner, (char *)bytes + lead, (size - lead) / page * page};
    pthread_mutex_lock(&spill->lock);
    if (sym_vector_push(&spill->blocks, block))
        spill->in_memory += block.size;
    pthread_mutex_unlock(&spill->lock);
}

void spill_withdraw(struct spill *spill, const void *owner)
{
    if (!spill->limit)
        return;
    pthread_mutex_lock(&spill->lock);
    size_t kept = 0;
    for (size_t i = 0; i < spill->blocks.count; i++) {
        struct spilled_block block = spill->blocks.items[i];
        if (block.owner != owner) {
            spill->blocks.items[kept++] = block;
        } else if (!block.is_on_disk) {
            spill->in_memory -= block.size;
        } else {
            /* malloc gets back the kind of memory that it gave. */
            (void)mmap(block.pages, block.size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            spill->on_disk -= block.size;
        }
    }
    spill->blocks.count = kept;
    pthread_mutex_unlock(&spill->lock);
}

/* Memory in disguise would save nothing, and a file server may hang. */
static bool has_room(int fd, size_t size)
{
    struct statfs disk;
    struct rlimit limit;
    if (fstatfs(fd, &disk) || getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < size)
        return false;
    uint32_t type = (uint32_t)disk.f_type;
    return type != TMPFS_MAGIC && type != RAMFS_MAGIC && type != NFS_SUPER_MAGIC &&
           type != FUSE_SUPER_MAGIC &&
           (uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize > LEAST_FREE_BYTES + size;
}

static bool write_out(const char *folder, const struct spilled_block *block)
{
    int fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool done = has_room(fd, block->size);
    for (size_t written = 0; done && written < block->size;) {
        ssize_t count =
            write(fd, block->pages + written, SYM_MIN(block->size - written, WRITE_SIZE));
        done = count > 0;
        written += (size_t)count;
    }
    /* The bytes are the same before and after, so other threads may go on reading them. */
    done = done && mmap(block->pages, block->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
                        fd, 0) != MAP_FAILED;
    close(fd);
    return done;
}

void spill_settle(struct spill *spill)
{
    if (!spill->on_disk && spill->in_memory <= spill->limit)
        return;
    pthread_mutex_lock(&spill->lock);
    for (size_t i = 0; i < spill->blocks.count; i++) {
        struct spilled_block *block = &spill->blocks.items[i];
        if (block->is_on_disk) {
            madvise(block->pages, block->size, MADV_DONTNEED);
        } else if (sym_now_ns() >= spill->retry_at_ns) {
            if (!write_out(spill->folder, block)) {
                spill->retry_at_ns = sym_now_ns() + RETRY_PAUSE_NS;
                continue;
            }
            block->is_on_disk = true;
            spill->in_memory -= block->size;
            spill->on_disk += block->size;
        }
    }
    pthread_mutex_unlock(&spill->lock);
}

size_t spill_savings(const struct spill *spill)
{
    size_t on_disk = spill->on_disk;
    return on_disk - on_disk / DISK_BYTES_PER_COUNTED;
}
