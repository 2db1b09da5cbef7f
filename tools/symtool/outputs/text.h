/* Frames as lines for a person. */
#ifndef SYMTOOL_OUTPUTS_TEXT_H
#define SYMTOOL_OUTPUTS_TEXT_H

#include "cli/writer.h"

#include <libsym/sym.h>

/* "NAME at FILE:LINE [language, flags]", with no newline. */
void text_write_frame(struct writer *out, const struct sym_frame *frame, bool color);

#endif
