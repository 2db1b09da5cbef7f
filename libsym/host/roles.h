/* What a native function is to a stack: its root, or a place where an interpreter runs frames. */
#ifndef HOST_ROLES_H
#define HOST_ROLES_H

#include "host/context.h"

/* As sym_function_role(). */
uint32_t role_of_name(const sym_context *context, const char *name);

/* Beside the values of enum sym_function_role: the function has no symbol, and is no root. */
#define ROLE_NAMELESS 0xffU

/* The role of the function at a location, which is SYM_ROLE_NONE outside the ELF modules. `cache`
 * is the caller's to free at any time. Sets the walk's error if memory runs out. */
uint32_t role_of_location(sym_walk *walk, struct sym_map *cache, struct sym_location location);

/* Whether a stack that reaches the function with this linker's name is whole. */
bool is_root_name(const char *name);

#endif
