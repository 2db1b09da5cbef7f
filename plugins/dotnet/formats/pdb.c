#include "formats/pdb.h"

#define MAX_LINE 0x20000000

enum { METHOD_DOCUMENT, METHOD_SEQUENCE_POINTS };

const uint8_t *pdb_id(const struct metadata *pdb)
{
    return span_read(pdb->pdb, 0, PDB_ID_SIZE).bytes;
}

/* Reads a sequence point's source range, and moves `line` to its start. False if the point is
 * hidden, as the compiler's own code is. */
static bool read_range(struct sym_cursor *points, int64_t *line, bool first)
{
    uint32_t lines = blob_unsigned(points);
    int64_t columns = lines ? blob_signed(points) : (int64_t)blob_unsigned(points);
    if (!lines && !columns)
        return false;
    *line += first ? (int64_t)blob_unsigned(points) : blob_signed(points);
    blob_unsigned(points); /* the column, whose signed form is as long */
    points->failed |= *line <= 0 || *line >= MAX_LINE;
    return true;
}

/* As in the runtime's own traces, hidden code has the line before it. */
bool pdb_find_position(const struct metadata *pdb, uint32_t method, uint32_t il_offset,
                       struct source_position *position)
{
    uint32_t cells[MAX_COLUMNS];
    *position = (struct source_position){0};
    if (!metadata_row(pdb, TABLE_METHOD_DEBUG_INFORMATION, method, cells))
        return false;
    if (!cells[METHOD_SEQUENCE_POINTS])
        return true;
    struct sym_cursor points = metadata_blob(pdb, cells[METHOD_SEQUENCE_POINTS]);
    blob_unsigned(&points); /* the signature of the locals */
    uint32_t document = cells[METHOD_DOCUMENT] ? cells[METHOD_DOCUMENT] : blob_unsigned(&points);
    position->document = document;

    uint64_t offset = 0;
    int64_t line = 0;
    for (bool first = true; sym_cursor_left(&points); first = false) {
        uint32_t step = blob_unsigned(&points);
        if (!step && !first) {
            document = blob_unsigned(&points);
            continue;
        }
        offset += step;
        if (offset > il_offset)
            break;
        if (read_range(&points, &line, !line))
            *position = (struct source_position){document, (uint32_t)line,
                                                 position->follows_other_lines ||
                                                     (position->line && position->line != line)};
    }
    return !points.failed;
}

/* A name is a separator, and the blobs that it joins. */
bool pdb_add_document_name(struct sym_text *text, const struct metadata *pdb, uint32_t document)
{
    uint32_t cells[MAX_COLUMNS];
    if (!metadata_row(pdb, TABLE_DOCUMENT, document, cells))
        return false;
    struct sym_cursor parts = metadata_blob(pdb, cells[0]);
    char separator = (char)sym_cursor_u8(&parts);
    for (bool first = true; sym_cursor_left(&parts) && !text->overflowed; first = false) {
        struct sym_cursor part = metadata_blob(pdb, blob_unsigned(&parts));
        if (part.failed)
            return false;
        if (separator && !first)
            sym_text_add_char(text, separator);
        sym_text_add_bytes(text, part.bytes, part.length);
    }
    return !parts.failed && !text->overflowed;
}
