/* Two busy threads, one with a hostile name, in a process that holds 64 MB. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HELD_BYTES (64U << 20)

static volatile unsigned long counter;
static char *volatile held;

__attribute__((noinline)) static void spin_calmly(void)
{
    for (;;)
        counter++;
}

__attribute__((noinline)) static void spin_rudely(void)
{
    for (;;)
        counter--;
}

static void *calm_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "calm");
    spin_calmly();
    return unused;
}

static void *rude_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "\033[2J\n\xff;<b>%s");
    spin_rudely();
    return unused;
}

int main(void)
{
    held = malloc(HELD_BYTES);
    if (!held)
        return 1;
    memset(held, 1, HELD_BYTES);
    pthread_t calm, rude;
    pthread_create(&calm, NULL, calm_thread, NULL);
    pthread_create(&rude, NULL, rude_thread, NULL);
    puts("READY");
    fflush(stdout);
    pthread_join(calm, NULL);
    return 0;
}
