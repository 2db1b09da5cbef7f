#include "store/directory.h"

#include "cli/messages.h"
#include "cli/private.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

bool directory_trusts(const struct directory *directory, uid_t user)
{
    return user == geteuid() || user == directory->owner;
}

static int hand_over(const struct directory *directory, int fd)
{
    if (fd < 0)
        return -errno;
    if (directory->owner == private_owner())
        private_claim(fd);
    return fd;
}

int directory_make_folder(const struct directory *directory, int parent, const char *name)
{
    int error = mkdirat(parent, name, 0700) ? errno : 0;
    int fd = openat(parent, name, OPEN_FOLDER | O_NOFOLLOW);
    if (!error)
        return hand_over(directory, fd);
    return fd >= 0 ? fd : errno == ENOENT ? -error : -errno;
}

int directory_make_file(const struct directory *directory, int parent, const char *name)
{
    return hand_over(directory,
                     openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

/* The parent is held open, so that the folder which is given away is the one that was just made. */
static int make_path(const struct directory *directory, const char *path)
{
    char above[PATH_MAX], name[PATH_MAX];
    snprintf(above, sizeof above, "%s", path);
    snprintf(name, sizeof name, "%s", path);
    const char *parent_path = dirname(above);
    int error = 0;
    for (const char *end = parent_path; *end;) {
        char ancestor[PATH_MAX];
        end = strchrnul(end + 1, '/');
        snprintf(ancestor, sizeof ancestor, "%.*s", (int)(end - parent_path), parent_path);
        if (mkdir(ancestor, 0755) && errno != EEXIST && !error)
            error = errno;
    }
    int parent = open(parent_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return error ? -error : -errno;
    int fd = directory_make_folder(directory, parent, basename(name));
    close(parent);
    return fd;
}

int directory_open(struct directory *directory, const char *path)
{
    directory->owner = strcmp(path, SYSTEM_DIRECTORY) != 0 ? private_owner() : geteuid();
    int fd = open(path, OPEN_FOLDER);
    if (fd < 0)
        fd = errno == ENOENT && *path ? make_path(directory, path) : -errno;
    directory->fd = fd < 0 ? -1 : fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || faccessat(fd, ".", W_OK, AT_EACCESS))
        return message_error("cannot use %s: %s; give --dir a directory that you may write", path,
                             strerror(fd < 0 ? -fd : errno));
    if (!directory_trusts(directory, status.st_uid) || status.st_mode & (S_IWGRP | S_IWOTH))
        return message_error("another user may write to %s; give --dir a directory that is yours "
                             "alone, or a new one",
                             path);
    if (!flock(fd, LOCK_EX | LOCK_NB))
        return STATUS_OK;
    if (errno == EWOULDBLOCK)
        return message_error("another symtool serve is using %s; stop it, or give another --dir",
                             path);
    return message_error("cannot lock %s: %s; give --dir a local directory", path, strerror(errno));
}

void directory_close(struct directory *directory)
{
    if (directory->fd >= 0) {
        flock(directory->fd, LOCK_UN); /* the process that saves the cache has a copy */
        close(directory->fd);
    }
}
