#include "tracker/ahead.h"

#include "base/stack.h"
#include "host/context.h"
#include "process/record.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/clock.h>
#include <sched.h>
#include <signal.h>

#define MOST_SAMPLES 512
#define MOST_WORKERS 16
#define MOST_KEPT_BYTES (1U << 20) /* by each worker, in one round */
/* The load is the time spent unwinding, less half of the time that has passed. */
#define HIGH_LOAD_NS (30 * SYM_MILLISECOND_NS)
#define HIGHEST_LOAD_NS (200 * SYM_MILLISECOND_NS)

struct offer {
    struct queued item;
    uint64_t time_ns;
    int32_t pid;
    struct offer *next; /* of its process */

    /* Once it is unwound. */
    uint64_t version; /* of its process; else 0 */
    const struct sym_location *locations;
    size_t count;
    const char *thread_name, *virtual_thread, *awaited_by;
    uint64_t return_slot;
    uint32_t thread_flags;
};

struct worker {
    struct ahead *ahead;
    pthread_t thread;
    sym_stack *stack;
    struct perf_decoder decoder;
    window_vector windows;
    struct sym_arena kept;
    uint64_t busy_ns;
};

struct ahead {
    const struct process_table *table;
    uint64_t load_ns, load_at_ns;

    SYM_VECTOR(struct offer) offers;
    struct sym_map by_bytes;           /* to the index of an offer, plus one */
    SYM_VECTOR(struct offer *) firsts; /* of each process */
    bool is_unwound;

    size_t wanted, started; /* workers; the first is the caller's thread */
    struct worker workers[MOST_WORKERS];

    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t has_work, is_done;
    size_t untaken, unfinished; /* of `firsts` */
    bool is_ending;
};

/* ---- Workers --------------------------------------------------------------------------------- */

/* NULL if the record is damaged, or memory ran out. */
static const struct sym_sample *decode(struct worker *worker, const struct offer *offer,
                                       struct sym_sample *buffer)
{
    const struct queued *item = &offer->item;
    struct perf_decoder *decoder = &worker->decoder;
    if (item->kind == QUEUED_BPF)
        return record_decode(item->bytes, &worker->windows, buffer) ? NULL : buffer;
    int error = perf_decode(decoder, item->perf.format,
                            &(struct perf_bytes){item->perf.header, item->bytes}, item->time_ns);
    decoder->sample.time_ns = offer->time_ns;
    return !error && decoder->event.type == SYM_EVENT_SAMPLE ? &decoder->sample : NULL;
}

/* A sample that is passed over here is unwound in its turn. */
static void unwind_process(struct worker *worker, struct offer *offer)
{
    const struct tracked_process *process = processes_find(worker->ahead->table, offer->pid);
    const sym_stack *stack = worker->stack;
    uint64_t began_ns = sym_now_ns();
    for (; offer && worker->kept.bytes < MOST_KEPT_BYTES; offer = offer->next) {
        struct sym_sample buffer;
        const struct sym_sample *sample = decode(worker, offer, &buffer);
        if (!sample || sym_unwind(process->handle, sample, worker->stack))
            continue;
        offer->count = stack->locations.count;
        offer->locations = (const void *)sym_arena_copy(&worker->kept, stack->locations.items,
                                                        offer->count * sizeof *offer->locations);
        offer->thread_name = sym_arena_string(&worker->kept, stack->thread_name);
        offer->thread_flags = stack->thread_flags;
        offer->virtual_thread = sym_arena_string(&worker->kept, stack->virtual_thread);
        offer->awaited_by = sym_arena_string(&worker->kept, stack->awaited_by);
        offer->return_slot = stack->return_slot;
        if (offer->locations && offer->thread_name && offer->virtual_thread && offer->awaited_by)
            offer->version = process->version;
    }
    worker->busy_ns += sym_now_ns() - began_ns;
}

