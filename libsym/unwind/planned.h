/* A shorter way to capture a stopped thread of an interpreter. */
#ifndef UNWIND_PLANNED_H
#define UNWIND_PLANNED_H

#include "host/context.h"

/* Runs the capture plan on the thread whose registers `sample` has, and gives `sample` the windows.
 * False if the thread must be captured by a walk instead. */
bool planned_capture(sym_process *process, struct sym_sample *sample);
/* The plan need not send again the names that this sample held. */
void planned_note_unwound(sym_process *process, const struct sym_sample *sample);
size_t planned_bytes(const sym_process *process);

#endif
