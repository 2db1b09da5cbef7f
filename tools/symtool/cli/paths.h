/* Questions about the files that a command line names. */
#ifndef SYMTOOL_CLI_PATHS_H
#define SYMTOOL_CLI_PATHS_H

#include "cli/messages.h"

#include <stdbool.h>
#include <sys/stat.h>

static inline bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* Says so, which is wrong usage. Either path may be NULL. */
static inline bool would_overwrite(const struct command *command, const char *output,
                                   const char *input)
{
    bool same = output && input && is_same_file(output, input);
    if (same)
        message_usage(command, "%s is both an input and the output", input);
    return same;
}

/* `inputs` ends with NULL. */
static inline bool would_overwrite_any(const struct command *command, const char *output,
                                       const char *const *inputs)
{
    while (*inputs && !would_overwrite(command, output, *inputs))
        inputs++;
    return *inputs;
}

#endif
