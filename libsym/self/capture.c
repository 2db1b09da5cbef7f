/* The calling thread's record. All of this is async-signal-safe. */
#include "self/self.h"

#include "arch/here.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Kept back from the stack and the plan, so that even a full record vouches for its libraries. */
#define WITNESS_ROOM 512U

/* A thread mostly gets the runner that it had last, whose blocks are then the right ones. */
static bool claim_runner(const struct self *self, int32_t tid, size_t *index,
                         const struct survey **survey)
{
    for (size_t i = 0; i < SELF_RUNNERS; i++) {
        *index = ((size_t)tid + i) % SELF_RUNNERS;
        _Atomic(const struct survey *) *claim = &self->shared->claims[*index].survey;
        const struct survey *none = NULL, *claimed = atomic_load(&self->survey);
        if (!atomic_compare_exchange_strong(claim, &none, claimed))
            continue;
        /* Only a survey that was still the latest after the claim is sure not to be freed. */
        while ((*survey = atomic_load(&self->survey)) != claimed)
            atomic_store(claim, claimed = *survey);
        return true;
    }
    return false;
}

static void fill(const struct self *self, const struct survey *survey, struct runner *runner,
                 struct draft *draft)
{
    const struct fetch_source source = {.tid = (int32_t)draft->record->tid, .is_own = true};
    plan_memory_recall_hole(&self->shared->memory, source.tid, draft);
    draft_add_stack(draft, self->main_top);
    uint32_t stack_length = draft->record->length;
    draft->capacity -= WITNESS_ROOM;
    fetch_begin(&runner->fetcher, source);
    if (survey->plan.op_count)
        runner_run(runner, &survey->plan, &self->shared->memory, draft, source.tid);
    draft_add_outer_stack(draft);
    runner_add_pending(runner, draft);
    draft->capacity += WITNESS_ROOM;
    witness_add(self, survey, &runner->fetcher, draft, stack_length);
}

int self_capture(const struct self *self, struct sym_sample *thread, void *record, size_t capacity,
                 size_t *length)
{
    int saved_errno = errno;
    thread->tid = (int32_t)syscall(SYS_gettid);
    thread->time_ns = sym_now_ns();
    thread->thread_pointer = here_thread_pointer();
    size_t index;
    const struct survey *survey;
    if (!claim_runner(self, thread->tid, &index, &survey))
        return SYM_EAGAIN;
    struct draft draft;
    draft_begin(&draft, record, capacity, getpid(), thread);
    fill(self, survey, &self->shared->runners[index], &draft);
    atomic_store_explicit(&self->shared->claims[index].survey, NULL, memory_order_release);
    *length = draft.record->length;
    errno = saved_errno;
    return 0;
}
