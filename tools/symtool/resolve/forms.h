/* The forms of line in which people bring addresses. Each is a row of the table in forms.c. */
#ifndef SYMTOOL_RESOLVE_FORMS_H
#define SYMTOOL_RESOLVE_FORMS_H

#include "resolve/reference.h"

/* False if `text`, as struct line has it, is in no known form. The spans point into it. */
bool forms_parse(const char *text, struct reference *reference);

/* For a line where a frame of bpftrace's is due, so that its name may be any text, as in a perf
 * map. Takes a line without its prefixes and indentation. */
bool forms_parse_bpftrace_frame(const char *text, struct reference *reference);

/* Adds to a frame what the line after it says, as eu-stack's -b and -s do. Takes a line without its
 * prefixes and indentation. */
bool forms_parse_sequel(const char *text, struct reference *reference);

/* Whether kernel stacks begin in the function of this name, which is followed by anything. */
bool forms_is_kernel_entry(const char *name);

#endif
