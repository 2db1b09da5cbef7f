/* What it takes to turn a printed position into an ELF address, and to check it against the file.
 */
#ifndef SYMTOOL_RESOLVE_ELF_FACTS_H
#define SYMTOOL_RESOLVE_ELF_FACTS_H

#include <libsym/kit/arena.h>
#include <libsym/kit/vector.h>

struct elf_symbol {
    uint64_t address, size;
    uint64_t room; /* up to the next symbol, which is the size that the kernel prints */
    const char *name;
};

struct elf_segment {
    uint64_t address, offset, size;
};

/* All zeros says that nothing is known. */
struct elf_facts {
    bool known, fixed;       /* `fixed`: it is always loaded at its own addresses */
    uint64_t base;           /* the ELF address of its first mapped byte */
    struct elf_segment code; /* its first executable segment */
    uint64_t code_end;       /* of its last */
    size_t code_segments;
    uint16_t machine;
    bool has_code;       /* a debug file has the segments but not their bytes */
    bool is_relocatable; /* a kernel module. Its symbols' addresses then serve only to order them */
    bool has_all_symbols;                  /* it is not stripped */
    SYM_VECTOR(struct elf_symbol) symbols; /* of code, by name */
    struct sym_arena names;
};

/* A file that can't be read leaves the facts as they were. False when memory ran out. */
void elf_facts_read_layout(struct elf_facts *facts, int fd);
bool elf_facts_read_symbols(struct elf_facts *facts, int fd);
void elf_facts_free(struct elf_facts *facts);

/* The symbols of this name, each at another address. */
const struct elf_symbol *elf_facts_find(const struct elf_facts *facts, const char *name,
                                        size_t *count);

/* A return address may lie just past the code. */
static inline bool elf_facts_is_code(const struct elf_facts *facts, uint64_t address)
{
    return facts->code_segments && address >= facts->code.address && address <= facts->code_end;
}

/* The size of the pages with which the code's mapping is `size` bytes long, or 0 if none. */
uint64_t elf_facts_page_size(const struct elf_facts *facts, uint64_t size);

#endif
