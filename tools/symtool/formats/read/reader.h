/* Reads a recording of any kind into a profile. The content tells the kind: to add one, define a
 * reader and list it in reader.c. */
#ifndef SYMTOOL_FORMATS_READ_READER_H
#define SYMTOOL_FORMATS_READ_READER_H

#include "cli/symbols.h"
#include "formats/text/lines.h"
#include "profile/profile.h"

#include <time.h>

/* The reading of one input. The caller sets the first four, and zeroes the rest. */
struct import {
    sym_context *context;
    struct profile *profile;
    const struct symbol_options *symbols;
    const char *perf_map; /* or NULL */

    const char *name; /* for messages */
    /* A reader keeps here what the profile or the tracker returns, and stops if that is not zero.
     * It says nothing, since profile_finish() will. */
    int error;

    struct coverage coverage;        /* from a reader whose input states it */
    struct timespec saved;           /* when it was written, if it is a file */
    uint64_t skipped, first_skipped; /* lines */

    int percent; /* from a reader that knows better than its source how far it has come */

    void *reader; /* its own state, for callbacks that get the import */
    struct source *source;
    uint64_t progress_at_ns;
    unsigned steps;
};

/* "-" is standard input. Says what is wrong and returns an exit status. */
int import_recording(struct import *import, const char *path);

/* For commands that take other input. Whether bytes begin a recording, and the name of the kind of
 * recording that a line belongs to, or NULL. */
bool import_claims_head(const uint8_t *head, size_t length);
const char *import_kind_of_line(const char *text);

/* Shows how far a long job has come. Cheap enough to call for every record. */
void import_show_progress(struct import *import);

/* Counts a line that was taken, and has turned out not to be of the format. */
void import_skip_line(struct import *import, uint64_t number);

struct binary_reader {
    /* `head` is the input's first bytes, after gzip is undone: 256, unless it has fewer. */
    bool (*claims)(const uint8_t *head, size_t length);
    /* Reads `import->source`, from its start. Says what is wrong and returns an exit status. */
    int (*read)(struct import *import);
};

enum line_result {
    LINE_TAKEN,
    LINE_SKIPPED, /* not of this format; a warning counts such lines */
    LINE_FAILED,  /* the reader has said what is wrong */
};

/* The first line that a reader claims chooses it, and it then gets the lines before that one too.
 */
struct line_reader {
    const char *name;                     /* "folded stacks" */
    bool (*claims)(const char *text);     /* or NULL */
    void *(*open)(struct import *import); /* NULL when memory ran out */
    enum line_result (*take)(void *state, const struct line *line);
    /* Frees the state. `complete` is false after a failure. Returns an exit status. */
    int (*close)(void *state, bool complete);
    /* For a format that no single line shows. It is asked once no reader has claimed any of the
     * input's first lines. May be NULL. */
    bool (*claims_start)(const struct line *lines, size_t count);
    bool takes_pieces; /* of a line that is too long to have a text */
};

#endif
