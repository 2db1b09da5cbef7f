/* Relocatable files, such as kernel modules. Their sections all begin at zero, and their DWARF
 * holds no addresses or offsets until it is relocated, so the sections are laid out here. */
#include "module/symbols.h"

#define ALIGNMENT 16

/* .text stays at zero, so that an offset in it is its address, as for addr2line. */
void relocation_lay_out(struct elf_file *elf)
{
    uint64_t next = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 1; i < elf->section_count; i++) {
            GElf_Shdr *section = &elf->sections[i];
            bool is_text = !strcmp(elf_section_name(elf, section), ".text");
            if (is_text == pass)
                continue;
            section->sh_addr = section->sh_flags & SHF_ALLOC ? next : 0;
            /* The room between keeps a return address at a section's end out of the next. */
            if (section->sh_flags & SHF_ALLOC)
                next = (next + section->sh_size + ALIGNMENT) & -(uint64_t)ALIGNMENT;
        }
    }
}

static uint64_t address_of(const struct elf_file *elf, const GElf_Sym *symbol)
{
    bool in_section = symbol->st_shndx < SYM_MIN(elf->section_count, SHN_LORESERVE);
    return symbol->st_value + (in_section ? elf->sections[symbol->st_shndx].sh_addr : 0);
}

void relocation_move_symbols(const struct elf_file *elf, struct symbol_table *table)
{
    size_t word = elf_word_size(elf);
    for (size_t i = 0; i < table->count; i++) {
        uint8_t *entry = table->entries + i * table->entry_size;
        GElf_Sym symbol = symbol_decode(entry, table->entry_size);
        uint64_t address = address_of(elf, &symbol);
        memcpy(entry + (word == 8 ? offsetof(Elf64_Sym, st_value) : offsetof(Elf32_Sym, st_value)),
               &address, word);
    }
}

/* DWARF uses two types for addresses and offsets. Its others place thread-local variables. */
static const struct machine {
    uint16_t number;
    uint32_t narrow, wide;
} machines[] = {
    {EM_X86_64, R_X86_64_32, R_X86_64_64},
    {EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64},
    {EM_386, R_386_32, UINT32_MAX},
    {EM_ARM, R_ARM_ABS32, UINT32_MAX},
};

static const struct machine *machine_of(const struct elf_file *elf)
{
    for (size_t i = 0; i < SYM_COUNT(machines); i++)
        if (machines[i].number == elf->header.e_machine)
            return &machines[i];
    return NULL;
}

bool relocation_is_supported(const struct elf_file *elf)
{
    return machine_of(elf);
}

static void apply(const struct elf_file *elf, struct sym_cursor entries, bool has_addends,
                  struct sym_cursor symbols, uint8_t *bytes, size_t size)
{
    const struct machine *machine = machine_of(elf);
    size_t word = elf_word_size(elf), symbol_size = symbol_entry_size(elf);
    for (size_t left = entries.length / ((2 + has_addends) * word); machine && left; left--) {
        uint64_t offset = sym_cursor_uint(&entries, word), info = sym_cursor_uint(&entries, word);
        uint64_t value = has_addends ? sym_cursor_uint(&entries, word) : 0;
        uint64_t index = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        uint32_t type = word == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
        size_t width = type == machine->wide ? 8 : type == machine->narrow ? 4 : 0;
        if (!width || offset > size || width > size - offset ||
            index >= symbols.length / symbol_size)
            continue;
        if (!has_addends)
            memcpy(&value, bytes + offset, width);
        GElf_Sym symbol = symbol_decode(symbols.bytes + index * symbol_size, symbol_size);
        value += address_of(elf, &symbol);
        memcpy(bytes + offset, &value, width);
    }
}

int relocation_apply(struct elf_file *elf, const GElf_Shdr *target, uint8_t *bytes, size_t size)
{
    for (size_t i = 1; i < elf->section_count; i++) {
        const GElf_Shdr *section = &elf->sections[i];
        if ((section->sh_type != SHT_RELA && section->sh_type != SHT_REL) ||
            section->sh_info >= elf->section_count || &elf->sections[section->sh_info] != target ||
            section->sh_link >= elf->section_count)
            continue;
        uint8_t *entries, *symbols = NULL;
        size_t entries_size, symbols_size;
        int error = section_load(elf, section, &entries, &entries_size);
        if (!error)
            error = section_load(elf, &elf->sections[section->sh_link], &symbols, &symbols_size);
        if (!error)
            apply(elf, sym_cursor_of(entries, entries_size), section->sh_type == SHT_RELA,
                  sym_cursor_of(symbols, symbols_size), bytes, size);
        free(entries);
        free(symbols);
        return error;
    }
    return 0;
}
