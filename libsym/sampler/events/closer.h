/* Closes descriptors on threads of its own. Removing a probe waits for a grace period of RCU, which
 * is tens of milliseconds in which no sample would be taken. */
#ifndef SAMPLER_EVENTS_CLOSER_H
#define SAMPLER_EVENTS_CLOSER_H

#include <pthread.h>
#include <stddef.h>

#define CLOSER_THREADS 16

/* All zeros is an idle one. */
struct closer {
    int pipe[2]; /* open while it has threads */
    pthread_t threads[CLOSER_THREADS];
    size_t thread_count;
    _Atomic size_t waiting;
};

void closer_take(struct closer *closer, int fd);
/* Returns when all are closed. */
void closer_finish(struct closer *closer);

#endif
