/* One line of the control channel, which docs/spans.md specifies. */
#ifndef SYMTOOL_RECORD_ORDER_H
#define SYMTOOL_RECORD_ORDER_H

#include <stdint.h>

enum verb { VERB_NONE, VERB_BEGIN, VERB_END, VERB_PAUSE, VERB_RESUME };

/* What the line doesn't give is NULL or 0. */
struct order {
    enum verb verb; /* VERB_NONE for a blank line or a comment */
    const char *name, *trace;
    int32_t tid; /* as the writer numbers threads */
    uint64_t time_ns, span_id;
};

/* The order points into `line`, which is changed. Returns NULL, or what is wrong. */
const char *order_parse(char *line, struct order *order);

#endif
