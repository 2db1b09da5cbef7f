/* Exported symbols, found as the dynamic linker finds them: a few small reads through the hash
 * table, with no need for section headers. Every new module is asked for several. */
#include "module/internal.h"
#include "module/symbols.h"

#include <xxhash.h>

#define MAX_DYNAMIC_SIZE 8192
#define MAX_CHAIN 4096
#define MAX_EXPORT_NAME 1024

struct dynamic {
    struct elf_file *elf;
    uint64_t symbols, strings, strings_size, hash, gnu_hash;
};

struct gnu_hash {
    uint32_t bucket_count, first_symbol;
    uint64_t buckets, chains;
};

static bool read_dynamic(struct elf_file *elf, struct dynamic *dynamic)
{
    *dynamic = (struct dynamic){elf};
    const GElf_Phdr *segment = elf_segment(elf, PT_DYNAMIC);
    uint8_t bytes[MAX_DYNAMIC_SIZE];
    size_t size = segment ? SYM_MIN(segment->p_filesz, sizeof bytes) : 0;
    if (!size || file_read(&elf->file, segment->p_offset, bytes, size))
        return false;
    struct sym_cursor entries = sym_cursor_of(bytes, size);
    for (uint64_t tag; (tag = sym_cursor_uint(&entries, elf_word_size(elf))) != DT_NULL;) {
        uint64_t value = sym_cursor_uint(&entries, elf_word_size(elf));
        if (tag == DT_SYMTAB)
            dynamic->symbols = value;
        else if (tag == DT_STRTAB)
            dynamic->strings = value;
        else if (tag == DT_STRSZ)
            dynamic->strings_size = value;
        else if (tag == DT_HASH)
            dynamic->hash = value;
        else if (tag == DT_GNU_HASH)
            dynamic->gnu_hash = value;
    }
    return dynamic->symbols && dynamic->strings;
}

/* Zero, which ends every chain, if it can't be read. */
static uint32_t word_at(const struct dynamic *dynamic, uint64_t table, uint64_t index)
{
    uint32_t word;
    return elf_read(dynamic->elf, table + 4 * index, &word, sizeof word) ? 0 : word;
}

static bool read_gnu_hash(const struct dynamic *dynamic, struct gnu_hash *table)
{
    uint32_t header[4];
    if (!dynamic->gnu_hash || elf_read(dynamic->elf, dynamic->gnu_hash, header, sizeof header))
        return false;
    uint64_t buckets = dynamic->gnu_hash + sizeof header + header[2] * elf_word_size(dynamic->elf);
    *table = (struct gnu_hash){header[0], header[1], buckets, buckets + 4 * (uint64_t)header[0]};
    return table->bucket_count != 0;
}

static bool defines(const struct dynamic *dynamic, uint32_t index, const char *name,
                    GElf_Sym *symbol)
{
    uint8_t bytes[sizeof(Elf64_Sym)];
    char found[MAX_EXPORT_NAME];
    size_t size = symbol_entry_size(dynamic->elf), length = strlen(name) + 1;
    if (length > sizeof found ||
        elf_read(dynamic->elf, dynamic->symbols + index * size, bytes, size))
        return false;
    *symbol = symbol_decode(bytes, size);
    return symbol->st_shndx != SHN_UNDEF &&
           !elf_read(dynamic->elf, dynamic->strings + symbol->st_name, found, length) &&
           !memcmp(found, name, length);
}

static bool find_by_gnu_hash(const struct dynamic *dynamic, const struct gnu_hash *table,
                             const char *name, GElf_Sym *symbol)
{
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    uint32_t index = word_at(dynamic, table->buckets, hash % table->bucket_count);
    for (size_t steps = 0; index && index >= table->first_symbol && steps < MAX_CHAIN; steps++) {
        uint32_t link = word_at(dynamic, table->chains, index - table->first_symbol);
        if ((link | 1) == (hash | 1) && defines(dynamic, index, name, symbol))
            return true;
        index = link & 1 ? 0 : index + 1;
    }
    return false;
}

static bool find_by_sysv_hash(const struct dynamic *dynamic, const char *name, GElf_Sym *symbol)
{
    uint64_t bucket_count = dynamic->hash ? word_at(dynamic, dynamic->hash, 0) : 0;
    if (!bucket_count)
        return false;
    uint32_t index = word_at(dynamic, dynamic->hash, 2 + elf_hash(name) % bucket_count);
    for (size_t steps = 0; index && steps < MAX_CHAIN; steps++) {
        if (defines(dynamic, index, name, symbol))
            return true;
        index = word_at(dynamic, dynamic->hash, 2 + bucket_count + index);
    }
    return false;
}

static const char *keep_name(struct module *module, const char *name)
{
    uint64_t key = XXH3_64bits(name, strlen(name));
    module_lock(module);
    const char *kept = sym_map_get_pointer(&module->exported_names, key);
    if (!kept && (kept = sym_arena_string(&module->strings, name)))
        sym_map_put_pointer(&module->exported_names, key, kept);
    module_unlock(module);
    return kept;
}

int module_find_export(struct module *module, const char *name, struct sym_symbol *symbol)
{
    struct dynamic dynamic;
    struct gnu_hash table;
    GElf_Sym found;
    if (!read_dynamic(module->binary, &dynamic) ||
        !(read_gnu_hash(&dynamic, &table) ? find_by_gnu_hash(&dynamic, &table, name, &found)
                                          : find_by_sysv_hash(&dynamic, name, &found)))
        return SYM_ENOENT;
    *symbol = (struct sym_symbol){found.st_value, found.st_size, keep_name(module, name)};
    return symbol->name ? 0 : SYM_ENOMEM;
}

/* The GNU table doesn't state the count: the last symbol ends the chain that starts last. */
static int count_by_gnu_hash(const struct dynamic *dynamic, uint64_t *count)
{
    struct gnu_hash table;
    uint64_t offset;
    if (!read_gnu_hash(dynamic, &table) || !elf_locate(dynamic->elf, table.buckets, &offset))
        return SYM_ENOENT;
    uint8_t *bytes;
    int error = file_load(&dynamic->elf->file, offset, table.chains - table.buckets, &bytes);
    if (error)
        return error;
    struct sym_cursor buckets = sym_cursor_of(bytes, table.chains - table.buckets);
    uint64_t last = table.first_symbol;
    while (sym_cursor_left(&buckets)) {
        uint32_t first = sym_cursor_u32(&buckets);
        last = SYM_MAX(last, first);
    }
    free(bytes);
    for (size_t steps = 0; steps < MAX_CHAIN; steps++, last++)
        if (word_at(dynamic, table.chains, last - table.first_symbol) & 1) {
            *count = last + 1;
            return 0;
        }
    return SYM_ENOENT;
}

int dynamic_sections(struct elf_file *elf, GElf_Shdr *symbols, GElf_Shdr *strings)
{
    struct dynamic dynamic;
    if (!read_dynamic(elf, &dynamic))
        return SYM_ENOENT;
    uint64_t count = dynamic.hash ? word_at(&dynamic, dynamic.hash, 1) : 0;
    int error = count ? 0 : count_by_gnu_hash(&dynamic, &count);
    if (error)
        return error;
    *symbols = (GElf_Shdr){.sh_size = count * symbol_entry_size(elf)};
    *strings = (GElf_Shdr){.sh_size = dynamic.strings_size};
    bool inside = elf_locate(elf, dynamic.symbols, &symbols->sh_offset) >= symbols->sh_size &&
                  elf_locate(elf, dynamic.strings, &strings->sh_offset) >= strings->sh_size;
    return inside ? 0 : SYM_ETRUNCATED;
}
