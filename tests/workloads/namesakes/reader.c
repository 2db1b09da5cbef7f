#include "common.h"

static void step(void)
{
    relay();
}

void *reader(void *unused)
{
    step();
    return unused;
}
