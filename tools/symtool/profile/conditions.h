/* The kernel sees one futex wait, whether a thread wants a lock that another holds or is idle until
 * it is notified. Only the stack tells the two apart. */
#ifndef SYMTOOL_PROFILE_CONDITIONS_H
#define SYMTOOL_PROFILE_CONDITIONS_H

#include "profile/tables.h"

/* Of a stack in the state "lock": whether it waits on a condition variable, a queue, a semaphore or
 * another thread's end. False if its frames don't say. */
bool stack_awaits_condition(const struct tables *tables, uint32_t stack);

#endif
