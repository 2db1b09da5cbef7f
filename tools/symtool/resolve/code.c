#include "resolve/code.h"

#include <elf.h>
#include <string.h>

#define WINDOW 8

/* The length of "ff /2" with this ModRM byte, and the SIB byte that may follow it. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    if ((modrm & 0x38) != 0x10)
        return 0;
    if (mode == 3)
        return 2;
    bool has_sib = base == 4, is_absolute = !mode && (has_sib ? sib & 7 : base) == 5;
    return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

static bool ends_in_x86_call(const struct binary *binary, uint64_t address, const uint8_t *end)
{
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    if (end[-5] == 0xe8 && elf_facts_is_code(&binary->facts, address + (uint64_t)(int64_t)distance))
        return true;
    for (size_t length = 2; length < WINDOW; length++) {
        const uint8_t *at = end - length;
        if (*at == 0xff && indirect_call_length(at[1], length > 2 ? at[2] : 0) == length)
            return true;
    }
    return false;
}

enum call_search code_follows_call(struct binary *binary, uint64_t address)
{
    uint8_t bytes[WINDOW];
    uint32_t last;
    uint16_t machine = binary->facts.machine;
    if ((machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) ||
        !binary_read_code(binary, address - sizeof bytes, bytes, sizeof bytes))
        return CALL_UNREADABLE;
    memcpy(&last, bytes + sizeof bytes - sizeof last, sizeof last);
    /* bl, or blr with or without authentication */
    bool is_call = machine == EM_AARCH64 ? address % 4 == 0 && (last >> 26 == 0x25 ||
                                                                (last & 0xfefff000) == 0xd63f0000)
                                         : ends_in_x86_call(binary, address, bytes + sizeof bytes);
    return is_call ? CALL_FOUND : CALL_ABSENT;
}

bool code_returns_from_signal(struct binary *binary, uint64_t address)
{
    /* mov $15, %rax; syscall. glibc aligns it, which spares most frames the read. */
    static const uint8_t wanted[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    uint8_t bytes[sizeof wanted];
    return address % 16 == 0 && binary_read_code(binary, address, bytes, sizeof bytes) &&
           !memcmp(bytes, wanted, sizeof bytes);
}
