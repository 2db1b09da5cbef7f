#include "formats/text/source.h"

#include "cli/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/vector.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define GZIP_WINDOW (16 + MAX_WBITS)
#define IDLE_STEP_MS 200

struct source {
    const char *name;
    int fd;
    struct source_idle idle;
    bool started, ended, compressed, inside_member, cut;
    z_stream stream; /* its input fields track `raw`, compressed or not */
    size_t peeked_start, peeked_end;
    unsigned char raw[64 << 10]; /* these two are not cleared */
    unsigned char peeked[SOURCE_PEEK_LIMIT];
};

static int fail(const char *name, int error)
{
    message_error("cannot read %s: %s; give the path of a file that you may read", name,
                  strerror(error));
    return -1;
}

struct source *source_open(const char *path, struct source_idle idle)
{
    bool standard = !strcmp(path, "-");
    const char *name = standard ? "standard input" : path;
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct source *source = fd < 0 ? NULL : malloc(sizeof *source);
    if (!source) {
        fail(name, errno);
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    memset(source, 0, offsetof(struct source, raw));
    source->name = name;
    source->fd = fd;
    source->idle = idle;
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    if (source->compressed)
        inflateEnd(&source->stream);
    close(source->fd);
    free(source);
}

const char *source_name(const struct source *source)
{
    return source->name;
}

bool source_was_cut(const struct source *source)
{
    return source->cut;
}

static void wait_for_input(const struct source *source)
{
    const struct source_idle *idle = &source->idle;
    struct pollfd readable = {source->fd, POLLIN, 0};
    if (poll(&readable, 1, 0))
        return;
    if (idle->call)
        idle->call(idle->user);
    while (idle->still && idle->still(idle->user))
        if (poll(&readable, 1, IDLE_STEP_MS))
            return;
    poll(&readable, 1, -1);
}

static ssize_t read_file(struct source *source, void *buffer, size_t capacity)
{
    while (!source->ended) {
        wait_for_input(source);
        ssize_t length = read(source->fd, buffer, capacity);
        if (length > 0)
            return length;
        if (length < 0 && errno != EINTR && errno != EAGAIN)
            return fail(source->name, errno);
        source->ended = !length;
    }
    return 0;
}

/* Reads into `raw`, after its first `kept` bytes. */
static ssize_t fill(struct source *source, size_t kept)
{
    ssize_t length = read_file(source, source->raw + kept, sizeof source->raw - kept);
    if (length < 0)
        return -1;
    source->stream.next_in = source->raw;
    source->stream.avail_in = (uInt)(kept + (size_t)length);
    return source->stream.avail_in;
}

static bool detect_compression(struct source *source)
{
    source->started = true;
    ssize_t length = fill(source, 0);
    if (length == 1 && source->raw[0] == 0x1f)
        length = fill(source, 1);
    if (length < 2 || source->raw[0] != 0x1f || source->raw[1] != 0x8b)
        return length >= 0;
    source->compressed = inflateInit2(&source->stream, GZIP_WINDOW) == Z_OK;
    if (!source->compressed)
        message_out_of_memory();
    return source->compressed;
}

static ssize_t read_compressed(struct source *source, void *buffer, size_t capacity)
{
    z_stream *stream = &source->stream;
    uInt room = (uInt)SYM_MIN(capacity, UINT_MAX);
    stream->next_out = buffer;
    stream->avail_out = room;
    for (;;) {
        source->inside_member |= stream->avail_in > 0;
        int result = inflate(stream, Z_SYNC_FLUSH);
        if (result == Z_STREAM_END) { /* another member may follow */
            inflateReset(stream);
            source->inside_member = false;
        }
        if (stream->avail_out < room)
            return room - stream->avail_out;
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
            message_error("%s is damaged gzip data; get a good copy", source->name);
            return -1;
        }
        ssize_t length = stream->avail_in ? stream->avail_in : fill(source, 0);
        if (length > 0)
            continue;
        if (!length && source->inside_member && !source->cut) {
            message_warning("%s is cut short; the part that is there was read", source->name);
            source->cut = true;
        }
        return length;
    }
}

static ssize_t read_new(struct source *source, void *buffer, size_t capacity)
{
    if (!source->started && !detect_compression(source))
        return -1;
    if (source->compressed)
        return read_compressed(source, buffer, capacity);
    z_stream *stream = &source->stream;
    if (!stream->avail_in && capacity >= sizeof source->raw)
        return read_file(source, buffer, capacity);
    if (!stream->avail_in && fill(source, 0) < 0)
        return -1;
    size_t length = SYM_MIN(capacity, stream->avail_in);
    memcpy(buffer, stream->next_in, length);
    stream->next_in += length;
    stream->avail_in -= (uInt)length;
    return (ssize_t)length;
}

ssize_t source_read(struct source *source, void *buffer, size_t capacity)
{
    size_t length = SYM_MIN(capacity, source->peeked_end - source->peeked_start);
    if (!length)
        return read_new(source, buffer, capacity);
    memcpy(buffer, source->peeked + source->peeked_start, length);
    source->peeked_start += length;
    return (ssize_t)length;
}

ssize_t source_peek(struct source *source, void *buffer, size_t capacity)
{
    capacity = SYM_MIN(capacity, sizeof source->peeked);
    while (source->peeked_end < capacity) {
        ssize_t length =
            read_new(source, source->peeked + source->peeked_end, capacity - source->peeked_end);
        if (length < 0)
            return -1;
        if (!length)
            break;
        source->peeked_end += (size_t)length;
    }
    size_t length = SYM_MIN(capacity, source->peeked_end);
    memcpy(buffer, source->peeked, length);
    return (ssize_t)length;
}

/* -1 unless it is a regular file. */
static off_t file_size(const struct source *source)
{
    struct stat status;
    return fstat(source->fd, &status) || !S_ISREG(status.st_mode) ? -1 : status.st_size;
}

int source_file(const struct source *source)
{
    return source->compressed || file_size(source) < 0 ? -1 : source->fd;
}

struct timespec source_saved(const struct source *source)
{
    struct stat status;
    return fstat(source->fd, &status) || !S_ISREG(status.st_mode) ? (struct timespec){0}
                                                                  : status.st_mtim;
}

int source_percent(const struct source *source)
{
    off_t size = file_size(source), at = lseek(source->fd, 0, SEEK_CUR);
    if (size <= 0 || at < 0)
        return -1;
    return at >= size ? 100 : (int)(100.0 * (double)at / (double)size);
}
