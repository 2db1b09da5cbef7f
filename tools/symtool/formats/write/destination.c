#include "formats/write/destination.h"

#include "cli/messages.h"
#include "cli/private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool reports_closed_pipes;

bool destination_is_stdout(const char *path)
{
    if (!path || !strcmp(path, "-"))
        return true;
    struct stat named, standard;
    return strcmp(path, "/dev/null") != 0 && !stat(path, &named) &&
           !fstat(STDOUT_FILENO, &standard) && named.st_dev == standard.st_dev &&
           named.st_ino == standard.st_ino;
}

static bool fail(struct destination *destination, int error)
{
    destination->out.error = error;
    return false;
}

/* Makes "DIRECTORY/symtool-XXXXXX.SUFFIX", where DIRECTORY is the first `length` bytes. */
static bool create_unique(struct destination *destination, const char *directory, size_t length,
                          const char *suffix)
{
    char *name;
    if (asprintf(&name, "%.*s/symtool-XXXXXX%s", (int)length, directory, suffix) < 0)
        return fail(destination, ENOMEM);
    destination->out.fd = mkostemps(name, (int)strlen(suffix), O_CLOEXEC);
    if (destination->out.fd < 0) {
        fail(destination, errno);
        free(name);
        return false;
    }
    private_claim(destination->out.fd);
    destination->created = name;
    return true;
}

static bool create_replacement(struct destination *destination, const char *path,
                               const struct stat *old)
{
    char *real = destination->replaces = realpath(path, NULL);
    if (!real)
        return fail(destination, errno);
    if (!create_unique(destination, real, (size_t)(strrchr(real, '/') - real), ".partial"))
        return false;
    /* The owner's choice to share the file with just a group is kept. Rights for everyone are what
     * a umask leaves, and another user's file may have been put there to receive the samples. */
    bool is_ours = old->st_uid == private_owner() || old->st_uid == geteuid();
    if (is_ours && old->st_mode & S_IRWXG && !(old->st_mode & S_IRWXO) &&
        !fchown(destination->out.fd, (uid_t)-1, old->st_gid))
        fchmod(destination->out.fd, old->st_mode & 0660);
    return true;
}

static bool create_new(struct destination *destination, const char *path)
{
    destination->out.fd = private_create(AT_FDCWD, path);
    if (destination->out.fd < 0)
        return fail(destination, errno == EEXIST ? ENOENT : errno); /* a dangling link */
    destination->created = strdup(path);
    return destination->created || fail(destination, ENOMEM);
}

bool destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){.out.fd = -1};
    if (destination_is_stdout(path)) {
        destination->out.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        return destination->out.fd >= 0 || fail(destination, errno);
    }
    int fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? create_new(destination, path) : fail(destination, errno);
    struct stat old;
    if (!fstat(fd, &old) && S_ISREG(old.st_mode)) {
        close(fd);
        return create_replacement(destination, path, &old);
    }
    destination->out.fd = fd;
    return true;
}

bool destination_open_temporary(struct destination *destination, const char *directory,
                                const char *suffix)
{
    *destination = (struct destination){.out.fd = -1};
    return create_unique(destination, directory, strlen(directory), suffix);
}

static bool was_removed(const struct destination *destination)
{
    struct stat status;
    return !fstat(destination->out.fd, &status) && !status.st_nlink;
}

bool destination_commit(struct destination *destination)
{
    if (!writer_flush(&destination->out))
        return false;
    if (!destination->created)
        return true;
    if (was_removed(destination))
        return fail(destination, ENOENT);
    /* A network file system reports a failed write when any copy of the descriptor is closed. */
    int copy = dup(destination->out.fd);
    if (copy >= 0 && close(copy) && errno != EINTR)
        return fail(destination, errno);
    if (destination->replaces && rename(destination->created, destination->replaces))
        return fail(destination, errno);
    return true;
}

const char *destination_salvage(struct destination *destination)
{
    bool any = destination->created && destination->out.written && !was_removed(destination) &&
               !ftruncate(destination->out.fd, (off_t)destination->out.written);
    return any ? destination->created : NULL;
}

void destination_close(struct destination *destination, bool keep)
{
    if (destination->created && !keep)
        unlink(destination->created);
    if (destination->out.fd >= 0)
        close(destination->out.fd);
    writer_free(&destination->out);
    free(destination->created);
    free(destination->replaces);
    *destination = (struct destination){.out.fd = -1};
}

bool destination_wants_color(const struct destination *destination)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(destination->out.fd) && !(no_color && *no_color) &&
           !(terminal && !strcmp(terminal, "dumb"));
}

void destination_report_closed_pipes(void)
{
    reports_closed_pipes = true;
}

int destination_fail(const char *path, int error, const char *outcome)
{
    if (error == EPIPE && !reports_closed_pipes)
        return STATUS_FAILED;
    if (error == EPIPE)
        outcome = "its reader has closed it";
    if (!outcome && error == WRITER_STALLED)
        outcome = "the rest is dropped";
    if (!outcome)
        outcome = error == ENOSPC || error == EDQUOT
                      ? "free some space, or give -o a file on another disk"
                      : "give -o a file that you may write, in a directory that you may write";
    return message_error(
        "cannot write %s: %s; %s", path && strcmp(path, "-") != 0 ? path : "standard output",
        error == WRITER_STALLED ? "its reader has stalled" : strerror(error), outcome);
}
