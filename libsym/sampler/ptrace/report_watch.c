#include "sampler/ptrace/report_watch.h"

#include "sampler/ptrace/ticker.h"
#include "sampler/ptrace/tracer.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

struct report_watch {
    pthread_t thread;
    sem_t go;
    int eventfd;
    atomic_bool is_armed, is_ending;
};

/* With __WCLONE, a wait sees every tracee, but none of the program's ordinary children. */
static void *watch_reports(void *argument)
{
    struct report_watch *watch = argument;
    ticker_ask_for_prompt_wakeups();
    for (siginfo_t report;;) {
        while (sem_wait(&watch->go))
            continue;
        while (!watch->is_ending && waitid(P_ALL, 0, &report, WEXITED | WNOWAIT | __WCLONE) &&
               errno == EINTR)
            continue;
        watch->is_armed = false;
        if (watch->is_ending)
            return NULL;
        eventfd_write(watch->eventfd, 1);
    }
}

struct report_watch *report_watch_create(int eventfd)
{
    struct report_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    watch->eventfd = eventfd;
    sem_init(&watch->go, 0, 0);
    int error = tracer_start_thread(&watch->thread, watch_reports, watch);
    if (!error)
        return watch;
    free(watch);
    errno = error;
    return NULL;
}

void report_watch_arm(struct report_watch *watch)
{
    if (!atomic_exchange(&watch->is_armed, true))
        sem_post(&watch->go);
}

static int exit_at_once(void *unused)
{
    (void)unused;
    return 0;
}

/* Only a report ends a wait, so a child exits to give one. It sends no signal as it does. */
void report_watch_destroy(struct report_watch *watch)
{
    if (!watch)
        return;
    watch->is_ending = true;
    sem_post(&watch->go);
    _Alignas(16) char stack[16384];
    pid_t child = watch->is_armed ? clone(exit_at_once, stack + sizeof stack,
                                          CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL)
                                  : 0;
    if (child < 0) { /* the thread still needs the watch */
        pthread_detach(watch->thread);
        return;
    }
    pthread_join(watch->thread, NULL);
    while (child && waitpid(child, NULL, __WCLONE) < 0 && errno == EINTR)
        continue;
    sem_destroy(&watch->go);
    free(watch);
}
