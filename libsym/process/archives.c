/* A library that is stored in an archive uncompressed, and at the start of a page, can be mapped
 * from there. Android's loader does so with a zip, and so do some bundles of Python and Java. */
#include "process/space.h"

#include <elf.h>
#include <libsym/kit/cursor.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_DATA_BEFORE_CODE (256U << 20)
#define ZIP_HEADER "PK\3\4"
#define ZIP_NAME_LENGTH 26
#define ZIP_HEADER_SIZE 30
#define MAX_ZIP_HEADER (ZIP_HEADER_SIZE + 2 * 65535)

struct archive {
    struct guard *guard;
    uint64_t device;
    int fd;
};

static int read_at(const struct archive *archive, uint64_t offset, void *buffer, size_t length)
{
    return guard_read(archive->guard, archive->device, archive->fd, offset, buffer, length);
}

/* The size of the ELF file at `start`, if it has code at `offset`; else 0. A library's data may
 * hold other ELF files. */
static uint64_t member_size(const struct archive *archive, uint64_t start, uint64_t offset)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[32];
    if (read_at(archive, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > SYM_COUNT(segments) ||
        read_at(archive, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return 0;
    uint64_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    bool has_code = false;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        uint64_t end = segment->p_offset + segment->p_filesz;
        size = SYM_MAX(size, end);
        has_code |= segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
                    offset - start < end && offset - start + MEMORY_PAGE > segment->p_offset;
    }
    /* Linkers put the section headers last, but a tool that edits the file may not. */
    for (size_t i = 0; has_code && i < header.e_shnum; i++) {
        Elf64_Shdr section;
        if (read_at(archive, start + header.e_shoff + i * sizeof section, &section, sizeof section))
            break;
        if (section.sh_type != SHT_NOBITS)
            size = SYM_MAX(size, section.sh_offset + section.sh_size);
    }
    return has_code ? size : 0;
}

/* In a zip, a member follows its header, its name, and an extra field that holds the padding. */
static void read_zip_name(const struct archive *archive, uint64_t start, char *name, size_t size)
{
    size_t length = SYM_MIN(start, MAX_ZIP_HEADER);
    uint8_t *bytes = malloc(length + 1);
    bool is_read = bytes && !read_at(archive, start - length, bytes, length);
    for (size_t back = ZIP_HEADER_SIZE; is_read && !*name && back <= length; back++) {
        const uint8_t *header = bytes + length - back;
        struct sym_cursor lengths = sym_cursor_of(header + ZIP_NAME_LENGTH, 4);
        size_t name_length = sym_cursor_u16(&lengths);
        if (!memcmp(header, ZIP_HEADER, 4) &&
            ZIP_HEADER_SIZE + name_length + sym_cursor_u16(&lengths) == back)
            snprintf(name, size, "%.*s", (int)name_length, header + ZIP_HEADER_SIZE);
    }
    free(bytes);
}

bool archive_find_member(struct guard *guard, int fd, uint64_t offset, struct file_range *member,
                         char *name, size_t size)
{
    struct archive archive = {guard, guard_device(guard, fd), fd};
    size_t stalls = guard_stalls(guard);
    struct stat status;
    *name = '\0';
    if (file_status(fd, &status) || offset >= (uint64_t)status.st_size)
        return false;
    for (uint64_t back = offset % MEMORY_PAGE;
         back < SYM_MIN(offset, MAX_DATA_BEFORE_CODE) && stalls == guard_stalls(guard);
         back += MEMORY_PAGE) {
        uint64_t start = offset - back, length = member_size(&archive, start, offset);
        if (!length)
            continue;
        *member = (struct file_range){start, SYM_MIN(length, (uint64_t)status.st_size - start)};
        read_zip_name(&archive, start, name, size);
        return true;
    }
    return false;
}
