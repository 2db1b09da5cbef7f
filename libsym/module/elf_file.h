/* The headers of one little-endian ELF file, of either class, and its sections' contents. */
#ifndef MODULE_ELF_FILE_H
#define MODULE_ELF_FILE_H

#include "module/file.h"
#include "module/module.h"
#include "module/spill.h"

#include <gelf.h>
#include <libsym/kit/cursor.h>

#define MAX_BUILD_ID 64 /* bytes */
#define BUILD_ID_TEXT (2 * MAX_BUILD_ID + 1)

struct elf_file {
    struct file file;
    GElf_Ehdr header;
    GElf_Phdr *segments;
    GElf_Shdr *sections;
    size_t segment_count, section_count;
    char *names;
    size_t names_size;
    char build_id[BUILD_ID_TEXT]; /* empty if there is none */
};

/* These take over `fd` and `image`, also on failure. For `root` and `path`, see file_init(). */
int elf_file_open(struct guard *guard, int fd, struct root *root, const char *path,
                  struct elf_file **elf);
int elf_file_open_image(void *image, size_t size, struct elf_file **elf);
void elf_file_close(struct elf_file *elf);
size_t elf_file_bytes(struct elf_file *elf);

/* 4 or 8. */
static inline size_t elf_word_size(const struct elf_file *elf)
{
    return elf->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static inline bool elf_is_code(const GElf_Shdr *section)
{
    return (section->sh_flags & SHF_ALLOC) && (section->sh_flags & SHF_EXECINSTR);
}

const char *elf_section_name(const struct elf_file *elf, const GElf_Shdr *section);
/* These two find only sections with bytes in the file, and take a NULL `elf`. A name that begins
 * with ".debug_" also finds the older ".zdebug_" form. */
const GElf_Shdr *elf_section(const struct elf_file *elf, const char *name);
const GElf_Shdr *elf_section_of_type(const struct elf_file *elf, uint32_t type);
const GElf_Phdr *elf_segment(const struct elf_file *elf, uint32_t type);

/* Where an ELF address is in the file, and how many bytes of its segment follow; 0 if nowhere. */
uint64_t elf_locate(const struct elf_file *elf, uint64_t address, uint64_t *offset);
/* Reads exactly `length` bytes at an ELF address. */
int elf_read(struct elf_file *elf, uint64_t address, void *buffer, size_t length);

/* Writes `length` bytes, at most MAX_BUILD_ID, as hexadecimal text. */
void build_id_format(const uint8_t *bytes, size_t length, char text[BUILD_ID_TEXT]);
/* How much of the text identifies it: perf cuts or pads every build ID to 20 bytes. */
size_t build_id_significant(const char *text);
bool build_id_equal(const char *left, const char *right);

/* ---- Contents (sections.c) ---- */

/* A section's size and bytes once it is uncompressed. A loaded one has a NUL after it, and the
 * caller frees `bytes`. */
int section_size(struct elf_file *elf, const GElf_Shdr *section, uint64_t *size);
int section_read(struct elf_file *elf, const GElf_Shdr *section, uint8_t *buffer, uint64_t size);
int section_load(struct elf_file *elf, const GElf_Shdr *section, uint8_t **bytes, size_t *size);
/* The same for bytes that will not change, which may go to disk. Free them with spill_free(). */
int section_keep(struct spill *spill, struct elf_file *elf, const GElf_Shdr *section,
                 uint8_t **bytes, size_t *size);
/* Writes the `size` bytes that are stored there, compressed by `method` unless that is 0. */
int section_stream(struct file *source, struct file_range stored, uint32_t method,
                   struct spill_file *file, size_t offset, size_t size);

/* The ELF file inside .gnu_debugdata (MiniDebugInfo). */
int section_open_embedded(struct elf_file *elf, struct elf_file **embedded);

struct image_section {
    const char *name;
    const GElf_Shdr *source;    /* of the file; or NULL, and then: */
    struct sym_cursor contents; /* what to copy, if anything. Afterwards, the bytes in the image. */
};

/* Makes an ELF file in memory, for libdw, that holds these sections uncompressed. Free it with
 * spill_free(). */
int image_build(struct spill *spill, struct elf_file *elf, struct image_section *sections,
                size_t count, void **image, size_t *size);

/* ---- Relocatable files (relocation.c) ---- */

struct symbol_table;

/* Gives the sections addresses, and moves a table's symbols to those. */
void relocation_lay_out(struct elf_file *elf);
void relocation_move_symbols(const struct elf_file *elf, struct symbol_table *table);
/* Whether the second knows the machine. It changes the bytes of a section of DWARF. */
bool relocation_is_supported(const struct elf_file *elf);
int relocation_apply(struct elf_file *elf, const GElf_Shdr *target, uint8_t *bytes, size_t size);

#endif
