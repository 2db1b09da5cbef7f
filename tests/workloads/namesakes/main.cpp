// Parks a thread in each of several functions that share a name.
#include "common.h"

#include <cstdio>
#include <iterator>
#include <semaphore.h>
#include <thread>
#include <unistd.h>

static sem_t arrived;

void park(void)
{
    sem_post(&arrived);
    for (;;)
        pause();
}

void draw(int)
{
    park();
}

void draw(const char *, double)
{
    park();
}

int main()
{
    sem_init(&arrived, 0, 0);
    std::thread threads[] = {std::thread(reader, nullptr), std::thread(writer, nullptr),
                             std::thread([] { draw(1); }), std::thread([] { draw("", 1); })};
    for (size_t i = 0; i < std::size(threads); i++)
        sem_wait(&arrived);
    std::puts("READY");
    std::fflush(stdout);
    for (;;)
        pause();
}
