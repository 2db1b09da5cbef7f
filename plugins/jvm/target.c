#include "target.h"

uint64_t target_variable(const struct target *target, const char *symbol)
{
    struct sym_symbol found;
    if (target->host->find_symbol(target->host->context, target->libjvm.object, symbol, &found))
        return 0;
    return found.address + target->libjvm.bias;
}

bool target_is_gone(const struct target *target, uint64_t known_address)
{
    struct sym_reader reader = target_reader(target);
    return sym_reader_process_gone(&reader, known_address);
}

uint32_t take_unsigned5(struct sym_cursor *cursor, unsigned lowest_byte)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
        uint32_t byte = sym_cursor_u8(cursor);
        cursor->failed |= byte < lowest_byte;
        value += (byte - lowest_byte) << shift;
        if (byte < 192)
            break;
    }
    return cursor->failed ? 0 : value;
}
