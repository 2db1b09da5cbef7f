/* Reads the memory of a thread that holds still, in few system calls. It is async-signal-safe, and
 * the kernel makes every copy, so that no address can fault.
 *
 * A system call costs as much as copying ten thousand bytes, and a plan makes hundreds of small
 * reads. But they mostly fall in the blocks that the thread's last capture read. So a capture
 * begins by fetching all of those at once, and only a block that is new takes a call of its own. */
#ifndef CAPTURE_FETCH_H
#define CAPTURE_FETCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define FETCH_BLOCK 256U
#define FETCH_BLOCKS 512U
#define FETCH_PAGE 4096U
#define FETCH_PAGES 8U

struct fetch_source {
    int32_t tid;
    bool is_own; /* the thread is the calling one */
};

/* All zeros is empty. */
struct fetcher {
    struct fetch_source source;
    uint32_t count;
    uint64_t page_tags[FETCH_PAGES]; /* a page's address plus one */
    uint64_t addresses[FETCH_BLOCKS];
    bool used[FETCH_BLOCKS];
    uint16_t slots[2 * FETCH_BLOCKS]; /* open addressing: a block's index plus one */
    struct iovec runs[FETCH_BLOCKS];
    _Alignas(64) uint8_t blocks[FETCH_BLOCKS][FETCH_BLOCK];
    uint8_t pages[FETCH_PAGES][FETCH_PAGE];
    uint8_t spare[FETCH_PAGE]; /* for the caller, whose stack may be small */
};

/* Forgets the bytes of the last capture, and fetches its blocks anew. */
void fetch_begin(struct fetcher *fetcher, struct fetch_source source);
/* False unless all of it can be read. */
bool fetch(struct fetcher *fetcher, uint64_t address, void *buffer, size_t length);

#endif
