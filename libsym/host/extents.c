/* libdw gives the range of a row, not of its function, so this reads .eh_frame_hdr itself. */
#include "host/extents.h"

#include <dwarf.h>

/* The one form that linkers write. */
struct index_head {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
};

struct index_entry {
    int32_t start, description; /* both from the head */
};

struct description_head {
    uint32_t length, common;
    int32_t start; /* from this field */
    uint32_t code_length;
};

static bool read_whole(struct module *module, uint64_t address, void *buffer, size_t length)
{
    return module_read(module, address, buffer, length) == length;
}

/* The last entry that starts at or below the address. */
static bool search(struct module *module, uint64_t index, uint32_t count, uint64_t address,
                   struct index_entry *found)
{
    uint64_t low = 0, high = count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        struct index_entry entry;
        if (!read_whole(module, index + sizeof(struct index_head) + middle * sizeof entry, &entry,
                        sizeof entry))
            return false;
        if (index + (uint64_t)entry.start <= address) {
            *found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0;
}

int extent_at(struct module *module, uint64_t address, struct sym_symbol *function)
{
    struct sym_symbol index;
    int error = module_find_section(module, ".eh_frame_hdr", &index);
    if (error)
        return error;
    struct index_head head;
    struct index_entry entry = {0};
    if (!read_whole(module, index.address, &head, sizeof head) || head.version != 1 ||
        head.count_encoding != DW_EH_PE_udata4 ||
        head.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        !search(module, index.address, head.count, address, &entry))
        return SYM_ENOENT;

    uint64_t start = index.address + (uint64_t)entry.start;
    uint64_t at = index.address + (uint64_t)entry.description;
    struct description_head description;
    /* With any but the usual encoding of its addresses, the two starts differ. */
    if (!read_whole(module, at, &description, sizeof description) ||
        at + offsetof(struct description_head, start) + (uint64_t)description.start != start ||
        address - start >= description.code_length)
        return SYM_ENOENT;
    *function = (struct sym_symbol){.address = start, .length = description.code_length};
    return 0;
}
