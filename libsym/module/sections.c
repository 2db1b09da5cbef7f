/* Uncompressing sections, and putting them together into the small ELF files that libdw is given.
 * libdw never sees the file itself, so it reads nothing else and follows none of its links. */
#include "module/elf_file.h"

#include <libdeflate.h>
#include <libsym/kit/text.h>
#include <libsym/sym.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#define COMPRESS_ZSTD 2
#define MAX_RATIO 1100 /* just over what deflate can reach */
#define MAX_SECTION_SIZE ((uint64_t)1 << 34)
#define MAX_EMBEDDED_SIZE ((size_t)1 << 28)
#define SMALL_PAGE ((size_t)1 << 12)
#define FEW_PAGES (8 * SMALL_PAGE)
#define HUGE_PAGE ((size_t)1 << 21)
#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, which older C libraries lack */
/* libdw reads a little past some malformed values before it checks them. */
#define SECTION_PADDING 16

struct packing {
    uint32_t method; /* 0 if the section is not compressed */
    uint64_t header_size, size;
};

static int read_packing(struct elf_file *elf, const GElf_Shdr *section, struct packing *packing)
{
    *packing = (struct packing){.size = section->sh_size};
    if (section->sh_size > elf->file.size)
        return SYM_ETRUNCATED;
    if (section->sh_size > MAX_SECTION_SIZE) /* a sparse file can be of any size for nothing */
        return SYM_ELIMIT;
    bool standard = section->sh_flags & SHF_COMPRESSED;
    if (!standard && !sym_starts_with(elf_section_name(elf, section), ".zdebug_"))
        return 0;
    uint8_t bytes[sizeof(Elf64_Chdr)];
    size_t word = elf_word_size(elf);
    packing->header_size = standard ? 3 * word : 12;
    if (section->sh_size < packing->header_size)
        return SYM_EFORMAT;
    int error = file_read(&elf->file, section->sh_offset, bytes, packing->header_size);
    if (error)
        return error;
    struct sym_cursor header = sym_cursor_of(bytes, packing->header_size);
    packing->method = sym_cursor_u32(&header);
    if (standard) {
        sym_cursor_seek(&header, word);
        packing->size = sym_cursor_uint(&header, word);
    } else {
        packing->method = memcmp(bytes, "ZLIB", 4) ? 0 : ELFCOMPRESS_ZLIB;
        packing->size = __builtin_bswap64(sym_cursor_u64(&header));
    }
    if (packing->method != ELFCOMPRESS_ZLIB && packing->method != COMPRESS_ZSTD)
        return SYM_EUNSUPPORTED;
    bool believable = packing->size <= MAX_SECTION_SIZE &&
                      packing->size <= section->sh_size * MAX_RATIO + HUGE_PAGE;
    return believable ? 0 : SYM_EFORMAT;
}

int section_size(struct elf_file *elf, const GElf_Shdr *section, uint64_t *size)
{
    struct packing packing;
    int error = read_packing(elf, section, &packing);
    *size = packing.size;
    return error;
}

/* Faulting a buffer in page by page takes about as long as uncompressing into it. The advice is
 * only a hint, which an older kernel refuses. */
static void *allocate_large(size_t size)
{
    void *block;
    if (size < HUGE_PAGE) {
        char *bytes = malloc(size + 1);
        size_t lead = -(uintptr_t)bytes % SMALL_PAGE;
        if (bytes && size >= FEW_PAGES)
            madvise(bytes + lead, (size - lead) & ~(SMALL_PAGE - 1), POPULATE_WRITE);
        return bytes;
    }
    if (posix_memalign(&block, HUGE_PAGE, size))
        return NULL;
    madvise(block, size & ~(HUGE_PAGE - 1), MADV_HUGEPAGE);
    return block;
}

static int uncompress(uint32_t method, const uint8_t *packed, size_t packed_size, uint8_t *buffer,
                      size_t size)
{
    if (method == COMPRESS_ZSTD)
        return ZSTD_decompress(buffer, size, packed, packed_size) == size ? 0 : SYM_EFORMAT;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return SYM_ENOMEM;
    enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, packed, packed_size, buffer, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS ? 0 : SYM_EFORMAT;
}

