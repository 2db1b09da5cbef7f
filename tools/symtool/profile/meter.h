/* Measures the CPU time and memory of live processes, once a second. All zeros is empty. */
#ifndef SYMTOOL_PROFILE_METER_H
#define SYMTOOL_PROFILE_METER_H

#include "profile/tables.h"

struct meter {
    struct sym_map processes; /* by PID */
    uint64_t due_ns;
};

/* Measures this origin's process, under its labels, until it ends. These two are false when memory
 * ran out. */
bool meter_watch(struct meter *meter, const struct tables *tables, uint32_t origin);
/* Adds to the tables' measurements if they are due, or if this is the last chance. */
bool meter_tick(struct meter *meter, struct tables *tables, bool last);

/* Carries on with other tables. */
void meter_move(struct meter *meter, const struct tables *from, struct tables *to);
void meter_free(struct meter *meter);

#endif
