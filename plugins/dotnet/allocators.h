/* Where the runtime takes memory from its heap for a thread. */
#ifndef DOTNET_ALLOCATORS_H
#define DOTNET_ALLOCATORS_H

#include <libsym/plugin.h>

/* The plugin's `allocators` hook. */
int allocators_list(void *plugin, uint32_t object,
                    int (*visit)(void *user, const struct sym_entry *), void *user);

#endif
