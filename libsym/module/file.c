#include "module/file.h"

#include "base/errors.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define SCAN_PIECE ((size_t)1 << 17)
#define DIGEST_PIECE 16384U
#define DIGEST_PIECES 128U
#define SPARE_DESCRIPTORS 4 /* opening one file takes up to three for a moment */

int file_identify(int fd, struct file_identity *identity)
{
    struct stat status;
    *identity = (struct file_identity){0};
    if (file_status(fd, &status))
        return error_from_errno(errno);
    *identity =
        (struct file_identity){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                               sym_nanoseconds(status.st_mtim), sym_nanoseconds(status.st_ctim)};
    return S_ISREG(status.st_mode) ? 0 : SYM_EFORMAT;
}

static char *path_of_descriptor(int fd)
{
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    ssize_t length = readlink(link, path, sizeof path);
    return strndup(path, length > 0 ? (size_t)length : 0);
}

int file_init(struct file *file, struct guard *guard, int fd, struct root *root, const char *path)
{
    *file = (struct file){.guard = guard,
                          .fd = fd,
                          .remote = guard_device(guard, fd),
                          .root = path ? root_ref(root) : NULL};
    file->path = path ? strdup(path) : path_of_descriptor(fd);
    int error = file->path ? file_identify(fd, &file->identity) : SYM_ENOMEM;
    file->size = file->identity.size;
    return error;
}

void file_init_image(struct file *file, void *image, size_t size)
{
    *file = (struct file){.fd = -1, .image = image, .size = size};
}

static void lock(const struct file *file)
{
    if (file->descriptors)
        pthread_mutex_lock(&file->descriptors->lock);
}

static void unlock(const struct file *file)
{
    if (file->descriptors)
        pthread_mutex_unlock(&file->descriptors->lock);
}

/* `fd` is the file's own, or another of its path. */
static int read_at(const struct file *file, int fd, uint64_t offset, void *buffer, size_t length)
{
    return guard_read(file->guard, file->remote, fd, offset, buffer, length);
}

static bool digest_is_whole(uint64_t size)
{
    return size <= (uint64_t)DIGEST_PIECE * DIGEST_PIECES;
}

/* Of all of a small file, and of evenly spread pieces of a large one. 0 if it can't be read. */
static uint64_t digest_of(const struct file *file, int fd, uint64_t size)
{
    uint8_t piece[DIGEST_PIECE];
    uint64_t digest = 0;
    uint64_t stride =
        digest_is_whole(size) ? DIGEST_PIECE : (size - DIGEST_PIECE) / (DIGEST_PIECES - 1);
    for (uint64_t offset = 0; offset < size; offset += stride) {
        size_t length = SYM_MIN(sizeof piece, size - offset);
        if (read_at(file, fd, offset, piece, length))
            return 0;
        digest = XXH3_64bits_withSeed(piece, length, digest);
    }
    return digest | 1;
}

void file_take_digest(struct file *file)
{
    file->digest = digest_of(file, file->fd, file->size);
}

static bool has_same_content(struct file *file, int fd)
{
    struct file_identity now;
    uint8_t mark[sizeof file->mark];
    if (file_identify(fd, &now) || now.size != file->size)
        return false;
    if (!memcmp(&now, &file->identity, sizeof now))
        return true;
    if (file->mark_length)
        return !read_at(file, fd, file->mark_offset, mark, file->mark_length) &&
               !memcmp(mark, file->mark, file->mark_length);
    if (!file->digest || memcmp(&now, &file->identity, offsetof(struct file_identity, changed_ns)))
        return false;
    if (now.changed_ns != file->digest_held_ns && digest_of(file, fd, now.size) != file->digest)
        return false;
    file->digest_held_ns = now.changed_ns;
    return true;
}

static int open_again(struct file *file)
{
    size_t stalls = guard_stalls(file->guard);
    int fd = guard_open(file->guard, file->root, file->path);
    if (fd >= 0 && file->fd < 0)
        file->remote = guard_device(file->guard, fd);
    if (fd < 0 || has_same_content(file, fd))
        return fd;
    guard_close(file->guard, file->remote, fd);
    return stalls == guard_stalls(file->guard) ? SYM_EMISMATCH : GUARD_STALLED;
}

static bool has_path(struct file *file)
{
    int fd = open_again(file);
    if (fd >= 0)
        guard_close(file->guard, file->remote, fd);
    return fd >= 0;
}

/* An unshared file's descriptor is as young as the call that uses it. */
static bool has_descriptor(const struct file *file)
{
    return file->fd >= 0 &&
           (!file->descriptors || file->remote ||
            file_is_still_open(file->fd, file->identity.device, file->identity.inode));
}

static bool is_reachable(struct file *file)
{
    return has_descriptor(file) ? has_same_content(file, file->fd) : has_path(file);
}

static void close_descriptor(struct file *file)
{
    struct descriptors *descriptors = file->descriptors;
    for (size_t i = 0; descriptors && i < descriptors->open.count; i++)
        if (descriptors->open.items[i] == file)
            descriptors->open.items[i] = descriptors->open.items[--descriptors->open.count];
    if (has_descriptor(file))
        guard_close(file->guard, file->remote, file->fd);
    file->fd = -1;
}

