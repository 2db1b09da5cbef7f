/* The one warning for files that may be other builds than those that ran. */
#ifndef SYMTOOL_CLI_UNVERIFIED_H
#define SYMTOOL_CLI_UNVERIFIED_H

#include "cli/messages.h"

/* `path` is the first such file that `input` refers to. */
static inline void warn_of_unverified_file(const char *input, const char *path)
{
    message_warning("%s holds no build ID to check %s against, so the frames of such files are "
                    "marked as guessed; give the files that ran with --sysroot (/ for this "
                    "machine's)",
                    input, path);
}

#endif
