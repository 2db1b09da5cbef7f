#include "capture/fetch.h"

#include "process/memory.h"

#include <sys/syscall.h>
#include <unistd.h>

#define SLOT_MASK (2 * FETCH_BLOCKS - 1)

/* The kernel pins each run of the "remote" side, and merely copies those of the "local" side. So
 * the calling thread "writes" its scattered runs to its one buffer, which is several times faster
 * than reading them. Either way, the copy ends at the first run that isn't mapped. */
static size_t gather(struct fetcher *fetcher, size_t run_count, size_t length)
{
    const struct fetch_source *source = &fetcher->source;
    const struct iovec whole = {fetcher->blocks, length};
    long got = 0;
    if (run_count && source->is_own)
        got = syscall(SYS_process_vm_writev, source->tid, fetcher->runs, run_count, &whole, 1L, 0L);
    else if (run_count)
        got = syscall(SYS_process_vm_readv, source->tid, &whole, 1L, fetcher->runs, run_count, 0L);
    return got > 0 ? (size_t)got : 0;
}

/* That of the block, or else an empty one. */
static uint16_t *slot_of(struct fetcher *fetcher, uint64_t block)
{
    size_t index = (size_t)(block * 0x9e3779b97f4a7c15U >> 40) & SLOT_MASK;
    while (fetcher->slots[index] && fetcher->addresses[fetcher->slots[index] - 1] != block)
        index = (index + 1) & SLOT_MASK;
    return &fetcher->slots[index];
}

/* Leaves the used blocks' addresses, in order. All but the newest are in order already. */
static size_t keep_used(struct fetcher *fetcher)
{
    uint64_t *addresses = fetcher->addresses;
    size_t kept = 0;
    for (size_t i = 0; i < fetcher->count; i++) {
        if (!fetcher->used[i])
            continue;
        uint64_t block = addresses[i];
        size_t at = kept++;
        for (; at && addresses[at - 1] > block; at--)
            addresses[at] = addresses[at - 1];
        addresses[at] = block;
    }
    return kept;
}

void fetch_begin(struct fetcher *fetcher, struct fetch_source source)
{
    fetcher->source = source;
    size_t count = keep_used(fetcher), run_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && fetcher->addresses[i] == fetcher->addresses[i - 1] + FETCH_BLOCK)
            fetcher->runs[run_count - 1].iov_len += FETCH_BLOCK;
        else
            fetcher->runs[run_count++] = (struct iovec){(void *)fetcher->addresses[i], FETCH_BLOCK};
    }
    if (fetcher->count)
        memset(fetcher->slots, 0, sizeof fetcher->slots);
    memset(fetcher->page_tags, 0, sizeof fetcher->page_tags);
    fetcher->count = (uint32_t)(gather(fetcher, run_count, count * FETCH_BLOCK) / FETCH_BLOCK);
    memset(fetcher->used, 0, fetcher->count);
    for (uint32_t i = 0; i < fetcher->count; i++)
        *slot_of(fetcher, fetcher->addresses[i]) = (uint16_t)(i + 1);
}

/* A new block's neighbours are often wanted too, and a whole page costs little more. */
__attribute__((noinline)) static const uint8_t *add_block(struct fetcher *fetcher, uint64_t block,
                                                          uint16_t *slot)
{
    uint64_t page = block & ~(uint64_t)(FETCH_PAGE - 1);
    size_t way = (size_t)(page * 0x9e3779b97f4a7c15U >> 40) % FETCH_PAGES;
    if (fetcher->page_tags[way] != page + 1) {
        bool whole = memory_read_thread(fetcher->source.tid, page, fetcher->pages[way],
                                        FETCH_PAGE) == FETCH_PAGE;
        fetcher->page_tags[way] = whole ? page + 1 : 0;
        if (!whole)
            return NULL;
    }
    const uint8_t *bytes = fetcher->pages[way] + (block - page);
    if (fetcher->count == FETCH_BLOCKS)
        return bytes;
    uint32_t index = fetcher->count++;
    fetcher->addresses[index] = block;
    fetcher->used[index] = true;
    *slot = (uint16_t)(index + 1);
    return memcpy(fetcher->blocks[index], bytes, FETCH_BLOCK);
}

bool fetch(struct fetcher *fetcher, uint64_t address, void *buffer, size_t length)
{
    /* Plans follow null pointers as a matter of course. */
    if (address < FETCH_PAGE || address > INT64_MAX)
        return false;
    if (length > FETCH_PAGE)
        return memory_read_thread(fetcher->source.tid, address, buffer, length) == length;
    for (uint8_t *to = buffer; length;) {
        size_t offset = address % FETCH_BLOCK, part = SYM_MIN(length, FETCH_BLOCK - offset);
        uint16_t *slot = slot_of(fetcher, address - offset);
        const uint8_t *block;
        if (*slot) {
            block = fetcher->blocks[*slot - 1];
            fetcher->used[*slot - 1] = true;
        } else if (!(block = add_block(fetcher, address - offset, slot))) {
            return false;
        }
        __asm__("" : "+r"(part)); /* or gcc, knowing its bound, copies with a slow `rep movs` */
        memcpy(to, block + offset, part);
        to += part;
        address += part;
        length -= part;
    }
    return true;
}
