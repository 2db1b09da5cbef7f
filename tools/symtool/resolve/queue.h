/* Lines that wait until their backtrace is whole, or until its mappings have come. */
#ifndef SYMTOOL_RESOLVE_QUEUE_H
#define SYMTOOL_RESOLVE_QUEUE_H

#include "resolve/answers.h"
#include "resolve/grouper.h"
#include "resolve/naming.h"

/* Lines of one sort, and where the first was. */
struct line_count {
    uint64_t count, first;
    const char *file;
};

static inline void count_lines(struct line_count *count, uint64_t more, const char *file,
                               uint64_t number)
{
    if (!count->count)
        *count = (struct line_count){0, number, file};
    count->count += more;
}

struct queued_backtrace {
    size_t first, count; /* in `references` */
    uint64_t number;     /* of its first line */
    struct heading heading;
};

/* Where a reference's frames are shown. */
struct queued_place {
    size_t lines; /* how many of the held lines come before them */
    size_t indent;
};

/* Set `answers` and `file`, set up `naming`, and zero the rest. */
struct queue {
    struct answers *answers;
    const char *file;
    struct naming naming;
    struct line_count answered, unplaced;

    SYM_VECTOR(struct line) lines; /* for the text format only */
    SYM_VECTOR(struct reference) references;
    SYM_VECTOR(struct queued_place) places;
    SYM_VECTOR(struct queued_backtrace) backtraces;
    struct sym_arena arena;
    size_t indent; /* of the last line */
    bool open;     /* the last backtrace may go on */
};

/* These return 0 or a SYM_E code, and copy what they keep. A line is not held if nothing is. A
 * frame stands on the line that was added last. */
int queue_add_line(struct queue *queue, const struct line *line);
int queue_add_frame(struct queue *queue, uint64_t line_number, const struct reference *reference);
/* Replaces the last reference with one that the last line has added to. */
int queue_amend_frame(struct queue *queue, const struct reference *reference);
void queue_end_backtrace(struct queue *queue, struct heading heading);

/* Answers all that it holds, none of which may be open. */
int queue_drain(struct queue *queue);

size_t queue_bytes(const struct queue *queue);
void queue_free(struct queue *queue);

#endif
