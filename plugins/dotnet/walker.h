/* The plugin's `step` and `describe` hooks. */
#ifndef DOTNET_WALKER_H
#define DOTNET_WALKER_H

#include <libsym/plugin.h>

int walker_step(void *runtime, sym_walk *walk, struct sym_step *step);
int walker_describe(void *runtime, sym_walk *walk, uint64_t address, uint32_t kind);

#endif
