#include "shared.h"

#define TEN(statement)                                                                             \
    statement statement statement statement statement statement statement statement statement      \
        statement

/* Large enough that, once the linker discards it to address 0, it overlaps the real code. */
long second_unused(long limit)
{
    volatile long value = limit;
#ifdef LARGE_UNUSED
    TEN(TEN(TEN(value = scramble(value);)))
#endif
    return value;
}

__attribute__((noinline)) long second_total(long limit)
{
    struct tally tally = {0};
    while (limit-- > 0)
        tally_add(&tally, limit ^ tally.sum);
    return tally.sum + tally.largest;
}
