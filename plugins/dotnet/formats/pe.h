/* The PE container of an assembly. */
#ifndef DOTNET_FORMATS_PE_H
#define DOTNET_FORMATS_PE_H

#include "formats/pdb.h"

struct pe {
    struct span image;
    struct span sections, directories;
    bool mapped; /* laid out by virtual address, not as in its file */
};

/* What the debug directory says of the assembly's portable PDB. */
struct pe_debug {
    bool has_id;
    uint8_t id[PDB_ID_SIZE];
    const char *path;       /* where the compiler wrote it; NULL if unknown */
    struct span embedded;   /* raw deflate; empty if the PDB isn't embedded */
    uint32_t embedded_size; /* once inflated */
};

bool pe_parse(struct pe *pe, struct span image, bool mapped);
/* Empty if there is none. */
struct span pe_metadata(const struct pe *pe);
void pe_read_debug(const struct pe *pe, struct pe_debug *debug);

#endif
