/* Source positions: from machine code to IL by the runtime's map, and on by the portable PDB. */
#ifndef DOTNET_LINES_H
#define DOTNET_LINES_H

#include "assemblies.h"
#include "compilations.h"

/* Looks for the assembly's PDB, once. Afterwards `pdb_bytes` or `pdb_reason` says how that went,
 * and neither is set if there is simply none. The only error is SYM_ENOMEM. */
int lines_open_pdb(struct runtime *runtime, struct assembly *assembly);

/* The position of an address in the code of a method whose assembly has a PDB. It may add to
 * the frame's `flags`. SYM_EFORMAT
 * if the PDB is malformed, or SYM_ENOMEM. */
int lines_find(const struct runtime *runtime, const struct assembly *assembly,
               struct compilation *method, const struct code *code, uint64_t address,
               struct source_position *position, uint32_t *flags);

#endif
