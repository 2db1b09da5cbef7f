/* What a look-up in a perf map or a jitdump gives. */
#ifndef PROCESS_JIT_ENTRY_H
#define PROCESS_JIT_ENTRY_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_JIT_NAME 4096

struct jit_entry {
    uint64_t position;       /* of its line or record in the file */
    uint64_t lines_position; /* of a jitdump's line table, or 0 */
    /* In a map, the entry's start. In a dump with lines, the offset in the code. */
    uint64_t address;
    uint32_t edition; /* counts the times that the file was written anew */
    uint32_t in_dump;
};

struct jit_description {
    char name[MAX_JIT_NAME];
    char file[MAX_JIT_NAME]; /* empty if unknown */
    uint32_t line;
};

#endif