static void copy_parts(struct file *file)
{
    if (!has_same_content(file, file->fd))
        return;
    for (size_t i = 0; i < file->parts.count; i++) {
        struct file_part *part = &file->parts.items[i];
        if (part->bytes || (part->only_if_gone && !file->gone))
            continue;
        part->bytes = malloc(part->length);
        if (part->bytes && read_at(file, file->fd, part->offset, part->bytes, part->length)) {
            free(part->bytes);
            part->bytes = NULL;
        }
    }
}

/* Files that no path leads to any more are closed last. One that is being read is left for its
 * reader to close. */
static void close_oldest(struct descriptors *descriptors)
{
    while (descriptors->open.count > descriptors->limit) {
        struct file *oldest = descriptors->open.items[0];
        for (size_t i = 1; i < descriptors->open.count; i++) {
            struct file *file = descriptors->open.items[i];
            if (file->gone == oldest->gone ? file->last_use < oldest->last_use : oldest->gone)
                oldest = file;
        }
        if (oldest->readers)
            return;
        if (!oldest->gone && !has_path(oldest)) {
            oldest->gone = true;
            continue;
        }
        copy_parts(oldest);
        close_descriptor(oldest);
    }
}

/* Whoever happens to close a stalled file has no need of it. */
static void enforce_limit(struct descriptors *descriptors)
{
    if (descriptors->open.count <= descriptors->limit)
        return;
    size_t stalls = guard_stalls(descriptors->guard);
    close_oldest(descriptors);
    guard_forgive(descriptors->guard, stalls);
}

static void make_room(struct descriptors *descriptors)
{
    size_t limit = descriptors->limit, count = descriptors->open.count;
    descriptors->limit = count - SYM_MIN(count, SPARE_DESCRIPTORS);
    enforce_limit(descriptors);
    descriptors->limit = limit;
}

int descriptors_note(struct descriptors *descriptors, int result)
{
    if (result == SYM_EMFILE && !atomic_exchange(&descriptors->warned, true))
        log_message(descriptors->logger, SYM_LOG_WARNING,
                    "too many open files, so frames may lack names or lines; raise `ulimit -n`");
    return result;
}

int descriptors_open(struct descriptors *descriptors, struct root *root, const char *path)
{
    int fd = guard_open(descriptors->guard, root, path);
    if (fd != SYM_EMFILE)
        return fd;
    pthread_mutex_lock(&descriptors->lock);
    make_room(descriptors);
    pthread_mutex_unlock(&descriptors->lock);
    return descriptors_note(descriptors, guard_open(descriptors->guard, root, path));
}

static int enlist(struct file *file)
{
    file->last_use = ++file->descriptors->clock;
    if (!sym_vector_push(&file->descriptors->open, file)) {
        close_descriptor(file);
        return SYM_ENOMEM;
    }
    enforce_limit(file->descriptors);
    return 0;
}

int file_share(struct file *file, struct descriptors *descriptors)
{
    if (file->image)
        return 0;
    file->descriptors = descriptors;
    lock(file);
    int error = enlist(file);
    unlock(file);
    return error;
}

void file_deinit(struct file *file)
{
    lock(file);
    close_descriptor(file);
    unlock(file);
    for (size_t i = 0; i < file->parts.count; i++)
        free(file->parts.items[i].bytes);
    sym_vector_free(&file->parts);
    root_unref(file->root);
    free(file->path);
    free(file->image);
}

static void take_over(struct file *file, struct file *twin)
{
    if (file->fd == twin->fd) /* the program had closed it */
        file->fd = -1;
    close_descriptor(file);
    root_unref(file->root);
    free(file->path);
    file->identity = twin->identity;
    file->digest_held_ns = 0;
    file->root = twin->root;
    file->path = twin->path;
    file->fd = twin->fd;
    file->remote = twin->remote;
    file->gone = false;
    twin->root = NULL;
    twin->path = NULL;
    twin->fd = -1;
    enlist(file);
}

void file_adopt(struct file *file, struct file *twin)
{
    if (file->image || twin->image)
        return;
    size_t stalls = guard_stalls(file->guard);
    lock(file);
    bool is_nearer = file->remote && file->remote != twin->remote &&
                     (!twin->remote || !guard_answers(file->guard, file->remote, file->fd));
    if (!file->readers && (is_nearer || !is_reachable(file)))
        take_over(file, twin);
    unlock(file);
    guard_forgive(file->guard, stalls);
}

bool file_move(struct file *file, struct file *twin)
{
    /* The twin was found equal when it was mapped, but its path may lead to another file by now. */
    uint8_t mark[sizeof file->mark];
    bool is_same =
        !file->image && twin->size == file->size &&
        (file->mark_length ? !read_at(twin, twin->fd, file->mark_offset, mark, file->mark_length) &&
                                 !memcmp(mark, file->mark, file->mark_length)
                           : file->digest && file->digest == digest_of(twin, twin->fd, twin->size));
    if (is_same)
        take_over(file, twin);
    return is_same;
}

