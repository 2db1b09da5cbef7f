#include "target.h"

#define MAX_IMAGE_SIZE (1U << 30)

static bool fetch_page(void *user, uint64_t address, void *buffer, size_t length)
{
    struct target *target = user;
    struct sym_reader reader = target_reader(target);
    if (!sym_read_constant(&reader, address, buffer, length))
        return false;
    target->held_bytes += length;
    return true;
}

int target_page_image(struct target *target, uint64_t address, uint64_t size, struct pager *pager)
{
    if (size > MAX_IMAGE_SIZE)
        return SYM_EFORMAT;
    /* Untouched pages take only address space, but that must be bounded too. */
    target->held_bytes += size / 256;
    return pager_init(pager, address, size, fetch_page, target) ? 0 : SYM_ENOMEM;
}
