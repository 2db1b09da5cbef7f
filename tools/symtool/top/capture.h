/* Keeps messages and a command's output off the terminal while the live view has it. */
#ifndef SYMTOOL_TOP_CAPTURE_H
#define SYMTOOL_TOP_CAPTURE_H

#include "cli/writer.h"

struct capture {
    int originals[3]; /* copies of the standard descriptors that were terminals, else -1 */
    int pipe;         /* where what is written to them can be read */
    struct writer kept;
    bool dropped;
};

/* Standard output must be a terminal. False with errno set; capture_end() follows in any case. */
bool capture_begin(struct capture *capture);
/* Reads what waits in the pipe, and keeps the last of it. Never blocks. */
void capture_collect(struct capture *capture);
/* Gives the descriptors back, and prints what was kept. A command's later output still collects. */
void capture_release(struct capture *capture);
void capture_end(struct capture *capture);

#endif
