/* From a name that a JIT or another tool wrote, to a function with a language. */
#ifndef HOST_SPELLING_H
#define HOST_SPELLING_H

#include "host/context.h"

/* `process` and `file` may be NULL. A name that no one knows is of kind `kind`. */
int spell_name(sym_context *context, const sym_process *process, const char *name, const char *file,
               uint32_t kind, uint32_t *object);

#endif
