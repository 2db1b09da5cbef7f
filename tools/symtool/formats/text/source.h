/* The bytes of a file or pipe as they come, with gzip undone. */
#ifndef SYMTOOL_FORMATS_TEXT_SOURCE_H
#define SYMTOOL_FORMATS_TEXT_SOURCE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <time.h>

struct source;

#define SOURCE_PEEK_LIMIT 4096

/* Called when a read is about to wait, so that the results so far can be shown. May be all zeros.
 */
struct source_idle {
    void (*call)(void *user);
    void *user;
    /* Called then too, and again a few times a second for as long as it returns true. */
    bool (*still)(void *user);
};

/* "-" is standard input. Says what is wrong and returns NULL. `path` outlives the source. */
struct source *source_open(const char *path, struct source_idle idle);
void source_close(struct source *source);

/* For messages. */
const char *source_name(const struct source *source);

/* Whether the end came too early, so that the last line or record may be a piece of one. */
bool source_was_cut(const struct source *source);

/* At least one byte, 0 at the end, or -1 after saying what is wrong. A compressed file that is cut
 * short ends there, with a warning. */
ssize_t source_read(struct source *source, void *buffer, size_t capacity);

/* Before the first read: the first bytes, fewer than `capacity` only at the end. Reads give them
 * again. -1 after saying what is wrong. */
ssize_t source_peek(struct source *source, void *buffer, size_t capacity);

/* After a peek: the descriptor if this is a regular file that is not compressed, else -1. */
int source_file(const struct source *source);

/* When a regular file was last written; else all zeros. */
struct timespec source_saved(const struct source *source);

/* How much of a regular file has been read, from 0 to 100, or -1 for a pipe. */
int source_percent(const struct source *source);

#endif
