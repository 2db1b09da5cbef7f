#include "serve/token.h"

#include "cli/messages.h"
#include "cli/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHORTEST_TOKEN 16
#define RANDOM_BYTES 24

static const char *read_and_check(const char *path, char token[static SECRET_SIZE])
{
    const char *problem = secret_read(path, token);
    if (!problem && (strlen(token) < SHORTEST_TOKEN || !is_visible_ascii(token)))
        return "a token is 16 or more ASCII characters, with no spaces";
    return problem;
}

int token_read(const char *path, char token[static SECRET_SIZE])
{
    const char *problem = read_and_check(path, token);
    if (problem)
        return message_error("cannot use the token in %s: %s; make one with: (umask 077; head -c "
                             "24 /dev/urandom | base64 >FILE)",
                             path, problem);
    struct stat status;
    if (!stat(path, &status) && status.st_mode & S_IROTH)
        message_warning("every user may read the token; run: chmod o-r %s", path);
    return STATUS_OK;
}

/* Returns NULL, or why the open file can't be trusted. */
static const char *read_private(const struct store *store, int fd, char token[static SECRET_SIZE])
{
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink != 1)
        return "it is not a plain file";
    if (!directory_trusts(&store->directory, status.st_uid) || status.st_mode & (S_IRWXG | S_IRWXO))
        return "other users had access to it";
    char path[DESCRIPTOR_PATH_SIZE];
    return read_and_check(descriptor_path(fd, path), token);
}

/* Returns 0 or an errno. A crash may leave an empty file, which the next server replaces. */
static int save(const struct store *store, const char *token)
{
    if (unlinkat(store->directory.fd, TOKEN_FILE, 0) && errno != ENOENT)
        return errno;
    struct writer out = {
        .fd = directory_make_file(&store->directory, store->directory.fd, TOKEN_FILE)};
    if (out.fd < 0)
        return -out.fd;
    write_format(&out, "%s\n", token);
    int error = !writer_flush(&out) ? out.error : fsync(out.fd) ? errno : 0;
    writer_free(&out);
    close(out.fd);
    if (error)
        unlinkat(store->directory.fd, TOKEN_FILE, 0);
    return error;
}

static int create(struct store *store, char token[static SECRET_SIZE])
{
    uint8_t bytes[RANDOM_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) < 0)
        return errno;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    int error = save(store, token);
    if (error != ENOSPC && error != EDQUOT)
        return error;
    store_make_room(store, error);
    return save(store, token);
}

int token_load_or_create(struct store *store, char token[static SECRET_SIZE])
{
    char path[PATH_MAX];
    store_path(store, TOKEN_FILE, path);
    int fd =
        openat(store->directory.fd, TOKEN_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT) {
        const char *problem = fd < 0 ? strerror(errno) : read_private(store, fd, token);
        if (fd >= 0)
            close(fd);
        if (!problem)
            return STATUS_OK;
        message_warning("the token in %s is replaced by a new one: %s", path, problem);
    }
    int error = create(store, token);
    return error ? message_error("cannot write a token to %s: %s; mend that, or give --token-file",
                                 path, strerror(error))
                 : STATUS_OK;
}
