#include "module/spill.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SMALLEST_BLOCK (128U << 10)
#define LEAST_FREE_BYTES (UINT64_C(512) << 20)
/* The page cache keeps a large write in large pieces, and touching one makes all of it resident. */
#define WRITE_SIZE ((size_t)64 << 10)
#define RETRY_PAUSE_NS (10 * SYM_SECOND_NS)
#define DISK_BYTES_PER_COUNTED 32
/* A fault maps the 64 KB around its page, so this many are about 4 MB. */
#define MOST_FAULTS 64
#define RESTS_PER_DOUBLING 32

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

static struct spilled_block *find_block(const struct spill *spill, const void *bytes)
{
    for (size_t i = spill->blocks.count; i--;)
        if (spill->blocks.items[i].bytes == bytes)
            return &spill->blocks.items[i];
    return NULL;
}

static bool may_spill(const struct spill *spill, size_t size)
{
    return spill && spill->limit && size >= SMALLEST_BLOCK;
}

static struct spilled_block whole_pages(void *bytes, size_t size)
{
    size_t page = (size_t)getpagesize(), lead = -(uintptr_t)bytes % page;
    return (struct spilled_block){bytes, (char *)bytes + lead, (size - lead) / page * page};
}

void spill_offer(struct spill *spill, void *bytes, size_t size)
{
    if (!bytes || !may_spill(spill, size))
        return;
    struct spilled_block block = whole_pages(bytes, size);
    pthread_mutex_lock(&spill->lock);
    if (!find_block(spill, bytes) && sym_vector_push(&spill->blocks, block))
        spill->in_memory += block.size;
    pthread_mutex_unlock(&spill->lock);
}

static struct spilled_block take_block(struct spill *spill, const void *bytes)
{
    struct spilled_block block = {0};
    if (bytes && spill && spill->limit) {
        pthread_mutex_lock(&spill->lock);
        struct spilled_block *found = find_block(spill, bytes);
        if (found) {
            block = *found;
            *found = spill->blocks.items[--spill->blocks.count];
            *(block.place == SPILL_IN_MEMORY ? &spill->in_memory : &spill->on_disk) -= block.size;
        }
        pthread_mutex_unlock(&spill->lock);
    }
    return block;
}

void spill_withdraw(struct spill *spill, void *bytes)
{
    take_block(spill, bytes);
}

void spill_free(struct spill *spill, void *bytes)
{
    struct spilled_block block = take_block(spill, bytes);
    if (block.place == SPILL_MOVED) /* malloc gets back the kind of memory that it gave */
        (void)mmap(block.pages, block.size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (block.place == SPILL_MAPPED)
        munmap(block.pages, block.size);
    else
        free(bytes);
}

/* ---- Files ---- */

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

static bool is_due(const struct spill *spill, size_t more)
{
    return (spill->on_disk || spill->in_memory + more > spill->limit) &&
           sym_now_ns() >= spill->retry_at_ns;
}

static bool give_up_for_now(struct spill *spill)
{
    spill->retry_at_ns = sym_now_ns() + RETRY_PAUSE_NS;
    return false;
}

static int create_file(const struct spill *spill, size_t size)
{
    int fd = open(spill->folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 || (has_room(fd, size) && !ftruncate(fd, (off_t)size)))
        return fd;
    close(fd);
    return -1;
}

void spill_file_write(struct spill_file *file, size_t offset, const void *bytes, size_t length)
{
    for (size_t done = 0; !file->has_failed && done < length;) {
        ssize_t count = pwrite(file->fd, (const char *)bytes + done,
                               SYM_MIN(length - done, WRITE_SIZE), (off_t)(offset + done));
        file->has_failed = count <= 0;
        done += (size_t)count;
    }
}

bool spill_file_open(struct spill_file *file, struct spill *spill, size_t size)
{
    if (!may_spill(spill, size) || !is_due(spill, size))
        return false;
    int fd = create_file(spill, size);
    if (fd < 0)
        return give_up_for_now(spill);
    *file = (struct spill_file){spill, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0),
                                size, fd};
    if (file->bytes != MAP_FAILED)
        return true;
    close(fd);
    return give_up_for_now(spill);
}

