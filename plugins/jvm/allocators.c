/* A thread allocates from a buffer of its own, the TLAB, with no call. The VM tells its AllocTracer
 * of each new buffer, and of each object that it puts outside one, whether or not anything records
 * those events. Only libjvm's full symbol table names the two functions. */
#include "allocators.h"

#include <libsym/kit/vector.h>

#define TRACER "_ZN11AllocTracer"

static const struct {
    const char *in_new_tlab, *outside_tlab;
    uint32_t size_argument;
} versions[] = {
    {TRACER "27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread",
     TRACER "28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread", 2},
    {TRACER "27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP6Thread",
     TRACER "28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP6Thread", 2},
    {TRACER "27send_allocation_in_new_tlabEP5KlassP8HeapWordmmP6Thread",
     TRACER "28send_allocation_outside_tlabEP5KlassP8HeapWordmP6Thread", 2},
    {TRACER "33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread",
     TRACER "34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread", 2},
    {TRACER "33send_allocation_in_new_tlab_eventE11KlassHandlemm",
     TRACER "34send_allocation_outside_tlab_eventE11KlassHandlem", 1},
};

int allocators_list(void *plugin, uint32_t object,
                    int (*visit)(void *user, const struct sym_entry *), void *user)
{
    const struct sym_host *host = plugin;
    int result = SYM_ENOENT;
    for (size_t i = 0; result == SYM_ENOENT && i < SYM_COUNT(versions); i++) {
        struct sym_symbol found[2];
        result =
            host->find_symbol(host->context, object, versions[i].in_new_tlab, &found[0])
                ?: host->find_symbol(host->context, object, versions[i].outside_tlab, &found[1]);
        for (size_t j = 0; !result && j < SYM_COUNT(found); j++)
            result = visit(user, &(struct sym_entry){sizeof(struct sym_entry), found[j].address,
                                                     found[j].length, 0, SYM_ENTRY_COLLECTED,
                                                     versions[i].size_argument});
    }
    return result;
}