int section_read(struct elf_file *elf, const GElf_Shdr *section, uint8_t *buffer, uint64_t size)
{
    struct packing packing;
    int error = read_packing(elf, section, &packing);
    if (error || packing.size != size)
        return error ? error : SYM_EFORMAT;
    if (!packing.method)
        return file_read(&elf->file, section->sh_offset, buffer, size);
    size_t packed_size = section->sh_size - packing.header_size;
    uint8_t *packed = allocate_large(packed_size);
    if (!packed)
        return SYM_ENOMEM;
    error = file_read(&elf->file, section->sh_offset + packing.header_size, packed, packed_size);
    if (!error)
        error = uncompress(packing.method, packed, packed_size, buffer, size);
    free(packed);
    return error;
}

int section_load(struct elf_file *elf, const GElf_Shdr *section, uint8_t **bytes, size_t *size)
{
    *bytes = NULL;
    *size = 0;
    uint64_t length;
    int error = section ? section_size(elf, section, &length) : SYM_ENOENT;
    if (error)
        return error;
    uint8_t *buffer = allocate_large(length + 1);
    error = buffer ? section_read(elf, section, buffer, length) : SYM_ENOMEM;
    if (error) {
        free(buffer);
        return error;
    }
    buffer[length] = 0;
    *bytes = buffer;
    *size = length;
    return 0;
}

static int section_write(struct elf_file *elf, const GElf_Shdr *section, struct spill_file *file,
                         size_t offset, uint64_t size)
{
    struct packing packing;
    int error = read_packing(elf, section, &packing);
    if (error || packing.size != size)
        return error ? error : SYM_EFORMAT;
    if (packing.method && size <= file->spill->limit) { /* all at once is much faster */
        uint8_t *bytes;
        size_t length;
        if (!(error = section_load(elf, section, &bytes, &length)))
            spill_file_write(file, offset, bytes, SYM_MIN(length, size));
        free(bytes);
        return error;
    }
    struct file_range stored = {section->sh_offset + packing.header_size,
                                section->sh_size - packing.header_size};
    return section_stream(&elf->file, stored, packing.method, file, offset, size);
}

/* A relocatable file's sections are changed after they are read. */
static bool open_on_disk(struct spill_file *file, struct spill *spill, const struct elf_file *elf,
                         size_t size)
{
    return elf->header.e_type != ET_REL && spill_file_open(file, spill, size);
}

int section_keep(struct spill *spill, struct elf_file *elf, const GElf_Shdr *section,
                 uint8_t **bytes, size_t *size)
{
    struct spill_file file;
    uint64_t length;
    if (!section || section_size(elf, section, &length) ||
        !open_on_disk(&file, spill, elf, length + 1))
        return section_load(elf, section, bytes, size);
    int error = section_write(elf, section, &file, 0, length);
    if (!spill_file_close(&file))
        return section_load(elf, section, bytes, size);
    if (error)
        spill_free(spill, file.bytes);
    *bytes = error ? NULL : file.bytes;
    *size = error ? 0 : length;
    return error;
}

