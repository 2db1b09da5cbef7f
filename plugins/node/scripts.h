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
    SYM_VECTOR(uint64_t) line_starts; /* empty until the text has been read */
    struct classes classes;
    struct source_map *map; /* or NULL */
    uint64_t reread_ns;     /* when to look again for a text that couldn't be read */
};

/* The script that has a function of this identity, if it has been read. The runtime owns it. */
struct script *script_known(const struct walker *walker, const struct identity *identity);
/* A script with its file and no text yet, for script_keep() or script_destroy(). */
struct script *script_read(struct heap *heap, uint64_t address);
/* Returns NULL, and destroys the script, if memory ran out. */
struct script *script_keep(struct walker *walker, const struct identity *identity,
                           struct script *script);
/* Ends the reading, and takes in the text if that can be trusted. */
void script_read_text(struct heap *heap, uint64_t address, struct script *script);
void script_destroy(void *script);

/* Where a character is, by the source map if that says. False, with only the file, if the line
 * isn't known. */
bool script_locate(const struct script *script, int32_t character, struct origin *origin);

#endif
