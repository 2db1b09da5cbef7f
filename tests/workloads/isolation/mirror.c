/* mirror MOUNTPOINT FOLDER: a read-only FUSE view of a folder, which hears of each close as sshfs
 * does. SIGSTOP makes it a hung server. While FOLDER/slow exists, each read takes a second. */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdio.h>
#include <unistd.h>

static int folder;

static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    (void)file;
    return fstatat(folder, relative(path), status, 0) ? -errno : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    int fd = openat(folder, relative(path), O_RDONLY);
    file->fh = (uint64_t)fd;
    file->keep_cache = 1;
    return fd < 0 ? -errno : 0;
}

static int on_read(const char *path, char *buffer, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)path;
    if (!faccessat(folder, "slow", F_OK, 0))
        sleep(1);
    ssize_t got = pread((int)file->fh, buffer, size, offset);
    return got < 0 ? -errno : (int)got;
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
    (void)path;
    (void)file;
    return 0;
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return close((int)file->fh);
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {.getattr = on_getattr,
                                                      .open = on_open,
                                                      .read = on_read,
                                                      .flush = on_flush,
                                                      .release = on_release};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    if (argc != 3 || (folder = open(argv[2], O_PATH)) < 0)
        return 2;
    struct fuse *fuse = fuse_new(&arguments, &operations, sizeof operations, NULL);
    if (!fuse || fuse_mount(fuse, argv[1]))
        return 1;
    puts("READY");
    fflush(stdout);
    return fuse_loop_mt(fuse, 0);
}
