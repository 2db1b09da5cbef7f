/* The names and lines of what frames run, cached under the digests and keys of identity.h. */
#ifndef RUBY_FUNCTIONS_H
#define RUBY_FUNCTIONS_H

#include "identity.h"

#define UNREADABLE_DIGEST 1 /* the plan's note for a function that it could not read */

struct function {
    uint32_t object;
    uint32_t first_line;
    uint64_t code; /* of the instructions, or of the C function */
    uint32_t words;
    struct lines lines;
};

/* NULL if there is none. */
const struct function *function_cached(const struct runtime *runtime, uint64_t digest);

/* `digest` is the plan's, or 0 to take the function as the reader finds it. SYM_ENOENT if it has
 * gone or can't be read, and SYM_EMISMATCH if the method and the code don't belong together. */
int function_find(struct runtime *runtime, struct sym_reader reader, const struct callee *callee,
                  uint64_t digest, const struct function **function);

/* Stands for one that has gone. */
int function_unloaded(struct runtime *runtime, const struct function **function);

/* Empties the cache if it has grown too large. Call it only between samples. */
void functions_limit(struct runtime *runtime);

#endif
