/* Letting go of the files of programs that have ended, so that their volumes can be unmounted. */
#ifndef TRACKER_DEAD_FILES_H
#define TRACKER_DEAD_FILES_H

#include "host/context.h"

/* On the terms of sym_context_trim(). A module that no process maps closes its files, or is evicted
 * if no path of ours leads to them. A module whose file is a dead process's copy moves to a living
 * one's. */
void dead_files_release(sym_context *context);

#endif
