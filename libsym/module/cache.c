/* The cache's files: their names, reading, writing and pruning. */
#include "module/cache.h"

#include "module/debug_info.h"
#include "module/symbols.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Change it with the index's layout, or with what goes into it. */
#define CACHE_FORMAT "index 2 of libsym " SYM_VERSION
#define SUFFIX ".index"
#define DRAFT_SUFFIX ".draft"
#define KEY_DIGITS 32

/* Less DWARF than this is indexed about as fast as a file is checked. */
#define LEAST_DWARF (1U << 20)

struct trailer {
    char name[CACHE_NAME_SIZE];
    uint64_t pool_size, span_count, first_address, last_bucket;
    uint32_t spans, buckets;
    uint32_t bucket_shift, reason;
    uint64_t checksum; /* of the blocks' checksums and of the rest of this */
};

static size_t block_count(size_t size)
{
    return (size + CACHE_BLOCK - 1) / CACHE_BLOCK;
}

/* A build ID is only a file's own claim, so the key holds the identity of each file that the index
 * is made from. When one changes, the old index is no longer asked for, and is pruned in time. */
static bool name_of(const struct module *module, char name[CACHE_NAME_SIZE])
{
    struct {
        char format[48], build_id[BUILD_ID_TEXT];
        struct file_identity files[2];
        uint32_t flags;
    } key;
    if (!module->store->cache_dir || (module->store->flags & SYM_CONTEXT_NO_DEBUG_INFO) ||
        !module->binary || !module_file_with(module, ".debug_info"))
        return false;
    memset(&key, 0, sizeof key);
    snprintf(key.format, sizeof key.format, "%s", CACHE_FORMAT);
    snprintf(key.build_id, sizeof key.build_id, "%s", module->build_id);
    key.flags = module->store->flags & SYM_CONTEXT_NO_DEMANGLE;
    const struct elf_file *debug = module->debug;
    pthread_mutex_lock(&module->store->descriptors.lock);
    key.files[0] = module->binary->file.identity;
    if (debug)
        key.files[1] = debug->file.identity;
    pthread_mutex_unlock(&module->store->descriptors.lock);
    XXH128_hash_t hash = XXH3_128bits(&key, sizeof key);
    memset(name, 0, CACHE_NAME_SIZE);
    snprintf(name, CACHE_NAME_SIZE, "%016" PRIx64 "%016" PRIx64 SUFFIX, (uint64_t)hash.high64,
             (uint64_t)hash.low64);
    return key.files[0].inode != 0;
}

/* Keeps the descriptor if it is of that type, ours, and writable by no one else. */
static int trusted(int fd, mode_t type, struct stat *status)
{
    if (fd < 0 || (!fstat(fd, status) && (status->st_mode & S_IFMT) == type &&
                   status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH))))
        return fd;
    close(fd);
    return -1;
}

static int open_folder(const struct module_store *store)
{
    struct stat status;
    return trusted(open(store->cache_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC), S_IFDIR, &status);
}

static uint64_t trailer_checksum(const uint64_t *checksums, const struct trailer *trailer)
{
    return XXH3_64bits_withSeed(checksums, block_count(trailer->pool_size) * sizeof *checksums,
                                XXH3_64bits(trailer, offsetof(struct trailer, checksum)));
}

static bool read_trailer(struct cache_file *file, struct trailer *trailer)
{
    uint64_t size = file->file.size;
    if (size < sizeof *trailer ||
        file_read(&file->file, size - sizeof *trailer, trailer, sizeof *trailer))
        return false;
    size_t blocks = block_count(trailer->pool_size), length = blocks * sizeof *file->checksums;
    if (memcmp(trailer->name, file->name, CACHE_NAME_SIZE) || trailer->pool_size > UINT32_MAX ||
        trailer->pool_size % 8 || trailer->pool_size + length + sizeof *trailer != size ||
        !trailer->reason || trailer->reason > UINT16_MAX)
        return false;
    file->pool_size = trailer->pool_size;
    /* Every run that uses the file touches it, so its time says nothing of its content. */
    file->file.mark_offset = size - sizeof trailer->checksum;
    file->file.mark_length = sizeof trailer->checksum;
    memcpy(file->file.mark, &trailer->checksum, sizeof trailer->checksum);
    return (file->checked = calloc(blocks + 1, sizeof *file->checked)) &&
           (file->checksums = calloc(blocks + 1, sizeof *file->checksums)) &&
           !file_read(&file->file, file->pool_size, file->checksums, length) &&
           trailer->checksum == trailer_checksum(file->checksums, trailer);
}

