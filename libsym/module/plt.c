/* Names for PLT slots. Linkers lay them out in many ways, so each is recognised by its code: it
 * jumps through a GOT entry, and that entry's relocation names the function. */
#include "module/symbols.h"

#include <libsym/kit/text.h>

#define MAX_RELOCATIONS_SIZE ((uint64_t)1 << 28)

struct plt {
    struct elf_file *elf;
    struct symbols *symbols;
    struct sym_map by_entry; /* a GOT entry's address to a name */
    struct sym_map by_index; /* a position in .rela.plt to a name */
};

static const char *relocation_name(const struct plt *plt, const Elf64_Rela *relocation)
{
    bool is_x86 = plt->elf->header.e_machine == EM_X86_64;
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    GElf_Sym symbol;
    if (type == (is_x86 ? R_X86_64_JUMP_SLOT : R_AARCH64_JUMP_SLOT) ||
        type == (is_x86 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT))
        return symbol_table_entry(&plt->symbols->exported, ELF64_R_SYM(relocation->r_info),
                                  &symbol);
    if (type != (is_x86 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE))
        return "";
    const symbol_vector *functions = &plt->symbols->functions;
    uint64_t resolver = (uint64_t)relocation->r_addend;
    size_t count =
        sym_count_up_to(functions->items, functions->count, sizeof(struct symbol), resolver);
    return count && functions->items[count - 1].start == resolver ? functions->items[count - 1].name
                                                                  : "";
}

static int read_relocations(struct plt *plt, const GElf_Shdr *section)
{
    uint8_t *bytes;
    size_t size;
    bool numbered = !strcmp(elf_section_name(plt->elf, section), ".rela.plt"), stored = true;
    int error = section_load(plt->elf, section, &bytes, &size);
    for (size_t i = 0; i < size / sizeof(Elf64_Rela) && stored; i++) {
        Elf64_Rela relocation;
        memcpy(&relocation, bytes + i * sizeof relocation, sizeof relocation);
        const char *name = relocation_name(plt, &relocation);
        if (name[0])
            stored = sym_map_put_pointer(&plt->by_entry, relocation.r_offset, name) &&
                     (!numbered || sym_map_put_pointer(&plt->by_index, i, name));
    }
    free(bytes);
    return stored ? only_fatal(error) : SYM_ENOMEM;
}

static bool skip(struct sym_cursor *code, const char *bytes)
{
    size_t length = strlen(bytes);
    return sym_cursor_left(code) >= length &&
           !memcmp(code->bytes + code->position, bytes, length) && sym_cursor_take(code, length);
}

static const char *x86_slot(const struct plt *plt, struct sym_cursor *code, uint64_t base)
{
    bool is_guarded = skip(code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (is_guarded && skip(code, "\x68"))             /* push: the lazy half of a split slot */
        return sym_map_get_pointer(&plt->by_index, sym_cursor_u32(code));
    if (skip(code, "\x41\xbb")) /* mold's mov $index, %r11d */
        sym_cursor_u32(code);
    skip(code, "\xf2");          /* bnd */
    if (!skip(code, "\xff\x25")) /* jmp *distance(%rip) */
        return NULL;
    int64_t distance = (int32_t)sym_cursor_u32(code);
    return sym_map_get_pointer(&plt->by_entry, base + code->position + (uint64_t)distance);
}

static const char *arm64_slot(const struct plt *plt, struct sym_cursor *code, uint64_t base)
{
    skip(code, "\x5f\x24\x03\xd5"); /* bti c */
    uint64_t page = (base + code->position) & ~(uint64_t)0xfff;
    uint32_t adrp = sym_cursor_u32(code), load = sym_cursor_u32(code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return NULL; /* not adrp x16, page; ldr x17, [x16, offset] */
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    page += ((pages ^ 0x100000) - 0x100000) << 12;
    return sym_map_get_pointer(&plt->by_entry, page + (uint64_t)(load >> 10 & 0xfff) * 8);
}

static bool add_slot(struct plt *plt, symbol_vector *slots, const char *name, uint64_t start,
                     uint64_t end)
{
    size_t length = strcspn(name, "@");
    char *text = sym_arena_alloc(&plt->symbols->names, length + sizeof "@plt");
    if (!text)
        return false;
    memcpy(mempcpy(text, name, length), "@plt", sizeof "@plt");
    if (slots->count) {
        struct symbol *previous = &slots->items[slots->count - 1];
        if (previous->start < start && start < previous->end)
            previous->end = start;
    }
    return sym_vector_push(slots, (struct symbol){start, end, text, NO_SYMBOL});
}

static int read_slots(struct plt *plt, const GElf_Shdr *section, symbol_vector *slots)
{
    uint8_t *bytes;
    size_t size;
    int error = only_fatal(section_load(plt->elf, section, &bytes, &size));
    bool is_x86 = plt->elf->header.e_machine == EM_X86_64;
    size_t step = is_x86 ? 8 : 4, longest = is_x86 ? 16 : 24;
    for (size_t at = 0; at < size && !error;) {
        struct sym_cursor code = sym_cursor_of(bytes, size);
        sym_cursor_seek(&code, at);
        const char *name = (is_x86 ? x86_slot : arm64_slot)(plt, &code, section->sh_addr);
        if (!name || code.failed) {
            at += step;
            continue;
        }
        if (!add_slot(plt, slots, name, section->sh_addr + at,
                      section->sh_addr + SYM_MIN(at + longest, size)))
            error = SYM_ENOMEM;
        at = (code.position + step - 1) / step * step;
    }
    free(bytes);
    return error;
}

int plt_symbols(struct elf_file *binary, struct symbols *symbols, symbol_vector *slots)
{
    static const char *const tables[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    static const char *const relocations[] = {".rela.plt", ".rela.dyn", ".rela.iplt"};
    if (elf_word_size(binary) != 8 ||
        (binary->header.e_machine != EM_X86_64 && binary->header.e_machine != EM_AARCH64))
        return 0;
    struct plt plt = {binary, symbols};
    int error = 0;
    for (size_t i = 0; i < SYM_COUNT(relocations) && !error; i++) {
        const GElf_Shdr *section = elf_section(binary, relocations[i]);
        if (section && section->sh_type == SHT_RELA && section->sh_size <= MAX_RELOCATIONS_SIZE)
            error = read_relocations(&plt, section);
    }
    for (size_t i = 0; i < SYM_COUNT(tables) && !error; i++) {
        const GElf_Shdr *section = elf_section(binary, tables[i]);
        if (section)
            error = read_slots(&plt, section, slots);
    }
    sym_map_free(&plt.by_entry);
    sym_map_free(&plt.by_index);
    return error;
}
