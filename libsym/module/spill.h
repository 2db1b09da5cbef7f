/* Keeps the large copies of a module's sections on disk, once they are more than the budget allows.
 *
 * A module's DWARF is many times larger than the index that is made from it, and is needed only
 * when an address falls in a new function. Dropping it would mean reading it again for each. So a
 * copy is written to a nameless file of our own, which is mapped in its place: pointers into it
 * stay valid, and only the pages that were lately used are resident. Nobody else can truncate that
 * file.
 *
 * Any thread may call these. Until spill_enable(), they do nothing. */
#ifndef MODULE_SPILL_H
#define MODULE_SPILL_H

#include <libsym/kit/vector.h>
#include <pthread.h>
#include <stdatomic.h>

struct spilled_block {
    const void *owner;
    char *pages;
    size_t size;
    bool is_on_disk;
};

/* All zeros, but for the lock, is a new one. */
struct spill {
    _Atomic size_t limit; /* of the blocks in memory; 0 until it is enabled */
    _Atomic size_t in_memory, on_disk;

    pthread_mutex_t lock; /* for the rest */
    char *folder;
    uint64_t retry_at_ns;                    /* after a write that failed */
    SYM_VECTOR(struct spilled_block) blocks; /* the oldest first */
};

/* False when memory ran out. */
bool spill_enable(struct spill *spill, const char *folder, size_t limit);
void spill_deinit(struct spill *spill);

/* Offers a block that will not change again. Withdraw an owner's blocks before freeing them. */
void spill_offer(struct spill *spill, const void *owner, void *bytes, size_t size);
void spill_withdraw(struct spill *spill, const void *owner);

/* Once the blocks have been over the limit, this writes out all of them, and gives up the pages
 * that were read back. It may wait for the disk. */
void spill_settle(struct spill *spill);

/* How many bytes the budget need not count. A little of what is on disk counts, to bound that too.
 */
size_t spill_savings(const struct spill *spill);

#endif
