#include "formats/span.h"

#include <libsym/kit/vector.h>

bool pager_init(struct pager *pager, uint64_t address, uint64_t length, pager_fetch *fetch,
                void *user)
{
    *pager = (struct pager){.address = address, .length = length, .fetch = fetch, .user = user};
    pager->bytes = malloc(length ? length : 1);
    pager->present = calloc(length / PAGER_PAGE / 8 + 2, 1);
    if (pager->bytes && pager->present)
        return true;
    pager_deinit(pager);
    return false;
}

void pager_deinit(struct pager *pager)
{
    free(pager->bytes);
    free(pager->present);
    *pager = (struct pager){0};
}

/* Pages follow the addresses, not the offsets, since a page is what can be unreadable. */
static bool pager_load(const struct pager *pager, uint64_t offset, uint64_t length)
{
    uint64_t skew = pager->address % PAGER_PAGE;
    uint64_t last = (skew + offset + length - 1) / PAGER_PAGE;
    for (uint64_t page = (skew + offset) / PAGER_PAGE; page <= last; page++) {
        if (pager->present[page / 8] >> page % 8 & 1)
            continue;
        uint64_t from = page ? page * PAGER_PAGE - skew : 0;
        uint64_t to = SYM_MIN((page + 1) * PAGER_PAGE - skew, pager->length);
        if (!pager->fetch(pager->user, pager->address + from, pager->bytes + from, to - from))
            return false;
        pager->present[page / 8] |= (uint8_t)(1U << page % 8);
    }
    return true;
}

struct span span_of(const void *bytes, uint64_t length)
{
    return (struct span){bytes, length, NULL};
}

struct span span_of_pager(const struct pager *pager)
{
    return (struct span){pager->bytes, pager->length, pager};
}

struct span span_part(struct span span, uint64_t offset, uint64_t length)
{
    if (!span.bytes || offset > span.length || length > span.length - offset)
        return (struct span){0};
    return (struct span){span.bytes + offset, length, span.pager};
}

struct span span_from(struct span span, uint64_t offset)
{
    return span_part(span, offset, span.length - offset);
}

struct sym_cursor span_read(struct span span, uint64_t offset, uint64_t length)
{
    struct span part = span_part(span, offset, length);
    if (!part.bytes ||
        (part.pager && length &&
         !pager_load(part.pager, (uint64_t)(part.bytes - part.pager->bytes), length)))
        return (struct sym_cursor){.failed = true};
    return sym_cursor_of(part.bytes, length);
}

struct sym_cursor span_peek(struct span span, uint64_t offset, uint64_t most)
{
    return span_read(span, offset, SYM_MIN(most, span.length - offset));
}

uint64_t span_count_up_to(struct span records, size_t size, uint32_t key)
{
    uint64_t low = 0, high = records.length / size;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct sym_cursor record = span_read(records, middle * size, sizeof key);
        uint32_t found = sym_cursor_u32(&record);
        if (record.failed)
            return 0;
        if (found <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
