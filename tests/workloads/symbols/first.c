/* With second.c: nested inlined calls, a cold part, a local function and calls through the PLT. */
#include "shared.h"

#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline, cold)) static void complain(long value)
{
    fprintf(stderr, "too large: %ld\n", value);
}

__attribute__((noinline)) static long first_local(long limit)
{
    struct tally tally = {0};
    for (long i = 0; i < limit; i++) {
        tally_add(&tally, i * limit);
        if (tally.largest == 123456789) {
            complain(tally.sum);
            abort();
        }
    }
    return tally.sum + tally.largest;
}

int main(int count, char **arguments)
{
    long limit = count > 1 ? strtol(arguments[1], NULL, 10) : 10;
    printf("%ld\n", first_local(limit) + second_total(limit));
    return puts("done") < 0;
}
