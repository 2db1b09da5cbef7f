/* Which frames the views show, and what they call them. */
#ifndef SYMTOOL_OUTPUTS_FRAMES_H
#define SYMTOOL_OUTPUTS_FRAMES_H

#include "outputs/format.h"

#define FRAME_LABEL_SIZE 320

/* Whether the view folds this stack's internal frames. It doesn't if that would leave nothing of
 * the program, as on a collector's thread. */
bool view_folds(const struct view *view, struct frame_list stack);

static inline bool frame_is_shown(const struct sym_frame *frame, bool folding)
{
    return !folding || !(frame->flags & SYM_FRAME_INTERNAL) || frame->kind == SYM_KIND_GAP;
}

/* The function, "[libc.so.6]", "[unknown]" or "[gap: too-deep]". Not yet escaped. */
const char *frame_label(const struct sym_frame *frame, char buffer[static FRAME_LABEL_SIZE]);

/* What is the root of the origin's stacks in a flame graph. Not yet escaped. */
const char *origin_label(const struct origin *origin);

#endif
