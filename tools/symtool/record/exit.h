/* Ending symtool while it holds a file of a FUSE server that doesn't answer. */
#ifndef SYMTOOL_RECORD_EXIT_H
#define SYMTOOL_RECORD_EXIT_H

/* Call this once the context is destroyed, and shortly before the process exits. */
void exit_despite_stalled_files(void);

#endif
