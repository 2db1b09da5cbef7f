#include "sampler/ptrace/ledger.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLES_AVERAGED 64
#define ASSUMED_SAMPLES 4 /* of one period each, for the average to start from */
#define MAX_SPACING_PERIODS 6
#define MAX_SPACING_NS ((int64_t)(25 * SYM_MILLISECOND_NS)) /* unless those periods are longer */
#define MAX_DEBT_HORIZONS 3                                 /* a debt beyond this is given up */
#define CHANCE_PERIODS 16 /* brief threads get a sample too many as often as one too few */

/* A debt of this much CPU time doubles the count of a thread's samples. */
static int64_t horizon_ns(const struct ledger *ledger)
{
    int64_t spacing_ns = SYM_MAX(ledger->period_ns, ledger->spacing_ns);
    return SYM_MAX(8 * spacing_ns, (int64_t)(60 * SYM_MILLISECOND_NS));
}

static int64_t debt_ns(const struct account *account)
{
    return (int64_t)(account->used_ns - account->paid_ns);
}

void ledger_init(struct ledger *ledger, uint64_t period_ns, uint64_t seed)
{
    *ledger = (struct ledger){.period_ns = (int64_t)period_ns,
                              .recent_ns = ASSUMED_SAMPLES * (double)period_ns,
                              .recent_samples = ASSUMED_SAMPLES};
    memcpy(ledger->random, &seed, sizeof ledger->random);
}

void account_open(struct account *account, uint64_t cpu_ns)
{
    *account = (struct account){cpu_ns, cpu_ns, cpu_ns};
}

void ledger_charge(struct ledger *ledger, struct account *account, uint64_t cpu_ns)
{
    if (cpu_ns <= account->used_ns)
        return;
    /* A long step shows that the sampler was held up, and says nothing of its ticks. */
    ledger->recent_ns += (double)SYM_MIN((int64_t)(cpu_ns - account->used_ns), horizon_ns(ledger));
    account->used_ns = cpu_ns;
    int64_t excess_ns = debt_ns(account) - MAX_DEBT_HORIZONS * horizon_ns(ledger);
    if (excess_ns > 0) {
        account->paid_ns += excess_ns;
        ledger->unsampled_ns += excess_ns;
    }
}

uint64_t ledger_pay(struct ledger *ledger, struct account *account)
{
    int64_t longest_ns = SYM_MAX(MAX_SPACING_PERIODS * ledger->period_ns, MAX_SPACING_NS);
    ledger->recent_samples++;
    ledger->spacing_ns = SYM_MIN((int64_t)(ledger->recent_ns / ledger->recent_samples), longest_ns);
    ledger->recent_ns -= ledger->recent_ns / SAMPLES_AVERAGED;
    ledger->recent_samples -= ledger->recent_samples / SAMPLES_AVERAGED;

    double average = (double)ledger->spacing_ns / (double)ledger->period_ns;
    double tilt = 1 + (double)(debt_ns(account) - ledger->spacing_ns) / (double)horizon_ns(ledger);
    uint64_t count = (uint64_t)(average * SYM_MAX(tilt, 0.0) + erand48(ledger->random));
    account->paid_ns += count * ledger->period_ns;
    account->sampled_ns = account->used_ns;
    return count;
}

bool ledger_is_starved(const struct ledger *ledger, const struct account *account)
{
    return (int64_t)(account->used_ns - account->sampled_ns) > horizon_ns(ledger);
}

void ledger_settle(struct ledger *ledger, struct account *account)
{
    ledger->unsampled_ns += debt_ns(account);
    account_open(account, account->used_ns);
}

void ledger_miss(struct ledger *ledger)
{
    ledger->unsampled_ns += ledger->period_ns;
}

uint64_t ledger_take_lost(struct ledger *ledger)
{
    int64_t lost = ledger->unsampled_ns / ledger->period_ns;
    if (lost < CHANCE_PERIODS || ledger->unsampled_ns < horizon_ns(ledger))
        return 0;
    ledger->unsampled_ns -= lost * ledger->period_ns;
    return (uint64_t)lost;
}
