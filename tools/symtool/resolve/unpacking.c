#include "resolve/unpacking.h"

#include <elf.h>
#include <libsym/kit/vector.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define LARGEST_MODULE (UINT64_C(2) << 30)

/* Linkers and strip put the table of sections last. */
static uint64_t length_at(int fd, uint64_t offset)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (offset > INT64_MAX || pread(fd, &header, sizeof header, (off_t)offset) != sizeof header ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    bool wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
    uint64_t table = wide ? header.wide.e_shoff : header.narrow.e_shoff;
    uint64_t length = wide ? header.wide.e_shnum * sizeof(Elf64_Shdr)
                           : header.narrow.e_shnum * sizeof(Elf32_Shdr);
    return table ? table + length : UINT32_MAX;
}

int unpack_member(int fd, uint64_t offset)
{
    uint64_t left = length_at(fd, offset);
    int copy = left ? memfd_create("library", MFD_CLOEXEC) : -1;
    off_t at = (off_t)offset;
    for (ssize_t done = 1; copy >= 0 && left && done > 0; left -= (uint64_t)SYM_MAX(done, 0))
        done = sendfile(copy, fd, &at, SYM_MIN(left, INT32_MAX));
    return copy;
}

/* These return the length of what they wrote, or 0. */

static size_t from_xz(const uint8_t *packed, size_t size, uint8_t *plain)
{
    uint64_t memory = LARGEST_MODULE;
    size_t used = 0, length = 0;
    lzma_ret result = lzma_stream_buffer_decode(&memory, 0, NULL, packed, &used, size, plain,
                                                &length, LARGEST_MODULE);
    return result == LZMA_OK ? length : 0;
}

static size_t from_zstd(const uint8_t *packed, size_t size, uint8_t *plain)
{
    size_t length = ZSTD_decompress(plain, LARGEST_MODULE, packed, size);
    return ZSTD_isError(length) ? 0 : length;
}

static size_t from_gzip(const uint8_t *packed, size_t size, uint8_t *plain)
{
    z_stream stream = {(Bytef *)packed, (uInt)size, .next_out = plain, .avail_out = LARGEST_MODULE};
    bool is_whole =
        inflateInit2(&stream, MAX_WBITS + 16) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    return is_whole ? stream.total_out : 0;
}

/* The copy is sparse, so only what is written takes memory. */
int unpack_module(int fd)
{
    struct stat status;
    size_t size = fstat(fd, &status) ? 0 : (size_t)status.st_size, length = 0;
    int copy = memfd_create("module", MFD_CLOEXEC);
    uint8_t *packed = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    uint8_t *plain = ftruncate(copy, LARGEST_MODULE)
                         ? MAP_FAILED
                         : mmap(NULL, LARGEST_MODULE, PROT_READ | PROT_WRITE, MAP_SHARED, copy, 0);
    if (packed != MAP_FAILED && plain != MAP_FAILED)
        length = from_xz(packed, size, plain) ?: from_zstd(packed, size, plain) ?: from_gzip(packed, size, plain);
    if (packed != MAP_FAILED)
        munmap(packed, size);
    if (plain != MAP_FAILED)
        munmap(plain, LARGEST_MODULE);
    if (length && !ftruncate(copy, (off_t)length))
        return copy;
    if (copy >= 0)
        close(copy);
    return -1;
}
