/* The profiles that are one JSON document. Each function gets a whole object that ends in a NUL,
 * says what is wrong and returns an exit status. */
#ifndef SYMTOOL_FORMATS_READ_DOCUMENTS_H
#define SYMTOOL_FORMATS_READ_DOCUMENTS_H

#include "formats/read/json_text.h"
#include "formats/read/printed.h"

int speedscope_read(struct printed_stack *stack, const char *document);
int cpuprofile_read(struct printed_stack *stack, const char *document);

#endif
