/* The line that begins a sample in perf script's text. With -F, any of its fields may be absent:
 *
 *     THREAD PID/TID [CPU] MISC DATE TIME SECONDS: PERIOD EVENT: ... FRAME ...
 *
 * A thread's name may hold anything, so the fields are read backwards from the time or the event.
 * A line with neither is "bare", and only the widths of its columns tell its numbers apart. */
#ifndef SYMTOOL_FORMATS_READ_SCRIPT_HEADING_H
#define SYMTOOL_FORMATS_READ_SCRIPT_HEADING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SCRIPT_NAME_SIZE 256
#define SCRIPT_ADDRESS_WIDTH 17 /* with the blank or tab before it */

struct heading {
    char thread[SCRIPT_NAME_SIZE], event[SCRIPT_NAME_SIZE];
    uint64_t pid, tid, time_ns, period;
    bool has_id;
    /* These point into the line. The frame is that of a sample without a call chain, or NULL. */
    const char *rest, *frame;
    size_t frame_length;
};

/* False unless the line has a time or an event. */
bool heading_parse(const char *line, struct heading *heading);
/* `padding` counts the blanks that were trimmed from its end. */
void heading_parse_bare(const char *line, size_t padding, struct heading *heading);

/* Whether perf could have given an event this name, where a log has any word before a colon. */
bool is_event_name(const char *name);

/* Whether the text starts with one of the fields that follow a frame, such as registers. */
bool script_is_trailer(const char *text);
/* Where " (MODULE)" begins, or NULL. Both the name and the module may hold parentheses. */
const char *script_find_module(const char *text, size_t length);

#endif
