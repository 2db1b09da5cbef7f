#include "module/elf_file.h"

#include <libsym/kit/notes.h>
#include <libsym/kit/text.h>
#include <libsym/sym.h>
#include <unistd.h>

#define MAX_NOTES_SIZE 65536
#define PERF_BUILD_ID_DIGITS 40

void build_id_format(const uint8_t *bytes, size_t length, char text[BUILD_ID_TEXT])
{
    for (size_t i = 0; i < length; i++) {
        *text++ = "0123456789abcdef"[bytes[i] >> 4];
        *text++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *text = '\0';
}

size_t build_id_significant(const char *text)
{
    size_t length = strnlen(text, PERF_BUILD_ID_DIGITS);
    while (length > 1 && text[length - 1] == '0')
        length--;
    return length;
}

bool build_id_equal(const char *left, const char *right)
{
    size_t length = build_id_significant(left);
    return length == build_id_significant(right) && !memcmp(left, right, length);
}

const char *elf_section_name(const struct elf_file *elf, const GElf_Shdr *section)
{
    return section->sh_name < elf->names_size ? elf->names + section->sh_name : "";
}

static bool has_bytes(const struct elf_file *elf, const GElf_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && section->sh_size &&
           section->sh_offset <= elf->file.size &&
           section->sh_size <= elf->file.size - section->sh_offset;
}

const GElf_Shdr *elf_section(const struct elf_file *elf, const char *name)
{
    for (size_t i = 1; elf && i < elf->section_count; i++) {
        const char *own = elf_section_name(elf, &elf->sections[i]);
        if ((sym_starts_with(own, ".zdebug_") ? !strcmp(own + 2, name + 1) : !strcmp(own, name)) &&
            has_bytes(elf, &elf->sections[i]))
            return &elf->sections[i];
    }
    return NULL;
}

const GElf_Shdr *elf_section_of_type(const struct elf_file *elf, uint32_t type)
{
    for (size_t i = 1; elf && i < elf->section_count; i++)
        if (elf->sections[i].sh_type == type && has_bytes(elf, &elf->sections[i]))
            return &elf->sections[i];
    return NULL;
}

const GElf_Phdr *elf_segment(const struct elf_file *elf, uint32_t type)
{
    for (size_t i = 0; elf && i < elf->segment_count; i++)
        if (elf->segments[i].p_type == type && elf->segments[i].p_filesz)
            return &elf->segments[i];
    return NULL;
}

uint64_t elf_locate(const struct elf_file *elf, uint64_t address, uint64_t *offset)
{
    *offset = 0;
    for (size_t i = 0; elf && i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || within >= segment->p_filesz)
            continue;
        *offset = segment->p_offset + within;
        if (*offset < elf->file.size)
            return SYM_MIN(segment->p_filesz - within, elf->file.size - *offset);
    }
    return 0;
}

int elf_read(struct elf_file *elf, uint64_t address, void *buffer, size_t length)
{
    uint64_t offset, available = elf_locate(elf, address, &offset);
    return available && length <= available ? file_read(&elf->file, offset, buffer, length)
                                            : SYM_ETRUNCATED;
}

static int read_notes(struct elf_file *elf, uint64_t offset, uint64_t size, uint64_t alignment)
{
    uint8_t *bytes;
    size = SYM_MIN(size, MAX_NOTES_SIZE);
    int error = file_load(&elf->file, offset, size, &bytes);
    if (error)
        return error == SYM_ENOMEM ? error : 0;
    size_t length;
    const uint8_t *id = sym_notes_find_build_id(sym_cursor_of(bytes, size), alignment, &length);
    if (id && length <= MAX_BUILD_ID) {
        build_id_format(id, length, elf->build_id);
        elf->file.mark_offset = offset + (uint64_t)(id - bytes);
        elf->file.mark_length = SYM_MIN(length, sizeof elf->file.mark);
        memcpy(elf->file.mark, id, elf->file.mark_length);
    }
    free(bytes);
    return 0;
}

/* Sections come first, because the segments of a debug file describe another file. */
static int read_build_id(struct elf_file *elf)
{
    int error = 0;
    for (size_t i = 0; i < elf->section_count && !error && !elf->build_id[0]; i++) {
        const GElf_Shdr *section = &elf->sections[i];
        if (section->sh_type == SHT_NOTE)
            error = read_notes(elf, section->sh_offset, section->sh_size, section->sh_addralign);
    }
    for (size_t i = 0; i < elf->segment_count && !error && !elf->build_id[0]; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_NOTE)
            error = read_notes(elf, segment->p_offset, segment->p_filesz, segment->p_align);
    }
    return error;
}

static bool table_fits(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
    return !size || (offset <= elf->file.size && size <= elf->file.size - offset);
}

