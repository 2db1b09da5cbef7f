/* A module's addresses, bytes and sections. */
#include "module/cache.h"
#include "module/cfi.h"
#include "module/cython.h"
#include "module/go.h"
#include "module/index.h"
#include "module/internal.h"
#include "module/symbols.h"

#define SMALLEST_PAGE 4096U
#define POINTER_PCREL_SDATA4 0x1b

void module_lock(struct module *module)
{
    pthread_mutex_lock(&module->lock);
    module->last_use = ++module->store->epoch;
}

static void count_bytes(struct module *module)
{
    module->table_bytes = symbols_bytes(module->early_symbols) + symbols_bytes(module->symbols) +
                          go_bytes(module->go) + cython_bytes(module->cython) +
                          symbol_list_bytes(module->symbol_list) + module->strings.bytes;
}

void module_unlock(struct module *module)
{
    count_bytes(module);
    pthread_mutex_unlock(&module->lock);
}

void module_lock_index(struct module *module)
{
    pthread_mutex_lock(&module->index_lock);
}

void module_unlock_index(struct module *module)
{
    module->index_bytes = index_bytes(module->index) + index_bytes(module->detailed_index);
    module->unsaved = cache_wants(module->index);
    pthread_mutex_unlock(&module->index_lock);
    spill_settle(&module->store->spill);
}

struct spill *module_spill(const struct module *module)
{
    return &module->store->spill;
}

void module_drop_tables(struct module *module)
{
    if (module->cfi)
        cfi_destroy(module->cfi);
    index_destroy(module->index);
    index_destroy(module->damaged_index);
    index_destroy(module->detailed_index);
    symbol_list_destroy(module->symbol_list);
    module->detailed_index = NULL;
    module->symbol_list = NULL;
    for (struct index *index = module->outdated_indexes, *older; index; index = older) {
        older = index->older;
        index_destroy(index);
    }
    symbols_destroy(module->symbols);
    symbols_destroy(module->early_symbols);
    go_destroy(module->go);
    cython_destroy(module->cython);
    module->cython = NULL;
    module->cfi = NULL;
    module->index = module->damaged_index = module->outdated_indexes = NULL;
    module->symbols = module->early_symbols = NULL;
    module->go = NULL;
    module->go_sought = module->unsaved = module->is_awaiting = false;
    /* A debug file may have been installed since. */
    module->debug_sought = module->debug_requested = module->debug != NULL;
    module->index_bytes = module->units_indexed = 0;
    sym_arena_free(&module->strings);
    sym_map_free(&module->exported_names);
    if (module->binary)
        file_trim(&module->binary->file);
    if (module->debug)
        file_trim(&module->debug->file);
    count_bytes(module);
}

const struct module_info *module_info(const struct module *module)
{
    return &module->info;
}

bool module_is_overwritten(struct module *module)
{
    return module->binary && file_is_overwritten(&module->binary->file);
}

/* The load segment that a mapping of these bytes of the file most likely is. */
static const GElf_Phdr *mapped_segment(const struct elf_file *elf, uint64_t offset, uint64_t length)
{
    const GElf_Phdr *best = NULL;
    uint64_t best_rank = 0;
    for (size_t i = 0; elf && i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint64_t first = SYM_MAX(offset, segment->p_offset);
        uint64_t last = SYM_MIN(offset + length, segment->p_offset + segment->p_filesz);
        if (segment->p_type != PT_LOAD || first >= last)
            continue;
        uint64_t rank = (last - first) | (uint64_t)(segment->p_flags & PF_X) << 63;
        if (rank > best_rank) {
            best = segment;
            best_rank = rank;
        }
    }
    return best;
}

bool module_offset_to_address(const struct module *module, uint64_t offset, uint64_t *address)
{
    const GElf_Phdr *segment = mapped_segment(module->binary, offset, 1);
    if (!segment)
        segment = mapped_segment(module->binary, offset - offset % SMALLEST_PAGE, SMALLEST_PAGE);
    if (segment)
        *address = offset - segment->p_offset + segment->p_vaddr;
    return segment != NULL;
}

bool module_code_offset(const struct module *module, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = elf_locate(module->binary, address, offset)
                                   ? mapped_segment(module->binary, *offset, 1)
                                   : NULL;
    return segment && segment->p_flags & PF_X;
}

bool module_has_symtab(const struct module *module)
{
    return elf_section_of_type(module->binary, SHT_SYMTAB);
}

bool module_bias(const struct module *module, uint64_t start, uint64_t end, uint64_t offset,
                 uint64_t *bias)
{
    const GElf_Phdr *segment = mapped_segment(module->binary, offset, end - start);
    if (segment)
        *bias = start - (offset - segment->p_offset + segment->p_vaddr);
    return segment != NULL;
}

