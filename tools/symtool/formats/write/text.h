/* Frames as lines for a person. */
#ifndef SYMTOOL_FORMATS_WRITE_TEXT_H
#define SYMTOOL_FORMATS_WRITE_TEXT_H

#include "formats/write/frames.h"
#include "formats/write/names.h"

/* "NAME at FILE:LINE [language, flags]", with no newline. */
void text_write_frame(struct writer *out, const struct sym_frame *frame, bool color);
/* The same of a view's frame, with its marks and what tells its function from namesakes. */
void text_write_shown(const struct view *view, const struct names *names, struct shown_frame shown);

/* The frame's colour, as a number of 256-colour terminals and as the escape that chooses it. */
uint8_t text_color_number(const struct sym_frame *frame);
void text_write_color(struct writer *out, const struct sym_frame *frame);

/* Escapes the text for a terminal, and cuts or pads it to `width` cells. */
void write_padded(struct writer *out, const char *text, size_t width);

#endif
