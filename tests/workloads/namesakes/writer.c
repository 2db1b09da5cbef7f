#include "common.h"

static void step(void)
{
    relay();
}

void *writer(void *unused)
{
    step();
    return unused;
}
