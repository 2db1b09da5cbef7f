/* The checked reader of a target's memory, for plugins.
 *
 * A read that fails gives zeros and sets `failed`, which stays set and fails every later read. So
 * follow a chain of pointers, and then check once before using any of it:
 *
 *     struct sym_reader reader = sym_reader_of(host, process, SYM_READ_STABLE);
 *     uint64_t code = sym_read_pointer(&reader, frame + layout->frame_code);
 *     uint32_t line = sym_read_u32(&reader, code + layout->code_first_line);
 *     if (reader.failed)
 *         return ...;
 *
 * A reader is a small value that owns nothing. Copy it for a read that is allowed to fail. Numbers
 * are little-endian. The first page is never read, so the members of a null pointer fail. */
#ifndef LIBSYM_KIT_READER_H
#define LIBSYM_KIT_READER_H

#include <errno.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>
#include <unistd.h>

#define SYM_READER_PAGE 4096U
#define SYM_READER_MAX_TEXT 8192U /* bytes that sym_read_text() reads at most */

struct sym_reader {
    const struct sym_host *host;
    sym_process *process;
    int mode; /* enum sym_read_mode */
    bool failed;
    /* Some bytes were read after the thread ran on. A volatile reader is SYM_READ_CURRENT from then
     * on, since a pointer of now must not lead into the memory of then. */
    bool late;
};

/* A member of a structure whose layout is learnt at run time. A global has its address for an
 * offset, and is read from base 0. Reading a member that the runtime lacks fails. */
struct sym_field {
    uint64_t offset;
    uint32_t width; /* 0 if the runtime lacks it */
};

static inline struct sym_reader sym_reader_of(const struct sym_host *host, sym_process *process,
                                              int mode)
{
    struct sym_reader reader = {host, process, mode, false, false};
    return reader;
}

/* Fails the reader unless what it read makes sense. Returns whether it is still sound. */
static inline bool sym_reader_require(struct sym_reader *reader, bool condition)
{
    reader->failed |= !condition;
    return !reader->failed;
}

/* One read that neither heeds nor sets `failed`. The buffer is undefined if it returns false. */
static inline bool sym_try_read(struct sym_reader *reader, uint64_t address, void *buffer,
                                size_t length)
{
    if (address < SYM_READER_PAGE)
        return false;
    int result = reader->host->read(reader->process, address, buffer, length, reader->mode);
    if (result == SYM_READ_WAS_LATE) {
        reader->late = true;
        reader->mode = SYM_READ_CURRENT;
    }
    return result >= 0;
}

static inline bool sym_read_bytes(struct sym_reader *reader, uint64_t address, void *buffer,
                                  size_t length)
{
    reader->failed = reader->failed || !sym_try_read(reader, address, buffer, length);
    if (reader->failed)
        memset(buffer, 0, length);
    return !reader->failed;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t sym_read_number(struct sym_reader *reader, uint64_t address, size_t width)
{
    uint64_t value = 0;
    if (sym_reader_require(reader, width && width <= sizeof value))
        sym_read_bytes(reader, address, &value, width);
    return value;
}

static inline uint8_t sym_read_u8(struct sym_reader *reader, uint64_t address)
{
    return (uint8_t)sym_read_number(reader, address, 1);
}

static inline uint16_t sym_read_u16(struct sym_reader *reader, uint64_t address)
{
    return (uint16_t)sym_read_number(reader, address, 2);
}

static inline uint32_t sym_read_u32(struct sym_reader *reader, uint64_t address)
{
    return (uint32_t)sym_read_number(reader, address, 4);
}

static inline uint64_t sym_read_u64(struct sym_reader *reader, uint64_t address)
{
    return sym_read_number(reader, address, 8);
}

/* A pointer that may be null. */
static inline uint64_t sym_read_pointer(struct sym_reader *reader, uint64_t address)
{
    return sym_read_u64(reader, address);
}

/* A pointer that may not. Use it where a large offset could lead from null past the first page. */
static inline uint64_t sym_read_nonnull(struct sym_reader *reader, uint64_t address)
{
    uint64_t pointer = sym_read_u64(reader, address);
    sym_reader_require(reader, pointer);
    return pointer;
}

static inline uint64_t sym_read_field(struct sym_reader *reader, uint64_t base,
                                      struct sym_field field)
{
    return sym_read_number(reader, base + field.offset, field.width);
}

static inline int64_t sym_read_signed(struct sym_reader *reader, uint64_t base,
                                      struct sym_field field)
{
    uint64_t value = sym_read_field(reader, base, field);
    uint64_t sign = reader->failed ? 0 : UINT64_C(1) << (8 * field.width - 1);
    return (int64_t)((value ^ sign) - sign);
}

/* Up to `capacity` bytes: fewer where the mapping ends. It fails only if there is none. */
static inline struct sym_cursor sym_read_some(struct sym_reader *reader, uint64_t address,
                                              void *buffer, size_t capacity)
{
    size_t length = 0;
    while (!reader->failed && length < capacity) {
        size_t part =
            SYM_MIN(capacity - length, SYM_READER_PAGE - (address + length) % SYM_READER_PAGE);
        if (!sym_try_read(reader, address + length, (char *)buffer + length, part))
            break;
        length += part;
    }
    sym_reader_require(reader, length);
    return sym_cursor_of(buffer, length);
}

/* ---- Constants and strings ------------------------------------------------------------------- */

/* Strict ISO C can't read a file at an offset: define _POSIX_C_SOURCE for these. */
#if defined(_GNU_SOURCE) || defined(_XOPEN_SOURCE) || _POSIX_C_SOURCE + 0 >= 200809L

/* All of the bytes, from a descriptor that the host opened. */
static inline bool sym_read_file(int fd, uint64_t offset, void *buffer, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, (char *)buffer + done, length - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            return false;
    }
    return true;
}

