/* With -DLINK=N, a library whose relay_N() calls back. Without, `relay LIBRARY...`: two threads
 * that spin below a frame of each library, whose code is then never touched again. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define JOIN(a, b) a##b
#define NAME(number) JOIN(relay_, number)

typedef int step(int depth);

#ifdef LINK
static __attribute__((noipa)) int NAME(LINK)(step *next, int depth)
{
    return next(depth + 1) + 1;
}

void *const entry = NAME(LINK);
#else
static int (*links[64])(step *, int);

static __attribute__((noipa)) int descend(int depth)
{
    if (links[depth])
        return links[depth](descend, depth) + 1;
    puts("READY");
    fflush(stdout);
    for (volatile int turns = 0;; turns = !turns)
        continue;
}

static void *run(void *unused)
{
    return descend(0) ? unused : NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        links[i - 1] = *(void **)dlsym(dlopen(argv[i], RTLD_NOW), "entry");
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    return descend(0);
}
#endif
