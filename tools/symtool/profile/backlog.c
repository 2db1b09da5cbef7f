#include "profile/backlog.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/clock.h>
#include <pthread.h>
#include <signal.h>

#define PERIOD_NS (250 * SYM_MILLISECOND_NS)
#define HURRY_BYTES (1U << 20)
#define MAX_BYTES (256U << 20)

struct waiting {
    struct waiting *next;
    struct sample sample;
    const struct span *span; /* if not NULL, the sample is only its scope */
    size_t count;
    struct sym_location locations[];
};

struct batch {
    struct sym_arena arena;
    struct waiting *first, *last;
};

struct backlog {
    struct backlog_consumer consumer;
    pthread_t thread;
    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t changed;
    struct batch batch;
    bool hurry, busy, resting, stopping;
};

static bool wait_until(struct backlog *backlog, uint64_t deadline_ns)
{
    struct timespec deadline = sym_timespec(deadline_ns);
    return !pthread_cond_timedwait(&backlog->changed, &backlog->lock, &deadline);
}

static void consume(const struct backlog_consumer *consumer, struct batch *batch)
{
    for (const struct waiting *waiting = batch->first; waiting; waiting = waiting->next) {
        if (waiting->span)
            consumer->take_span(consumer->user, &waiting->sample.origin, waiting->span);
        else
            consumer->take(consumer->user, &waiting->sample, waiting->locations, waiting->count);
    }
    consumer->end_batch(consumer->user);
    sym_arena_free(&batch->arena);
}

static void *work(void *argument)
{
    struct backlog *backlog = argument;
    pthread_mutex_lock(&backlog->lock);
    for (;;) {
        uint64_t deadline_ns = sym_now_ns() + PERIOD_NS;
        while (!backlog->hurry && !backlog->stopping && wait_until(backlog, deadline_ns))
            continue;
        if (backlog->stopping)
            break;
        backlog->hurry = false;
        if (backlog->resting && !backlog->batch.first)
            continue;
        struct batch batch = backlog->batch;
        backlog->batch = (struct batch){0};
        backlog->busy = true;
        pthread_mutex_unlock(&backlog->lock);
        consume(&backlog->consumer, &batch);
        pthread_mutex_lock(&backlog->lock);
        backlog->busy = false;
        pthread_cond_broadcast(&backlog->changed);
    }
    pthread_mutex_unlock(&backlog->lock);
    return NULL;
}

static void release(struct backlog *backlog)
{
    pthread_cond_destroy(&backlog->changed);
    pthread_mutex_destroy(&backlog->lock);
    sym_arena_free(&backlog->batch.arena);
    free(backlog);
}

struct backlog *backlog_create(struct backlog_consumer consumer)
{
    struct backlog *backlog = calloc(1, sizeof *backlog);
    if (!backlog)
        return NULL;
    backlog->consumer = consumer;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&backlog->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&backlog->lock, NULL);

    /* Signals are for the sampler's thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&backlog->thread, NULL, work, backlog);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        return backlog;
    release(backlog);
    return NULL;
}

void backlog_destroy(struct backlog *backlog)
{
    if (!backlog)
        return;
    pthread_mutex_lock(&backlog->lock);
    backlog->stopping = true;
    pthread_cond_broadcast(&backlog->changed);
    pthread_mutex_unlock(&backlog->lock);
    pthread_join(backlog->thread, NULL);
    release(backlog);
}

static bool append(struct batch *batch, const struct sample *sample,
                   const struct sym_location *locations, size_t count)
{
    struct waiting *waiting =
        sym_arena_alloc(&batch->arena, sizeof *waiting + count * sizeof *locations);
    if (!waiting)
        return false;
    *waiting = (struct waiting){.sample = *sample, .count = count};
    if (count)
        memcpy(waiting->locations, locations, count * sizeof *locations);
    const char **labels = waiting->sample.origin.labels;
    for (size_t i = 0; i < LABEL_COUNT; i++) {
        if (!labels[i])
            continue;
        labels[i] = sym_arena_string(&batch->arena, labels[i]);
        if (!labels[i])
            return false;
    }
    *(batch->last ? &batch->last->next : &batch->first) = waiting;
    batch->last = waiting;
    return true;
}

static void hurry(struct backlog *backlog)
{
    if (!backlog->hurry)
        pthread_cond_broadcast(&backlog->changed);
    backlog->hurry = true;
}

bool backlog_push(struct backlog *backlog, const struct sample *sample,
                  const struct sym_location *locations, size_t count)
{
    pthread_mutex_lock(&backlog->lock);
    struct batch *batch = &backlog->batch;
    bool added = batch->arena.bytes < MAX_BYTES && append(batch, sample, locations, count);
    backlog->resting = false;
    if (batch->arena.bytes > HURRY_BYTES)
        hurry(backlog);
    pthread_mutex_unlock(&backlog->lock);
    return added;
}

static const struct span *copy_span(struct sym_arena *arena, struct span span)
{
    bool has_trace = span.trace;
    span.name = sym_arena_string(arena, span.name);
    span.trace = has_trace ? sym_arena_string(arena, span.trace) : NULL;
    if (!span.name || (has_trace && !span.trace))
        return NULL;
    return (const void *)sym_arena_copy(arena, &span, sizeof span);
}

bool backlog_push_span(struct backlog *backlog, const struct origin *scope, const struct span *span)
{
    pthread_mutex_lock(&backlog->lock);
    struct batch *batch = &backlog->batch;
    span = batch->arena.bytes < MAX_BYTES ? copy_span(&batch->arena, *span) : NULL;
    bool added = span && append(batch, &(struct sample){*scope}, NULL, 0);
    if (added)
        batch->last->span = span;
    backlog->resting = false;
    pthread_mutex_unlock(&backlog->lock);
    return added;
}

bool backlog_drain(struct backlog *backlog, uint64_t patience_ns)
{
    uint64_t deadline_ns = sym_now_ns() + patience_ns;
    pthread_mutex_lock(&backlog->lock);
    backlog->resting = true;
    hurry(backlog);
    while (backlog->busy || backlog->batch.first) {
        if (!patience_ns)
            pthread_cond_wait(&backlog->changed, &backlog->lock);
        else if (!wait_until(backlog, deadline_ns))
            break;
    }
    bool drained = !backlog->busy && !backlog->batch.first;
    pthread_mutex_unlock(&backlog->lock);
    return drained;
}

void backlog_resume(struct backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->resting = false;
    pthread_mutex_unlock(&backlog->lock);
}
