#include "sampler/perf/interpreters.h"

void interpreters_init(struct interpreters *self, struct sampler *sampler)
{
    *self = (struct interpreters){.stops.sampler = sampler};
    stops_init(&self->stops);
}

void interpreters_finish(struct interpreters *self)
{
    stops_finish(&self->stops);
    sym_map_free(&self->processes);
    sym_map_free(&self->undecided);
}

static void take_over(struct interpreters *self, int32_t pid)
{
    if (!sym_map_put(&self->processes, pid, sym_now_ns()))
        return;
    id_list tids = {0};
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        stops_add(&self->stops, pid, tids.items[i]);
    sym_vector_free(&tids);
}

static void hand_back(struct interpreters *self, int32_t pid)
{
    sym_map_remove(&self->undecided, pid);
    if (!sym_map_get(&self->processes, pid))
        return;
    sym_map_remove(&self->processes, pid);
    const struct sym_map *threads = &self->stops.threads;
    const struct stoppable *thread;
    for (size_t i = 0; i < threads->capacity; i++)
        while ((thread = sym_map_pointer_at(threads, i)) && thread->activity.pid == pid)
            stops_remove(&self->stops, thread->activity.tid); /* which may refill the slot */
}

void interpreters_note_attach(struct interpreters *self, int32_t pid)
{
    if (!sym_map_get(&self->processes, pid))
        sym_map_put(&self->undecided, pid, 1);
}

void interpreters_note_event(struct interpreters *self, const struct sym_event *event)
{
    bool taken = sym_map_get(&self->processes, event->pid);
    switch (event->type) {
    case SYM_EVENT_FORK:
        if (event->pid != event->parent_pid && sym_map_get(&self->processes, event->parent_pid))
            take_over(self, event->pid);
        else if (event->pid != event->parent_pid &&
                 sym_map_get(&self->undecided, event->parent_pid))
            sym_map_put(&self->undecided, event->pid, 1);
        else if (taken)
            stops_add(&self->stops, event->pid, event->tid);
        break;
    case SYM_EVENT_EXEC:
        hand_back(self, event->pid);
        break;
    case SYM_EVENT_EXIT:
        stops_remove(&self->stops, event->tid);
        if (!sampler_process_runs(self->stops.sampler, event->pid))
            hand_back(self, event->pid);
        break;
    case SYM_EVENT_MAP:
        interpreters_note_attach(self, event->pid);
        break;
    default:
        break;
    }
}

static int keeps_frames_elsewhere(void *user, const struct sym_runtime *runtime)
{
    (void)user;
    return runtime->state != SYM_RUNTIME_UNSUPPORTED &&
           !(runtime->flags & SYM_RUNTIME_STACK_SUFFICES);
}

static void decide(struct interpreters *self, int32_t pid)
{
    sym_map_remove(&self->undecided, pid);
    sym_process *process = sampler_process(self->stops.sampler, pid);
    if (process && sym_process_runtimes(process, keeps_frames_elsewhere, NULL) > 0)
        take_over(self, pid);
}

void interpreters_review(struct interpreters *self)
{
    id_list pids = {0};
    for (size_t i = 0; self->undecided.count && i < self->undecided.capacity; i++)
        if (self->undecided.slots[i].value)
            sym_vector_push(&pids, (int32_t)self->undecided.slots[i].key);
    for (size_t i = 0; i < pids.count; i++)
        decide(self, pids.items[i]);
    sym_vector_free(&pids);
}

bool interpreters_replace(struct interpreters *self, int32_t pid, int32_t tid, uint64_t time_ns)
{
    if (sym_map_get(&self->undecided, pid))
        decide(self, pid);
    uint64_t since_ns = sym_map_get(&self->processes, pid);
    if (!since_ns)
        return false;
    const struct stoppable *thread = stops_find(&self->stops, tid);
    if (thread ? thread->refused : procfs_thread_lives(pid, tid))
        return false;
    if (!thread || time_ns < since_ns)
        ledger_miss(&self->stops.ledger);
    return true;
}
