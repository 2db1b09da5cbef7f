/* The bytes of a file or pipe as they come, with gzip undone. */
#ifndef SYMTOOL_INPUTS_SOURCE_H
#define SYMTOOL_INPUTS_SOURCE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct source;

/* Called when a read is about to wait, so that the results so far can be shown. May be all zeros.
 */
struct source_idle {
    void (*call)(void *user);
    void *user;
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

#endif
