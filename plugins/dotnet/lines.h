/* Source positions: from machine code to IL by the runtime's map, and on by the portable PDB. */
#ifndef DOTNET_LINES_H
#define DOTNET_LINES_H

#include "assemblies.h"
#include "code.h"

/* Looks for the assembly's PDB, once. Afterwards `pdb_bytes` or `pdb_reason` says how that went,
 * and neither is set if there is simply none. The only error is SYM_ENOMEM. */
int lines_open_pdb(struct runtime *runtime, struct assembly *assembly);

/* The position of an address in the code of a MethodDef row, whose assembly has a PDB. SYM_EFORMAT
 * if the PDB is malformed, or SYM_ENOMEM. */
int lines_find(const struct runtime *runtime, const struct assembly *assembly, uint32_t row,
               const struct code *code, uint64_t address, struct source_position *position);

#endif
