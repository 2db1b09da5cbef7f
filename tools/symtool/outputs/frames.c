#include "outputs/frames.h"

#include <libsym/kit/text.h>

bool view_folds(const struct view *view, struct frame_list stack)
{
    for (size_t i = 0; i < stack.count && !view->show_internal; i++) {
        const struct sym_frame *frame = tables_frame(view->tables, stack.ids[i]);
        if (!(frame->flags & SYM_FRAME_INTERNAL) && frame->kind != SYM_KIND_GAP &&
            frame->kind != SYM_KIND_KERNEL)
            return true;
    }
    return false;
}

const char *frame_label(const struct sym_frame *frame, char buffer[static FRAME_LABEL_SIZE])
{
    if (frame->kind == SYM_KIND_GAP) {
        snprintf(buffer, FRAME_LABEL_SIZE, "[gap: %s]", sym_reason_name(frame->reason));
        return buffer;
    }
    if (frame->function)
        return frame->function;
    if (!frame->module)
        return "[unknown]";
    if (frame->module[0] == '[')
        return frame->module;
    snprintf(buffer, FRAME_LABEL_SIZE, "[%.300s]", sym_base_name(frame->module));
    return buffer;
}

const char *origin_label(const struct origin *origin)
{
    return origin->labels[LABEL_PROCESS] ? origin->labels[LABEL_PROCESS] : "[unknown]";
}