static bool adopt(struct index *index, struct cache_file *file)
{
    struct trailer trailer;
    if (!read_trailer(file, &trailer) ||
        file_share(&file->file, &index->module->store->descriptors))
        return false;
    void *base = mmap(NULL, file->pool_size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return false;
    index->cached = file;
    index->pool.base = file->base = base;
    index->span_count = trailer.span_count;
    index->first_address = trailer.first_address;
    index->last_bucket = trailer.last_bucket;
    index->bucket_shift = trailer.bucket_shift;
    index->reason = trailer.reason;
    index->lacks_tables = true;
    return cache_place_tables(index, trailer.spans, trailer.buckets);
}

static bool open_index(const struct module_store *store, struct cache_file *file)
{
    struct stat status;
    file_init_image(&file->file, NULL, 0);
    int folder = open_folder(store);
    if (folder < 0)
        return false;
    int fd = trusted(openat(folder, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
                     S_IFREG, &status);
    close(folder);
    if (fd < 0)
        return false;
    futimens(fd, NULL); /* for pruning */
    return !file_init(&file->file, NULL, fd, NULL, NULL);
}

bool cache_load(struct index *index)
{
    struct module *module = index->module;
    char name[CACHE_NAME_SIZE];
    struct cache_file *file = name_of(module, name) ? calloc(1, sizeof *file) : NULL;
    if (!file)
        return false;
    memcpy(file->name, name, sizeof name);
    if (open_index(module->store, file) && adopt(index, file))
        return true;
    cache_close(file);
    *index = (struct index){.module = module};
    return false;
}

void cache_discard(const struct index *index)
{
    const struct module *module = index->module;
    log_message(&module->store->logger, SYM_LOG_INFO, "%s: its cached index is damaged",
                module->info.path);
    int folder = open_folder(module->store);
    if (folder >= 0) {
        unlinkat(folder, index->cached->name, 0);
        close(folder);
    }
}

void cache_close(struct cache_file *file)
{
    if (!file)
        return;
    if (file->base)
        munmap(file->base, file->pool_size);
    file_deinit(&file->file);
    free(file->checksums);
    free(file->checked);
    free(file);
}

bool cache_wants(const struct index *index)
{
    return index && index->module->store->cache_dir && index->module->binary && index->dwarf &&
           !index->offered && !index->remark && !index->symbols->reason &&
           debug_info_bytes(index->dwarf) >= LEAST_DWARF && debug_info_stands_alone(index->dwarf);
}

/* ---- Writing ---- */

static bool write_all(int fd, const void *bytes, size_t length)
{
    for (ssize_t done; length; length -= (size_t)done, bytes = (const char *)bytes + done)
        if ((done = write(fd, bytes, length)) <= 0)
            return false;
    return true;
}

/* In the file no span is ready, so that each is checked before its first use. */
static void clear_ready(const struct index *index, size_t start, char *block, size_t size)
{
    size_t first = (size_t)((char *)index->spans - index->pool.base) + offsetof(struct span, ready);
    size_t i = start > first ? (start - first + sizeof(struct span) - 1) / sizeof(struct span) : 0;
    for (size_t at; i < index->span_count && (at = first + i * sizeof(struct span)) < start + size;
         i++)
        block[at - start] = 0;
}

static int write_index(const struct index *index, const char *name, int fd)
{
    const char *base = index->pool.base;
    struct trailer trailer = {
        .pool_size = index->pool.used,
        .span_count = index->span_count,
        .first_address = index->first_address,
        .last_bucket = index->last_bucket,
        .spans = (uint32_t)((char *)index->spans - base),
        .buckets = (uint32_t)((char *)index->buckets - base),
        .bucket_shift = index->bucket_shift,
        .reason = index->reason,
    };
    memcpy(trailer.name, name, CACHE_NAME_SIZE);
    size_t blocks = block_count(trailer.pool_size);
    uint64_t *checksums = malloc(blocks * sizeof *checksums + CACHE_BLOCK);
    if (!checksums)
        return SYM_ENOMEM;
    bool fine = true;
    for (size_t i = 0; fine && i < blocks; i++) {
        size_t start = i * CACHE_BLOCK, size = SYM_MIN(CACHE_BLOCK, trailer.pool_size - start);
        char *block = memcpy(checksums + blocks, base + start, size);
        clear_ready(index, start, block, size);
        checksums[i] = XXH3_64bits(block, size);
        fine = write_all(fd, block, size);
    }
    if (fine)
        trailer.checksum = trailer_checksum(checksums, &trailer);
    fine = fine && write_all(fd, checksums, blocks * sizeof *checksums) &&
           write_all(fd, &trailer, sizeof trailer);
    free(checksums);
    return fine ? 0 : SYM_EIO;
}

struct entry {
    uint64_t used_ns, size;
    char name[CACHE_NAME_SIZE];
};

/* Deletes the least recently used of our own files, until the rest fit in `limit`. */
static void prune(int folder, uint64_t limit)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return;
    }
    SYM_VECTOR(struct entry) entries = {0};
    uint64_t total = 0;
    for (const struct dirent *found; (found = readdir(listing));) {
        const char *suffix = found->d_name + strspn(found->d_name, "0123456789abcdef");
        struct stat status;
        if (suffix != found->d_name + KEY_DIGITS ||
            (strcmp(suffix, SUFFIX) != 0 && strcmp(suffix, DRAFT_SUFFIX) != 0) ||
            fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        struct entry entry = {sym_nanoseconds(status.st_mtim), (uint64_t)status.st_size};
        snprintf(entry.name, sizeof entry.name, "%s", found->d_name);
        if (sym_vector_push(&entries, entry))
            total += entry.size;
    }
    closedir(listing);
    sym_vector_sort(&entries, sym_compare_keys);
    for (size_t i = 0; i < entries.count && total > limit; i++)
        if (!unlinkat(folder, entries.items[i].name, 0))
            total -= entries.items[i].size;
    free(entries.items);
}

/* One writer at a time has the draft. By the time that its lock is ours, an earlier writer may have
 * renamed it, and then it is the index that others are reading. */
static int open_draft(int folder, const char *draft)
{
    struct stat opened, named;
    int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = trusted(openat(folder, draft, flags, 0600), S_IFREG, &opened);
    if (fd < 0)
        return SYM_EIO;
    if (!flock(fd, LOCK_EX | LOCK_NB) && !fstatat(folder, draft, &named, AT_SYMLINK_NOFOLLOW) &&
        named.st_ino == opened.st_ino && !ftruncate(fd, 0))
        return fd;
    close(fd);
    return SYM_EAGAIN;
}

static int save_in(struct index *index, int folder)
{
    const struct module_store *store = index->module->store;
    char name[CACHE_NAME_SIZE], draft[CACHE_NAME_SIZE];
    if (!name_of(index->module, name))
        return 0;
    snprintf(draft, sizeof draft, "%.*s" DRAFT_SUFFIX, KEY_DIGITS, name);
    int fd = open_draft(folder, draft);
    if (fd < 0)
        return fd == SYM_EAGAIN ? 0 : fd;
    int error = index_complete(index);
    bool wanted = !error && !index->pool.is_full && debug_info_stands_alone(index->dwarf) &&
                  index->pool.used < store->cache_limit;
    if (wanted) {
        prune(folder, store->cache_limit - index->pool.used);
        error = write_index(index, name, fd);
        if (!error && renameat(folder, draft, folder, name))
            error = SYM_EIO;
    }
    if (error || !wanted)
        unlinkat(folder, draft, 0);
    close(fd);
    return error;
}

int cache_save(struct index *index)
{
    index->offered = true;
    int folder = open_folder(index->module->store);
    if (folder < 0)
        return SYM_EPERM;
    int error = save_in(index, folder);
    index->offered = error != SYM_ENOMEM;
    close(folder);
    return error;
}
