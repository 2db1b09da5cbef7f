/* The memory that processes and plugins hold, for the budget. */
#ifndef HOST_FOOTPRINT_H
#define HOST_FOOTPRINT_H

#include "host/context.h"

/* Any thread may ask this. */
size_t footprint_of_plugins(const sym_context *context);

/* These are for the thread that has the process. */
size_t footprint_of_runtimes(const sym_process *process);
/* Brings `process->bytes` up to date, which any thread may read. */
void footprint_update(sym_process *process);

#endif
