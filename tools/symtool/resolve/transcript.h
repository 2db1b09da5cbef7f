/* Follows a text line by line, and answers each backtrace as early as it can. */
#ifndef SYMTOOL_RESOLVE_TRANSCRIPT_H
#define SYMTOOL_RESOLVE_TRANSCRIPT_H

#include "resolve/markup.h"
#include "resolve/queue.h"
#include "resolve/screen.h"

/* Set up `queue`, zero the rest, and call transcript_init(). */
struct transcript {
    struct queue queue;
    struct grouper grouper;
    struct markup markup;
    struct screen screen;
    const struct line *line; /* the one in hand */
    bool line_is_taken;      /* it has been passed on, or replaced by its answer */
    struct line_count unknown;
    uint64_t addresses;  /* how many of the lines that were answered were bare ones */
    enum form last_form; /* of the last backtrace in this file */
    bool waiting;        /* something in the queue needs mappings that may follow */
    bool in_listing;
    bool listing_used;    /* frames have come since it */
    bool listings_follow; /* the last one came after the frames that it was for */
    char model[256];      /* the last line that was read and was no frame */
    char record[4096];    /* "{" and the lines that have followed it, or empty */
    bool advanced;        /* a frame or mapping has come since the last pause */
    uint64_t advanced_at_ns;
};

void transcript_init(struct transcript *transcript);

/* These return 0 or a SYM_E code. */
int transcript_take(struct transcript *transcript, const struct line *line);
/* No input is ready. Answers what is held, if no frame or mapping has come for a while. */
int transcript_pause(struct transcript *transcript);
/* The file has ended. */
int transcript_end(struct transcript *transcript);

static inline bool transcript_holds_lines(const struct transcript *transcript)
{
    return transcript->queue.backtraces.count;
}

#endif
