/* Source maps (ECMA-426), which lead from generated JavaScript back to what it was made from. */
#ifndef NODE_SOURCE_MAP_H
#define NODE_SOURCE_MAP_H

#include <libsym/kit/text.h>

/* Both count from 0, and a column in UTF-16 code units. */
struct place {
    uint32_t line, column;
};

struct origin {
    const char *file;
    const char *name; /* only where the place is just where that name begins; else NULL */
    struct place place;
};

struct source_map;

/* Sources are resolved against `base`, the path of the map or of the script that holds it. Returns
 * NULL for what is no map, and then sets `starved` if memory ran out. */
struct source_map *source_map_parse(const char *json, size_t length, const char *base,
                                    bool *starved);
/* The same from base64, which is decoded in place. */
struct source_map *source_map_decode(char *base64, const char *base, bool *starved);
void source_map_destroy(struct source_map *map);
size_t source_map_bytes(const struct source_map *map);

/* False if the map says nothing of the place. The strings are the map's. */
bool source_map_find(const struct source_map *map, struct place place, struct origin *origin);

/* Adds the path that a URL stands for in the file at `base`. Other schemes than file: are kept. */
void url_resolve(const char *url, const char *base, struct sym_text *path);

#endif
