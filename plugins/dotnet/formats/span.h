/* Untrusted bytes that may be fetched a page at a time. Naming a method touches a few pages of an
 * assembly that has thousands, so the parsers take a span and ask for a cursor over what they need.
 */
#ifndef DOTNET_FORMATS_SPAN_H
#define DOTNET_FORMATS_SPAN_H

#include <libsym/kit/cursor.h>

#define PAGER_PAGE 4096U

typedef bool pager_fetch(void *user, uint64_t address, void *buffer, size_t length);

/* A copy of a range of addresses. The pages that are never asked for take no memory. */
struct pager {
    uint8_t *bytes;
    uint8_t *present; /* a bit for each page */
    uint64_t address, length;
    pager_fetch *fetch;
    void *user;
};

/* All zeros is an empty span. */
struct span {
    const uint8_t *bytes;
    uint64_t length;
    const struct pager *pager; /* NULL if all the bytes are there */
};

/* False when memory ran out. The pager must not move while it has spans. */
bool pager_init(struct pager *pager, uint64_t address, uint64_t length, pager_fetch *fetch,
                void *user);
void pager_deinit(struct pager *pager);

struct span span_of(const void *bytes, uint64_t length);
struct span span_of_pager(const struct pager *pager);
/* Empty if the part isn't wholly inside. */
struct span span_part(struct span span, uint64_t offset, uint64_t length);
/* From `offset` to the end. */
struct span span_from(struct span span, uint64_t offset);

/* A cursor over exactly `length` bytes, or a failed one. */
struct sym_cursor span_read(struct span span, uint64_t offset, uint64_t length);
/* The same, but shorter where the span ends. */
struct sym_cursor span_peek(struct span span, uint64_t offset, uint64_t most);

/* In records of `size` bytes that begin with an ascending 32-bit key: how many are at or below
 * `key`. 0 if they can't be read. */
uint64_t span_count_up_to(struct span records, size_t size, uint32_t key);

#endif
