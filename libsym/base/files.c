#include "base/files.h"

#include "base/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MAX_LINKS 40
#define MAX_TEXT_SIZE ((size_t)1 << 30)

struct root_identity {
    uint64_t device, inode, mount;
};

struct root {
    atomic_uint references;
    int fd;
    struct root_identity identity;
};

int file_status(int fd, struct stat *status)
{
    struct statx known;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &known))
        return fstat(fd, status);
    *status = (struct stat){
        .st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
        .st_ino = known.stx_ino,
        .st_mode = known.stx_mode,
        .st_nlink = known.stx_nlink,
        .st_uid = known.stx_uid,
        .st_size = (off_t)known.stx_size,
        .st_mtim = {known.stx_mtime.tv_sec, known.stx_mtime.tv_nsec},
        .st_ctim = {known.stx_ctime.tv_sec, known.stx_ctime.tv_nsec},
    };
    return 0;
}

bool file_is_still_open(int fd, uint64_t device, uint64_t inode)
{
    struct stat status;
    if (file_status(fd, &status))
        return errno != EBADF;
    return status.st_dev == device && status.st_ino == inode;
}

/* Two mount namespaces can have one directory as their root, with other mounts below it, so the
 * mount counts too. */
static bool identify(int fd, struct root_identity *identity)
{
    struct stat status;
    if (file_status(fd, &status))
        return false;
    *identity = (struct root_identity){status.st_dev, status.st_ino, 0};
    char path[64], *text = NULL;
    snprintf(path, sizeof path, "/proc/thread-self/fdinfo/%d", fd);
    if (file_read_text(AT_FDCWD, path, &text, NULL) || !text)
        return false;
    const char *field = strstr(text, "mnt_id:");
    identity->mount = field ? strtoull(field + 7, NULL, 10) : 0;
    free(text);
    return identity->mount != 0;
}

static bool is_own_root(const struct root_identity *identity)
{
    struct root_identity own;
    int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool same = identify(fd, &own) && !memcmp(&own, identity, sizeof own);
    close(fd);
    return same;
}

int root_open(const char *path, struct root **root)
{
    *root = NULL;
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno);
    struct root_identity identity = {0};
    if (identify(fd, &identity) && is_own_root(&identity)) {
        close(fd);
        return 0;
    }
    *root = malloc(sizeof **root);
    if (!*root) {
        close(fd);
        return SYM_ENOMEM;
    }
    **root = (struct root){1, fd, identity};
    return 0;
}

struct root *root_ref(struct root *root)
{
    if (root)
        atomic_fetch_add(&root->references, 1);
    return root;
}

void root_unref(struct root *root)
{
    if (root && atomic_fetch_sub(&root->references, 1) == 1) {
        close(root->fd);
        free(root);
    }
}

bool root_equal(const struct root *left, const struct root *right)
{
    return left == right || (left && right && left->identity.mount &&
                             !memcmp(&left->identity, &right->identity, sizeof left->identity));
}

/* Opens a path that holds no link and no "..", refusing one that has become a link since. */
static int open_plain(int root, const char *path)
{
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    while (fd >= 0 && *path) {
        char name[NAME_MAX + 1];
        size_t length = strcspn(++path, "/");
        snprintf(name, sizeof name, "%.*s", (int)length, path);
        path += length;
        int next = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), number = errno;
        close(fd);
        errno = number;
        fd = next;
    }
    return fd;
}

/* RESOLVE_IN_ROOT by hand, for kernels before 5.6 and for filters that refuse openat2. */
static int resolve_by_hand(int root, const char *path)
{
    char done_chars[PATH_MAX], rest[PATH_MAX], link[PATH_MAX];
    struct sym_text done = sym_text_in(done_chars, sizeof done_chars);
    if (snprintf(rest, sizeof rest, "%s", path) >= (int)sizeof rest)
        return SYM_ELIMIT;
    int links = 0;
    for (const char *at = rest; *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/"), parent = done.length;
        const char *name = at;
        at += length;
        if (length <= 2 && !strncmp(name, "..", length)) {
            if (length == 2 && done.length)
                done.length = (size_t)(strrchr(done.chars, '/') - done.chars);
            done.chars[done.length] = '\0';
            continue;
        }
        sym_text_printf(&done, "/%.*s", (int)length, name);
        if (done.overflowed || length > NAME_MAX)
            return SYM_ELIMIT;
        int fd = open_plain(root, done.chars);
        if (fd < 0)
            return error_from_errno(errno);
        ssize_t size = readlinkat(fd, "", link, sizeof link);
        close(fd);
        if (size <= 0)
            continue;
        if (++links > MAX_LINKS || (size_t)size + strlen(at) >= sizeof rest)
            return SYM_ENOENT;
        memmove(rest + size, at, strlen(at) + 1);
        memcpy(rest, link, (size_t)size);
        at = rest;
        done.length = link[0] == '/' ? 0 : parent;
        done.chars[done.length] = '\0';
    }
    int fd = open_plain(root, done.chars);
    return fd < 0 ? error_from_errno(errno) : fd;
}

int file_look_up(int folder, const char *path, uint64_t flags)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = flags};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int root_look_up(const struct root *root, const char *path, uint64_t flags)
{
    return root ? file_look_up(root->fd, path, flags | RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS)
                : file_look_up(AT_FDCWD, path, flags);
}

static int resolve(const struct root *root, const char *path)
{
    int fd;
    if (root) {
        fd = root_look_up(root, path, 0);
        if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
            return resolve_by_hand(root->fd, path);
    } else {
        fd = open(path, O_PATH | O_CLOEXEC);
    }
    return fd < 0 ? error_from_errno(errno) : fd;
}

int root_open_file(const struct root *root, const char *path)
{
    int handle = resolve(root, path);
    return handle < 0 ? handle : file_open_handle(handle, root, path);
}

int file_open_handle(int handle, const struct root *root, const char *path)
{
    /* Opening a device can have effects of its own, so the type is checked on a path handle. */
    struct stat status;
    int fd = SYM_EFORMAT;
    if (!file_status(handle, &status) && S_ISREG(status.st_mode)) {
        char self[64];
        snprintf(self, sizeof self, "/proc/thread-self/fd/%d", handle);
        fd = open(self, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT && !root) /* no /proc here */
            fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
            fd = error_from_errno(errno);
    }
    close(handle);
    return fd;
}

int file_read_at(int fd, uint64_t offset, void *buffer, size_t length)
{
    if (offset > INT64_MAX || length > INT64_MAX - offset)
        return SYM_ETRUNCATED;
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, (char *)buffer + done, length - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? error_from_errno(errno) : SYM_ETRUNCATED;
        done += (size_t)got;
    }
    return 0;
}

int file_read_text(int directory, const char *path, char **text, size_t *length)
{
    int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno);
    SYM_VECTOR(char) chars = {0};
    int error = 0;
    while (!error) {
        if (chars.count > MAX_TEXT_SIZE || !sym_vector_reserve(&chars, 4097)) {
            error = SYM_ENOMEM;
            break;
        }
        ssize_t got = read(fd, chars.items + chars.count, chars.capacity - chars.count - 1);
        if (got == 0)
            break;
        if (got > 0)
            chars.count += (size_t)got;
        else if (errno != EINTR)
            error = error_from_errno(errno);
    }
    close(fd);
    if (error || !chars.items) {
        free(chars.items);
        return error ? error : SYM_ENOMEM;
    }
    chars.items[chars.count] = '\0';
    *text = chars.items;
    if (length)
        *length = chars.count;
    return 0;
}
