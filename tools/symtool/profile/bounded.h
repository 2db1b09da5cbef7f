/* A native function that has no name may still have known bounds. Its frames then have a raw name
 * of its module and its first address, such as "libz.so.1+0x4970". */
#ifndef SYMTOOL_PROFILE_BOUNDED_H
#define SYMTOOL_PROFILE_BOUNDED_H

#include <inttypes.h>
#include <libsym/kit/text.h>
#include <libsym/sym.h>

#define BOUNDED_NAME_SIZE 288

static inline bool frame_may_be_bounded(const struct sym_frame *frame)
{
    return !frame->function && frame->kind == SYM_KIND_NATIVE && frame->module &&
           frame->module[0] != '[';
}

static inline bool frame_is_bounded(const struct sym_frame *frame)
{
    return frame_may_be_bounded(frame) && frame->raw && strstr(frame->raw, "+0x");
}

/* The frame then points into `buffer`. */
static inline void frame_set_bounds(struct sym_frame *frame, uint64_t start,
                                    char buffer[static BOUNDED_NAME_SIZE])
{
    snprintf(buffer, BOUNDED_NAME_SIZE, "%.256s+0x%" PRIx64, sym_base_name(frame->module), start);
    frame->raw = buffer;
}

/* Of a bounded frame: "0x4970". */
static inline const char *frame_function_address(const struct sym_frame *frame)
{
    return strrchr(frame->raw, '+') + 1;
}

#endif