/* Under the lock. */
static void take_work(struct worker *worker)
{
    struct ahead *ahead = worker->ahead;
    while (ahead->untaken) {
        struct offer *first = ahead->firsts.items[--ahead->untaken];
        pthread_mutex_unlock(&ahead->lock);
        unwind_process(worker, first);
        pthread_mutex_lock(&ahead->lock);
        if (!--ahead->unfinished)
            pthread_cond_signal(&ahead->is_done);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct ahead *ahead = worker->ahead;
    pthread_setname_np(pthread_self(), "sym-unwind");
    guard_hurry(module_store_guard(ahead->table->context->modules));
    pthread_mutex_lock(&ahead->lock);
    for (take_work(worker); !ahead->is_ending; take_work(worker))
        pthread_cond_wait(&ahead->has_work, &ahead->lock);
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

static void start_workers(struct ahead *ahead)
{
    if (ahead->started >= SYM_MIN(ahead->wanted, ahead->firsts.count))
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (ahead->started < SYM_MIN(ahead->wanted, ahead->firsts.count)) {
        struct worker *worker = &ahead->workers[ahead->started];
        if ((!worker->stack && sym_stack_create(&worker->stack)) ||
            (ahead->started && pthread_create(&worker->thread, NULL, work, worker)))
            break;
        ahead->started++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* ---- Rounds ---------------------------------------------------------------------------------- */

struct ahead *ahead_create(const struct process_table *table, const struct perf_decoder *model)
{
    struct ahead *ahead = calloc(1, sizeof *ahead);
    if (!ahead)
        return NULL;
    cpu_set_t cpus;
    size_t count = sched_getaffinity(0, sizeof cpus, &cpus) ? MOST_WORKERS : CPU_COUNT(&cpus);
    ahead->table = table;
    ahead->wanted = SYM_MIN(count, MOST_WORKERS);
    ahead->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ahead->has_work = ahead->is_done = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        ahead->workers[i] = (struct worker){ahead, .decoder = {model->arch, model->sample_flags}};
    return ahead;
}

void ahead_forget(struct ahead *ahead)
{
    if (!ahead)
        return;
    ahead->offers.count = ahead->firsts.count = 0;
    ahead->is_unwound = false;
    sym_map_free(&ahead->by_bytes);
    for (size_t i = 0; i < ahead->started; i++)
        sym_arena_free(&ahead->workers[i].kept);
}

void ahead_destroy(struct ahead *ahead)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->is_ending = true;
    pthread_cond_broadcast(&ahead->has_work);
    pthread_mutex_unlock(&ahead->lock);
    for (size_t i = 1; i < ahead->started; i++)
        pthread_join(ahead->workers[i].thread, NULL);
    ahead_forget(ahead);
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        sym_stack_destroy(ahead->workers[i].stack);
        perf_decoder_deinit(&ahead->workers[i].decoder);
        sym_vector_free(&ahead->workers[i].windows);
    }
    sym_vector_free(&ahead->offers);
    sym_vector_free(&ahead->firsts);
    free(ahead);
}

static void add_load(struct ahead *ahead, uint64_t busy_ns, uint64_t now_ns)
{
    uint64_t relief_ns = (now_ns - ahead->load_at_ns) / 2, load_ns = ahead->load_ns + busy_ns;
    ahead->load_ns = SYM_MIN(load_ns - SYM_MIN(load_ns, relief_ns), HIGHEST_LOAD_NS);
    ahead->load_at_ns = now_ns;
}

void ahead_note_work(struct ahead *ahead, uint64_t began_ns, uint64_t ended_ns)
{
    add_load(ahead, ended_ns - began_ns, ended_ns);
}

bool ahead_is_needed(const struct ahead *ahead)
{
    return ahead && ahead->load_ns > HIGH_LOAD_NS && ahead->wanted > 1;
}

static struct offer *find_offer(const struct ahead *ahead, const struct queued *item)
{
    uint64_t place = sym_map_get(&ahead->by_bytes, (uintptr_t)item->bytes);
    struct offer *offer = place ? &ahead->offers.items[place - 1] : NULL;
    return offer && offer->item.time_ns == item->time_ns ? offer : NULL;
}

bool ahead_has(const struct ahead *ahead, const struct queued *item)
{
    return find_offer(ahead, item);
}

bool ahead_offer(struct ahead *ahead, const struct queued *item, uint64_t time_ns)
{
    if (ahead->is_unwound)
        ahead_forget(ahead);
    struct offer offer = {*item, time_ns};
    struct worker *own = &ahead->workers[0];
    if (item->kind == QUEUED_BPF)
        offer.pid = (int32_t)((const struct sym_record *)item->bytes)->pid;
    else if (decode(own, &offer, NULL))
        offer.pid = own->decoder.event.pid;
    return ahead->offers.count < MOST_SAMPLES && sym_vector_push(&ahead->offers, offer) &&
           sym_map_put(&ahead->by_bytes, (uintptr_t)item->bytes, ahead->offers.count);
}

/* Links the offers of each process, from `from` on. Earlier ones were never fed. */
static void group_by_process(struct ahead *ahead, struct offer *from)
{
    struct sym_map lasts = {0};
    for (struct offer *offer = from; offer < ahead->offers.items + ahead->offers.count; offer++) {
        const struct tracked_process *process = processes_find(ahead->table, offer->pid);
        struct offer *last = sym_map_get_pointer(&lasts, (uint32_t)offer->pid);
        if (!process || process->stale || process->exited ||
            !sym_map_put_pointer(&lasts, (uint32_t)offer->pid, offer))
            continue;
        if (last)
            last->next = offer;
        else
            sym_vector_push(&ahead->firsts, offer);
    }
    sym_map_free(&lasts);
}

static void unwind_offers(struct ahead *ahead, struct offer *from)
{
    ahead->is_unwound = true;
    group_by_process(ahead, from);
    if (ahead->firsts.count > 1)
        start_workers(ahead);
    if (ahead->firsts.count < 2 || ahead->started < 2)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->untaken = ahead->unfinished = ahead->firsts.count;
    pthread_cond_broadcast(&ahead->has_work);
    take_work(&ahead->workers[0]);
    while (ahead->unfinished)
        pthread_cond_wait(&ahead->is_done, &ahead->lock);
    pthread_mutex_unlock(&ahead->lock);
    uint64_t busy_ns = 0;
    for (size_t i = 0; i < ahead->started; i++) {
        busy_ns += ahead->workers[i].busy_ns;
        ahead->workers[i].busy_ns = 0;
    }
    add_load(ahead, busy_ns, sym_now_ns());
}

bool ahead_take(struct ahead *ahead, const struct queued *item,
                const struct tracked_process *process, sym_stack *stack)
{
    struct offer *offer = find_offer(ahead, item);
    if (offer && !ahead->is_unwound)
        unwind_offers(ahead, offer);
    stack->locations.count = 0;
    if (!offer || offer->version != process->version ||
        !sym_vector_reserve(&stack->locations, offer->count))
        return false;
    offer->version = 0;
    if (offer->count)
        memcpy(stack->locations.items, offer->locations, offer->count * sizeof *offer->locations);
    stack->locations.count = offer->count;
    stack->thread_flags = offer->thread_flags;
    memcpy(stack->thread_name, offer->thread_name, strlen(offer->thread_name) + 1);
    memcpy(stack->virtual_thread, offer->virtual_thread, strlen(offer->virtual_thread) + 1);
    memcpy(stack->awaited_by, offer->awaited_by, strlen(offer->awaited_by) + 1);
    stack->return_slot = offer->return_slot;
    return true;
}
