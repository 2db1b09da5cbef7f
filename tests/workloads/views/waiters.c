/* One thread for each way of waiting. Those named "lock_..." want what the main thread holds. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static sem_t jobs;

static void *lock_mutex(void *unused)
{
    pthread_mutex_lock(&held);
    return unused;
}

static void *lock_reader(void *unused)
{
    pthread_rwlock_rdlock(&written);
    return unused;
}

static void *idle_condition(void *unused)
{
    pthread_mutex_lock(&guard);
    pthread_cond_wait(&work, &guard);
    return unused;
}

static void *idle_semaphore(void *unused)
{
    sem_wait(&jobs);
    return unused;
}

static void *idle_join(void *other)
{
    pthread_join(*(pthread_t *)other, NULL);
    return NULL;
}

static pthread_t start(void *(*run)(void *), const char *name, void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_setname_np(thread, name);
    return thread;
}

int main(void)
{
    pthread_mutex_lock(&held);
    pthread_rwlock_wrlock(&written);
    sem_init(&jobs, 0, 0);
    pthread_t first = start(lock_mutex, "lock_mutex", NULL);
    start(lock_reader, "lock_reader", NULL);
    start(idle_condition, "idle_condition", NULL);
    start(idle_semaphore, "idle_semaphore", NULL);
    start(idle_join, "idle_join", &first);
    puts("READY");
    fflush(stdout);
    return getchar() == EOF;
}
