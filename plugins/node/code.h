/* The machine code that V8 has generated. */
#ifndef NODE_CODE_H
#define NODE_CODE_H

#include "functions.h"

enum tier { TIER_STUB, TIER_REGEXP, TIER_BASELINE, TIER_OPTIMIZED };

/* In the deoptimization data, counted from the table of inlined calls. Each exit has an entry. */
enum { DATA_EXITS_START = 1, DATA_EAGER_EXITS, DATA_LAZY_EXITS, DATA_ENTRIES };
enum { ENTRY_TRANSLATION = 1, ENTRY_PC, ENTRY_SIZE };

struct inlining {
    const struct function *function;
    struct position call;
};

/* The collector may free code, and V8 may then compile the same function into the same place, with
 * the same bytes at some addresses and other calls inlined there. */
#define MAX_ANCHORS 4
struct code_life {
    struct pointer_read anchors[MAX_ANCHORS]; /* words that lead to this compilation's number */
    size_t anchor_count;
    uint64_t from_ns, to_ns; /* it was in this place all the while */
    uint64_t looked_ns;
    bool was_alive; /* when it was read, so that its pointers led to its own tables */
    /* It is what was here for as long as the count of collections was this. If it was not known to
     * be alive, that holds only until it was read. */
    bool is_counted;
    uint32_t collections;
};

struct code {
    uint64_t start, size;
    int32_t tid;
    int32_t kind; /* V8's own number */
    enum tier tier;
    uint8_t *bytes; /* with FINGERPRINT_REACH more on each side */
    struct positions positions;
    struct code_life life;

    /* Of optimized code. */
    const struct function *function;
    SYM_VECTOR(struct inlining) inlinings;
    uint64_t exits; /* where its calls of the deoptimizer begin, which have no positions */
    SYM_VECTOR(uint32_t) returns; /* for each exit, the return offset that it replaces, or 0 */
};

/* Code that has the bytes that the sample had at `pc`, or NULL. Two functions may have the same, so
 * ask code_runs() too. The result is valid until the next call. */
const struct code *code_find(struct walker *walker, uint64_t pc, bool exact);
void codes_free(struct runtime *runtime);

/* The function of that identity, if this is its code; else NULL. */
const struct function *code_runs(struct walker *walker, const struct code *code,
                                 const struct identity *identity);
/* Emits the calls that are inlined at `pc`, and then the function. Whatever may be that of
 * other code than was sampled is flagged. */
void code_emit(struct walker *walker, const struct code *code, const struct function *function,
               uint64_t pc, bool exact);

static inline const uint8_t *code_bytes_at(const struct code *code, uint64_t pc)
{
    return code->bytes + FINGERPRINT_REACH + (pc - code->start);
}

#endif
