#include "sampler/worker.h"

#include "sampler/ptrace/report_watch.h"
#include "sampler/ptrace/tracer.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum phase { PHASE_STARTING, PHASE_RUNNING, PHASE_FAILED, PHASE_FINISHED };

struct worker {
    struct sampler *sampler;
    struct sym_text *problem; /* while it starts */
    pthread_t thread;
    bool is_joinable;
    int wake; /* an eventfd, for wishes and for tracees' reports */
    struct report_watch *reports;

    pthread_mutex_t step_lock;
    bool is_held; /* by the caller, who has that lock */

    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t changed;
    enum phase phase;
    bool wish_paused, obeyed_paused, wish_stop;
    struct harvest harvest;
    uint64_t overflowed; /* samples for which the outbox had no room */
};

struct sym_sampler_stats sampler_stats(const struct sampler *sampler)
{
    struct sym_tracker_stats tracked = {sizeof tracked};
    sym_tracker_stats(sampler->tracker, &tracked);
    return (struct sym_sampler_stats){.lost = tracked.lost + sampler->lost,
                                      .throttled = tracked.throttled + sampler->throttled,
                                      .bpf_ns = sampler->bpf_ns,
                                      .event_ns = sampler->event_ns,
                                      .method = sampler->method->number};
}

static int post(void *user, const struct sym_stack_trace *trace)
{
    struct worker *worker = user;
    pthread_mutex_lock(&worker->lock);
    if (!outbox_add(&worker->harvest.outbox, trace))
        worker->overflowed += trace->count;
    pthread_mutex_unlock(&worker->lock);
    return 0;
}

/* Tells the caller of the last step, and takes its wishes for the next. False if it is to stop. */
static bool exchange(struct worker *worker, enum phase phase)
{
    struct sampler *sampler = worker->sampler;
    pthread_mutex_lock(&worker->lock);
    worker->harvest.stats = sampler_stats(sampler);
    worker->harvest.stats.lost += worker->overflowed;
    worker->harvest.error = worker->harvest.error ?: sampler->error;
    sampler->error = 0;
    if (worker->phase != phase || worker->obeyed_paused != sampler->paused)
        pthread_cond_broadcast(&worker->changed);
    worker->phase = phase;
    worker->obeyed_paused = sampler->paused;
    sampler->paused = worker->wish_paused;
    bool goes_on = !worker->wish_stop;
    pthread_mutex_unlock(&worker->lock);
    return goes_on;
}

static void wait_for_work(struct worker *worker, uint64_t until_ns)
{
    struct pollfd fds[] = {{worker->wake, POLLIN}, {worker->sampler->watched, POLLIN}};
    if (worker->sampler->expects_stops)
        report_watch_arm(worker->reports);
    struct timespec timeout = sym_time_until(until_ns);
    if (ppoll(fds, SYM_COUNT(fds), &timeout, NULL) > 0 && fds[0].revents)
        eventfd_read(worker->wake, &(eventfd_t){0});
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct sampler *sampler = worker->sampler;
    const struct sampler_method *method = sampler->method;
    pthread_mutex_lock(&worker->step_lock);
    worker->reports = report_watch_create(worker->wake);
    bool started = worker->reports ? method->start(sampler, worker->problem)
                                   : sampler_describe_shortage(errno, worker->problem);
    while (started && !sampler->target_ended) {
        bool was_paused = sampler->paused;
        uint64_t due_ns = method->step(sampler);
        if (!exchange(worker, PHASE_RUNNING))
            break;
        pthread_mutex_unlock(&worker->step_lock);
        if (!sampler->target_ended && sampler->paused == was_paused)
            wait_for_work(worker, due_ns);
        pthread_mutex_lock(&worker->step_lock);
    }
    if (started) {
        sampler->paused = true;
        method->step(sampler);
    }
    if (worker->reports && method->finish)
        method->finish(sampler);
    report_watch_destroy(worker->reports);
    exchange(worker, started ? PHASE_FINISHED : PHASE_FAILED);
    pthread_mutex_unlock(&worker->step_lock);
    return NULL;
}

struct worker *worker_start(struct sampler *sampler, struct sym_text *problem)
{
    struct worker *worker = malloc(sizeof *worker);
    if (!worker) {
        sampler_describe_shortage(ENOMEM, problem);
        return NULL;
    }
    *worker = (struct worker){sampler,
                              problem,
                              .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                              .step_lock = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .wish_paused = sampler->paused};
    sampler->emit = post;
    sampler->driver = worker;
    int error = worker->wake < 0 ? errno : tracer_start_thread(&worker->thread, work, worker);
    worker->is_joinable = !error;
    if (error)
        sampler_describe_shortage(error, problem);
    pthread_mutex_lock(&worker->lock);
    while (!error && worker->phase == PHASE_STARTING)
        pthread_cond_wait(&worker->changed, &worker->lock);
    bool failed = error || worker->phase == PHASE_FAILED;
    pthread_mutex_unlock(&worker->lock);
    if (failed)
        worker_destroy(worker);
    return failed ? NULL : worker;
}

void worker_stop(struct worker *worker)
{
    if (worker->is_joinable) {
        pthread_mutex_lock(&worker->lock);
        worker->wish_stop = worker->wish_paused = true;
        pthread_mutex_unlock(&worker->lock);
        eventfd_write(worker->wake, 1);
        pthread_join(worker->thread, NULL);
    }
    worker->is_joinable = false;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    worker_stop(worker);
    if (worker->wake >= 0)
        close(worker->wake);
    outbox_free(&worker->harvest.outbox);
    free(worker);
}

void worker_set_paused(struct worker *worker, bool paused)
{
    pthread_mutex_lock(&worker->lock);
    worker->wish_paused = paused;
    eventfd_write(worker->wake, 1);
    while (worker->phase == PHASE_RUNNING && worker->obeyed_paused != paused)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

struct harvest worker_collect(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct harvest harvest = worker->harvest;
    worker->harvest = (struct harvest){.stats = harvest.stats};
    pthread_mutex_unlock(&worker->lock);
    return harvest;
}

void worker_hold(struct worker *worker)
{
    pthread_mutex_lock(&worker->step_lock);
    worker->is_held = true;
}

void worker_release(struct worker *worker)
{
    worker->is_held = false;
    pthread_mutex_unlock(&worker->step_lock);
}

bool worker_may_trim(struct worker *worker)
{
    if (worker->is_held)
        return true;
    pthread_mutex_lock(&worker->lock);
    worker->harvest.wants_trim = true;
    pthread_mutex_unlock(&worker->lock);
    return false;
}
