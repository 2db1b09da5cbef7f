/* From a line to a reference. parts.h finds the parts of any frame, and a known form then adds what
 * it alone knows, such as the kind of its addresses and what they count from.
 *
 * All of these take a line without its known prefixes and indentation, unless they say otherwise.
 * The slices point into the line. */
#ifndef SYMTOOL_RESOLVE_FORMS_H
#define SYMTOOL_RESOLVE_FORMS_H

#include "resolve/parts.h"

/* Takes the whole line. False if it can't be a frame, whatever stands around it. */
bool forms_parse(const char *text, struct reference *reference);
/* The same, for a caller that has already found the end of the prefixes. */
bool forms_parse_body(const char *text, const char *body, struct reference *reference);

/* Adds to a frame what the line after it says, such as its file and line. */
bool forms_parse_sequel(const char *text, struct reference *reference);

/* `is_due` where a frame of bpftrace's must stand, so that its name may be any text. */
bool forms_parse_bpftrace(const char *text, bool is_due, struct reference *reference);

/* These complete a reference that holds the line's parts. They are false for another form. */
bool forms_refine_hotspot(const char *text, struct reference *reference);
bool forms_refine_kernel(const char *text, const struct parts *parts, struct reference *reference);

/* Takes the whole line, since it begins as journald's prefix does. */
bool forms_parse_segfault(const char *text, struct reference *reference);

/* Adds its end, "in app[976,561a65461000+1000]", which old kernels put on a line of its own. */
bool forms_parse_mapping(const char *text, struct reference *reference);

/* Whether kernel stacks begin in the function of this name, which is followed by anything. */
bool forms_is_kernel_entry(const char *name);

#endif
