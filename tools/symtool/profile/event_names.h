/* What an event counts, from the name that perf gives it. */
#ifndef SYMTOOL_PROFILE_EVENT_NAMES_H
#define SYMTOOL_PROFILE_EVENT_NAMES_H

#include <stdbool.h>

#define EVENT_UNIT_SIZE 128

/* "cycles:u" and "cpu_core/cycles/P" are both kinds of "cycles". */
bool event_is_kind_of(const char *event, const char *kind);

/* Whether its period is in nanoseconds. */
bool event_is_clock(const char *event);

/* Whether its shares are shares of CPU time. That holds for NULL, which is a sampler's timer. */
bool event_is_cpu_time(const char *event);

/* The unit of the period of an event that is no clock: its name, without the counting unit and the
 * modifiers. The result may be `buffer`. */
const char *event_unit(const char *event, char buffer[static EVENT_UNIT_SIZE]);

#endif
