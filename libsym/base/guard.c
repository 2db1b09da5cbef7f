/* Which files are remote, and the calls that reach them. */
#include "base/guard_calls.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#define PIECE_SIZE (256U << 10)
#define CLASS_LIFE_NS SYM_SECOND_NS /* a device's number is used again after an unmount */
#define MOST_DEVICES 4096
#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e
#define EROFS_MAGIC 0xe0f5e1e2

#ifndef RESOLVE_CACHED /* from Linux 5.12 */
#define RESOLVE_CACHED 0x20
#endif

/* ---- Remote or local ------------------------------------------------------------------------- */

/* 1 if the file system is remote. Even this question goes to its server. */
static int64_t run_classify(struct guarded_call *call)
{
    static const uint32_t local[] = {
        TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, ZFS_MAGIC,   BCACHEFS_MAGIC,
        EROFS_MAGIC, RAMFS_MAGIC,           HUGETLBFS_MAGIC,   SYSFS_MAGIC, PROC_SUPER_MAGIC};
    struct statfs status;
    if (fstatfs(call->fd, &status))
        return 1;
    for (size_t i = 0; i < SYM_COUNT(local); i++)
        if (local[i] == (uint32_t)status.f_type)
            return 0;
    return 1;
}

static int64_t classify(struct guard *guard, uint64_t device, int fd)
{
    return guard_call(guard, &(struct guarded_call){device, run_classify, .fd = fd}, NULL, NULL);
}

/* A file system on a block device is local. The others have the major number 0. */
uint64_t guard_device(struct guard *guard, int fd)
{
    struct stat status;
    if (!guard || !guard->pid || file_status(fd, &status) || major(status.st_dev) ||
        !guard_is_enabled(guard))
        return 0;
    uint64_t device = status.st_dev, now_ns = sym_now_ns();
    pthread_mutex_lock(&guard->lock);
    uint64_t known = sym_map_get(&guard->devices, device);
    pthread_mutex_unlock(&guard->lock);
    if (known && now_ns < known + CLASS_LIFE_NS)
        return known & 1 ? device : 0;

    size_t stalls = guard_stalls(guard);
    int64_t remote = classify(guard, device, fd);
    guard_forgive(guard, stalls);
    if (remote < 0)
        return device;
    pthread_mutex_lock(&guard->lock);
    if (guard->devices.count >= MOST_DEVICES)
        sym_map_free(&guard->devices);
    sym_map_put(&guard->devices, device, now_ns >> 1 << 1 | (uint64_t)remote);
    pthread_mutex_unlock(&guard->lock);
    return remote ? device : 0;
}

bool guard_answers(struct guard *guard, uint64_t device, int fd)
{
    return !device || !guard_is_enabled(guard) || classify(guard, device, fd) >= 0;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static int64_t run_open(struct guarded_call *call)
{
    int fd = root_open_file(call->root, call->bytes);
    /* A FUSE server that has no use for closes says so at the first, and is then told of no more.
     */
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0)
        close(copy);
    return fd;
}

static int open_remotely(struct guard *guard, uint64_t key, struct root *root, const char *path)
{
    struct guarded_call request = {key, run_open, true, .root = root, .length = strlen(path) + 1};
    return (int)guard_call(guard, &request, path, NULL);
}

/* Takes over the handle. */
static int open_handle(struct guard *guard, int handle, struct root *root, const char *path)
{
    uint64_t device = guard_device(guard, handle);
    if (!device)
        return file_open_handle(handle, root, path);
    close(handle);
    return open_remotely(guard, device, root, path);
}

/* The kernel's cache of names lacks a part of the path. The folder before that part says which file
 * system will be asked, unless a link or a mount leads on to another. */
