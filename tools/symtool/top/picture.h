/* What `symtool top` shows of the last few seconds, as lines that are safe for a terminal. */
#ifndef SYMTOOL_TOP_PICTURE_H
#define SYMTOOL_TOP_PICTURE_H

#include "formats/write/format.h"

#define FUNCTIONS_HEADING "  OWN%  TOTAL%  LANGUAGE    FUNCTION"

struct picture_line {
    const char *text;
    size_t colored_from; /* an offset in the text */
    uint8_t color;       /* of a 256-colour terminal */
};

typedef SYM_VECTOR(struct picture_line) picture_lines;

struct picture_thread {
    int32_t pid, tid;
    size_t first_frame, frame_count; /* its latest stack, in `frames` */
};

/* It owns its text, so another thread may show it while the tables change. */
struct picture {
    const char *heading, *threads_heading;
    picture_lines threads, by_own, by_total, frames;
    SYM_VECTOR(struct picture_thread) thread_details; /* one for each of `threads` */
    struct sym_arena text;
};

/* Of the view's totals, which are the single samples of the last `span_ns` in the order of their
 * time. `event` is what they are of, or NULL for time. NULL when memory ran out. */
struct picture *picture_create(const struct view *view, uint64_t span_ns, const char *event);
void picture_destroy(struct picture *picture);

/* Its first rows, as plain text. */
void picture_write(const struct picture *picture, struct writer *out);

#endif
