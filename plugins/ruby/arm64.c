#include "arm64.h"

#include <elf.h>

#define SEARCHED 12 /* instructions, from a function's first */
#define RELOCATIONS_MAX (1U << 20)

/* adrp xN, page; ldr xM, [xN, #offset]: the address that is loaded from. */
static uint64_t find_slot(uint64_t address, const uint8_t *code, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++) {
        uint32_t page = sym_a64_at(code, (ptrdiff_t)i), load = sym_a64_at(code, (ptrdiff_t)i + 1);
        if ((page & 0x9f000000) != 0x90000000 || (load & 0xffc00000) != 0xf9400000 ||
            (load >> 5 & 31) != (page & 31))
            continue;
        int64_t pages = 4 * sym_a64_signed(page, 5, 19) + (page >> 29 & 3);
        return ((address + 4 * i) & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096 +
               8 * (uint64_t)(load >> 10 & 0xfff);
    }
    return 0;
}

/* rb_thread_current() reads the variable, or from 3.3 calls a function that does. */
uint64_t arm64_find_descriptor(const struct sym_host *host, uint32_t object)
{
    struct sym_symbol function;
    uint8_t code[4 * SEARCHED];
    if (host->find_export(host->context, object, "rb_thread_current", &function))
        return 0;
    uint64_t address = function.address;
    for (int depth = 0; depth < 2; depth++) {
        if (host->read_module(host->context, object, address, code, sizeof code))
            break;
        ptrdiff_t i = 0;
        while (i < SEARCHED - 1 && !sym_a64_is_bl(sym_a64_at(code, i)) &&
               !sym_a64_is_blr(sym_a64_at(code, i)))
            i++;
        if (sym_a64_is_blr(sym_a64_at(code, i)))
            return find_slot(address, code, (size_t)i);
        if (!sym_a64_is_bl(sym_a64_at(code, i)))
            break;
        address = sym_a64_target(address + 4 * (uint64_t)i, sym_a64_at(code, i));
    }
    return 0;
}

/* The code loads the variable's address from a slot, whose relocation says what that will be. */
uint64_t arm64_first_variable(const struct sym_host *host, uint32_t object, uint64_t address,
                              const uint8_t *code, size_t length)
{
    uint64_t slot = find_slot(address, code, SYM_MIN(length / 4, SEARCHED));
    struct sym_symbol table;
    if (!slot || host->find_section(host->context, object, ".rela.dyn", &table))
        return 0;
    Elf64_Rela batch[128];
    size_t total = SYM_MIN(table.length / sizeof *batch, RELOCATIONS_MAX);
    for (size_t first = 0; first < total; first += SYM_COUNT(batch)) {
        size_t count = SYM_MIN(total - first, SYM_COUNT(batch));
        if (host->read_module(host->context, object, table.address + first * sizeof *batch, batch,
                              count * sizeof *batch))
            break;
        for (size_t i = 0; i < count; i++)
            if (batch[i].r_offset == slot && batch[i].r_info == R_AARCH64_RELATIVE)
                return (uint64_t)batch[i].r_addend;
    }
    return 0;
}
