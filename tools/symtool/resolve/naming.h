/* Turns a backtrace's references into frames: from their files where that is better than what was
 * printed, and as printed where it is not. */
#ifndef SYMTOOL_RESOLVE_NAMING_H
#define SYMTOOL_RESOLVE_NAMING_H

#include "resolve/placing.h"

/* Set up `placer`, and zero the rest. */
struct naming {
    struct placer placer;
    /* Of the last backtrace. A frame's `location` is the index of its reference, and its strings
     * may be the reference's. */
    SYM_VECTOR(struct sym_frame) frames;
    size_t unplaced; /* how many of them nothing says where to look for */
    struct spelling {
        uint64_t key;
        struct sym_location location;
    } spellings[1024]; /* of printed names, by their hashes */
    struct sym_map warned;
    struct sym_arena arena;
};

/* Takes what the placer has just placed. Returns 0 or a SYM_E code. Warns once of each file that is
 * missing or wrong. */
int naming_name(struct naming *naming, struct reference *references, size_t count);
void naming_free(struct naming *naming);

#endif
