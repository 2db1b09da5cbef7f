/* Portable PDBs: metadata whose tables map each method's IL offsets to source lines. */
#ifndef DOTNET_FORMATS_PDB_H
#define DOTNET_FORMATS_PDB_H

#include "formats/metadata.h"

#include <libsym/kit/text.h>

#define PDB_ID_SIZE 20

/* An IL offset that stands for all of a method: its last line is wanted. */
#define IL_OFFSET_LAST UINT32_MAX
#define IL_OFFSET_UNKNOWN (UINT32_MAX - 1)

struct source_position {
    uint32_t document;        /* a row; 0 if the method has no source */
    uint32_t line;            /* 0 if unknown */
    bool follows_other_lines; /* some statement before it in the method has another line */
};

/* The ID that the assembly's debug directory repeats, or NULL if this is no PDB. */
const uint8_t *pdb_id(const struct metadata *pdb);

/* Both are false if the PDB is malformed. */
bool pdb_find_position(const struct metadata *pdb, uint32_t method, uint32_t il_offset,
                       struct source_position *position);
bool pdb_add_document_name(struct sym_text *text, const struct metadata *pdb, uint32_t document);

#endif
