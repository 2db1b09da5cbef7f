/* The code cache, and the blobs in it: compiled methods, stubs and adapters. */
#ifndef JVM_BLOBS_H
#define JVM_BLOBS_H

#include "history.h"

#define MAX_CODE_HEAPS 8

struct code_heaps {
    struct code_heap {
        uint64_t low, high, segment_map;
        unsigned shift;
    } items[MAX_CODE_HEAPS];
    size_t count;
};

enum blob_kind {
    BLOB_STUB,
    BLOB_COMPILED,
    BLOB_WRAPPER,     /* of a native method */
    BLOB_ROUTINES,    /* many stubs, which the VM lists by name elsewhere */
    BLOB_DISPATCH,    /* jumps on, with no frame */
    BLOB_ADAPTER,     /* moves arguments and the return address, and jumps on */
    BLOB_DEOPTIMISER, /* replaces its caller with interpreted frames */
};

/* What differs between two blobs that have had the same address. */
struct blob_identity {
    uint64_t name, size, method, compile_id;
};

struct blob {
    uint64_t checked; /* the number of the observation that it was last found at */
    bool dead;
    enum blob_kind kind;
    uint64_t frame_size; /* in bytes, with the return address */
    struct observation seen;
    struct blob_identity identity;
    uint64_t address, code, code_end;
    uint64_t frame_complete; /* the address from which the frame is built; 0 if unknown */

    /* Of methods only. */
    uint64_t entry, osr_entry, stubs, deopt_handlers[2];
    uint64_t original_pc_offset; /* from the stack pointer of a deoptimised frame */
    uint64_t pcs, pc_count, scopes, metadata;
};

/* False until the VM has made them. */
bool code_heaps_read(struct jvm *jvm);
const struct code_heap *code_heap_at(const struct code_heaps *heaps, uint64_t address);

/* The live blob whose code holds the address, or NULL. */
struct blob *blob_at(struct jvm *jvm, uint64_t address);
/* Whether the blob is still there: as of the latest observation, or at this instant. */
bool blob_is_current(struct jvm *jvm, struct blob *blob);
bool blob_check(struct jvm *jvm, struct blob *blob);

static inline bool blob_is_method(const struct blob *blob)
{
    return blob->kind == BLOB_COMPILED || blob->kind == BLOB_WRAPPER;
}

#endif
