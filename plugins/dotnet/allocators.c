/* A thread allocates from its *allocation context* with no call into the collector. What doesn't
 * fit there goes to IGCHeap::Alloc(context, size, flags), which the workstation and the server
 * collector each implement.
 *
 * The library is stripped, and from .NET 8 it has no type information either. But the order of that
 * interface's methods is fixed, so that a collector of one version can serve another. So the two
 * vtables are found among the relocations, by three methods whose code is unmistakable. */
#include "allocators.h"

#include <elf.h>
#include <libsym/kit/vector.h>

#define MAX_RELOCATION_BYTES (16U << 20)
#define ALLOCATION_QUANTUM 8192 /* what the collector adds to a context at a time */
#define CODE_SEEN 32

/* Slots, counted from GetMaxGeneration(). */
enum { GET_MAX_GENERATION, SET_FINALIZATION_RUN, GET_NOW = 23, ALLOC };

static const struct landmark {
    uint8_t slot, length, bytes[8];
} landmarks[] = {
    {GET_MAX_GENERATION, 5, {0xb8, 0x02, 0, 0, 0}},                     /* returns 2 */
    {SET_FINALIZATION_RUN, 8, {0xf0, 0x81, 0x4e, 0xfc, 0, 0, 0, 0x40}}, /* sets a header's bit */
    {GET_NOW, 8, {0xcf, 0xf7, 0x53, 0xe3, 0xa5, 0x9b, 0xc4, 0x20}},     /* divides by 1,000 */
};

static bool is_heap_vtable(const struct sym_host *host, uint32_t object, const Elf64_Rela *slots)
{
    for (size_t i = 0; i <= ALLOC; i++)
        if (ELF64_R_TYPE(slots[i].r_info) != R_X86_64_RELATIVE ||
            slots[i].r_offset != slots[0].r_offset + i * sizeof(uint64_t))
            return false;
    for (size_t i = 0; i < SYM_COUNT(landmarks); i++) {
        uint8_t code[CODE_SEEN];
        if (host->read_module(host->context, object, (uint64_t)slots[landmarks[i].slot].r_addend,
                              code, sizeof code) ||
            !memmem(code, sizeof code, landmarks[i].bytes, landmarks[i].length))
            return false;
    }
    return true;
}

int allocators_list(void *plugin, uint32_t object,
                    int (*visit)(void *user, const struct sym_entry *), void *user)
{
    const struct sym_host *host = plugin;
    struct sym_symbol section;
    if (host->find_section(host->context, object, ".rela.dyn", &section) || !section.length ||
        section.length > MAX_RELOCATION_BYTES)
        return SYM_ENOENT;
    Elf64_Rela *relocations = malloc(section.length);
    if (!relocations)
        return SYM_ENOMEM;
    size_t count =
        host->read_module(host->context, object, section.address, relocations, section.length)
            ? 0
            : section.length / sizeof *relocations;
    int result = 0, found = 0;
    for (size_t i = 0; !result && i + ALLOC < count; i++) {
        if (!is_heap_vtable(host, object, &relocations[i]))
            continue;
        found++;
        result = visit(user, &(struct sym_entry){sizeof(struct sym_entry),
                                                 (uint64_t)relocations[i + ALLOC].r_addend,
                                                 .kind = SYM_ENTRY_BUFFERED, .size_argument = 2,
                                                 .buffer_bytes = ALLOCATION_QUANTUM});
    }
    free(relocations);
    return found ? result : SYM_ENOENT;
}
