#include "builtins.h"

#include "functions.h"

#define REBUILDING_REACH 96 /* bytes */

enum site site_of(const uint8_t *bytes, bool exact)
{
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
static enum site deoptimizer_site(const struct runtime *runtime, uint64_t address, bool exact)
{
    const struct sym_host *host = runtime->host;
    const struct layout *layout = &runtime->layout;
    uint8_t bytes[2 * REBUILDING_REACH + sizeof(uint64_t)];
    size_t length = exact ? sizeof bytes : sizeof(uint64_t);
    address += exact ? -(uint64_t)REBUILDING_REACH : (uint64_t)layout->deoptimizer_tail;
    if (host->read_module(host->context, runtime->object, address, bytes, length))
        return SITE_BODY;
    for (size_t at = 0; at + sizeof(uint64_t) <= length; at++) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        if ((word & DEOPTIMIZER_TAIL_MASK) == DEOPTIMIZER_TAIL(layout))
            return exact ? SITE_REBUILDING : SITE_DEOPTIMIZER;
    }
    return SITE_BODY;
}

enum site builtin_site(struct walker *walker, uint64_t address, bool exact)
{
    struct runtime *runtime = walker->runtime;
    const struct sym_host *host = runtime->host;
    uint64_t key = 2 * address + exact;
    enum site site = (enum site)sym_map_get(&runtime->builtin_sites, key);
    uint8_t bytes[16];
    if (site || host->read_module(host->context, runtime->object, address - 8, bytes, sizeof bytes))
        return site ?: SITE_BODY;
    site = site_of(bytes + 8, exact);
    if (site == SITE_BODY)
        site = deoptimizer_site(runtime, address, exact);
    walker_allocated(walker, sym_map_put(&runtime->builtin_sites, key, site));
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
