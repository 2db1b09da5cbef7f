/* A module's whole index, kept in a file and read by later runs.
 *
 * The file is the pool's bytes, a checksum for each block of them, and a trailer. Checking all of
 * it would take as long as the rest of a run, so a span is read and checked when an address first
 * falls in it, where it would otherwise have been indexed. The list of spans is itself megabytes in
 * a large module, so the first few addresses are searched for in the file. The file is not mapped,
 * because truncating it would then raise SIGBUS. */
#ifndef MODULE_CACHE_H
#define MODULE_CACHE_H

#include "module/file.h"
#include "module/index.h"

#define CACHE_BLOCK 16384U
#define CACHE_NAME_SIZE 40

struct cache_file {
    struct file file;
    char *base; /* room for the pool, of which the checked blocks are there */
    size_t pool_size, checked_bytes;
    size_t searches; /* made without the tables */
    uint64_t *checksums;
    bool *checked; /* for each block */
    char name[CACHE_NAME_SIZE];
};

/* These run under the index lock, once the debug file has been looked for. */

/* Fills in the index from its file. False if there is none, or none that can be trusted. */
bool cache_load(struct index *index);
/* Whether cache_save() would write this index. */
bool cache_wants(const struct index *index);
/* Takes the file's lock, completes the index and writes it. */
int cache_save(struct index *index);
/* Deletes the file of a damaged index, which stays in memory. */
void cache_discard(const struct index *index);
void cache_close(struct cache_file *file);

/* ---- Checking (cache_check.c) ---- */

/* Sets the index's spans and buckets from their offsets, if they lie in the file. Reads neither. */
bool cache_place_tables(struct index *index, uint32_t spans, uint32_t buckets);
/* Reads them, and says whether they are sound. */
bool cache_check_tables(const struct index *index);
/* The span that holds an address, from a few blocks of the file. NULL unless it is sound. */
const struct span *cache_search(const struct index *index, uint64_t address);
/* Whether all that a look-up in the span can reach is sound. */
bool cache_check_span(const struct index *index, const struct span *span);

#endif
