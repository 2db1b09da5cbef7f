#include "formats/pe.h"

#define DOS_MAGIC 0x5a4d
#define PE_MAGIC 0x4550
#define PE32_PLUS 0x20b
#define FILE_HEADER_SIZE 24
#define SECTION_SIZE 40
#define MAX_SECTIONS 96

enum { DIRECTORY_DEBUG = 6, DIRECTORY_CLI = 14 };

#define DEBUG_ENTRY_SIZE 28
#define MAX_DEBUG_ENTRIES 32
enum { DEBUG_CODEVIEW = 2, DEBUG_EMBEDDED_PDB = 17 };
#define PORTABLE_CODEVIEW 0x504d  /* the entry's minor version */
#define CODEVIEW_MAGIC 0x53445352 /* RSDS */
#define EMBEDDED_MAGIC 0x4244504d /* MPDB */
#define MAX_CODEVIEW_SIZE 4096

bool pe_parse(struct pe *pe, struct span image, bool mapped)
{
    struct sym_cursor dos = span_read(image, 0, 64);
    bool valid = sym_cursor_u16(&dos) == DOS_MAGIC;
    sym_cursor_seek(&dos, 60);
    uint64_t start = sym_cursor_u32(&dos);

    struct sym_cursor header = span_read(image, start, FILE_HEADER_SIZE + 2);
    valid &= sym_cursor_u32(&header) == PE_MAGIC;
    sym_cursor_seek(&header, 6);
    uint64_t section_count = sym_cursor_u16(&header);
    sym_cursor_seek(&header, 20);
    uint64_t optional_size = sym_cursor_u16(&header);
    sym_cursor_seek(&header, FILE_HEADER_SIZE);
    uint64_t directories = sym_cursor_u16(&header) == PE32_PLUS ? 112 : 96;

    start += FILE_HEADER_SIZE;
    *pe = (struct pe){
        .image = image,
        .sections = span_part(image, start + optional_size, section_count * SECTION_SIZE),
        .directories = span_from(span_part(image, start, optional_size), directories),
        .mapped = mapped,
    };
    return valid && section_count <= MAX_SECTIONS && pe->sections.length && pe->directories.length;
}

static struct span at_address(const struct pe *pe, uint32_t address, uint32_t length)
{
    if (pe->mapped)
        return span_part(pe->image, address, length);
    for (uint64_t at = 0; at < pe->sections.length; at += SECTION_SIZE) {
        struct sym_cursor section = span_read(pe->sections, at + 12, 12);
        uint32_t start = sym_cursor_u32(&section), size = sym_cursor_u32(&section);
        uint64_t offset = sym_cursor_u32(&section);
        if (address - start < size)
            return span_part(pe->image, offset + (address - start), length);
    }
    return (struct span){0};
}

/* Follows an address and a size. */
static struct span follow(const struct pe *pe, struct span holder, uint64_t offset)
{
    struct sym_cursor entry = span_read(holder, offset, 8);
    uint32_t address = sym_cursor_u32(&entry), size = sym_cursor_u32(&entry);
    return address ? at_address(pe, address, size) : (struct span){0};
}

struct span pe_metadata(const struct pe *pe)
{
    return follow(pe, follow(pe, pe->directories, DIRECTORY_CLI * 8), 8);
}

/* A PDB's ID is this record's GUID, followed by the time stamp of its directory entry. */
static void read_codeview(struct span data, uint32_t stamp, struct pe_debug *debug)
{
    struct sym_cursor record = span_peek(data, 0, MAX_CODEVIEW_SIZE);
    bool valid = sym_cursor_u32(&record) == CODEVIEW_MAGIC;
    const uint8_t *guid = sym_cursor_take(&record, GUID_SIZE);
    if (!valid || !guid)
        return;
    memcpy(debug->id, guid, GUID_SIZE);
    memcpy(debug->id + GUID_SIZE, &stamp, sizeof stamp);
    debug->has_id = true;
    sym_cursor_u32(&record); /* the age */
    debug->path = sym_cursor_string(&record);
}

void pe_read_debug(const struct pe *pe, struct pe_debug *debug)
{
    *debug = (struct pe_debug){0};
    struct span entries = follow(pe, pe->directories, DIRECTORY_DEBUG * 8);
    for (uint64_t i = 0; i < MAX_DEBUG_ENTRIES; i++) {
        struct sym_cursor entry = span_read(entries, i * DEBUG_ENTRY_SIZE, DEBUG_ENTRY_SIZE);
        if (!sym_cursor_seek(&entry, 4))
            return;
        uint32_t stamp = sym_cursor_u32(&entry), minor = sym_cursor_u32(&entry) >> 16;
        uint32_t type = sym_cursor_u32(&entry), size = sym_cursor_u32(&entry);
        struct span data = at_address(pe, sym_cursor_u32(&entry), size);
        /* A precompiled image has another CodeView entry, for its native code. */
        if (type == DEBUG_CODEVIEW && minor == PORTABLE_CODEVIEW)
            read_codeview(data, stamp, debug);
        if (type != DEBUG_EMBEDDED_PDB)
            continue;
        struct sym_cursor header = span_read(data, 0, 8);
        if (sym_cursor_u32(&header) == EMBEDDED_MAGIC) {
            debug->embedded_size = sym_cursor_u32(&header);
            debug->embedded = span_from(data, 8);
        }
    }
}
