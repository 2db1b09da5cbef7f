/* A format renders a profile's tables. To add one, define it and list it in formats.c. */
#ifndef SYMTOOL_FORMATS_WRITE_FORMAT_H
#define SYMTOOL_FORMATS_WRITE_FORMAT_H

#include "cli/options.h"
#include "cli/writer.h"
#include "profile/tables.h"

/* What a table has a row for. */
enum grouping { BY_FUNCTION, BY_LINE, BY_FILE, BY_MODULE };
#define GROUPING_NAMES "function|line|file|module"

/* What a comparison compares. Sides that have no rate are compared by their shares. */
enum basis { BASIS_RATE, BASIS_TOTAL, BASIS_SHARE };
#define BASIS_NAMES "rate|total|share"

/* One rendering of a profile. */
struct view {
    struct writer *out;
    const struct tables *tables;
    const char *title; /* or NULL */
    bool show_internal, color, snapshot;
    void *state; /* the format's own: `state_size` bytes, zero at first */
    const struct option_strings *languages; /* whose frames it shows; NULL or none for all */
    enum grouping grouping;
    enum basis basis;
    const struct option_strings *source_dirs; /* NULL unless the page is to hold source code */
};

/* Any hook may be NULL. They return false when memory ran out; the writer keeps its own errors. A
 * format that writes much calls writer_flush_if_full() between its records. */
struct format {
    const char *name;
    const char *suffix; /* of the file names that choose it */
    bool wants_timeline, is_binary;
    bool has_table; /* so it follows the view's grouping */
    size_t state_size;
    /* Each sample as it comes. A format that has this hook reaches its file while recording. */
    bool (*add)(struct view *view, const struct entry *entry);
    /* A few times a second while recording, and before `finish`: write what `add` held back. */
    bool (*flush)(struct view *view);
    /* Such a format needs this too: the tables are about to be emptied, to bound their memory. */
    bool (*forget)(struct view *view);
    bool (*finish)(struct view *view);
    void (*free_state)(void *state); /* what it points to, not itself */
};

extern const struct format folded_format, html_format, json_format, otlp_format, pprof_format,
    speedscope_format, svg_format, symrec_format, table_format, text_format;

/* From -f, else from the name given to -o; either may be NULL. With neither, it is text. Says what
 * is wrong and returns NULL, which is wrong usage. */
const struct format *format_choose(const char *name, const char *path);

#endif
