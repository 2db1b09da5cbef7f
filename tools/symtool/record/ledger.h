/* What the control channel's orders add up to: spans, and the times in which to sample. Its memory
 * is bounded, whatever the orders are. */
#ifndef SYMTOOL_RECORD_LEDGER_H
#define SYMTOOL_RECORD_LEDGER_H

#include "cli/options.h"
#include "profile/sample.h"
#include "record/order.h"
#include "record/thread_ids.h"
#include "spans/periods.h"

struct ledger_span {
    struct span span; /* `name` is from malloc, and the trace ID follows it there */
    struct thread_id thread;
    int32_t written_tid;
    bool is_wanted; /* by --only-span */
};

typedef SYM_VECTOR(struct ledger_span) ledger_spans;

/* Set the first two, zero the rest, and call ledger_start(). */
struct ledger {
    const struct option_strings *only_spans; /* patterns; with none, any time is wanted */
    bool paused;

    ledger_spans open, ended; /* the caller takes the ended ones */
    size_t wanted_open, ended_bytes;
    period_list sampled; /* the recent ones; while sampling, the last has no end */
    uint64_t unended, overflowed;
    uint64_t lost;    /* spans that were not listed, for whatever cause; the caller may reset it */
    uint64_t refused; /* of those, the ones whose `end` is yet to come */
};

/* False when memory ran out. */
bool ledger_start(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* The order has a time. A span that has a `tid` but no `thread` is followed, and never listed.
 * Returns NULL, or what is wrong or doubtful. */
const char *ledger_apply(struct ledger *ledger, const struct order *order, struct thread_id thread);
/* Counts the span of a `begin` that could not be obeyed. */
void ledger_refuse(struct ledger *ledger);
/* Ends the open spans, as unended ones. */
void ledger_end_all(struct ledger *ledger, uint64_t time_ns);

bool ledger_is_sampling(const struct ledger *ledger);

/* The caller frees them with ledger_free_spans(). */
ledger_spans ledger_take_ended(struct ledger *ledger);
void ledger_free_spans(ledger_spans *spans);

#endif
