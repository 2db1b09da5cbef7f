#include "base/sized.h"

#include <libsym/kit/vector.h>
#include <libsym/sym.h>

/* No public struct comes near it, so a larger size is a field that was never set. */
#define MAX_STRUCT_SIZE 4096

static size_t stated_size(const void *theirs)
{
    size_t size;
    memcpy(&size, theirs, sizeof size);
    return size >= sizeof size && size <= MAX_STRUCT_SIZE ? size : 0;
}

int sized_copy_in(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    if (theirs) {
        size_t size = stated_size(theirs);
        if (!size)
            return SYM_EINVAL;
        for (size_t i = our_size; i < size; i++)
            if (((const uint8_t *)theirs)[i])
                return SYM_EUNSUPPORTED;
        memcpy(ours, theirs, SYM_MIN(size, our_size));
    }
    memcpy(ours, &our_size, sizeof our_size);
    return 0;
}

int sized_copy_out(void *theirs, const void *ours, size_t our_size)
{
    size_t size = theirs ? stated_size(theirs) : 0;
    if (!size)
        return SYM_EINVAL;
    memset(theirs, 0, size);
    memcpy(theirs, ours, SYM_MIN(size, our_size));
    memcpy(theirs, &size, sizeof size);
    return 0;
}
