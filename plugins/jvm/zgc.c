#include "zgc.h"

#define GRANULE_SHIFT 21
#define MAX_PROBES 4096
#define MAX_HEAP_WORDS 65536

/* A generational pointer's low bits: two for the remembered set, and one of four that says which
 * relocations of each generation it has been corrected for. The address stands above that bit.
 * On arm64 those four are inverted, and the address stands above them all. */
#define REMEMBERED_BITS 0x30U
#define REMAP_SHIFT 12
#define FIRST_YOUNG_PHASE 0x5U
#define FIRST_OLD_PHASE 0x3U

enum generation { YOUNG, OLD };

/* Thomas Wang's integer hash, by which the collector places an entry. */
static uint32_t hash_index(uint32_t key)
{
    key = ~key + (key << 15);
    key ^= key >> 12;
    key += key << 2;
    key ^= key >> 4;
    key *= 2057;
    return key ^ key >> 16;
}

static uint64_t forwarding_of(const struct zgc_layout *layout, struct sym_reader *reader,
                              uint64_t table, uint64_t offset)
{
    uint64_t granules = sym_read_field(reader, table, layout->granules);
    return sym_read_pointer(reader, granules + 8 * (offset >> GRANULE_SHIFT));
}

/* An entry has a bit that says it is used, 45 for the new offset, and 18 for the object's number.
 * An object with no entry has not moved yet. */
static uint64_t forward(const struct zgc_layout *layout, struct sym_reader *reader, uint64_t table,
                        uint64_t offset)
{
    uint64_t forwarding = forwarding_of(layout, reader, table, offset);
    if (!forwarding)
        return offset;
    uint64_t start = sym_read_field(reader, forwarding + layout->range.offset, layout->range_start);
    uint64_t number =
        (offset - start) >> (sym_read_field(reader, forwarding, layout->alignment_shift) & 31);
    uint64_t mask = sym_read_field(reader, forwarding, layout->entry_count) - 1;
    uint64_t index = hash_index((uint32_t)number);
    for (size_t probes = 0; probes < MAX_PROBES; probes++, index++) {
        uint64_t entry =
            sym_read_pointer(reader, forwarding + layout->forwarding_size + 8 * (index & mask));
        if (!(entry & 1))
            return offset;
        if (entry >> 46 == number)
            return entry >> 1 & ((UINT64_C(1) << 45) - 1);
    }
    reader->failed = true;
    return 0;
}

static uint64_t read_global(const struct zgc_layout *layout, struct sym_reader *reader,
                            struct sym_field global)
{
    return sym_read_pointer(
        reader, sym_read_field(reader, sym_read_field(reader, 0, layout->globals), global));
}

static uint64_t heap_address(const struct jvm *jvm, const struct zgc_layout *layout,
                             struct sym_reader *reader)
{
    return sym_read_field(reader, 0, jvm->layout.vm.collected_heap) + layout->heap.offset;
}

static uint64_t locate_legacy(const struct jvm *jvm, struct sym_reader *reader, uint64_t pointer)
{
    const struct zgc_layout *layout = &jvm->layout.legacy_zgc;
    if (!(pointer & read_global(layout, reader, layout->weak_bad_mask)))
        return pointer;
    uint64_t table = heap_address(jvm, layout, reader) + layout->forwarding_table.offset;
    uint64_t offset = pointer & read_global(layout, reader, layout->offset_mask);
    return forward(layout, reader, table, offset) | read_global(layout, reader, layout->good_mask);
}

/* The VM does not describe its generations. They lie within the heap's structure, the old one
 * first, and each has pointers to the page allocator and the page table just before its forwarding
 * table. */
static void find_tables(struct jvm *jvm, struct sym_reader *reader)
{
    const struct zgc_layout *layout = &jvm->layout.zgc;
    uint64_t heap = heap_address(jvm, layout, reader), *tables = jvm->heap.zgc_tables;
    uint64_t page_table = heap + layout->page_table.offset;
    uint64_t allocator = heap + layout->page_allocator.offset;
    tables[OLD] = 0;
    for (uint64_t i = 0; i < layout->heap_size / 8 && i < MAX_HEAP_WORDS && !tables[YOUNG]; i++)
        if (sym_read_pointer(reader, heap + 8 * i) == allocator &&
            sym_read_pointer(reader, heap + 8 * i + 8) == page_table)
            tables[tables[OLD] ? YOUNG : OLD] = heap + 8 * i + 16;
    reader->failed |= !tables[YOUNG];
}

static bool same_phase(uint64_t remap, uint64_t good, uint64_t first_phase)
{
    return !(remap & first_phase) == !(good & first_phase);
}

static uint64_t locate_generational(struct jvm *jvm, struct sym_reader *reader, uint64_t pointer)
{
    const struct zgc_layout *layout = &jvm->layout.zgc;
    bool is_arm64 = jvm->machine->arch == SYM_ARCH_ARM64;
    uint64_t inverted = is_arm64 ? 0xf : 0;
    uint64_t remap = (pointer >> REMAP_SHIFT & 0xf) ^ inverted;
    uint64_t good = read_global(layout, reader, layout->load_good_mask) >> REMAP_SHIFT ^ inverted;
    if (!remap)
        return 0;
    /* The bits above the one that is set belong to the address, and are zero by its alignment. */
    uint64_t address = pointer >> (REMAP_SHIFT + 1 + (is_arm64 ? 3 : __builtin_ctzll(remap)));
    if (remap == good)
        return address;
    const uint64_t *tables = jvm->heap.zgc_tables;
    if (!tables[YOUNG])
        find_tables(jvm, reader);
    uint64_t mask = read_global(layout, reader, layout->offset_mask), offset = address & mask;
    bool young = same_phase(remap, good, FIRST_OLD_PHASE) ||
                 (!same_phase(remap, good, FIRST_YOUNG_PHASE) &&
                  (pointer & REMEMBERED_BITS) != REMEMBERED_BITS &&
                  forwarding_of(layout, reader, tables[YOUNG], offset));
    return forward(layout, reader, tables[young ? YOUNG : OLD], offset) | (address & ~mask);
}

uint64_t zgc_locate(struct jvm *jvm, struct sym_reader *reader, uint64_t pointer)
{
    return jvm->options.generational_zgc ? locate_generational(jvm, reader, pointer)
                                         : locate_legacy(jvm, reader, pointer);
}
