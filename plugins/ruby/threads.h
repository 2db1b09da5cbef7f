/* Ruby's threads, and their execution contexts. */
#ifndef RUBY_THREADS_H
#define RUBY_THREADS_H

#include "objects.h"

bool context_read(struct sym_reader *reader, uint64_t address, struct context *context);

/* Gives the address 0 for a thread that Ruby doesn't run. */
bool context_of_thread_pointer(const struct runtime *runtime, struct sym_reader *reader,
                               uint64_t thread_pointer, struct context *context);

/* For a sample that has no thread pointer: the context that runs on the machine's stack between
 * `low` and `high`. Threads are found only while the process has never had a second ractor. */
bool context_of_stack(struct runtime *runtime, struct sym_reader *reader,
                      const struct sym_sample *sample, uint64_t low, uint64_t high,
                      struct context *context);

/* Returns the thread's enum sym_thread_flags. The name is empty if it has none. */
uint32_t thread_read(const struct runtime *runtime, struct sym_reader *reader, uint64_t thread,
                     struct string *name);

/* Checks the layout against a ractor that runs Ruby code. */
bool layout_misfits(struct runtime *runtime, uint64_t ractor);

int runtime_threads(void *attached, uint32_t flags,
                    int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
