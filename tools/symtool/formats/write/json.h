/* JSON Lines for a command that adds nothing up, and so needs no profile. */
#ifndef SYMTOOL_FORMATS_WRITE_JSON_H
#define SYMTOOL_FORMATS_WRITE_JSON_H

#include "cli/writer.h"
#include "profile/sample.h"

#include <libsym/sym.h>

/* One line, of the frames that sym_resolve() left in `stack`. */
void json_write_stack(struct writer *out, const struct sample *sample, const sym_stack *stack);
/* One line, of frames that already have their names. */
void json_write_frames(struct writer *out, const struct sample *sample,
                       const struct sym_frame *frames, size_t count);

#endif
