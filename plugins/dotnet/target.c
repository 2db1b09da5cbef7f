#include "target.h"

#include <errno.h>
#include <libsym/kit/vector.h>
#include <unistd.h>

#define MAX_IMAGE_SIZE (1U << 30)
#define MAX_STRING_SIZE 8192U

bool read_bytes(const struct target *target, uint64_t address, void *buffer, size_t length)
{
    return target->host->read(target->process, address, buffer, length, SYM_READ_STABLE) >= 0;
}

bool read_number(const struct target *target, uint64_t address, size_t width, uint64_t *value)
{
    *value = 0;
    return read_bytes(target, address, value, width);
}

bool read_pointer(const struct target *target, uint64_t address, uint64_t *pointer)
{
    return read_number(target, address, sizeof *pointer, pointer) && *pointer;
}

bool read_string(const struct target *target, uint64_t address, size_t unit, struct sym_text *text)
{
    uint8_t bytes[MAX_STRING_SIZE];
    size_t length = 0;
    for (size_t filled = 0; length < sizeof bytes; length += unit) {
        if (length == filled) {
            /* An aligned piece never crosses into a page that the string doesn't reach. */
            size_t piece = SYM_MIN(64 - (address + filled) % 64, sizeof bytes - filled);
            if (piece % unit || !read_mapped(target, address + filled, bytes + filled, piece))
                return false;
            filled += piece;
        }
        if (!bytes[length] && !bytes[length + unit - 1])
            break;
    }
    if (unit == 1)
        sym_text_add_bytes(text, bytes, length);
    else
        sym_text_add_utf16(text, bytes, length / unit);
    return true;
}

bool read_file(int fd, uint64_t offset, void *buffer, size_t length)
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

bool read_mapped(const struct target *target, uint64_t address, void *buffer, size_t length)
{
    if (read_bytes(target, address, buffer, length))
        return true;
    /* In a live process the file may be that of an assembly which has since been unloaded. */
    struct sym_mapping mapping = {.size = sizeof mapping};
    if (!target->offline || target->host->mapping_at(target->process, address, &mapping) ||
        length > mapping.end - address)
        return false;
    int fd = target->host->open_mapped(target->process, address);
    if (fd < 0)
        return false;
    bool read = read_file(fd, mapping.offset + (address - mapping.start), buffer, length);
    close(fd);
    return read;
}

static bool fetch_page(void *user, uint64_t address, void *buffer, size_t length)
{
    struct target *target = user;
    if (!read_mapped(target, address, buffer, length))
        return false;
    target->held_bytes += length;
    return true;
}

int target_page_image(struct target *target, uint64_t address, uint64_t size, struct pager *pager)
{
    if (size > MAX_IMAGE_SIZE)
        return SYM_EFORMAT;
    /* Untouched pages take only address space, but that must be bounded too. */
    target->held_bytes += size / 256;
    return pager_init(pager, address, size, fetch_page, target) ? 0 : SYM_ENOMEM;
}
