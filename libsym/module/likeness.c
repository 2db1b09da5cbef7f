#include "module/likeness.h"

#include <string.h>
#include <xxhash.h>

#define PIECE 16384U
#define PIECES 32U /* evenly spread over a long range */

static uint64_t add_range(struct elf_file *elf, uint64_t digest, uint64_t start, uint64_t size,
                          bool whole)
{
    uint8_t piece[PIECE];
    uint64_t stride =
        whole || size <= (uint64_t)PIECE * PIECES ? PIECE : (size - PIECE) / (PIECES - 1);
    for (uint64_t offset = 0; digest && offset < size; offset += stride) {
        size_t length = SYM_MIN(sizeof piece, size - offset);
        digest = file_read(&elf->file, start + offset, piece, length)
                     ? 0
                     : XXH3_64bits_withSeed(piece, length, digest) | 1;
    }
    return digest;
}

static uint64_t add_section(struct elf_file *elf, uint64_t digest, const char *name, bool whole)
{
    const GElf_Shdr *section = elf_section(elf, name);
    return section ? add_range(elf, digest, section->sh_offset, section->sh_size, whole) : digest;
}

/* Not the whole segment, which may hold the file's header, and stripping changes that. */
uint64_t likeness_of_code(struct elf_file *elf)
{
    return elf_section(elf, ".text") ? add_section(elf, 1, ".text", false) : 0;
}

uint64_t likeness_of_file(struct elf_file *elf)
{
    static const char *const names[] = {".symtab", ".strtab", ".dynsym", ".dynstr"};
    static const char *const others[] = {".text",         ".eh_frame",       ".debug_line",
                                         ".debug_str",    ".debug_line_str", ".gopclntab",
                                         ".gnu_debuglink"};
    uint64_t digest = elf->section_count ? 1 : add_range(elf, 1, 0, elf->file.size, false);
    for (size_t i = 0; i < SYM_COUNT(names); i++)
        digest = add_section(elf, digest, names[i], true);
    for (size_t i = 0; i < SYM_COUNT(others); i++)
        digest = add_section(elf, digest, others[i], false);
    return digest;
}

/* A debug file keeps the headers of the sections whose bytes it lacks. */
bool likeness_of_layout(const struct elf_file *binary, const struct elf_file *debug)
{
    for (size_t i = 1; i < debug->section_count; i++) {
        const GElf_Shdr *theirs = &debug->sections[i];
        const char *name = elf_section_name(debug, theirs);
        const GElf_Shdr *own =
            strcmp(name, ".text") && strcmp(name, ".rodata") ? NULL : elf_section(binary, name);
        if (own && (own->sh_addr != theirs->sh_addr || own->sh_size != theirs->sh_size))
            return false;
    }
    return true;
}
