/* Inlined into both units, so that dwz has something to share. */
#ifndef SHARED_H
#define SHARED_H

struct tally {
    long sum, count, largest, smallest;
    const char *label;
};

static inline __attribute__((always_inline)) long scramble(long value)
{
    return (value * 31 ^ value >> 3) + 7;
}

static inline __attribute__((always_inline)) void tally_add(struct tally *tally, long value)
{
    tally->sum += scramble(value);
    tally->count++;
    if (value > tally->largest)
        tally->largest = scramble(value + tally->sum);
}

long second_total(long limit);
long second_unused(long limit);

#endif