static inline bool sym_try_read_mapped_file(const struct sym_reader *reader, uint64_t address,
                                            void *buffer, size_t length)
{
    const struct sym_host *host = reader->host;
    struct sym_process_info info;
    struct sym_mapped_module module;
    struct sym_mapping mapping;
    memset(&info, 0, sizeof info);
    memset(&module, 0, sizeof module);
    memset(&mapping, 0, sizeof mapping);
    info.size = sizeof info;
    module.size = sizeof module;
    mapping.size = sizeof mapping;
    /* A live process may have unmapped the file since, and put something else there. */
    host->process_info(reader->process, &info);
    if (!(info.flags & SYM_PROCESS_OFFLINE))
        return false;
    if (!host->module_at(reader->process, address, &module) &&
        !host->read_module(host->context, module.object, address - module.bias, buffer, length))
        return true;
    if (host->mapping_at(reader->process, address, &mapping) || length > mapping.end - address)
        return false;
    int fd = host->open_mapped(reader->process, address);
    if (fd < 0)
        return false;
    bool read = sym_read_file(fd, mapping.offset + (address - mapping.start), buffer, length);
    close(fd);
    return read;
}

/* As sym_read_bytes(), for what may lie in a page of a file that was never written to. A core file
 * leaves such pages out, so they are read from the mapped file. */
static inline bool sym_read_constant(struct sym_reader *reader, uint64_t address, void *buffer,
                                     size_t length)
{
    reader->failed = reader->failed || !(sym_try_read(reader, address, buffer, length) ||
                                         sym_try_read_mapped_file(reader, address, buffer, length));
    if (reader->failed)
        memset(buffer, 0, length);
    return !reader->failed;
}

/* Reads units of 1 or 2 bytes up to one that is zero, or until the buffer is full. Returns how many
 * bytes come before that. */
static inline size_t sym_read_terminated(struct sym_reader *reader, uint64_t address, size_t unit,
                                         void *buffer, size_t capacity)
{
    const uint8_t *bytes = (const uint8_t *)buffer;
    sym_reader_require(reader, address % unit == 0);
    for (size_t length = 0; length < capacity;) {
        /* An aligned piece never crosses into a page that the string doesn't reach. */
        size_t end = length + SYM_MIN(capacity - length, 64 - (address + length) % 64);
        if (!sym_read_constant(reader, address + length, (char *)buffer + length, end - length))
            return 0;
        for (; length < end; length += unit)
            if (!bytes[length] && !bytes[length + unit - 1])
                return length;
    }
    return capacity;
}

/* A C string, cut to fit. It is empty if the read fails. */
static inline bool sym_read_string(struct sym_reader *reader, uint64_t address, char *buffer,
                                   size_t capacity)
{
    buffer[sym_read_terminated(reader, address, 1, buffer, capacity - 1)] = '\0';
    return !reader->failed;
}

/* Adds a string of UTF-8 (`unit` 1) or UTF-16 (`unit` 2) that ends with a NUL. */
static inline bool sym_read_text(struct sym_reader *reader, uint64_t address, size_t unit,
                                 struct sym_text *text)
{
    uint8_t bytes[SYM_READER_MAX_TEXT];
    size_t length = sym_read_terminated(reader, address, unit, bytes, sizeof bytes);
    if (unit == 1)
        sym_text_add_bytes(text, bytes, length);
    else
        sym_text_add_utf16(text, bytes, length / unit);
    return !reader->failed;
}

#endif

/* Whether the process has gone, as opposed to one address being bad. `known_address` is one that
 * stays mapped for as long as the runtime lives. */
static inline bool sym_reader_process_gone(const struct sym_reader *reader, uint64_t known_address)
{
    char byte;
    reader->host->forget_reads(reader->process);
    return reader->host->read(reader->process, known_address, &byte, 1, SYM_READ_STABLE) < 0;
}

#endif
