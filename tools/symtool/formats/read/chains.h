/* A profile that holds chains of addresses, and after them its process's /proc/PID/maps, as those
 * of jemalloc and gperftools do. */
#ifndef SYMTOOL_FORMATS_READ_CHAINS_H
#define SYMTOOL_FORMATS_READ_CHAINS_H

#include "formats/read/reader.h"

struct chain_sample {
    const char *event, *unit; /* static, or NULL */
    uint64_t count, weight_ns;
    bool is_estimate;
    uint32_t chain;
};

/* Set the first two, and zero the rest. When memory runs out, these set the import's error. */
struct chains {
    struct import *import;
    bool is_of_heap;                /* so the allocator's own frames are left out */
    SYM_VECTOR(uint64_t) addresses; /* of the chain in hand, leaf first */
    struct intern_table distinct;
    SYM_VECTOR(struct chain_sample) samples;
    sym_process *process;
    char *program; /* its base name */
    size_t mappings;
    bool warned_of_files;
};

/* Numbers the chain in hand, and empties it. */
uint32_t chains_number(struct chains *chains);
void chains_add(struct chains *chains, struct chain_sample sample);
/* False unless the line is a mapping. */
bool chains_map(struct chains *chains, const char *line);

/* If `complete`, adds the samples to the profile. Frees all. */
void chains_close(struct chains *chains, bool complete);

#endif
