/* Where a profile goes: a file in some format, or a live view. A sink is the first member of its
 * own state. Its hooks are never called at the same time, but in a live profile `add`, `flush` and
 * `forgets` run on the profile's own thread. Those three may be NULL. */
#ifndef SYMTOOL_PROFILE_SINK_H
#define SYMTOOL_PROFILE_SINK_H

#include "profile/tables.h"

struct sink {
    bool wants_timeline;
    bool is_view; /* it keeps nothing, so it needs no summary, and no samples is no failure */
    void (*start)(struct sink *sink); /* when sampling begins; may be NULL */
    /* Each sample, once it is in the tables. These two return false to stop the recording; the
     * samples that were already taken still arrive. */
    bool (*add)(struct sink *sink, const struct tables *tables, const struct entry *entry);
    bool (*flush)(struct sink *sink, const struct tables *tables);
    /* Asked after each flush of a live profile. If it is true, the tables are emptied and their
     * numbers start again, which is how a run without an end bounds its memory. */
    bool (*forgets)(struct sink *sink, const struct tables *tables);
    /* One of these comes last, and frees the sink. `finish` says what is wrong, and returns an exit
     * status. */
    int (*finish)(struct sink *sink, const struct tables *tables);
    void (*discard)(struct sink *sink); /* NULL if there is nothing to free */
};

#endif
