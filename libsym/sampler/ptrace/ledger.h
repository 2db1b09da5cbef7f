/* Keeps the samples of stopped threads in step with their CPU clocks.
 *
 * Ticks miss some of the time that threads run, so a sample may have to count more than once. Time
 * just missed must hardly affect that count, or the work that follows a blind spell would get the
 * spell's samples. So the count follows a long average over all threads, and a thread's own debt
 * only tilts it. */
#ifndef SAMPLER_PTRACE_LEDGER_H
#define SAMPLER_PTRACE_LEDGER_H

#include <stdbool.h>
#include <stdint.h>

/* One thread's readings of its CPU clock. */
struct account {
    uint64_t used_ns;    /* the latest */
    uint64_t paid_ns;    /* up to which samples stand for its time */
    uint64_t sampled_ns; /* at its last sample */
};

struct ledger {
    int64_t period_ns;
    double recent_ns, recent_samples; /* both decay with each sample */
    int64_t spacing_ns;               /* the CPU time between samples, as of the last */
    int64_t unsampled_ns;             /* that no thread owes any more */
    unsigned short random[3];
};

void ledger_init(struct ledger *ledger, uint64_t period_ns, uint64_t seed);
/* Starts a thread's account, or starts it anew. */
void account_open(struct account *account, uint64_t cpu_ns);
void ledger_charge(struct ledger *ledger, struct account *account, uint64_t cpu_ns);
/* For a thread that can be sampled now. Returns how many periods that sample stands for, if any. */
uint64_t ledger_pay(struct ledger *ledger, struct account *account);
/* Whether the thread has run for long without a chance of a sample. */
bool ledger_is_starved(const struct ledger *ledger, const struct account *account);

/* Gives up the thread's debt, or its credit. */
void ledger_settle(struct ledger *ledger, struct account *account);
/* Gives up one sample that was due. */
void ledger_miss(struct ledger *ledger);
/* Returns the samples that have been given up, once they are too many for chance. */
uint64_t ledger_take_lost(struct ledger *ledger);

#endif
