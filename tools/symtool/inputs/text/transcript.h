/* Follows a text line by line, and answers each backtrace as early as it can. */
#ifndef SYMTOOL_INPUTS_TEXT_TRANSCRIPT_H
#define SYMTOOL_INPUTS_TEXT_TRANSCRIPT_H

#include "inputs/text/queue.h"

/* Set up `queue`, and zero the rest. */
struct transcript {
    struct queue queue;
    struct grouper grouper;
    struct line_count unknown;
    uint64_t addresses; /* how many of the lines that were answered were bare ones */
    bool waiting;       /* something in the queue needs mappings that may follow */
    bool in_listing;
    bool listing_used;    /* frames have come since it */
    bool listings_follow; /* the last one came after the frames that it was for */
};

/* These return 0 or a SYM_E code. */
int transcript_take(struct transcript *transcript, const struct line *line);
/* Nothing has come for this long. Answers what is held, if it has waited enough. */
int transcript_pause(struct transcript *transcript, unsigned waited_ms);
/* The file has ended. */
int transcript_end(struct transcript *transcript);

static inline bool transcript_holds_lines(const struct transcript *transcript)
{
    return transcript->queue.backtraces.count;
}

#endif