bool spill_file_close(struct spill_file *file)
{
    struct spill *spill = file->spill;
    struct spilled_block block = {file->bytes, (char *)file->bytes, file->size, SPILL_MAPPED};
    close(file->fd);
    madvise(block.pages, block.size, MADV_DONTNEED);
    pthread_mutex_lock(&spill->lock);
    bool is_kept = !file->has_failed && sym_vector_push(&spill->blocks, block);
    spill->on_disk += is_kept ? block.size : 0;
    pthread_mutex_unlock(&spill->lock);
    if (!is_kept)
        munmap(block.pages, block.size);
    return is_kept || give_up_for_now(spill);
}

/* Elsewhere a store into a mapped file may need new room on the disk, and get SIGBUS. */
static bool writes_in_place(int fd)
{
    struct statfs disk;
    return !fstatfs(fd, &disk) &&
           (disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC);
}

/* The bytes are the same before and after, so other threads may go on reading them. */
static bool move_out(struct spill *spill, struct spilled_block *block, enum spilled_place place)
{
    struct spill_file file = {.fd = create_file(spill, block->size)};
    if (file.fd < 0)
        return give_up_for_now(spill);
    bool is_shared = place == SPILL_SHARED, suits = !is_shared || writes_in_place(file.fd);
    if (suits)
        spill_file_write(&file, 0, block->pages, block->size);
    bool done = suits && !file.has_failed &&
                mmap(block->pages, block->size, PROT_READ | PROT_WRITE,
                     (is_shared ? MAP_SHARED : MAP_PRIVATE) | MAP_FIXED, file.fd, 0) != MAP_FAILED;
    close(file.fd);
    if (!done)
        return suits && give_up_for_now(spill);
    block->place = place;
    spill->on_disk += block->size;
    return true;
}

void spill_share(struct spill *spill, void *bytes, size_t size)
{
    if (!may_spill(spill, size) || !is_due(spill, 0))
        return;
    struct spilled_block block = whole_pages(bytes, size);
    pthread_mutex_lock(&spill->lock);
    if (sym_vector_reserve(&spill->blocks, 1) && move_out(spill, &block, SPILL_SHARED))
        spill->blocks.items[spill->blocks.count++] = block;
    pthread_mutex_unlock(&spill->lock);
}

void spill_settle(struct spill *spill)
{
    if (spill->in_memory && is_due(spill, 0)) {
        pthread_mutex_lock(&spill->lock);
        for (size_t i = 0; i < spill->blocks.count; i++) {
            struct spilled_block *block = &spill->blocks.items[i];
            if (block->place != SPILL_IN_MEMORY)
                continue;
            if (!move_out(spill, block, SPILL_MOVED))
                break;
            spill->in_memory -= block->size;
        }
        pthread_mutex_unlock(&spill->lock);
    }
    spill_rest(spill);
}

/* ---- Resident pages ---- */

static long count_faults(int whose)
{
    struct rusage usage = {0};
    getrusage(whose, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

void spill_rest(struct spill *spill)
{
    if (!spill->on_disk || pthread_mutex_trylock(&spill->lock))
        return;
    long faults = count_faults(RUSAGE_SELF);
    if (faults - spill->faults >= MOST_FAULTS) {
        spill->faults = faults;
        for (size_t i = 0; i < spill->blocks.count; i++)
            if (spill->blocks.items[i].place != SPILL_IN_MEMORY)
                madvise(spill->blocks.items[i].pages, spill->blocks.items[i].size, MADV_DONTNEED);
    }
    pthread_mutex_unlock(&spill->lock);
}

/* A scan in random order would fault at every step, so it is allowed more and more. */
void spill_scan_check(struct spill_scan *scan)
{
    if (!scan->spill || !scan->spill->on_disk)
        return;
    long faults = count_faults(RUSAGE_THREAD);
    scan->faults = scan->faults ?: faults;
    if (faults - scan->faults < (long)MOST_FAULTS << scan->rests / RESTS_PER_DOUBLING)
        return;
    scan->faults = faults;
    scan->rests++;
    spill_rest(scan->spill);
}

size_t spill_savings(const struct spill *spill)
{
    size_t on_disk = spill->on_disk;
    return on_disk - on_disk / DISK_BYTES_PER_COUNTED;
}
