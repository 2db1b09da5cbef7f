/* Tells where one backtrace ends and the next begins, and what a frame's place in one implies. */
#ifndef SYMTOOL_RESOLVE_GROUPER_H
#define SYMTOOL_RESOLVE_GROUPER_H

#include "resolve/reference.h"

/* What the lines around a backtrace say of it. Zero is unknown. */
struct heading {
    uint64_t pid, tid, count;
};

/* All zeros is the state at the start of a text. */
struct grouper {
    struct { /* the backtrace that is open */
        enum form form;
        size_t frames;
        uint64_t first_key, last_number;
        unsigned others, patience; /* lines since its last frame, and how many may come */
        unsigned blanks, spacing;  /* blank lines since its last frame, and after its first */
        bool headline, recursive, in_libc, at_root, below_root, at_gap;
    } open;
    struct heading heading; /* of that backtrace, or of the next */
    bool in_map;            /* between bpftrace's "@[" and "]" */
    bool in_task;           /* between the kernel's "<TASK>" and "</TASK>" */
    bool at_leaf;           /* the next frame is where its thread was */
    bool after_oops;        /* the kernel now repeats the registers */
};

enum boundary {
    BOUNDARY_NONE,
    BOUNDARY_BACKTRACE,
    BOUNDARY_RUN, /* what follows is from another process, with other mappings */
};

/* Whether a bare address is a frame of a backtrace here. */
bool grouper_wants_address(const struct grouper *grouper);

/* Whether any text before an offset is the name of a frame of bpftrace's here. */
bool grouper_wants_name(const struct grouper *grouper);

/* Whether a line that is no frame stands in a map where only one can. A second such line does not,
 * since the map may have been cut off. */
bool grouper_misses_frame(const struct grouper *grouper, const char *text);

/* Whether the frame goes on from the last. If not, end that backtrace before adding it. */
bool grouper_continues(const struct grouper *grouper, const struct reference *reference);
/* May correct the reference's kind and flags. */
void grouper_add(struct grouper *grouper, struct reference *reference);

/* Takes any other line, without its prefixes and indentation. At a boundary, end the backtrace, and
 * only then give the line to grouper_read_heading(). */
enum boundary grouper_pass(struct grouper *grouper, const char *text);
void grouper_read_heading(struct grouper *grouper, const char *text);
void grouper_end(struct grouper *grouper);

#endif
