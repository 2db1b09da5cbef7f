/* Runs a scenario once for each of its allocations, and fails that one. */
#ifndef FAULTS_SWEEP_H
#define FAULTS_SWEEP_H

#include "calls.h"

struct sweep {
    size_t most_repeats; /* of allocations with the same callers; 0 for all of them */
    bool lasting;        /* memory stays short until the call returns */
    size_t allocations, trials, errors, marked, problems;
    char transcript[MAX_TRANSCRIPT]; /* of the run without a failure */
};

/* The call that meets the failure must return SYM_ENOMEM, or give what it gives without one, or
 * mark what differs. Made again, it must give all of that, and so must the later calls. No
 * descriptor may stay open. Anything else is printed, and counted in `problems`. Finding leaks of
 * memory is left to the sanitizer. */
void sweep_run(struct sweep *sweep, const struct call *calls, const struct subject *subject);

/* Whether each line is an expected one or is marked, and one of the marks is new. */
bool differs_by_marks(const char *found, const char *expected);
void print_difference(const char *found, const char *expected);

#endif
