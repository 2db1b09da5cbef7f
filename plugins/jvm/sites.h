/* What is at one address in a blob: its frames, and how to leave them. */
#ifndef JVM_SITES_H
#define JVM_SITES_H

#include "blobs.h"

enum site_kind {
    SITE_UNDESCRIBED,    /* an interrupted instruction, or a call that the VM keeps no record of */
    SITE_CALL,           /* a call or poll that it does, at which the frame has the blob's size */
    SITE_DEOPTIMISED,    /* a handler that took the place of a return address */
    SITE_RETURN_BARRIER, /* which took the place of a virtual thread's frozen frames */
    SITE_IMPOSSIBLE,     /* a return address that follows no call */
};

struct site {
    struct blob *blob;
    enum site_kind kind;
    bool thaws, runs_continuations, enters_continuation;
    bool analysed;
    struct sym_code_rule expected; /* by the blob's own account */
    struct sym_code_rule analysis;
    uint64_t begin, end, entry; /* the code to analyse */
    size_t count;
    struct sym_location frames[]; /* the innermost first */
};

/* NULL if no live blob holds the address, or its metadata is corrupt; then `reason` says which. */
struct site *site_at(struct jvm *jvm, uint64_t pc, bool exact, uint32_t *reason);
struct sym_code_rule site_analysis(struct jvm *jvm, struct site *site, uint64_t pc, bool exact);

#endif
