/* Tells where one backtrace ends and the next begins, and what a frame's place in one implies. */
#ifndef SYMTOOL_RESOLVE_GROUPER_H
#define SYMTOOL_RESOLVE_GROUPER_H

#include "resolve/reference.h"

/* What the lines around a backtrace say of it. Zero is unknown. */
struct heading {
    uint64_t pid, tid, count;
    bool outermost_first;
};

/* The last line, if it was a list under a title and the next line may go on from it. */
struct wrapping {
    uint64_t title, last_word; /* hashes */
    uint32_t title_length, width;
};

/* All zeros is the state at the start of a text. */
struct grouper {
    struct { /* the backtrace that is open */
        enum form form;
        enum evidence evidence;
        enum lead lead;     /* of its last address */
        uint32_t numbering; /* REFERENCE_NUMBERED, REFERENCE_COUNTED or 0 */
        size_t frames;
        uint64_t first_key, last_number, last_name;
        unsigned others, patience; /* lines since its last frame, and how many may come */
        unsigned unread;           /* those of them that may have been frames */
        unsigned blanks, spacing;  /* blank lines since its last frame, and after its first */
        bool has_position, headline, recursive, in_libc, at_root, below_root, at_gap, descending;
        bool in_list; /* its last frame followed another on the same line */
        struct wrapping wrapping;
    } open;
    struct heading heading; /* of that backtrace, or of the next */
    unsigned announced;     /* a heading holds for so many more lines */
    unsigned alarmed;       /* and so does word of a crash, after which each line is read */
    uint32_t android;       /* the version in the last tombstone's fingerprint */
    bool in_map;            /* between bpftrace's "@[" and "]" */
    bool in_task;           /* between the kernel's "<TASK>" and "</TASK>" */
    bool in_hs_err;         /* which lists many addresses of code that are no frames */
    bool in_report;         /* of a sanitizer */
    bool at_leaf;           /* the next frame is where its thread was */
    bool after_oops;        /* the kernel now repeats the registers */
};

enum boundary {
    BOUNDARY_NONE,
    BOUNDARY_BACKTRACE,
    BOUNDARY_RUN, /* what follows is from another process, with other mappings */
};

/* Whether no backtrace is open or due, so that a line which screen.h stops would change nothing. */
static inline bool grouper_is_idle(const struct grouper *grouper)
{
    return !grouper->open.frames && !grouper->announced && !grouper->alarmed && !grouper->in_map &&
           !grouper->after_oops;
}

/* The form of which a bare address is a frame here, or FORM_BARE. */
enum form grouper_form_of_address(const struct grouper *grouper);

/* Whether any text before an offset is the name of a frame of bpftrace's here. */
bool grouper_wants_name(const struct grouper *grouper);

/* Whether what may be a frame is one here. A heading adds to its evidence. */
bool grouper_accepts(const struct grouper *grouper, struct reference *reference);

/* Whether a line that is no frame stands where only one can, or looks like a damaged one. */
bool grouper_misses_frame(const struct grouper *grouper, const char *text);

/* Whether the kernel's report of a fault has broken into a backtrace that a program was printing.
 */
static inline bool grouper_is_cut_short(const struct grouper *grouper,
                                        const struct reference *reference)
{
    return reference->form == FORM_SEGFAULT && grouper->open.form == FORM_GLIBC &&
           !grouper->open.others && !grouper->open.blanks && !grouper->open.at_root &&
           !grouper->open.at_gap;
}

/* Whether the frame goes on from the last. If not, end that backtrace before adding it. */
bool grouper_continues(const struct grouper *grouper, const struct reference *reference);
/* Whether frames may be missing between the last and this, which goes on from it. */
bool grouper_skips_frames(const struct grouper *grouper, const struct reference *reference);
/* Whether the frame's callee is another function than the last frame's. */
bool grouper_lacks_callee(const struct grouper *grouper, const struct reference *reference);
/* May correct the reference's kind and flags. */
void grouper_add(struct grouper *grouper, struct reference *reference);

/* Takes any other line, without its prefixes and indentation, and its words' cues. At a boundary,
 * end the backtrace, and only then give the line to grouper_read_heading(). */
enum boundary grouper_pass(struct grouper *grouper, const char *text, unsigned cues);
void grouper_read_heading(struct grouper *grouper, const char *text, unsigned cues);
void grouper_end(struct grouper *grouper);

#endif
