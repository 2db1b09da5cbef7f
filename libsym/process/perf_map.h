/* A perf map: lines of "START SIZE name", read as the file grows. Where lines overlap, the newest
 * wins. Names stay in the file, so memory follows the code's ranges, not the number of lines. */
#ifndef PROCESS_PERF_MAP_H
#define PROCESS_PERF_MAP_H

#include "process/jit_entry.h"

struct perf_map;

/* Takes over the descriptor. NULL when memory ran out. */
struct perf_map *perf_map_create(int fd);
void perf_map_destroy(struct perf_map *map);
/* The same, where its descriptor has been closed by someone else. */
void perf_map_abandon(struct perf_map *map);

bool perf_map_is_unlinked(const struct perf_map *map);
/* Reads the whole lines that are new, or all of them if the file was written anew. False when
 * memory ran out, and then the next call starts over. */
bool perf_map_update(struct perf_map *map);
/* After an update that succeeded: whether the file is past a limit, and so not used. */
bool perf_map_is_too_large(const struct perf_map *map);

bool perf_map_find(const struct perf_map *map, uint64_t address, struct jit_entry *entry);
bool perf_map_describe(const struct perf_map *map, const struct jit_entry *entry,
                       struct jit_description *description);

#endif
