/* Files that may be other builds than those that ran. */
#ifndef SYMTOOL_CLI_UNVERIFIED_H
#define SYMTOOL_CLI_UNVERIFIED_H

#include "cli/messages.h"

#include <libsym/kit/text.h>
#include <libsym/sym.h>
#include <sys/stat.h>

/* `saved` is when the list of mappings was written, or zero. Devices are not compared, as overlayfs
 * and btrfs show one in a mapping and another to stat. */
static inline bool file_is_as_mapped(const struct sym_mapping *mapping,
                                     const struct timespec *saved)
{
    struct stat status;
    const struct timespec *changed = &status.st_ctim;
    return saved->tv_sec && !sym_ends_with(mapping->path, " (deleted)") &&
           !stat(mapping->path, &status) && status.st_ino == mapping->inode &&
           (changed->tv_sec != saved->tv_sec ? changed->tv_sec < saved->tv_sec
                                             : changed->tv_nsec <= saved->tv_nsec);
}

/* `path` is the first such file that `input` refers to. */
static inline void warn_of_unverified_file(const char *input, const char *path)
{
    message_warning("%s holds no build ID to check %s against, so the frames of such files are "
                    "marked as guessed; give the files that ran with --sysroot (/ for this "
                    "machine's)",
                    input, path);
}

#endif
