/* The lock that a thread waits for, and its holder: a monitor, or one of java.util.concurrent's. */
#ifndef JVM_LOCKS_H
#define JVM_LOCKS_H

#include "objects.h"

#define MAX_LOCK_NAME (MAX_JVM_NAME + 32)

struct lock_wait {
    uint64_t object;    /* 0 if the thread waits for none */
    uint64_t holder_id; /* its Thread.threadId(), or 0 if none is known */
};

struct java_thread {
    uint64_t address; /* of the JavaThread; 0 for a parked virtual thread */
    uint64_t object;  /* what Thread.currentThread() gives it */
    uint64_t id;      /* that object's */
    struct lock_wait wait;
};

typedef SYM_VECTOR(struct java_thread) java_threads;

/* `all` are the platform threads. */
struct lock_wait lock_find_wait(struct jvm *jvm, const java_threads *all,
                                const struct java_thread *thread);
/* Such as "java.lang.Object@0x8a1b2c30", with the address that jstack shows. NULL if it has none.
 */
const char *lock_describe(const struct jvm *jvm, struct lock_wait wait, char buffer[MAX_LOCK_NAME]);

#endif