void file_rest(struct file *file)
{
    close_descriptor(file);
}

bool file_can_reopen(struct file *file)
{
    return file->image || has_path(file);
}

bool file_is_overwritten(struct file *file)
{
    lock(file);
    bool overwritten = file->fd >= 0 && !has_same_content(file, file->fd) && has_descriptor(file);
    unlock(file);
    return overwritten;
}

bool file_may_differ(struct file *file)
{
    lock(file);
    bool changed = file->digest_held_ns != 0;
    unlock(file);
    return changed && !digest_is_whole(file->size);
}

static bool read_copied_part(const struct file *file, uint64_t offset, void *buffer, size_t length)
{
    for (size_t i = 0; i < file->parts.count; i++) {
        const struct file_part *part = &file->parts.items[i];
        if (part->bytes && offset >= part->offset &&
            offset + length <= part->offset + part->length) {
            memcpy(buffer, part->bytes + (offset - part->offset), length);
            return true;
        }
    }
    return false;
}

/* Leaves `fd` open on the right content, for as long as `readers` isn't zero. */
static int prepare_descriptor(struct file *file)
{
    size_t stalls = file->remote ? guard_stalls(file->guard) : 0;
    if (file->fd >= 0 && has_same_content(file, file->fd)) {
        file->last_use = ++file->descriptors->clock;
        return 0;
    }
    if (file->remote && stalls != guard_stalls(file->guard))
        return GUARD_STALLED;
    if (file->fd >= 0 && file->readers > 1)
        return SYM_EMISMATCH;
    close_descriptor(file);
    int fd = open_again(file);
    if (fd == SYM_EMFILE) {
        make_room(file->descriptors);
        fd = open_again(file);
    }
    if (fd < 0)
        return descriptors_note(file->descriptors, fd);
    file->fd = fd;
    file->gone = false;
    return enlist(file);
}

int file_read(struct file *file, uint64_t offset, void *buffer, size_t length)
{
    if (offset > file->size || length > file->size - offset)
        return SYM_ETRUNCATED;
    if (file->image) {
        memcpy(buffer, file->image + offset, length);
        return 0;
    }
    if (!file->descriptors)
        return read_at(file, file->fd, offset, buffer, length);

    int error = 0;
    lock(file);
    if (!read_copied_part(file, offset, buffer, length)) {
        file->readers++;
        error = prepare_descriptor(file);
        int fd = file->fd;
        uint64_t remote = file->remote;
        unlock(file);
        if (!error)
            error = guard_read(file->guard, remote, fd, offset, buffer, length);
        lock(file);
        file->readers--;
        enforce_limit(file->descriptors);
    }
    unlock(file);
    return error;
}

int file_load(struct file *file, uint64_t offset, uint64_t length, uint8_t **bytes)
{
    *bytes = NULL;
    if (length > file->size)
        return SYM_ETRUNCATED;
    uint8_t *copy = malloc(length + 1);
    if (!copy)
        return SYM_ENOMEM;
    int error = file_read(file, offset, copy, length);
    if (error) {
        free(copy);
        return error;
    }
    copy[length] = 0;
    *bytes = copy;
    return 0;
}

int file_scan(struct file *file, void (*consume)(void *state, const void *bytes, size_t length),
              void *state)
{
    uint8_t *piece = malloc(SCAN_PIECE);
    int error = piece ? 0 : SYM_ENOMEM;
    for (uint64_t offset = 0; !error && offset < file->size; offset += SCAN_PIECE) {
        size_t length = SYM_MIN(SCAN_PIECE, file->size - offset);
        error = file_read(file, offset, piece, length);
        if (!error)
            consume(state, piece, length);
    }
    free(piece);
    return error;
}

void file_folder(struct file *file, char *folder, size_t size, struct root **root)
{
    lock(file);
    *root = root_ref(file->root);
    char *real = !file->path || file->root ? NULL
                 : !file->remote           ? realpath(file->path, NULL)
                 : file->fd >= 0           ? path_of_descriptor(file->fd)
                                           : NULL;
    const char *path = real ? real : file->path;
    const char *slash = path ? strrchr(path, '/') : NULL;
    snprintf(folder, size, "%.*s", slash ? (int)(slash - path) : 1, slash ? path : ".");
    unlock(file);
    free(real);
}

size_t file_bytes(struct file *file)
{
    size_t bytes = file->image ? file->size : 0;
    lock(file);
    for (size_t i = 0; i < file->parts.count; i++)
        bytes += file->parts.items[i].bytes ? file->parts.items[i].length : 0;
    unlock(file);
    return bytes;
}

void file_trim(struct file *file)
{
    if (file->image || !file_bytes(file))
        return;
    lock(file);
    bool reachable = is_reachable(file);
    for (size_t i = 0; reachable && i < file->parts.count; i++) {
        free(file->parts.items[i].bytes);
        file->parts.items[i].bytes = NULL;
    }
    unlock(file);
}
