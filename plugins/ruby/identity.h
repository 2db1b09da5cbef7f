/* What a frame runs, and how it is known again.
 *
 * The collector frees and moves objects, and sweeps lazily. So after a sample any pointer may lead
 * to another object of the same type, even from an object that still looks alive. No address read
 * then proves anything. A function is known instead by a *digest* of all that its frames show:
 * class, label, file and lines. The plan takes that digest at the interrupt, while the frame keeps
 * those objects alive, and whatever is read later counts only if it has the same digest.
 *
 * That is too much work for every frame, so the plan and the walker each remember a method's digest
 * under a *key*. The key holds the serial number of the method's definition, which is never used
 * again. If classes share the definition, or its class has yet to get a name, the key holds the
 * class's name too. Code outside methods has no serial number, and so has no key. */
#ifndef RUBY_IDENTITY_H
#define RUBY_IDENTITY_H

#include "classes.h"
#include "lines.h"

#define WORD_BIT(offset) (UINT64_C(1) << (offset) / 8)
#define METHOD_KEY (WORD_BIT(METHOD_DEFINITION) | WORD_BIT(METHOD_OWNER))
#define DEFINITION_KEY (WORD_BIT(DEFINITION_CODE) | WORD_BIT(DEFINITION_SERIAL))
#define BLOCK_KEY (WORD_BIT(BODY_WORDS) | WORD_BIT(BODY_CODE))
#define NATIVE_DIGEST (WORD_BIT(DEFINITION_CODE) | WORD_BIT(DEFINITION_ID))

#define EVAL_DEPTH_MAX 16 /* of evals and rescue clauses inside each other */

static inline uint64_t body_digest(const struct layout *layout)
{
    return BLOCK_KEY | WORD_BIT(layout->body_first_line) | WORD_BIT(layout->body_line_count);
}

enum key_kind {
    KEY_METHOD,
    KEY_BLOCK, /* it lives as long as its method does, but may move to a sibling's address */
    KEY_NONE,
};

/* What a frame points to. */
struct callee {
    uint64_t iseq;   /* 0 for a C function */
    uint64_t method; /* the entry of the method that it is or is written in; else 0 */
    uint64_t vm;
    uint32_t magic;
    enum key_kind key_kind;
};

struct identity {
    uint64_t key, digest;
    bool has_key;
    bool is_shared;    /* the method's definition */
    bool is_in_method; /* its code is the method's, or is written in it */
    __u64 method[METHOD_SPAN / 8], definition[DEFINITION_SPAN / 8], body[BODY_SPAN / 8];
    struct class_name class;
    struct string label, path;
};

/* Each of these goes on from the one before, and plan.c digests the same bytes in the same order.
 * The first two set `key`. The last sets `digest`, and fills the runtime's `tables`. They fail the
 * reader if an object is not what it should be. */
void identity_read_key(struct sym_reader *reader, const struct layout *layout,
                       const struct callee *callee, struct identity *identity);
void identity_read_class(struct runtime *runtime, struct sym_reader *reader,
                         const struct callee *callee, struct identity *identity);
/* `as_planned` leaves out of the digest what a plan does. False when memory ran out. */
bool identity_read_code(struct runtime *runtime, struct sym_reader *reader,
                        const struct callee *callee, bool as_planned, struct identity *identity);

#endif