static int copy_headers(struct elf_file *elf, Elf *handle)
{
    const GElf_Ehdr *header = gelf_getehdr(handle, &elf->header);
    if (!header)
        return SYM_EFORMAT;
    if (!table_fits(elf, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize) ||
        !table_fits(elf, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize))
        return SYM_ETRUNCATED;
    size_t segments, sections, names;
    if (elf_getphdrnum(handle, &segments) || elf_getshdrnum(handle, &sections))
        return SYM_EFORMAT;
    elf->segments = calloc(segments + 1, sizeof *elf->segments);
    elf->sections = calloc(sections + 1, sizeof *elf->sections);
    if (!elf->segments || !elf->sections)
        return SYM_ENOMEM;
    for (size_t i = 0; i < segments; i++)
        if (!gelf_getphdr(handle, (int)i, &elf->segments[elf->segment_count++]))
            return SYM_EFORMAT;
    for (size_t i = 0; i < sections; i++)
        if (!gelf_getshdr(elf_getscn(handle, i), &elf->sections[elf->section_count++]))
            return SYM_EFORMAT;
    if (elf_getshdrstrndx(handle, &names) || !names || names >= sections)
        return 0;
    uint8_t *bytes;
    int error = section_load(elf, &elf->sections[names], &bytes, &elf->names_size);
    elf->names = (char *)bytes;
    return error;
}

static int parse(struct elf_file *elf)
{
    uint8_t ident[sizeof(Elf64_Ehdr)] = {0};
    int error = file_read(&elf->file, 0, ident, SYM_MIN(sizeof ident, elf->file.size));
    if (error)
        return error;
    if (memcmp(ident, ELFMAG, SELFMAG))
        return SYM_EFORMAT;
    if (elf->file.size < sizeof ident)
        return SYM_ETRUNCATED;
    if (ident[EI_DATA] == ELFDATA2MSB)
        return SYM_EUNSUPPORTED;
    elf_version(EV_CURRENT);
    Elf *handle = elf->file.image ? elf_memory((char *)elf->file.image, elf->file.size)
                                  : elf_begin(elf->file.fd, ELF_C_READ, NULL);
    if (!handle)
        return SYM_EFORMAT;
    error = copy_headers(elf, handle);
    elf_end(handle);
    if (!error && elf->header.e_type == ET_REL)
        relocation_lay_out(elf);
    return error ? error : read_build_id(elf);
}

static bool note_part(struct elf_file *elf, const GElf_Shdr *section, bool only_if_gone)
{
    if (!section || !has_bytes(elf, section))
        return true;
    struct file_part part = {section->sh_offset, section->sh_size, only_if_gone, NULL};
    return sym_vector_push(&elf->file.parts, part);
}

/* What names a file's code, and what unwinds it, must outlast its descriptor. */
static int note_parts(struct elf_file *elf)
{
    static const char *const for_names[] = {".symtab", ".strtab",        ".dynsym",
                                            ".dynstr", ".gnu_debugdata", ".gopclntab"};
    static const char *const for_unwinding[] = {".eh_frame", ".eh_frame_hdr"};
    bool noted = true;
    for (size_t i = 0; i < SYM_COUNT(for_names); i++)
        noted &= note_part(elf, elf_section(elf, for_names[i]), false);
    for (size_t i = 0; i < SYM_COUNT(for_unwinding); i++)
        noted &= note_part(elf, elf_section(elf, for_unwinding[i]), true);
    return noted ? 0 : SYM_ENOMEM;
}

static int finish_opening(int error, struct elf_file **elf)
{
    if (!error)
        error = parse(*elf);
    if (!error && !(*elf)->file.image)
        error = note_parts(*elf);
    if (!error && !(*elf)->file.image && !(*elf)->file.mark_length)
        file_take_digest(&(*elf)->file);
    if (error) {
        elf_file_close(*elf);
        *elf = NULL;
    }
    return error;
}

int elf_file_open(struct guard *guard, int fd, struct root *root, const char *path,
                  struct elf_file **elf)
{
    *elf = calloc(1, sizeof **elf);
    if (!*elf) {
        close(fd);
        return SYM_ENOMEM;
    }
    /* A part that can't be read is passed over, but one that stalled may be fine. */
    size_t stalls = guard_stalls(guard);
    int error = finish_opening(file_init(&(*elf)->file, guard, fd, root, path), elf);
    if (stalls == guard_stalls(guard))
        return error;
    elf_file_close(*elf);
    *elf = NULL;
    return GUARD_STALLED;
}

int elf_file_open_image(void *image, size_t size, struct elf_file **elf)
{
    *elf = calloc(1, sizeof **elf);
    if (!*elf) {
        free(image);
        return SYM_ENOMEM;
    }
    file_init_image(&(*elf)->file, image, size);
    return finish_opening(0, elf);
}

void elf_file_close(struct elf_file *elf)
{
    if (!elf)
        return;
    file_deinit(&elf->file);
    free(elf->segments);
    free(elf->sections);
    free(elf->names);
    free(elf);
}

size_t elf_file_bytes(struct elf_file *elf)
{
    if (!elf)
        return 0;
    return sizeof *elf + elf->segment_count * sizeof *elf->segments +
           elf->section_count * sizeof *elf->sections + elf->names_size + file_bytes(&elf->file);
}
