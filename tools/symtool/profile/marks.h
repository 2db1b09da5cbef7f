/* The flags of a frame, by the names that formats give them. */
#ifndef SYMTOOL_PROFILE_MARKS_H
#define SYMTOOL_PROFILE_MARKS_H

#include <libsym/sym.h>

/* A mark is a flag that says that a frame may be wrong. Views list them in this order. */
enum mark { MARK_LATE, MARK_GUESSED, MARK_APPROXIMATE, MARK_AMBIGUOUS, MARK_COUNT };

enum {
    FRAME_MARKS = SYM_FRAME_LATE | SYM_FRAME_GUESSED | SYM_FRAME_APPROXIMATE | SYM_FRAME_AMBIGUOUS,
    /* The marks that put a frame's caller in doubt too. */
    FRAME_INHERITED_MARKS = SYM_FRAME_LATE | SYM_FRAME_GUESSED,
    FRAME_FLAGS = SYM_FRAME_INLINED | SYM_FRAME_INTERNAL | FRAME_MARKS,
};

/* By bit number. */
static const char *const frame_flag_names[] = {"inlined", "internal",    "late",
                                               "guessed", "approximate", "ambiguous"};

#define FIRST_MARK_BIT 2

static inline unsigned mark_flag(enum mark mark)
{
    return 1U << (FIRST_MARK_BIT + mark);
}

static inline const char *mark_name(enum mark mark)
{
    return frame_flag_names[FIRST_MARK_BIT + mark];
}

/* Of a total, the parts in which a frame had each mark. */
struct marked {
    uint64_t parts[MARK_COUNT];
};

static inline void marked_add(struct marked *marked, unsigned flags, uint64_t value)
{
    for (enum mark mark = 0; flags & FRAME_MARKS && mark < MARK_COUNT; mark++)
        marked->parts[mark] += flags & mark_flag(mark) ? value : 0;
}

/* The marks that any part has. */
static inline unsigned marked_flags(const struct marked *marked)
{
    unsigned flags = 0;
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        flags |= marked->parts[mark] ? mark_flag(mark) : 0;
    return flags;
}

#endif