static int open_uncached(struct guard *guard, struct root *root, const char *path)
{
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s", path) >= (int)sizeof folder)
        return SYM_ELIMIT;
    int handle = -1;
    const char *rest = path;
    for (char *slash; handle < 0 && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        rest = path + (slash - folder) + 1;
        handle = root_look_up(root, *folder ? folder : "/", RESOLVE_CACHED);
    }
    if (handle < 0 && *path != '/') {
        rest = path;
        handle = root_look_up(root, ".", RESOLVE_CACHED);
    }
    uint64_t device = handle < 0 ? 0 : guard_device(guard, handle);
    int found = -1, error = EXDEV;
    if (handle >= 0 && !device) {
        found = file_look_up(handle, rest + strspn(rest, "/"),
                             RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
        error = errno;
    }
    if (handle >= 0)
        close(handle);
    if (found >= 0)
        return file_open_handle(found, root, path);
    if (error == ENOENT)
        return SYM_ENOENT;
    size_t length = (size_t)(rest - path) + strcspn(rest, "/");
    return open_remotely(guard, device ?: XXH3_64bits(path, length), root, path);
}

/* Without RESOLVE_CACHED there is no telling where a path leads. */
static int open_blindly(struct guard *guard, struct root *root, const char *path)
{
    const char *name = sym_base_name(path);
    return open_remotely(guard, XXH3_64bits(path, (size_t)(name - path)), root, path);
}

int guard_open(struct guard *guard, struct root *root, const char *path)
{
    if (!guard_is_enabled(guard))
        return root_open_file(root, path);
    /* The links in /proc lead straight to their files, and ask no server on the way. */
    bool is_link = !root && sym_starts_with(path, "/proc/") && !strstr(path, "/root/") &&
                   !strstr(path, "/cwd/") && !strstr(path, "/../");
    int handle =
        is_link ? open(path, O_PATH | O_CLOEXEC) : root_look_up(root, path, RESOLVE_CACHED);
    if (handle >= 0)
        return open_handle(guard, handle, root, path);
    if (!is_link && errno == EAGAIN)
        return open_uncached(guard, root, path);
    if (!is_link && (errno == EINVAL || errno == ENOSYS || errno == EPERM))
        return open_blindly(guard, root, path);
    return error_from_errno(errno);
}

/* ---- Reading and closing --------------------------------------------------------------------- */

static int64_t run_read(struct guarded_call *call)
{
    ssize_t got = pread(call->fd, call->bytes, call->length, (off_t)call->offset);
    return got < 0 ? error_from_errno(errno) : got;
}

ssize_t guard_read_some(struct guard *guard, uint64_t device, int fd, uint64_t offset, void *buffer,
                        size_t length)
{
    if (guard_is_enabled(guard)) {
        struct guarded_call request = {device, run_read, .fd = fd, .offset = offset,
                                       .length = length};
        return guard_call(guard, &request, NULL, buffer);
    }
    ssize_t got = pread(fd, buffer, length, (off_t)offset);
    return got < 0 ? error_from_errno(errno) : got;
}

/* A large read goes in pieces, so that those before a stall are in the page cache next time. */
int guard_read(struct guard *guard, uint64_t device, int fd, uint64_t offset, void *buffer,
               size_t length)
{
    if (!device || !guard_is_enabled(guard))
        return file_read_at(fd, offset, buffer, length);
    for (size_t done = 0; done < length;) {
        ssize_t got = guard_read_some(guard, device, fd, offset + done, (char *)buffer + done,
                                      SYM_MIN(length - done, PIECE_SIZE));
        if (got <= 0)
            return got ? (int)got : SYM_ETRUNCATED;
        done += (size_t)got;
    }
    return 0;
}

/* FUSE tells its server of a close, and nothing interrupts the wait for that answer, not even the
 * end of the process. So a question that can be interrupted comes first. */
static int64_t run_close(struct guarded_call *call)
{
    run_classify(call);
    return close(call->fd);
}

void guard_close(struct guard *guard, uint64_t device, int fd)
{
    if (!device || !guard_is_enabled(guard) ||
        !guard_start(guard, &(struct guarded_call){device, run_close, .fd = fd}))
        close(fd);
}
