/* What a frame held at the moment of the sample: from the capture plan's notes, or else from the
 * memory of a thread that stands still. */
#ifndef NODE_CAPTURED_H
#define NODE_CAPTURED_H

#include "runtime.h"

/* A note's number is one of these, plus the address of a stack slot or of an instruction. */
#define NOTE_IDS (UINT64_C(1) << 56)
#define NOTE_SOURCE_LENGTH (UINT64_C(2) << 56)
#define NOTE_SHARED (UINT64_C(3) << 56) /* only where the function has been saved */
#define NOTE_FINGERPRINT (UINT64_C(4) << 56)
#define NOTE_WORD (UINT64_C(5) << 56) /* plus the address of any word that has been saved */

/* Stands for the register that passes a callee its own function. */
#define SLOT_OF_CALLEE 0

/* Code is told apart by a digest of this many bytes on each side of an address. */
#define FINGERPRINT_REACH 8

/* What no collection changes about a function. Scripts are numbered within an isolate, which in
 * Node is a thread. The source's length guards against a thread ID that is used again. */
struct identity {
    uint64_t ids; /* the script's above the function's; 0 for a builtin or a native function */
    uint64_t source_length;

    /* No part of the identity: where the function was met. */
    uint64_t slot;   /* that the plan has notes of */
    uint64_t shared; /* else the address of its SharedFunctionInfo */
};

static inline bool identity_equals(const struct identity *a, const struct identity *b)
{
    return a->ids == b->ids && a->source_length == b->source_length;
}

static inline uint64_t identity_key(const struct walker *walker, const struct identity *identity)
{
    uint64_t thread = sym_plan_mix(0, (uint32_t)walker->sample->tid);
    return sym_plan_mix(sym_plan_mix(thread, identity->ids), identity->source_length);
}

/* These two are false if the sample doesn't tell. */
bool captured_function(struct walker *walker, const struct sym_step *step, uint64_t slot,
                       struct identity *identity);
bool captured_fingerprint(struct walker *walker, uint64_t pc, uint64_t *fingerprint);

/* The address of a function's SharedFunctionInfo among the saved words, or 0. */
uint64_t saved_shared(struct walker *walker, const struct identity *identity);
/* Reads the saved words and nothing else. It is valid as long as the walker. */
struct sym_reader saved_reader(struct walker *walker);
/* The saved words if the plan ran, and otherwise memory as it was at the sample. */
struct sym_reader captured_reader(struct walker *walker);

/* As the plan does it. Returns the function's script, or 0. */
uint64_t identity_read(struct sym_reader *reader, const struct layout *layout, uint64_t shared,
                       struct identity *identity);
/* `bytes` begin FINGERPRINT_REACH before the address. */
uint64_t fingerprint_of(const uint8_t *bytes);

#endif