size_t module_read(struct module *module, uint64_t address, void *buffer, size_t length)
{
    uint64_t offset, available = elf_locate(module->binary, address, &offset);
    length = SYM_MIN(length, available);
    return length && !file_read(&module->binary->file, offset, buffer, length) ? length : 0;
}

int module_find_section(struct module *module, const char *name, struct sym_symbol *section)
{
    const struct elf_file *elf = module->binary;
    for (size_t i = 1; elf && i < elf->section_count; i++) {
        const char *own = elf_section_name(elf, &elf->sections[i]);
        if (!strcmp(own, name)) {
            *section = (struct sym_symbol){elf->sections[i].sh_addr, elf->sections[i].sh_size, own};
            return 0;
        }
    }
    return SYM_ENOENT;
}

int module_describe(struct module *module, struct sym_module *description)
{
    module_lock_index(module);
    int error = request_debug_file(module);
    module_unlock_index(module);
    description->path = module->info.path;
    description->build_id = module->info.build_id;
    description->reason = module->info.reason ? module->info.reason : module->debug_reason;
    bool is_go = go_is_present(module->binary);
    if (is_go || module_file_with(module, ".symtab") || module_file_with(module, ".gnu_debugdata"))
        description->flags |= SYM_MODULE_SYMBOLS;
    if (is_go || module_file_with(module, ".debug_line"))
        description->flags |= SYM_MODULE_LINES;
    return error;
}

/* Without section headers, .eh_frame is known only by the pointer in .eh_frame_hdr. It ends with a
 * zero length, so the rest of its segment can stand for it. */
static bool frames_from_segment(struct elf_file *elf, GElf_Shdr *header, GElf_Shdr *frames)
{
    const GElf_Phdr *segment = elf_segment(elf, PT_GNU_EH_FRAME);
    uint8_t bytes[8];
    if (!segment || elf_read(elf, segment->p_vaddr, bytes, sizeof bytes) ||
        bytes[1] != POINTER_PCREL_SDATA4)
        return false;
    int32_t distance;
    memcpy(&distance, bytes + 4, sizeof distance);
    *header = (GElf_Shdr){
        .sh_addr = segment->p_vaddr, .sh_offset = segment->p_offset, .sh_size = segment->p_filesz};
    *frames = (GElf_Shdr){.sh_addr = segment->p_vaddr + 4 + (uint64_t)(int64_t)distance};
    frames->sh_size = elf_locate(elf, frames->sh_addr, &frames->sh_offset);
    return frames->sh_size != 0;
}

static int debug_frame_image(struct module *module, void **image, size_t *size)
{
    module_lock(module);
    int error = elf_section(module->binary, ".debug_frame") ? 0 : search_debug_file(module);
    struct elf_file *elf = module_file_with(module, ".debug_frame");
    module_unlock(module);
    if (error || !elf)
        return error ? error : SYM_ENOENT;
    struct image_section section = {".debug_frame", elf_section(elf, ".debug_frame")};
    return image_build(module_spill(module), elf, &section, 1, image, size);
}

int module_unwind_image(struct module *module, bool debug, void **image, size_t *size)
{
    if (debug)
        return debug_frame_image(module, image, size);
    struct elf_file *elf = module->binary;
    /* libdw uses the header's search table only if that comes first. */
    struct image_section sections[] = {{".eh_frame_hdr", elf_section(elf, ".eh_frame_hdr")},
                                       {".eh_frame", elf_section(elf, ".eh_frame")}};
    GElf_Shdr header, frames;
    if (!sections[1].source) {
        if (!frames_from_segment(elf, &header, &frames))
            return SYM_ENOENT;
        sections[0].source = &header;
        sections[1].source = &frames;
    }
    return image_build(module_spill(module), elf, sections, SYM_COUNT(sections), image, size);
}

int module_load_sframe(struct module *module, uint8_t **bytes, size_t *size, uint64_t *address)
{
    const uint32_t segment_type = 0x6474e554; /* PT_GNU_SFRAME, which older headers lack */
    const GElf_Shdr *named = elf_section(module->binary, ".sframe");
    const GElf_Phdr *segment = elf_segment(module->binary, segment_type);
    if (!named && !segment)
        return SYM_ENOENT;
    GElf_Shdr section = named ? *named
                              : (GElf_Shdr){.sh_addr = segment->p_vaddr,
                                            .sh_offset = segment->p_offset,
                                            .sh_size = segment->p_filesz};
    *address = section.sh_addr;
    return section_load(module->binary, &section, bytes, size);
}

struct cfi *module_cfi(struct module *module)
{
    struct cfi *cfi = atomic_load_explicit(&module->cfi, memory_order_acquire), *other = NULL;
    if (cfi || !(cfi = cfi_create(module)))
        return cfi;
    if (atomic_compare_exchange_strong(&module->cfi, &other, cfi))
        return cfi;
    cfi_destroy(cfi);
    return other;
}
