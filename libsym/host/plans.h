/* One capture plan for all of a process's runtimes. */
#ifndef HOST_PLANS_H
#define HOST_PLANS_H

#include "host/context.h"

/* Returns as sym_process_capture_plan(). */
int plans_gather(sym_process *process, struct sym_plan *plan);

#endif
