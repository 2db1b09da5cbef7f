/* Whether this user may read or stop a process. Each describes the cause and the remedy if not. */
#ifndef SAMPLER_TARGETS_ACCESS_H
#define SAMPLER_TARGETS_ACCESS_H

#include <libsym/kit/text.h>

bool access_may_read(int32_t pid, struct sym_text *problem);
bool access_may_stop(int32_t pid, struct sym_text *problem);

/* Finds the process of `id`, which may be a thread's, if it may be read. Returns a SYM_E code. */
int access_find_process(int32_t id, int32_t *pid, struct sym_text *problem);

#endif
