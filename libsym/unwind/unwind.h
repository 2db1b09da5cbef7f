/* From a sample to its locations. */
#ifndef UNWIND_UNWIND_H
#define UNWIND_UNWIND_H

#include "host/walk.h"

/* As sym_unwind(), for a sample of the current size. */
int unwind_sample(sym_process *process, const struct sym_sample *sample, sym_stack *stack);
/* The same from the sample's registers, but with no frames of the kernel or of an interpreter. */
int unwind_machine_stack(sym_process *process, const struct sym_sample *sample, sym_stack *stack);

/* Frees what the unwinder remembers of a process. */
void process_drop_rules(sym_process *process);
/* Brings `process->bytes` up to date. */
void process_measure(sym_process *process);

/* For a plugin's `threads` hook: the machine's frames alone, from memory as it is now. */
int unwind_task(sym_process *process, const struct sym_step *start, sym_stack *stack);

#endif
