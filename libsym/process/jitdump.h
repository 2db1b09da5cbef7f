/* A jitdump: timed records of code that a JIT loaded or moved, with line tables. */
#ifndef PROCESS_JITDUMP_H
#define PROCESS_JITDUMP_H

#include "process/jit_entry.h"

struct jitdump;

bool jitdump_recognise(int fd);

/* Takes over the descriptor. NULL when memory ran out. */
struct jitdump *jitdump_create(int fd);
void jitdump_destroy(struct jitdump *dump);
/* The same, where its descriptor has been closed by someone else. */
void jitdump_abandon(struct jitdump *dump);

/* Reads the whole records that are new. False when memory ran out. */
bool jitdump_update(struct jitdump *dump);
/* Whether the file is past its limit, and so not used. */
bool jitdump_is_too_large(const struct jitdump *dump);

/* The code that was at the address at that time; with time 0, the newest. */
bool jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time_ns,
                  struct jit_entry *entry);
int jitdump_describe(const struct jitdump *dump, const struct jit_entry *entry,
                     struct jit_description *description);

#endif
