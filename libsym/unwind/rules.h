/* How to step from one address of a module, and a process's cache of that. */
#ifndef UNWIND_RULES_H
#define UNWIND_RULES_H

#include "arch/machine.h"
#include "host/walk.h"
#include "module/cfi.h"

enum method {
    METHOD_EMPTY,    /* a free slot of the cache */
    METHOD_OFFSETS,  /* by the offsets, with the return address on the stack: nearly every frame */
    METHOD_LINK,     /* by the offsets, with the return address in the link register */
    METHOD_ROW,      /* by a row that needs other registers, or an expression */
    METHOD_SIGNAL,   /* from the registers that the kernel saved */
    METHOD_INJECTED, /* by the offsets, to code that Go's runtime interrupted */
    METHOD_SWITCHED, /* to another stack: as a runtime says, or by the offsets, if `from_fp` */
    METHOD_ANALYZED, /* by the offsets, which analysis found; else by the frame pointer */
    METHOD_UNKNOWN,  /* by the frame pointer */
    METHOD_CLONE,    /* a root in the new thread, and as METHOD_ANALYZED in the old one */
    METHOD_ROOT,
    METHOD_DEAD_END,
    METHOD_32_BIT,
    METHOD_FROM_REGISTER, /* plus the number of the register that the offsets are counted from */
};

enum rule_key {
    KEY_RETURN,            /* `key` is a return address */
    KEY_EXACT,             /* an interrupted instruction */
    KEY_CONTENT,           /* a hash of generated code, whose address may be used again */
    KEY_UNANALYZED_RETURN, /* as the first two, for rules that were found without code analysis */
    KEY_UNANALYZED_EXACT,
};

/* Two to a cache line. The offsets are those of a struct sym_code_rule. */
struct rule {
    uint64_t key;
    uint64_t value; /* of the frame's location, as are `object` and `flags` */
    uint32_t object;
    uint16_t flags;
    uint8_t key_kind;
    uint8_t method : 6, from_fp : 1, follows_call : 1;
    int32_t cfa_offset;
    int16_t return_offset, fp_offset;
};

static inline struct sym_location rule_location(const struct rule *rule)
{
    return (struct sym_location){rule->value, rule->object, rule->flags};
}

/* An interpreter's frame, which goes just leafward of the location at index `before`. */
struct placed_location {
    struct sym_location location;
    size_t before;
};

typedef SYM_VECTOR(struct placed_location) placed_vector;

struct rule_cache {
    struct rule *slots; /* open addressing, at most half full */
    size_t mask, count;
    uint64_t generation, claims_made;
    struct sym_map rows;  /* by the address that is looked up */
    struct sym_map roles; /* for role_of_location() */

    placed_vector placed; /* scratch space for merging */
};

/* The rules of one process at the time of one sample. */
struct rules {
    struct rule_cache *cache;
    const sym_process *process;
    struct space *space;
    const struct machine *machine;
    uint64_t time_ns;
    bool cached;         /* false if the sample is older than the mappings that the cache knows */
    bool skips_analysis; /* which is slow, and only guesses */
    int error;           /* SYM_ENOMEM, once it happened */
};

int rules_begin(struct rules *rules, sym_process *process, uint64_t time_ns);

/* The rule with this key, or else an empty slot. */
static inline struct rule *rules_probe(struct rule *slots, size_t mask, uint64_t key,
                                       enum rule_key kind)
{
    size_t index = (size_t)(key * 0x9e3779b97f4a7c15U >> 40) & mask;
    while (__builtin_expect(slots[index].key != key || slots[index].key_kind != kind, 0) &&
           slots[index].method != METHOD_EMPTY)
        index = (index + 1) & mask;
    return &slots[index];
}

/* False if no module is mapped at the pc, or if a runtime has claimed that part of it. */
bool rules_find(struct rules *rules, uint64_t pc, bool exact, struct rule *rule);
/* For code outside every mapped module. The rule's location is not to be used. */
void rules_find_generated(struct rules *rules, uint64_t pc, bool exact, struct rule *rule);
/* NULL if the address has no call frame information. */
const struct cfi_row *rules_find_row(struct rules *rules, uint64_t pc, bool exact);

#endif
