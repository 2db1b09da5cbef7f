/* transcript_lines.c decides what a line holds, and transcript.c builds backtraces of that.
 * Each int is 0 or a SYM_E code. */
#ifndef SYMTOOL_RESOLVE_TRANSCRIPT_LINES_H
#define SYMTOOL_RESOLVE_TRANSCRIPT_LINES_H

#include "resolve/transcript.h"

int transcript_read_line(struct transcript *transcript, const char *text);

int transcript_take_frame(struct transcript *transcript, struct reference *reference);
int transcript_take_mapping(struct transcript *transcript, const struct sym_mapping *mapping);
int transcript_add_gap(struct transcript *transcript);
/* Queues the line in hand for the output, once. */
int transcript_pass_line(struct transcript *transcript);

/* Whether a bare number outside a backtrace asks for an answer of its own. */
bool transcript_means_address(struct transcript *transcript, const struct reference *reference);
int transcript_take_address(struct transcript *transcript, struct reference *reference);

int transcript_end_backtrace(struct transcript *transcript);
int transcript_end_listing(struct transcript *transcript);
/* What follows is from another process, with other mappings. */
int transcript_end_run(struct transcript *transcript);

#endif
