#include "builtins.h"

#include "functions.h"

#include <libsym/kit/arm64.h>

#define PIECE 2048U
#define REBUILDING_REACH 96U /* bytes on each side of the deoptimizer's tail */
#define EPILOGUE_REACH 48    /* bytes, from popping the frame to the return */

static enum site arm64_site_of(const uint8_t *bytes, size_t before, bool exact)
{
    static const uint32_t dispatch[] = {0xf8616aa2, 0xd63f0040}; /* ldr x2, [x21, x1]; blr x2 */
    if (!exact)
        return memcmp(bytes - sizeof dispatch, dispatch, sizeof dispatch) ? SITE_BODY
                                                                          : SITE_INTERPRETER;
    uint32_t next = sym_a64_at(bytes, 0), last = sym_a64_at(bytes, -1);
    if (last == SYM_A64_PUSH_RECORD)
        return SITE_PUSHED_FP;
    if (sym_a64_at(bytes, -2) == SYM_A64_SET_FP && sym_a64_pushed(last) == 32)
        return SITE_UNFILLED;
    if (next == SYM_A64_RET || next == SYM_A64_PUSH_RECORD)
        return SITE_NO_FRAME;
    for (size_t back = 4; back <= SYM_MIN(before, EPILOGUE_REACH); back += 4) {
        uint32_t word = sym_a64_at(bytes - back, 0);
        if (word == SYM_A64_POP_RECORD)
            return SITE_NO_FRAME;
        if (sym_a64_ends_block(word) || sym_a64_stores_record(word))
            break;
    }
    return SITE_BODY;
}

enum site site_of(const struct layout *layout, const uint8_t *bytes, size_t before, bool exact)
{
    if (layout->machine.is_arm64)
        return arm64_site_of(bytes, before, exact);
    /* push rbp; mov rbp, rsp */
    static const uint8_t enter[] = {0x55, 0x48, 0x89, 0xe5};
    /* mov rcx, [r15 + r10 * 8]; call rcx */
    static const uint8_t dispatch[] = {0x4b, 0x8b, 0x0c, 0xd7, 0xff, 0xd1};
    if (!exact)
        return memcmp(bytes - sizeof dispatch, dispatch, sizeof dispatch) ? SITE_BODY
                                                                          : SITE_INTERPRETER;
    bool returns = *bytes == 0xc3 || *bytes == 0xc2;
    if (returns || !memcmp(bytes, enter, sizeof enter))
        return SITE_NO_FRAME;
    return memcmp(bytes - 1, enter, sizeof enter) ? SITE_BODY : SITE_PUSHED_FP;
}

static bool is_builtin(const struct layout *layout, uint64_t address)
{
    return address >= layout->builtins_start && address < layout->builtins_end;
}

uint64_t builtin_address(struct runtime *runtime, uint64_t pc, bool exact)
{
    for (size_t i = 0; i < runtime->bias_count; i++)
        if (is_builtin(&runtime->layout, pc - !exact - runtime->biases[i]))
            return pc - runtime->biases[i];
    struct sym_mapped_module module = {.size = sizeof module};
    if (runtime->host->module_at(runtime->process, pc - !exact, &module) ||
        module.object != runtime->object ||
        !is_builtin(&runtime->layout, pc - !exact - module.bias))
        return 0;
    if (runtime->bias_count < SYM_COUNT(runtime->biases))
        runtime->biases[runtime->bias_count++] = module.bias;
    return pc - module.bias;
}

/* Both of the deoptimizer's builtins are known by the instructions after their second call. */
static bool is_deoptimizer_tail(const struct layout *layout, const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return !layout->machine.is_arm64 && (word & DEOPTIMIZER_TAIL_MASK) == DEOPTIMIZER_TAIL(layout);
}

static bool read_builtins(const struct runtime *runtime, uint64_t address, void *bytes,
                          size_t length)
{
    return !runtime->host->read_module(runtime->host->context, runtime->object, address, bytes,
                                       length);
}

/* Any instruction may be interrupted, so those are judged a piece of code at a time. */
static enum site interrupted_site(struct walker *walker, uint64_t address)
{
    struct runtime *runtime = walker->runtime;
    uint8_t *sites = sym_map_get_pointer(&runtime->builtin_pieces, address / PIECE);
    if (sites)
        return sites[address % PIECE];
    uint8_t bytes[PIECE + 2 * REBUILDING_REACH + sizeof(uint64_t)];
    if (!read_builtins(runtime, address / PIECE * PIECE - REBUILDING_REACH, bytes, sizeof bytes))
        return SITE_BODY;
    sites = malloc(PIECE);
    if (!sites || !sym_map_put_pointer(&runtime->builtin_pieces, address / PIECE, sites)) {
        free(sites);
        walker_allocated(walker, false);
        return SITE_BODY;
    }
    runtime->cached_bytes += PIECE;
    for (size_t i = 0; i < PIECE; i++)
        sites[i] = (uint8_t)site_of(&runtime->layout, bytes + REBUILDING_REACH + i,
                                    REBUILDING_REACH, true);
    for (size_t i = 0; i < PIECE + 2 * REBUILDING_REACH; i++)
        if (is_deoptimizer_tail(&runtime->layout, bytes + i)) {
            size_t first = i - SYM_MIN(i, 2 * REBUILDING_REACH);
            memset(sites + first, SITE_REBUILDING, SYM_MIN(i, PIECE) - first);
        }
    return sites[address % PIECE];
}

enum site builtin_site(struct walker *walker, uint64_t address, bool exact)
{
    if (exact)
        return interrupted_site(walker, address);
    struct runtime *runtime = walker->runtime;
    const struct layout *layout = &runtime->layout;
    enum site site = (enum site)sym_map_get(&runtime->builtin_sites, address);
    uint8_t bytes[16];
    if (site || !read_builtins(runtime, address - 8, bytes, sizeof bytes))
        return site ?: SITE_BODY;
    site = site_of(layout, bytes + 8, 8, false);
    if (site == SITE_BODY &&
        read_builtins(runtime, address + (uint64_t)layout->deoptimizer_tail, bytes, 8) &&
        is_deoptimizer_tail(layout, bytes))
        site = SITE_DEOPTIMIZER;
    walker_allocated(walker, sym_map_put(&runtime->builtin_sites, address, site));
    return site;
}

void builtin_emit(struct walker *walker, uint64_t address, bool exact)
{
    const struct runtime *runtime = walker->runtime;
    uint32_t flags = SYM_FRAME_INTERNAL | (exact ? 0 : SYM_LOCATION_RETURN);
    if (runtime->layout.names_builtins)
        walker_emit(walker, (struct sym_location){address, runtime->object, flags});
    else
        stub_emit(walker, STUB_BUILTIN);
}
