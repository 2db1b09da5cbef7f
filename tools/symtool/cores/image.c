#include "cores/image.h"

#include "cores/core.h"

#include <libsym/kit/notes.h>
#include <unistd.h>

bool image_parse(struct image *image, const void *page, size_t length)
{
    memset(image, 0, sizeof *image);
    if (length < sizeof image->file || memcmp(page, ELFMAG, SELFMAG))
        return false;
    Elf64_Ehdr *file = memcpy(&image->file, page, sizeof image->file);
    struct sym_cursor whole = sym_cursor_of(page, length);
    struct sym_cursor headers =
        sym_cursor_slice(&whole, file->e_phoff, file->e_phnum * sizeof(Elf64_Phdr));
    if (file->e_ident[EI_CLASS] != ELFCLASS64 || file->e_phnum > MAX_IMAGE_HEADERS ||
        !headers.bytes)
        return false;
    memcpy(image->headers, headers.bytes, headers.length);
    for (size_t i = 0; i < file->e_phnum && !image->build_id[0]; i++)
        if (image->headers[i].p_type == PT_NOTE)
            sym_notes_build_id(
                sym_cursor_slice(&whole, image->headers[i].p_offset, image->headers[i].p_filesz),
                image->build_id, sizeof image->build_id);
    return true;
}

bool image_read(struct image *image, int fd)
{
    char page[CORE_PAGE];
    ssize_t length = fd < 0 ? 0 : pread(fd, page, sizeof page, 0);
    return image_parse(image, page, length > 0 ? (size_t)length : 0);
}

bool image_equal(const struct image *left, const struct image *right)
{
    if (left->build_id[0] || right->build_id[0])
        return !strcmp(left->build_id, right->build_id);
    return left->file.e_entry == right->file.e_entry &&
           !memcmp(left->headers, right->headers, sizeof left->headers);
}

const Elf64_Phdr *image_header(const struct image *image, uint32_t type)
{
    for (size_t i = 0; i < image->file.e_phnum; i++)
        if (image->headers[i].p_type == type)
            return &image->headers[i];
    return NULL;
}
