#include "top/capture.h"

#include "cli/messages.h"

#include <fcntl.h>
#include <unistd.h>

#define KEPT_BYTES ((size_t)64 << 10)

/* A command must not take the keys, so it reads /dev/null. */
static bool divert(struct capture *capture, int sink)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool done = nothing >= 0;
    for (int fd = STDIN_FILENO; done && fd <= STDERR_FILENO; fd++) {
        if (!isatty(fd))
            continue;
        capture->originals[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        done = capture->originals[fd] >= 0 && dup2(fd == STDIN_FILENO ? nothing : sink, fd) >= 0;
    }
    if (nothing >= 0)
        close(nothing);
    return done;
}

bool capture_begin(struct capture *capture)
{
    *capture = (struct capture){.originals = {-1, -1, -1}, .pipe = -1, .kept.fd = STDOUT_FILENO};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    capture->pipe = ends[0];
    bool done = !fcntl(ends[0], F_SETFL, O_NONBLOCK) && divert(capture, ends[1]);
    close(ends[1]);
    return done;
}

void capture_collect(struct capture *capture)
{
    struct writer *kept = &capture->kept;
    char bytes[KEPT_BYTES];
    ssize_t length = read(capture->pipe, bytes, sizeof bytes);
    if (length > 0)
        write_bytes(kept, bytes, (size_t)length);
    if (kept->length <= 2 * KEPT_BYTES)
        return;
    const char *end = kept->bytes + kept->length, *start = end - KEPT_BYTES;
    const char *line_end = memchr(start, '\n', KEPT_BYTES);
    start = line_end ? line_end + 1 : start;
    kept->length = (size_t)(end - start);
    memmove(kept->bytes, start, kept->length);
    capture->dropped = true;
}

void capture_release(struct capture *capture)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (capture->originals[fd] >= 0) {
            dup2(capture->originals[fd], fd);
            close(capture->originals[fd]);
        }
        capture->originals[fd] = -1;
    }
    capture_collect(capture);
    if (capture->dropped)
        message_info("only the last of the command's output follows; redirect it to keep it all");
    capture->dropped = false;
    writer_flush(&capture->kept);
}

void capture_end(struct capture *capture)
{
    capture_release(capture);
    if (capture->pipe >= 0)
        close(capture->pipe);
    writer_free(&capture->kept);
}
