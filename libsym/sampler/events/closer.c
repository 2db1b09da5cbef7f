#include "sampler/events/closer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#define NO_MORE (-1)

static void *close_each(void *argument)
{
    struct closer *closer = argument;
    for (int fd; read(closer->pipe[0], &fd, sizeof fd) == sizeof fd && fd != NO_MORE;) {
        close(fd);
        closer->waiting--;
    }
    return NULL;
}

static void close_pipe(const struct closer *closer)
{
    close(closer->pipe[0]);
    close(closer->pipe[1]);
}

static void add_thread(struct closer *closer)
{
    if (!closer->thread_count && pipe2(closer->pipe, O_CLOEXEC))
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    closer->thread_count +=
        !pthread_create(&closer->threads[closer->thread_count], NULL, close_each, closer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!closer->thread_count)
        close_pipe(closer);
}

static bool send_number(const struct closer *closer, int number)
{
    ssize_t written;
    while ((written = write(closer->pipe[1], &number, sizeof number)) < 0 && errno == EINTR)
        continue;
    return written == sizeof number;
}

/* Grace periods that are waited for together pass together. */
void closer_take(struct closer *closer, int fd)
{
    if (++closer->waiting > closer->thread_count && closer->thread_count < CLOSER_THREADS)
        add_thread(closer);
    if (closer->thread_count && send_number(closer, fd))
        return;
    close(fd);
    closer->waiting--;
}

/* The threads would not see the pipe's end while a forked child holds it. */
void closer_finish(struct closer *closer)
{
    for (size_t i = 0; i < closer->thread_count; i++)
        send_number(closer, NO_MORE);
    for (size_t i = 0; i < closer->thread_count; i++)
        pthread_join(closer->threads[i], NULL);
    if (closer->thread_count)
        close_pipe(closer);
    closer->thread_count = 0;
}
