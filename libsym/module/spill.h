/* Keeps the large copies of a module's sections on disk, once they are more than the budget allows.
 *
 * A module's DWARF is many times larger than the index that is made from it, and is needed only
 * when an address falls in a new function. Dropping it would mean reading it again for each. So a
 * copy is written to a nameless file of our own, which is mapped in its place: pointers into it
 * stay valid, and only the pages that were lately used are resident. Nobody else can truncate that
 * file. A copy that would pass the limit goes straight there, and is never in memory whole.
 *
 * Any thread may call these. Until spill_enable(), or with a NULL `spill`, all stays in memory. */
#ifndef MODULE_SPILL_H
#define MODULE_SPILL_H

#include <libsym/kit/vector.h>
#include <pthread.h>
#include <stdatomic.h>

enum spilled_place {
    SPILL_IN_MEMORY,
    SPILL_MOVED,  /* the whole pages of a block from malloc */
    SPILL_SHARED, /* pages of the caller's own mapping, which may still change */
    SPILL_MAPPED, /* it was made on disk */
};

struct spilled_block {
    const void *bytes;
    char *pages;
    size_t size;
    enum spilled_place place;
};

/* All zeros, but for the lock, is a new one. */
struct spill {
    _Atomic size_t limit; /* of the blocks in memory; 0 until it is enabled */
    _Atomic size_t in_memory, on_disk;
    _Atomic uint64_t retry_at_ns; /* after a write that failed */

    pthread_mutex_t lock; /* for the rest */
    char *folder;
    long faults; /* the process's, when pages were last given up */
    SYM_VECTOR(struct spilled_block) blocks;
};

/* False when memory ran out. */
bool spill_enable(struct spill *spill, const char *folder, size_t limit);
void spill_deinit(struct spill *spill);

/* Offers a block from malloc that will not change again. One that is known already is ignored. */
void spill_offer(struct spill *spill, void *bytes, size_t size);
/* As free(), for a block that may have been offered, or made on disk. */
void spill_free(struct spill *spill, void *bytes);

/* Moves pages that may still change to disk now, if the limit has been passed. No other thread may
 * use them meanwhile. They are part of the caller's own mapping: withdraw them before unmapping. */
void spill_share(struct spill *spill, void *bytes, size_t size);
void spill_withdraw(struct spill *spill, void *bytes);

/* Once the blocks have been over the limit, this writes out all of them. It may wait for the disk.
 * It also does what spill_rest() does. */
void spill_settle(struct spill *spill);
/* Gives up the pages that were read back, if they may be more than a few. It never waits. */
void spill_rest(struct spill *spill);

/* How many bytes the budget need not count. A little of what is on disk counts, to bound that too.
 */
size_t spill_savings(const struct spill *spill);

/* ---- Making a block on disk ---- */

struct spill_file {
    struct spill *spill;
    uint8_t *bytes; /* zeros, and what was written. What is stored through this doesn't last. */
    size_t size;
    int fd;
    bool has_failed;
};

/* False if a block of that size belongs in memory, or can't be on disk. */
bool spill_file_open(struct spill_file *file, struct spill *spill, size_t size);
void spill_file_write(struct spill_file *file, size_t offset, const void *bytes, size_t length);
/* Leaves `bytes` for spill_free(). False if the disk failed: make the block in memory then. */
bool spill_file_close(struct spill_file *file);

/* ---- Reading all of a block ---- */

/* Set `spill`, and zero the rest. */
struct spill_scan {
    struct spill *spill;
    unsigned steps, rests;
    long faults;
};

void spill_scan_check(struct spill_scan *scan);

/* Call this for each entry of a table, so that the pages behind it are given up on the way. */
static inline void spill_scan_step(struct spill_scan *scan)
{
    if (!(++scan->steps % 64))
        spill_scan_check(scan);
}

#endif
