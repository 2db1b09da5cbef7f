/* JavaScript functions, and their frames. What is kept of one never goes out of date, since it is
 * found by identity and not by address. */
#ifndef NODE_FUNCTIONS_H
#define NODE_FUNCTIONS_H

#include "positions.h"
#include "scripts.h"

struct function {
    struct identity identity;
    struct script *script;
    char *spelling; /* V8's name for it, or an empty string */
    size_t units;   /* of a name that the function was given; 0 for one that V8 inferred */
    char *name, *raw;
    bool is_placed;             /* those two were made with the script's text */
    int32_t start;              /* its first character */
    struct positions positions; /* of its bytecode */
    uint64_t reread_ns;         /* when to look again for what it lacks */
};

/* The function whose SharedFunctionInfo is at this address now. The runtime owns it. NULL once the
 * reading has failed. */
const struct function *function_read(struct heap *heap, uint64_t shared);
/* NULL if it was not saved, and died before it could first be read. */
const struct function *function_find(struct walker *walker, const struct identity *identity);
void function_destroy(void *function);

/* With a negative `character`, the frame has the function's first line and is approximate. */
void function_emit(struct walker *walker, const struct function *function, uint32_t kind,
                   int32_t character, uint32_t flags);
void stub_emit(struct walker *walker, enum stub stub);

#endif
