/* Code objects: their names and lines, cached by what they hold.
 *
 * A freed code object's address is reused at once, and so are its strings', so an address is never
 * a key. A code object's *digest* covers its address, its header, its name, its file's name and the
 * start of its line table. The capture plan computes the same digest at the interrupt, so a name
 * that had to be read later can be proved to be the one that was sampled.
 */
#ifndef PYTHON_CODE_H
#define PYTHON_CODE_H

#include "lines.h"
#include "runtime.h"

#define LINES_DIGESTED 64 /* bytes */

struct code {
    uint32_t object;
    uint32_t first_line;
    uint32_t length;          /* of the bytecode, where the code object holds it itself */
    uint32_t first_traceable; /* in bytes; a frame that is still before it is being set up */
    uint32_t row_count;
    bool is_generator; /* of any kind; known before 3.11 only */
    struct line_row rows[];
};

/* A frame that runs the code object, for telling its class. */
struct code_user {
    uint64_t globals, first_local_address;
};

/* Sets `code`, which is valid until the next call. `digest` is what the capture plan noted, or 0.
 * SYM_EFORMAT if no code object is there; SYM_ENOENT if the one that was noted no longer is. */
int code_find(struct runtime *runtime, uint64_t address, uint64_t digest, struct code_user user,
              const struct code **code);

/* Interns a Python function. With no `name`, it is one whose code has gone. */
int code_intern(const struct sym_host *host, const char *name, const char *file, uint32_t *object);

void code_cache_clear(struct code_cache *cache);

#endif
