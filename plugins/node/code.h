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

struct code {
    uint64_t start, size;
    uint64_t read_ns;
    int32_t kind; /* V8's own number */
    enum tier tier;
    uint8_t *bytes; /* with FINGERPRINT_REACH more on each side */
    struct positions positions;

    /* Of optimized code. */
    const struct function *function;
    SYM_VECTOR(struct inlining) inlinings;
    uint64_t exits; /* where its calls of the deoptimizer begin, which have no positions */
    SYM_VECTOR(uint32_t) returns; /* for each exit, the return offset that it replaces, or 0 */
};

/* Code that has the bytes that the sample had at `pc`, or NULL. Two functions may have the same, so
 * ask code_runs() too. The result is valid until the next call. With `again`, code that was read
 * before the sample is read anew. */
const struct code *code_find(struct walker *walker, uint64_t pc, bool exact, bool again);
void codes_free(struct runtime *runtime);

/* The function of that identity, if this is its code; else NULL. */
const struct function *code_runs(struct walker *walker, const struct code *code,
                                 const struct identity *identity);
/* Emits the calls that are inlined at `pc`, and then the function. */
void code_emit(struct walker *walker, const struct code *code, const struct function *function,
               uint64_t pc, bool exact);

static inline const uint8_t *code_bytes_at(const struct code *code, uint64_t pc)
{
    return code->bytes + FINGERPRINT_REACH + (pc - code->start);
}

#endif
