/* The file that an output goes to. A file that is made here is private, and replaces an existing
 * file only once it is whole. A device, a pipe or standard output is written as it is. */
#ifndef SYMTOOL_FORMATS_WRITE_DESTINATION_H
#define SYMTOOL_FORMATS_WRITE_DESTINATION_H

#include "cli/writer.h"

struct destination {
    struct writer out; /* its `error` tells why any of these functions failed */
    char *created;     /* the file being written, if it was made here */
    char *replaces;    /* the file that it will be renamed to, or NULL */
};

/* Whether `path` is NULL, "-" or another name of standard output. */
bool destination_is_stdout(const char *path);

bool destination_open(struct destination *destination, const char *path);
/* A new private file in `directory`. */
bool destination_open_temporary(struct destination *destination, const char *directory,
                                const char *suffix);

/* Completes the file. Whatever the result, destination_close() follows. */
bool destination_commit(struct destination *destination);
/* After a failure: cuts the file back to its whole records, and returns its name if any are left.
 */
const char *destination_salvage(struct destination *destination);
/* Unless `keep` is set, removes the file that was made. */
void destination_close(struct destination *destination, bool keep);

/* Whether it is a terminal, and NO_COLOR does not object. */
bool destination_wants_color(const struct destination *destination);

/* Says why `path` can't be written and then `outcome`, or a remedy if that is NULL. A pipe whose
 * reader has had enough is not worth a message. Returns an exit status. */
int destination_fail(const char *path, int error, const char *outcome);
/* Has destination_fail() explain a closed pipe too, for a user who is left waiting for a command.
 */
void destination_report_closed_pipes(void);

#endif
