/* What is kept of a script's text: its lines, its classes and its source map. */
#ifndef NODE_SCRIPTS_H
#define NODE_SCRIPTS_H

#include "captured.h"
#include "classes.h"
#include "heap.h"
#include "source_map.h"

struct script {
    char *file;
    int32_t first_line;               /* which the embedder may have shifted from 0 */
    SYM_VECTOR(uint64_t) line_starts; /* empty if the text couldn't be read */
    struct classes classes;
    struct source_map *map; /* or NULL */
};

/* The script at `address`, which has a function of this identity. The runtime owns it. NULL once
 * the reading has failed. */
const struct script *script_find(struct heap *heap, uint64_t address,
                                 const struct identity *identity);
void script_destroy(void *script);

/* Where a character is, by the source map if that says. False, with only the file, if the line
 * isn't known. */
bool script_locate(const struct script *script, int32_t character, struct origin *origin);

#endif
