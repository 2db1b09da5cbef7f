/* The mapped files of a core that doesn't list them (qemu-user's, or one with too many), from the
 * program's own file and the dynamic linker's list. */
#ifndef SYMTOOL_CORES_LINK_MAP_H
#define SYMTOOL_CORES_LINK_MAP_H

#include "cores/core.h"

/* Fills `mappings`. `program` may be NULL. Says what is wrong and returns an exit status. */
int link_map_read(struct core *core, const char *program);

/* The descriptor stays the core's. `path` is inside the process's root, unless `own` says that the
 * user gave it. */
int core_open_file(struct core *core, const char *path, bool own);

#endif
