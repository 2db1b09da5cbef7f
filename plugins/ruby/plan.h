/* What the two parts of the capture plan share. */
#ifndef RUBY_PLAN_H
#define RUBY_PLAN_H

#include "functions.h"

#include <libsym/kit/planner.h>

enum plan_register {
    ZERO = SYM_PLAN_ZERO,
    A = SYM_PLAN_FIRST_FREE,
    B,
    LENGTH,
    TEXT,
    THREAD,
    FRAME,
    FRAME_LIMIT,
    LAST_FRAME, /* the dummy at the root */
    DEPTH,
    MARK,
    /* As in struct callee and struct identity */
    ISEQ,
    METHOD,
    MAGIC,
    KEY_KIND,
    KEY,
    DIGEST,
    CODE, /* of the method's definition */
    ID,
    SHARING,
    CLASS,
    PATH,
    LINES,
    RANKS,
    WORDS,
    /* These have had their turn by then */
    VARIABLE = PATH,
    COUNT = CLASS,
};

enum plan_label {
    IDENTIFY,        /* a frame whose key is not remembered, or that has none */
    NOTE,            /* drops what was copied since MARK, and then as KEEP */
    KEEP,            /* notes DIGEST, and goes on to the next frame */
    UNREADABLE,      /* as NOTE, with UNREADABLE_DIGEST */
    FIRST_OWN_LABEL, /* plan_label() gives the rest */
};

struct writer {
    struct sym_planner planner;
    const struct layout *layout;
    struct class_ids class_ids;
    int labels;
};

static inline int plan_label(struct writer *w)
{
    return FIRST_OWN_LABEL + w->labels++;
}

static inline void if_is(struct sym_planner *p, int from, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, from, ZERO, value, label);
}

static inline void unless_is(struct sym_planner *p, int from, uint64_t value, int label)
{
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, from, ZERO, value, label);
}

/* Copies a word, and takes its value. */
static inline void follow(struct sym_planner *p, int to, int from, int64_t offset,
                          int if_unreadable)
{
    sym_planner_copy(p, from, offset, 8, if_unreadable);
    sym_planner_field(p, to, 0, UINT64_MAX);
}

/* identity_plan.c. The first copies the string in TEXT, and moves DIGEST on by it. */
void plan_string(struct writer *w, int if_unreadable);
void plan_identity(struct writer *w);

#endif
