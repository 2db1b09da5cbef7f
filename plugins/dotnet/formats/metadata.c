#include "formats/metadata.h"

#include <libsym/kit/vector.h>

#define METADATA_MAGIC 0x424a5342
#define MAX_ROOT_SIZE 1024
#define MAX_STRING_SIZE 1024
#define MAX_ROWS 0xffffffU
#define MAX_UNSORTED_ROWS (1U << 16)

enum { WIDE_STRINGS = 1, WIDE_GUIDS = 2, WIDE_BLOBS = 4, EXTRA_DATA = 0x40 };

/* A column holds a row of one table, which is its number here, or one of these. */
enum column {
    U16 = 64,
    U32,
    STRING,
    GUID,
    BLOB,
    /* A row of one of several tables, with a tag in the low bits. */
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    MEMBER_FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE,
    TYPE_OR_METHOD,
};

#define IN(table) (UINT64_C(1) << TABLE_##table)

static const struct {
    uint8_t tag_bits;
    uint64_t tables;
} coded_columns[] = {
    [TYPE_DEF_OR_REF] = {2, IN(TYPE_DEF) | IN(TYPE_REF) | IN(TYPE_SPEC)},
    [HAS_CONSTANT] = {2, IN(FIELD) | IN(PARAM) | IN(PROPERTY)},
    [HAS_ATTRIBUTE] = {5, IN(METHOD_DEF) | IN(FIELD) | IN(TYPE_REF) | IN(TYPE_DEF) | IN(PARAM) |
                              IN(INTERFACE_IMPL) | IN(MEMBER_REF) | IN(MODULE) | IN(DECL_SECURITY) |
                              IN(PROPERTY) | IN(EVENT) | IN(STAND_ALONE_SIG) | IN(MODULE_REF) |
                              IN(TYPE_SPEC) | IN(ASSEMBLY) | IN(ASSEMBLY_REF) | IN(FILE) |
                              IN(EXPORTED_TYPE) | IN(MANIFEST_RESOURCE) | IN(GENERIC_PARAM) |
                              IN(GENERIC_PARAM_CONSTRAINT) | IN(METHOD_SPEC)},
    [HAS_MARSHAL] = {1, IN(FIELD) | IN(PARAM)},
    [HAS_SECURITY] = {2, IN(TYPE_DEF) | IN(METHOD_DEF) | IN(ASSEMBLY)},
    [MEMBER_PARENT] = {3, IN(TYPE_DEF) | IN(TYPE_REF) | IN(MODULE_REF) | IN(METHOD_DEF) |
                              IN(TYPE_SPEC)},
    [HAS_SEMANTICS] = {1, IN(EVENT) | IN(PROPERTY)},
    [METHOD_DEF_OR_REF] = {1, IN(METHOD_DEF) | IN(MEMBER_REF)},
    [MEMBER_FORWARDED] = {1, IN(FIELD) | IN(METHOD_DEF)},
    [IMPLEMENTATION] = {2, IN(FILE) | IN(ASSEMBLY_REF) | IN(EXPORTED_TYPE)},
    [ATTRIBUTE_TYPE] = {3, IN(METHOD_DEF) | IN(MEMBER_REF)},
    [RESOLUTION_SCOPE] = {2, IN(MODULE) | IN(MODULE_REF) | IN(ASSEMBLY_REF) | IN(TYPE_REF)},
    [TYPE_OR_METHOD] = {1, IN(TYPE_DEF) | IN(METHOD_DEF)},
};

