/* A mock host that plays a tape (tape.h) to any plugin. The tape may be damaged in any way. */
#ifndef REPLAY_REPLAY_H
#define REPLAY_REPLAY_H

#include "tape.h"

#include <libsym/kit/text.h>

/* Calls the hooks that were taped, and writes what they gave, a line each:
 *
 *   runtime VERSION
 *   frame NAME|FILE|LINE     an unknown name is "?"
 *   gap REASON               as a number
 *   name NAME                from set_thread
 *   thread NAME              from the `threads` hook; a task is "task NAME < AWAITER", and is
 *                            followed by its frames
 *
 * Files can't be opened, and a thread's inner ID is its ID. */
void replay(const struct sym_plugin *plugin, const void *tape, size_t length,
            struct sym_text *output);

/* If set, is called when the plugin forgets its reads, and may change the tape's data. */
extern void (*replay_on_forget)(void);

/* Reads a file whole, or returns NULL. The caller frees it. */
uint8_t *replay_load(const char *path, size_t *length);

/* Steps through a tape's entries, for damaging them: `position` starts at 0, and becomes that of
 * the next entry. Returns the entry's data, or NULL at the end. */
const uint8_t *replay_next(const void *tape, size_t length, size_t *position,
                           struct tape_entry *entry);

#endif