int section_open_embedded(struct elf_file *elf, struct elf_file **embedded)
{
    uint8_t *packed;
    size_t packed_size;
    *embedded = NULL;
    int error = section_load(elf, elf_section(elf, ".gnu_debugdata"), &packed, &packed_size);
    if (error)
        return error;
    SYM_VECTOR(uint8_t) image = {0};
    lzma_stream stream = {.next_in = packed, .avail_in = packed_size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_EMBEDDED_SIZE, 0);
    while (result == LZMA_OK && image.count < MAX_EMBEDDED_SIZE) {
        if (!sym_vector_reserve(&image, packed_size)) {
            result = LZMA_MEM_ERROR;
            break;
        }
        stream.next_out = image.items + image.count;
        stream.avail_out = image.capacity - image.count;
        result = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    lzma_end(&stream);
    free(packed);
    if (result == LZMA_STREAM_END)
        return elf_file_open_image(image.items, image.count, embedded);
    free(image.items);
    return result == LZMA_MEM_ERROR ? SYM_ENOMEM : SYM_EFORMAT;
}

/* The headers of the two classes have the same fields in the same order, at other widths. */
static uint8_t *put(uint8_t *at, uint64_t value, size_t width)
{
    memcpy(at, &value, width);
    return at + width;
}

static size_t section_header_size(size_t word)
{
    return word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

static void put_file_header(uint8_t *at, const struct elf_file *elf, size_t section_count)
{
    size_t word = elf_word_size(elf);
    memcpy(at, elf->header.e_ident, EI_NIDENT);
    at = put(at + EI_NIDENT, ET_DYN, 2);
    at = put(at, elf->header.e_machine, 2);
    at = put(at, EV_CURRENT, 4);
    at = put(at + 2 * word, sizeof(Elf64_Ehdr), word); /* e_shoff */
    at = put(at, elf->header.e_flags, 4);
    at = put(at, word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
    at = put(at + 4, section_header_size(word), 2);
    at = put(at, section_count, 2);
    put(at, section_count - 1, 2); /* e_shstrndx */
}

static uint8_t *put_section_header(uint8_t *at, size_t word, const GElf_Shdr *section)
{
    at = put(at, section->sh_name, 4);
    at = put(at, section->sh_type, 4);
    at = put(at, section->sh_addr ? SHF_ALLOC : 0, word);
    at = put(at, section->sh_addr, word);
    at = put(at, section->sh_offset, word);
    at = put(at, section->sh_size, word);
    return put(at + 8, 1, word) + word;
}

static size_t padded(size_t size)
{
    return (size + SECTION_PADDING + 15) & ~(size_t)15;
}

/* `file` is that of `bytes`, or NULL if they are in memory. */
static int put_contents(struct elf_file *elf, const struct image_section *section,
                        struct spill_file *file, uint8_t *bytes, size_t offset)
{
    size_t length = section->contents.length;
    if (file && section->source)
        return section_write(elf, section->source, file, offset, length);
    if (file) {
        spill_file_write(file, offset, section->contents.bytes, length);
        return 0;
    }
    memset(bytes + offset + length, 0, padded(length) - length);
    if (!section->source) {
        memcpy(bytes + offset, section->contents.bytes, length);
        return 0;
    }
    int error = section_read(elf, section->source, bytes + offset, length);
    return error || elf->header.e_type != ET_REL
               ? error
               : relocation_apply(elf, section->source, bytes + offset, length);
}

static size_t offset_of_names(const struct elf_file *elf, size_t count)
{
    return sizeof(Elf64_Ehdr) + (count + 2) * section_header_size(elf_word_size(elf));
}

static int fill_image(struct elf_file *elf, const struct image_section *sections, size_t count,
                      size_t names_size, struct spill_file *file, uint8_t *bytes)
{
    size_t word = elf_word_size(elf), names_offset = offset_of_names(elf, count);
    size_t head_size = padded(names_offset + names_size), offset = head_size;
    memset(bytes, 0, head_size);
    uint8_t *header = bytes + sizeof(Elf64_Ehdr) + section_header_size(word);
    size_t name = 1, written = 0;
    for (size_t i = 0; i < count; i++) {
        const struct image_section *section = &sections[i];
        size_t length = section->contents.length;
        if (!length)
            continue;
        int error = put_contents(elf, section, file, bytes, offset);
        if (error)
            return error;
        GElf_Shdr fields = {name,   SHT_PROGBITS, 0, section->source ? section->source->sh_addr : 0,
                            offset, length};
        header = put_section_header(header, word, &fields);
        memcpy(bytes + names_offset + name, section->name, strlen(section->name) + 1);
        name += strlen(section->name) + 1;
        offset += padded(length);
        written++;
    }
    put_section_header(header, word, &(GElf_Shdr){0, SHT_STRTAB, 0, 0, names_offset, names_size});
    put_file_header(bytes, elf, written + 2);
    if (file)
        spill_file_write(file, 0, bytes, head_size);
    return 0;
}

int image_build(struct spill *spill, struct elf_file *elf, struct image_section *sections,
                size_t count, void **image, size_t *size)
{
    size_t names_size = 2, contents_size = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t length = sections[i].contents.length;
        int error = sections[i].source ? section_size(elf, sections[i].source, &length) : 0;
        if (error)
            return error;
        sections[i].contents.length = length;
        contents_size += padded(length);
        names_size += strlen(sections[i].name) + 1;
    }
    size_t offset = padded(offset_of_names(elf, count) + names_size),
           total = offset + contents_size;
    struct spill_file file;
    uint8_t *bytes = NULL;
    int error = 0;
    if (open_on_disk(&file, spill, elf, total)) {
        error = fill_image(elf, sections, count, names_size, &file, file.bytes);
        bytes = spill_file_close(&file) ? file.bytes : NULL;
    }
    if (!bytes) {
        bytes = allocate_large(total);
        error = bytes ? fill_image(elf, sections, count, names_size, NULL, bytes) : SYM_ENOMEM;
    }
    if (error) {
        spill_free(spill, bytes);
        return error;
    }
    for (size_t i = 0; i < count; i++) {
        size_t length = sections[i].contents.length;
        if (length)
            sections[i].contents = sym_cursor_of(bytes + offset, length);
        offset += length ? padded(length) : 0;
    }
    spill_offer(spill, bytes, total);
    *image = bytes;
    *size = total;
    return 0;
}
