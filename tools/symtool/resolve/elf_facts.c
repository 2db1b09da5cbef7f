#include "resolve/elf_facts.h"

#include <gelf.h>

#define SMALLEST_PAGE 4096

static Elf *begin(int fd)
{
    elf_version(EV_CURRENT);
    return fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
}

void elf_facts_read_layout(struct elf_facts *facts, int fd)
{
    Elf *elf = begin(fd);
    GElf_Ehdr header;
    GElf_Phdr segment;
    if (elf && gelf_getehdr(elf, &header)) {
        facts->machine = header.e_machine;
        facts->fixed = header.e_type == ET_EXEC;
        facts->is_relocatable = header.e_type == ET_REL;
    }
    for (int i = 0; facts->machine && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (!facts->known)
            facts->base = segment.p_vaddr & -(uint64_t)SMALLEST_PAGE;
        facts->known = true;
        if (!(segment.p_flags & PF_X))
            continue;
        facts->code_end = segment.p_vaddr + segment.p_memsz;
        if (!facts->code_segments++) {
            facts->code = (struct elf_segment){segment.p_vaddr, segment.p_offset, segment.p_memsz};
            facts->has_code = segment.p_filesz >= segment.p_memsz;
        }
    }
    elf_end(elf);
}

static bool is_code(Elf *elf, const GElf_Sym *symbol, const char *name)
{
    GElf_Shdr section;
    /* The assembler's own labels and Arm's mapping symbols are in no list of functions. */
    return name && *name && *name != '$' && strncmp(name, ".L", 2) != 0 &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR);
}

static bool read_table(struct elf_facts *facts, Elf *elf, Elf_Scn *table, size_t strings)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (!is_code(elf, &symbol, name))
            continue;
        name = sym_arena_copy(&facts->names, name, strcspn(name, "@"));
        struct elf_symbol entry = {symbol.st_value, symbol.st_size, 0, name};
        entry.address += facts->is_relocatable ? (uint64_t)symbol.st_shndx << 32 : 0;
        if (facts->machine == EM_ARM)
            entry.address &= ~(uint64_t)1; /* the Thumb bit */
        if (!name || !sym_vector_push(&facts->symbols, entry))
            return false;
    }
    return true;
}

static int compare_names(const void *left, const void *right)
{
    const struct elf_symbol *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : sym_compare_keys(a, b);
}

static void index_symbols(struct elf_facts *facts)
{
    sym_vector_sort(&facts->symbols, sym_compare_keys);
    struct elf_symbol *symbols = facts->symbols.items;
    for (size_t i = facts->symbols.count; i > 1; i--) {
        uint64_t distance = symbols[i - 1].address - symbols[i - 2].address;
        symbols[i - 2].room = distance ? distance : symbols[i - 1].room;
    }
    sym_vector_sort(&facts->symbols, compare_names);
    size_t kept = 0;
    for (size_t i = 0; i < facts->symbols.count; i++)
        if (!kept || compare_names(&symbols[kept - 1], &symbols[i]))
            symbols[kept++] = symbols[i];
    facts->symbols.count = kept;
}

bool elf_facts_read_symbols(struct elf_facts *facts, int fd)
{
    Elf *elf = begin(fd);
    bool good = true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; good && elf && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)) {
            facts->has_all_symbols |= header.sh_type == SHT_SYMTAB;
            good = read_table(facts, elf, section, header.sh_link);
        }
    elf_end(elf);
    index_symbols(facts);
    return good;
}

void elf_facts_free(struct elf_facts *facts)
{
    sym_vector_free(&facts->symbols);
    sym_arena_free(&facts->names);
}

const struct elf_symbol *elf_facts_find(const struct elf_facts *facts, const char *name,
                                        size_t *count)
{
    const struct elf_symbol *symbols = facts->symbols.items;
    size_t low = 0;
    for (size_t high = facts->symbols.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(symbols[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *count = 0;
    while (low + *count < facts->symbols.count && !strcmp(symbols[low + *count].name, name))
        ++*count;
    return *count ? symbols + low : NULL;
}

uint64_t elf_facts_page_size(const struct elf_facts *facts, uint64_t size)
{
    for (uint64_t page = SMALLEST_PAGE; page <= 64 << 10; page *= 4) {
        uint64_t end = (facts->code.address + facts->code.size + page - 1) & -page;
        if (end - (facts->code.address & -page) == size)
            return page;
    }
    return 0;
}
