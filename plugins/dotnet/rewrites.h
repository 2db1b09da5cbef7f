/* IL that a profiler has replaced, as an APM agent does. The PDB describes only the original. */
#ifndef DOTNET_REWRITES_H
#define DOTNET_REWRITES_H

#include "runtime.h"

/* Also true if the runtime's records of that can't be read. */
bool il_may_be_rewritten(const struct runtime *runtime, uint64_t module, uint32_t row);

#endif
