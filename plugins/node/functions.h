/* JavaScript functions, and their frames. What is kept of one never goes out of date, since it is
 * found by identity and not by address. */
#ifndef NODE_FUNCTIONS_H
#define NODE_FUNCTIONS_H

#include "positions.h"
#include "scripts.h"

struct function {
    struct identity identity;
    const struct script *script;
    char *name, *raw;
    int32_t start;              /* its first character */
    struct positions positions; /* of its bytecode */
    uint64_t read_ns;
};

/* The function whose SharedFunctionInfo is at this address now. The runtime owns it. NULL once the
 * reading has failed. */
const struct function *function_read(struct heap *heap, uint64_t shared);
/* NULL if it moved or was freed before it could first be read. */
const struct function *function_find(struct walker *walker, const struct identity *identity);
void function_destroy(void *function);

/* With a negative `character`, the frame has the function's first line and is approximate. */
void function_emit(struct walker *walker, const struct function *function, uint32_t kind,
                   int32_t character, uint32_t flags);
void stub_emit(struct walker *walker, enum stub stub);

#endif
