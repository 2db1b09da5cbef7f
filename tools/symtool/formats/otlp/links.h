/* Which span of which trace a thread was working for. That is the innermost one that is open, and a
 * span of the thread itself comes before one of its whole process. While spans of several traces
 * are open alike, as on an event loop, nothing tells, and there is no link. */
#ifndef SYMTOOL_FORMATS_OTLP_LINKS_H
#define SYMTOOL_FORMATS_OTLP_LINKS_H

#include "spans/traces.h"
#include "spans/window.h"

/* All zeros is empty. */
struct links {
    struct window window;
    struct stretches *by_scope; /* for each origin of the tables */
};

/* False when memory ran out. links_free() follows in either case. */
bool links_build(struct links *links, const struct tables *tables);
void links_free(struct links *links);

/* The span's index in the tables, or NO_ID. The answer holds up to just before `*until_ns`. */
uint32_t links_find(struct links *links, uint32_t origin, uint64_t time_ns, uint64_t *until_ns);

/* False unless the text is 32 or 16 hexadecimal digits, not all zero. */
bool trace_id_parse(const char *text, uint8_t id[static TRACE_ID_BYTES]);

#endif
