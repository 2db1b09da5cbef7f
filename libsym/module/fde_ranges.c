#include "module/fde_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/map.h>
#include <libsym/sym.h>

static Elf_Data *find_frames(Elf *image, uint64_t *address)
{
    size_t names;
    if (elf_getshdrstrndx(image, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(image, names, header.sh_name) : NULL;
        if (name && !strcmp(name, ".eh_frame")) {
            *address = header.sh_addr;
            return elf_rawdata(section, NULL);
        }
    }
    return NULL;
}

/* The size of the addresses in a CIE's entries, or 0 unless they are relative to their own place,
 * as compilers make them. Their encoding is the data of the letter R, after which no letter has
 * any. */
static size_t address_size(const Dwarf_CIE *cie)
{
    const char *letter = strchr(cie->augmentation, 'R');
    if (!letter || letter[1 + strspn(letter + 1, "SBG")] || !cie->augmentation_data_size)
        return 0;
    uint8_t encoding = cie->augmentation_data[cie->augmentation_data_size - 1];
    return encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4)   ? sizeof(int32_t)
           : encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata8) ? sizeof(int64_t)
                                                            : 0;
}

static uint64_t take_signed(struct sym_cursor *cursor, size_t size)
{
    return size == sizeof(int32_t) ? (uint64_t)(int64_t)(int32_t)sym_cursor_u32(cursor)
                                   : sym_cursor_u64(cursor);
}

/* `place` is the ELF address of the entry's first field. */
static bool add_range(fde_ranges *ranges, const Dwarf_FDE *fde, uint64_t place, size_t size)
{
    struct sym_cursor fields = sym_cursor_of(fde->start, (size_t)(fde->end - fde->start));
    struct fde_range range = {place + take_signed(&fields, size)};
    range.end = range.start + take_signed(&fields, size);
    return !size || fields.failed || range.end <= range.start || sym_vector_push(ranges, range);
}

int fde_ranges_list(Elf *image, fde_ranges *ranges)
{
    uint64_t address = 0;
    Elf_Data *data = find_frames(image, &address);
    const unsigned char *ident = (const unsigned char *)elf_getident(image, NULL);
    struct sym_map sizes = {0}; /* a CIE's offset -> its address_size() */
    bool done = true;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; done && data && data->d_buf && ident &&
                                 !dwarf_next_cfi(ident, data, true, at, &next, &entry) && next > at;
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            size_t size = address_size(&entry.cie);
            done = !size || sym_map_put(&sizes, at, size);
        } else {
            done = add_range(ranges, &entry.fde,
                             address + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf),
                             sym_map_get(&sizes, entry.fde.CIE_pointer));
        }
    }
    sym_map_free(&sizes);
    if (!done) {
        sym_vector_free(ranges);
        return SYM_ENOMEM;
    }
    sym_vector_sort(ranges, sym_compare_keys);
    return 0;
}
