/* Questions about the files that a command line names. */
#ifndef SYMTOOL_CLI_PATHS_H
#define SYMTOOL_CLI_PATHS_H

#include <stdbool.h>
#include <sys/stat.h>

static inline bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

#endif
