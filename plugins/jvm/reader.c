#include "reader.h"

#include <libsym/kit/vector.h>

#define PAGE 4096U

static bool fetch(const struct target *target, uint64_t address, void *buffer, size_t length)
{
    return address >= PAGE &&
           target->host->read(target->process, address, buffer, length, SYM_READ_STABLE) >= 0;
}

bool read_bytes(struct reader *reader, uint64_t address, void *buffer, size_t length)
{
    reader->failed = reader->failed || !fetch(reader->target, address, buffer, length);
    if (reader->failed)
        memset(buffer, 0, length);
    return !reader->failed;
}

uint64_t read_number(struct reader *reader, uint64_t address, size_t width)
{
    uint64_t value = 0;
    reader->failed |= !width || width > sizeof value;
    if (!reader->failed)
        read_bytes(reader, address, &value, width);
    return value;
}

uint64_t read_pointer(struct reader *reader, uint64_t address)
{
    return read_number(reader, address, sizeof(uint64_t));
}

uint64_t read_field(struct reader *reader, uint64_t base, struct field field)
{
    return read_number(reader, base + field.offset, field.width);
}

int64_t read_signed(struct reader *reader, uint64_t base, struct field field)
{
    uint64_t value = read_field(reader, base, field);
    uint64_t sign = reader->failed ? 0 : UINT64_C(1) << (8 * field.width - 1);
    return (int64_t)((value ^ sign) - sign);
}

/* A core file leaves out the pages of libjvm that were never written, where its strings are. */
static bool fetch_constant(const struct target *target, uint64_t address, void *buffer,
                           size_t length)
{
    const struct sym_mapped_module *libjvm = &target->libjvm;
    return fetch(target, address, buffer, length) ||
           (address >= libjvm->start && address < libjvm->end &&
            !target->host->read_module(target->host->context, libjvm->object,
                                       address - libjvm->bias, buffer, length));
}

bool read_string(struct reader *reader, uint64_t address, char *buffer, size_t capacity)
{
    size_t length = 0;
    while (!reader->failed && length < capacity - 1) {
        size_t part = SYM_MIN(capacity - 1 - length, 64 - (address + length) % 64);
        reader->failed = !fetch_constant(reader->target, address + length, buffer + length, part);
        if (!reader->failed && memchr(buffer + length, 0, part))
            return true;
        length += part;
    }
    buffer[reader->failed ? 0 : length] = '\0';
    return !reader->failed;
}

struct sym_cursor read_some(struct reader *reader, uint64_t address, void *buffer, size_t capacity)
{
    size_t length = 0;
    while (!reader->failed && length < capacity) {
        size_t part = SYM_MIN(capacity - length, PAGE - (address + length) % PAGE);
        if (!fetch(reader->target, address + length, (char *)buffer + length, part))
            break;
        length += part;
    }
    reader->failed |= !length;
    return sym_cursor_of(buffer, length);
}

uint64_t target_variable(const struct target *target, const char *symbol)
{
    struct sym_symbol found;
    if (target->host->find_symbol(target->host->context, target->libjvm.object, symbol, &found))
        return 0;
    return found.address + target->libjvm.bias;
}

bool target_is_gone(const struct target *target, uint64_t known_address)
{
    char byte;
    target->host->forget_reads(target->process);
    return !fetch(target, known_address, &byte, 1);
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
