/* The names that JVMs and their agents write into perf maps and jitdumps. */
#ifndef JVM_MAP_NAMES_H
#define JVM_MAP_NAMES_H

#include "spelling.h"

/* False if the name is not a JVM's. `present` says that the process holds one, which settles a
 * doubt. The description points into the other arguments. */
bool map_name_read(const char *name, const char *file, bool present, struct spelling *spelling,
                   struct sym_function *function);

#endif
