#include "module/jit_object.h"

#include <string.h>

struct object_file {
    uint8_t *bytes;
    size_t size;
    Elf64_Ehdr header;
};

struct relocation_kind {
    uint16_t machine, type;
    uint8_t width;
    bool from_place;
};

/* Those that DWARF and .eh_frame use. */
static const struct relocation_kind kinds[] = {
    {EM_X86_64, R_X86_64_64, 8},
    {EM_X86_64, R_X86_64_32, 4},
    {EM_X86_64, R_X86_64_32S, 4},
    {EM_X86_64, R_X86_64_PC64, 8, true},
    {EM_X86_64, R_X86_64_PC32, 4, true},
    {EM_AARCH64, R_AARCH64_ABS64, 8},
    {EM_AARCH64, R_AARCH64_ABS32, 4},
    {EM_AARCH64, R_AARCH64_PREL64, 8, true},
    {EM_AARCH64, R_AARCH64_PREL32, 4, true},
};

bool jit_object_is_sound(const Elf64_Ehdr *header, uint64_t size)
{
    return !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_shentsize == sizeof(Elf64_Shdr) &&
           header->e_shoff <= size &&
           header->e_shnum * sizeof(Elf64_Shdr) <= size - header->e_shoff;
}

static uint8_t *header_at(const struct object_file *file, size_t index)
{
    return file->bytes + file->header.e_shoff + index * sizeof(Elf64_Shdr);
}

/* All zeros if there is none. */
static Elf64_Shdr section_at(const struct object_file *file, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < file->header.e_shnum)
        memcpy(&section, header_at(file, index), sizeof section);
    return section;
}

/* How many bytes of it the file holds: all or none. */
static uint64_t stored_size(const struct object_file *file, const Elf64_Shdr *section)
{
    bool fits =
        section->sh_offset <= file->size && section->sh_size <= file->size - section->sh_offset;
    return fits && section->sh_type != SHT_NOBITS ? section->sh_size : 0;
}

/* References into DWARF's sections are offsets, wherever those were loaded. An .eh_frame that was
 * not loaded needs some address that a 32-bit distance leads from to the code. */
static void place_sections(const struct object_file *file)
{
    uint64_t code = 0;
    for (size_t i = 1; !code && i < file->header.e_shnum; i++) {
        Elf64_Shdr section = section_at(file, i);
        code = jit_object_holds_code(&section) ? section.sh_addr : 0;
    }
    for (size_t i = 1; i < file->header.e_shnum; i++) {
        Elf64_Shdr section = section_at(file, i);
        if (!(section.sh_flags & SHF_ALLOC))
            section.sh_addr = 0;
        else if (!section.sh_addr && !(section.sh_flags & SHF_EXECINSTR))
            section.sh_addr = code;
        memcpy(header_at(file, i), &section, sizeof section);
    }
}

/* Some JITs call their object a shared one, and still count symbols from their sections. */
static void place_symbols(const struct object_file *file, const Elf64_Shdr *table)
{
    uint8_t *at = file->bytes + (stored_size(file, table) ? table->sh_offset : 0);
    for (size_t left = stored_size(file, table) / sizeof(Elf64_Sym); left; left--) {
        Elf64_Sym symbol;
        memcpy(&symbol, at, sizeof symbol);
        Elf64_Shdr section = section_at(file, symbol.st_shndx);
        if (symbol.st_value <= section.sh_size &&
            (file->header.e_type == ET_REL || symbol.st_value < section.sh_addr))
            symbol.st_value += section.sh_addr;
        at = mempcpy(at, &symbol, sizeof symbol);
    }
}

static const struct relocation_kind *kind_of(const struct object_file *file, uint64_t info)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].machine == file->header.e_machine && kinds[i].type == ELF64_R_TYPE(info))
            return &kinds[i];
    return NULL;
}

/* Code is read from the process, so only the other sections are relocated. */
static void relocate(const struct object_file *file, const Elf64_Shdr *table)
{
    Elf64_Shdr symbols = section_at(file, table->sh_link),
               target = section_at(file, table->sh_info);
    uint64_t symbol_count = stored_size(file, &symbols) / sizeof(Elf64_Sym);
    uint64_t size = stored_size(file, &target);
    if (target.sh_flags & (SHF_EXECINSTR | SHF_COMPRESSED))
        return;
    for (size_t i = 0; i < stored_size(file, table) / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        memcpy(&entry, file->bytes + table->sh_offset + i * sizeof entry, sizeof entry);
        const struct relocation_kind *kind = kind_of(file, entry.r_info);
        if (!kind || ELF64_R_SYM(entry.r_info) >= symbol_count || entry.r_offset > size ||
            kind->width > size - entry.r_offset)
            continue;
        Elf64_Sym symbol;
        memcpy(&symbol, file->bytes + symbols.sh_offset + ELF64_R_SYM(entry.r_info) * sizeof symbol,
               sizeof symbol);
        uint64_t value = symbol.st_value + (uint64_t)entry.r_addend -
                         (kind->from_place ? target.sh_addr + entry.r_offset : 0);
        memcpy(file->bytes + target.sh_offset + entry.r_offset, &value, kind->width);
    }
}

/* Tables that overlap could make the work quadratic, so together they may be no longer than the
 * file. */
static void for_each_table(const struct object_file *file, uint32_t type,
                           void (*apply)(const struct object_file *, const Elf64_Shdr *))
{
    uint64_t done = 0;
    for (size_t i = 1; i < file->header.e_shnum; i++) {
        Elf64_Shdr section = section_at(file, i);
        if (section.sh_type == type && (done += stored_size(file, &section)) <= file->size)
            apply(file, &section);
    }
}

bool jit_object_link(uint8_t *bytes, size_t size)
{
    struct object_file file = {bytes, size};
    if (size < sizeof file.header)
        return false;
    memcpy(&file.header, bytes, sizeof file.header);
    if (!jit_object_is_sound(&file.header, size))
        return false;
    place_sections(&file);
    for_each_table(&file, SHT_SYMTAB, place_symbols);
    if (file.header.e_type == ET_REL)
        for_each_table(&file, SHT_RELA, relocate);
    file.header.e_type = ET_DYN;
    file.header.e_phnum = 0;
    memcpy(bytes, &file.header, sizeof file.header);
    return true;
}
