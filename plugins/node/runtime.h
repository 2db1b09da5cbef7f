/* The state for one process, and for one step of a walk. */
#ifndef NODE_RUNTIME_H
#define NODE_RUNTIME_H

#include "layout.h"

#include <libsym/kit/map.h>
#include <libsym/kit/reader.h>

#define LANGUAGE "javascript"

struct code_slot {
    uint64_t start;
    struct code *code;
};

enum stub { STUB_BUILTIN, STUB_REGEXP, STUB_WASM, STUB_UNLOADED, STUB_NOT_CAPTURED, STUB_COUNT };

struct runtime {
    const struct sym_host *host;
    sym_process *process;
    uint32_t object;
    struct layout layout;
    uint64_t biases[2]; /* of the builtins: V8 may map them again, next to its generated code */
    size_t bias_count;

    /* Caches, which `trim` empties. */
    struct sym_map isolates;            /* by thread */
    struct sym_map scripts, functions;  /* by thread and identity */
    struct sym_map objects;             /* by function, source file and kind */
    struct sym_map builtin_sites;       /* of return addresses, by ELF address */
    struct sym_map builtin_pieces;      /* the sites of all of a piece's addresses */
    struct sym_map not_code;            /* until when, by address and fingerprint */
    SYM_VECTOR(struct code_slot) codes; /* sorted, with no overlaps */
    uint32_t stubs[STUB_COUNT];
    size_t cached_bytes; /* of what those point to */

    size_t note_hint; /* the window where the last note was */
};

struct walker {
    struct runtime *runtime;
    sym_walk *walk;
    const struct sym_sample *sample;
    uint64_t moment_ns;      /* the sample's time, or now if it has none */
    struct isolate *isolate; /* or NULL */
    int error;               /* of the first emit or allocation that failed */
};

/* Returns `succeeded`, which is of an allocation. */
static inline bool walker_allocated(struct walker *walker, bool succeeded)
{
    if (!succeeded)
        walker->error = SYM_ENOMEM;
    return succeeded;
}

static inline void walker_emit(struct walker *walker, struct sym_location location)
{
    if (!walker->error)
        walker->error = walker->runtime->host->emit(walker->walk, location, 0);
}

/* The hooks. */
int step_frame(void *runtime, sym_walk *walk, struct sym_step *step);
int plan_build(void *runtime, struct sym_plan *plan);

#endif
