/* From 8.4, an instruction may call an internal function without giving it a frame. The instruction
 * holds the function's index in two tables, which are filled as the engine starts. */
#include "runtime.h"

#define FRAMELESS_MAX 4096

static int load(struct runtime *runtime, const struct sym_sample *sample, uint32_t index,
                struct frameless *entry)
{
    const struct sym_host *host = runtime->host;
    const struct binary *binary = &runtime->binary;
    struct sym_reader reader = reader_of(runtime, SYM_READ_STABLE);
    uint64_t offset = 8 * (uint64_t)index;
    uint64_t function =
        sym_read_pointer(&reader, sym_read_nonnull(&reader, binary->frameless) + offset);
    uint64_t code =
        sym_read_pointer(&reader, sym_read_nonnull(&reader, binary->frameless_code) + offset);
    struct sym_mapped_module module = {.size = sizeof module};
    struct sym_symbol symbol;
    if (!reader.failed && !host->module_at(runtime->process, code, &module) &&
        !host->function_at(host->context, module.object, code - module.bias, &symbol))
        entry->code = (struct extent){module.bias + symbol.address, symbol.length};
    return function_find(runtime, &reader, sample, function, false, &entry->function);
}

int frameless_find(struct runtime *runtime, const struct sym_sample *sample,
                   const struct php_op_tail *op, struct frameless *found)
{
    uint16_t first = runtime->binary.layout->op_frameless;
    if (!first || op->code < first || op->code >= first + FRAMELESS_OPS ||
        op->extended >= FRAMELESS_MAX)
        return SYM_ENOENT;
    while (runtime->frameless.count <= op->extended)
        if (!sym_vector_push(&runtime->frameless, (struct frameless){0}))
            return SYM_ENOMEM;
    struct frameless *entry = &runtime->frameless.items[op->extended];
    int error = entry->function ? 0 : load(runtime, sample, op->extended, entry);
    *found = *entry;
    return error == SYM_ENOMEM ? error : 0;
}
