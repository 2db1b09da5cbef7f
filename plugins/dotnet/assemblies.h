/* The loaded assemblies. Their metadata is read from the process's memory, not from their files, so
 * that one inside a single-file program, loaded from bytes or since deleted is like any other. */
#ifndef DOTNET_ASSEMBLIES_H
#define DOTNET_ASSEMBLIES_H

#include "formats/pe.h"
#include "runtime.h"

struct assembly {
    uint64_t module;  /* the runtime's Module */
    const char *name; /* as the runtime has it, if the metadata is unusable */
    const char *path; /* NULL if it has no file of its own */
    uint32_t reason;  /* why `metadata` is unusable, if it is */
    struct metadata metadata;
    struct pe pe; /* unless it is emitted */
    uint8_t id[GUID_SIZE];

    bool pdb_sought;
    uint32_t pdb_reason;
    void *pdb_bytes; /* NULL unless `pdb` is usable */
    struct metadata pdb;

    struct pager pager;
    struct sym_arena strings;
    bool unverified;  /* its file may not hold what the runtime loaded */
    bool overwritten; /* its file is known not to */
    bool emitted;     /* by Reflection.Emit, whose metadata grows */
    bool permanent;   /* known to be outside every collectible context */
    uint64_t name_address, id_address;
};

/* The result is valid until the next call for the same module. `collectible` says whether the code
 * that led to it is: other code can't refer to an assembly that may go. */
int assembly_find(struct runtime *runtime, uint64_t module, bool collectible,
                  struct assembly **assembly);

/* Calls `visit` with the Module of each loaded assembly, or with 0 where one was unloaded, until it
 * returns non-zero. */
int assemblies_visit(struct runtime *runtime, int (*visit)(void *user, uint64_t module),
                     void *user);

void assemblies_forget(struct runtime *runtime);

#endif