/* No column refers to the Module table alone, so 0 ends a row. */
static const uint8_t schema[TABLE_COUNT][MAX_COLUMNS] = {
    [TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TABLE_TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
    [TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, TABLE_FIELD, TABLE_METHOD_DEF},
    [TABLE_FIELD_POINTER] = {TABLE_FIELD},
    [TABLE_FIELD] = {U16, STRING, BLOB},
    [TABLE_METHOD_POINTER] = {TABLE_METHOD_DEF},
    [TABLE_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, TABLE_PARAM},
    [TABLE_PARAM_POINTER] = {TABLE_PARAM},
    [TABLE_PARAM] = {U16, U16, STRING},
    [TABLE_INTERFACE_IMPL] = {TABLE_TYPE_DEF, TYPE_DEF_OR_REF},
    [TABLE_MEMBER_REF] = {MEMBER_PARENT, STRING, BLOB},
    [TABLE_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [TABLE_CUSTOM_ATTRIBUTE] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [TABLE_FIELD_MARSHAL] = {HAS_MARSHAL, BLOB},
    [TABLE_DECL_SECURITY] = {U16, HAS_SECURITY, BLOB},
    [TABLE_CLASS_LAYOUT] = {U16, U32, TABLE_TYPE_DEF},
    [TABLE_FIELD_LAYOUT] = {U32, TABLE_FIELD},
    [TABLE_STAND_ALONE_SIG] = {BLOB},
    [TABLE_EVENT_MAP] = {TABLE_TYPE_DEF, TABLE_EVENT},
    [TABLE_EVENT_POINTER] = {TABLE_EVENT},
    [TABLE_EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
    [TABLE_PROPERTY_MAP] = {TABLE_TYPE_DEF, TABLE_PROPERTY},
    [TABLE_PROPERTY_POINTER] = {TABLE_PROPERTY},
    [TABLE_PROPERTY] = {U16, STRING, BLOB},
    [TABLE_METHOD_SEMANTICS] = {U16, TABLE_METHOD_DEF, HAS_SEMANTICS},
    [TABLE_METHOD_IMPL] = {TABLE_TYPE_DEF, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [TABLE_MODULE_REF] = {STRING},
    [TABLE_TYPE_SPEC] = {BLOB},
    [TABLE_IMPL_MAP] = {U16, MEMBER_FORWARDED, STRING, TABLE_MODULE_REF},
    [TABLE_FIELD_RVA] = {U32, TABLE_FIELD},
    [TABLE_EDIT_LOG] = {U32, U32},
    [TABLE_EDIT_MAP] = {U32},
    [TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [TABLE_ASSEMBLY_PROCESSOR] = {U32},
    [TABLE_ASSEMBLY_OS] = {U32, U32, U32},
    [TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [TABLE_ASSEMBLY_REF_PROCESSOR] = {U32, TABLE_ASSEMBLY_REF},
    [TABLE_ASSEMBLY_REF_OS] = {U32, U32, U32, TABLE_ASSEMBLY_REF},
    [TABLE_FILE] = {U32, STRING, BLOB},
    [TABLE_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [TABLE_MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [TABLE_NESTED_CLASS] = {TABLE_TYPE_DEF, TABLE_TYPE_DEF},
    [TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD, STRING},
    [TABLE_METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
    [TABLE_GENERIC_PARAM_CONSTRAINT] = {TABLE_GENERIC_PARAM, TYPE_DEF_OR_REF},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG_INFORMATION] = {TABLE_DOCUMENT, BLOB},
};

enum { NESTED_TYPE, NESTED_ENCLOSING };
enum { PARAMETER_NUMBER, PARAMETER_OWNER = 2, PARAMETER_NAME };

static bool is_wide(const struct metadata *metadata, uint8_t column, uint8_t heaps)
{
    switch (column) {
    case U16:
        return false;
    case U32:
        return true;
    case STRING:
        return heaps & WIDE_STRINGS;
    case GUID:
        return heaps & WIDE_GUIDS;
    case BLOB:
        return heaps & WIDE_BLOBS;
    default:
        break;
    }
    if (column < TABLE_COUNT)
        return metadata->tables[column].count > UINT16_MAX;
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        if (coded_columns[column].tables >> table & 1 &&
            metadata->tables[table].count >> (16 - coded_columns[column].tag_bits))
            return true;
    return false;
}

static bool parse_tables(struct metadata *metadata, struct span stream)
{
    struct sym_cursor header = span_peek(stream, 0, 24 + 64 * 4 + 4);
    sym_cursor_seek(&header, 6);
    uint8_t heaps = (uint8_t)sym_cursor_u16(&header);
    uint64_t present = sym_cursor_u64(&header);
    metadata->sorted = sym_cursor_u64(&header);
    for (; present; present &= present - 1) {
        int table = __builtin_ctzll(present);
        uint32_t count = sym_cursor_u32(&header);
        if (table < TABLE_COUNT)
            metadata->tables[table].count = count;
    }
    if (heaps & EXTRA_DATA)
        sym_cursor_u32(&header);
    if (header.failed)
        return false;

    uint64_t offset = header.position;
    for (unsigned number = 0; number < TABLE_COUNT; number++) {
        struct metadata_table *table = &metadata->tables[number];
        if (!table->count)
            continue;
        for (unsigned i = 0; i < MAX_COLUMNS && schema[number][i]; i++) {
            table->widths[i] = is_wide(metadata, schema[number][i], heaps) ? 4 : 2;
            table->row_size += table->widths[i];
        }
        table->rows = span_part(stream, offset, (uint64_t)table->count * table->row_size);
        if (table->count > MAX_ROWS || !table->rows.length)
            return false;
        offset += table->rows.length;
    }
    return true;
}

bool metadata_parse(struct metadata *metadata, struct span bytes)
{
    *metadata = (struct metadata){0};
    struct sym_cursor root = span_peek(bytes, 0, MAX_ROOT_SIZE);
    if (sym_cursor_u32(&root) != METADATA_MAGIC)
        return false;
    sym_cursor_seek(&root, 12);
    sym_cursor_take(&root, sym_cursor_u32(&root)); /* the version */
    struct span tables = {0};
    for (uint32_t left = sym_cursor_u32(&root) >> 16; left; left--) {
        uint32_t offset = sym_cursor_u32(&root), size = sym_cursor_u32(&root);
        const char *name = sym_cursor_string(&root);
        if (!name)
            return false;
        sym_cursor_take(&root, -root.position & 3);
        struct span stream = span_part(bytes, offset, size);
        /* "#-" is what Reflection.Emit writes: the same tables, perhaps unsorted. */
        if (!strcmp(name, "#~") || !strcmp(name, "#-"))
            tables = stream;
        else if (!strcmp(name, "#Strings"))
            metadata->strings = stream;
        else if (!strcmp(name, "#Blob"))
            metadata->blobs = stream;
        else if (!strcmp(name, "#GUID"))
            metadata->guids = stream;
        else if (!strcmp(name, "#Pdb"))
            metadata->pdb = stream;
    }
    return parse_tables(metadata, tables);
}

bool metadata_row(const struct metadata *metadata, enum table number, uint32_t row,
                  uint32_t cells[MAX_COLUMNS])
{
    const struct metadata_table *table = &metadata->tables[number];
    if (!row || row > table->count)
        return false;
    struct sym_cursor bytes =
        span_read(table->rows, (uint64_t)(row - 1) * table->row_size, table->row_size);
    for (unsigned i = 0; i < MAX_COLUMNS; i++)
        cells[i] = (uint32_t)sym_cursor_uint(&bytes, table->widths[i]);
    return !bytes.failed;
}

const char *metadata_string(const struct metadata *metadata, uint32_t offset)
{
    struct sym_cursor bytes = span_peek(metadata->strings, offset, MAX_STRING_SIZE);
    const char *string = sym_cursor_string(&bytes);
    /* UTF-8 has no byte from 0xf8 up. */
    for (const char *c = string; c && *c; c++)
        if ((uint8_t)*c < ' ' || (uint8_t)*c >= 0xf8)
            return NULL;
    return string;
}

static uint32_t read_compressed(struct sym_cursor *blob, unsigned *bits)
{
    uint32_t value = sym_cursor_u8(blob);
    unsigned more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    blob->failed |= value >= 0xe0;
    *bits = more == 3 ? 29 : 7 * (more + 1);
    while (more--)
        value = value << 8 | sym_cursor_u8(blob);
    return blob->failed ? 0 : value & ((1U << *bits) - 1);
}

uint32_t blob_unsigned(struct sym_cursor *blob)
{
    unsigned bits;
    return read_compressed(blob, &bits);
}

/* The sign is rotated into the lowest bit. */
int32_t blob_signed(struct sym_cursor *blob)
{
    unsigned bits;
    uint32_t value = read_compressed(blob, &bits);
    return (int32_t)(value >> 1) - (value & 1 ? 1 << (bits - 1) : 0);
}

struct sym_cursor metadata_blob(const struct metadata *metadata, uint32_t offset)
{
    struct sym_cursor header = span_peek(metadata->blobs, offset, 4);
    uint32_t length = blob_unsigned(&header);
    return header.failed ? header
                         : span_read(metadata->blobs, (uint64_t)offset + header.position, length);
}

const uint8_t *metadata_module_id(const struct metadata *metadata)
{
    uint32_t cells[MAX_COLUMNS];
    if (!metadata_row(metadata, TABLE_MODULE, 1, cells) || !cells[MODULE_MVID])
        return NULL;
    return span_read(metadata->guids, (uint64_t)(cells[MODULE_MVID] - 1) * GUID_SIZE, GUID_SIZE)
        .bytes;
}

/* The first row from `first` on whose `column`, the table's key, is `key`; else 0. */
static uint32_t find_row(const struct metadata *metadata, enum table table, unsigned column,
                         uint32_t key, uint32_t first, uint32_t cells[MAX_COLUMNS])
{
    uint32_t end = metadata->tables[table].count + 1;
    if (!(metadata->sorted >> table & 1)) {
        for (; first < MAX_UNSORTED_ROWS && metadata_row(metadata, table, first, cells); first++)
            if (cells[column] == key)
                return first;
        return 0;
    }
    while (first < end) {
        uint32_t middle = first + (end - first) / 2;
        if (!metadata_row(metadata, table, middle, cells))
            return 0;
        if (cells[column] < key)
            first = middle + 1;
        else
            end = middle;
    }
    return metadata_row(metadata, table, first, cells) && cells[column] == key ? first : 0;
}

uint32_t metadata_enclosing_type(const struct metadata *metadata, uint32_t type)
{
    uint32_t cells[MAX_COLUMNS];
    return find_row(metadata, TABLE_NESTED_CLASS, NESTED_TYPE, type, 1, cells)
               ? cells[NESTED_ENCLOSING]
               : 0;
}

const char *metadata_generic_parameter(const struct metadata *metadata, enum table table,
                                       uint32_t row, uint32_t number)
{
    uint32_t cells[MAX_COLUMNS], found = 0;
    uint32_t owner = row << 1 | (table == TABLE_METHOD_DEF);
    for (uint32_t i = 0; i <= SYM_MIN(number, UINT16_MAX); i++) {
        found = find_row(metadata, TABLE_GENERIC_PARAM, PARAMETER_OWNER, owner, found + 1, cells);
        if (!found)
            break;
        if (cells[PARAMETER_NUMBER] == number)
            return metadata_string(metadata, cells[PARAMETER_NAME]);
    }
    return NULL;
}

bool metadata_type_has_method(const struct metadata *metadata, uint32_t type, uint32_t method)
{
    uint32_t cells[MAX_COLUMNS];
    if (!metadata_row(metadata, TABLE_TYPE_DEF, type, cells))
        return false;
    uint32_t first = cells[TYPE_DEF_METHODS], end = metadata->tables[TABLE_METHOD_DEF].count + 1;
    if (metadata_row(metadata, TABLE_TYPE_DEF, type + 1, cells))
        end = cells[TYPE_DEF_METHODS];
    if (!metadata->tables[TABLE_METHOD_POINTER].count)
        return first <= method && method < end;
    for (uint32_t row = first; row < end && row - first < MAX_UNSORTED_ROWS; row++)
        if (metadata_row(metadata, TABLE_METHOD_POINTER, row, cells) && cells[0] == method)
            return true;
    return false;
}

uint32_t metadata_find_method(const struct metadata *metadata, uint32_t type, const char *name)
{
    uint32_t cells[MAX_COLUMNS];
    if (!metadata_row(metadata, TABLE_TYPE_DEF, type, cells))
        return 0;
    for (uint32_t row = cells[TYPE_DEF_METHODS];
         metadata_type_has_method(metadata, type, row) &&
         metadata_row(metadata, TABLE_METHOD_DEF, row, cells);
         row++) {
        const char *own = metadata_string(metadata, cells[METHOD_NAME]);
        if (own && !strcmp(own, name))
            return row;
    }
    return 0;
}
