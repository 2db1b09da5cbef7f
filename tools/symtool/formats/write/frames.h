/* Which frames the views show, and what they call them. */
#ifndef SYMTOOL_FORMATS_WRITE_FRAMES_H
#define SYMTOOL_FORMATS_WRITE_FRAMES_H

#include "formats/write/format.h"
#include "profile/marks.h"

#define FRAME_LABEL_SIZE 320

/* Whether the view folds this stack's internal frames. It doesn't if that would leave nothing of
 * the program, as on a collector's thread. */
bool view_folds(const struct view *view, struct frame_list stack);

static inline bool frame_is_shown(const struct sym_frame *frame, bool folding)
{
    return !folding || !(frame->flags & SYM_FRAME_INTERNAL) || frame->kind == SYM_KIND_GAP;
}

struct shown_frame {
    uint32_t id;
    uint8_t marks;   /* its own, and those of the frames that are folded into it */
    bool ends_frame; /* it is the last shown of one machine frame's inlined calls */
};

typedef SYM_VECTOR(struct shown_frame) shown_frames;

/* Replaces `shown` with the frames that the view shows of a stack, leaf first. False when memory
 * ran out. */
bool view_show(const struct view *view, uint32_t stack, shown_frames *shown);

/* What follows a label: "", or the like of " [late]" and " [late, guessed]". */
const char *marks_suffix(unsigned marks);
/* The marks of a label that ends in such a suffix. */
uint8_t marks_in(const char *label);

/* A JSON member with the names of a frame's flags, and a comma; nothing if there is no flag. */
void write_flags_member(struct writer *out, unsigned flags);

#define MARKS_SIZE 72

/* Such as " [late]", or " [40% guessed]" for a part of the total; "" with no marks. */
const char *marked_describe(struct marked marked, uint64_t total, char buffer[static MARKS_SIZE]);

/* Languages whose functions can be one another's: "native", "jvm", or else the frame's own. Equal
 * families of one set of tables are the same pointer. */
const char *frame_family(const struct sym_frame *frame);

/* The function, "[libz.so.1+0x4970]", "[libz.so.1]", "[unknown]" or "[gap: too-deep]". Not yet
 * escaped. */
const char *frame_label(const struct sym_frame *frame, char buffer[static FRAME_LABEL_SIZE]);

/* The name of the origin's process. Not yet escaped. */
const char *origin_label(const struct origin *origin);

#endif
