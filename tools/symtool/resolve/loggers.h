/* Tells what a logger has added to a frame: by its look, and by its staying the same from line to
 * line. */
#ifndef SYMTOOL_RESOLVE_LOGGERS_H
#define SYMTOOL_RESOLVE_LOGGERS_H

#include "resolve/reference.h"

/* What follows the fields that begin a line, such as a time, a level and tags in brackets. */
const char *loggers_skip_fields(const char *text, bool has_time);

/* What follows the prefix that `text` shares with `model`, which is a line that was no frame. */
const char *loggers_skip_shared(const char *model, const char *text, bool has_stamp);

/* The message of a line in JSON or logfmt, which the caller frees. NULL for any other line. */
char *loggers_unwrap(const char *text);

/* Takes away a name or a line that all frames of a backtrace have, whatever their addresses. */
void loggers_drop_constants(struct reference *references, size_t count);

#endif
