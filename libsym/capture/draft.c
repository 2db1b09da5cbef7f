#include "capture/draft.h"

#include "process/memory.h"

#include <libsym/kit/perf.h>

#define RED_ZONE (SYM_ARCH_NATIVE == SYM_ARCH_X86_64 ? 128U : 0U)
#define MAIN_REACH (128U << 20)
#define THREAD_REACH (64U << 20)
#define OTHER_STACK_COPY (64U << 10)
#define OWN_WINDOWS 2

void draft_begin(struct draft *draft, void *buffer, size_t capacity, int32_t pid,
                 const struct sym_sample *thread)
{
    *draft = (struct draft){.record = buffer, .capacity = SYM_MIN(capacity, INT32_MAX) & ~7U};
    *draft->record = (struct sym_record){.format = SYM_RECORD_FORMAT,
                                         .length = sizeof(struct sym_record),
                                         .pid = (uint32_t)pid,
                                         .tid = (uint32_t)thread->tid,
                                         .time_ns = thread->time_ns,
                                         .thread_pointer = thread->thread_pointer,
                                         .known = thread->registers.known};
    memcpy(draft->record->registers, thread->registers.value, sizeof draft->record->registers);
    draft->stack_pointer = thread->registers.value[sym_stack_pointer_slot(SYM_ARCH_NATIVE)];
}

/* glibc and musl put a thread's control block just above its stack, unless it is the main one. */
uint64_t stack_top_above(uint64_t low, uint64_t main_top, uint64_t thread_pointer)
{
    if (thread_pointer - low <= THREAD_REACH && thread_pointer - low < main_top - low)
        return thread_pointer;
    return main_top - low <= MAIN_REACH ? main_top : 0;
}

/* Copies from `low` up to `end` or a page that can't be read, and returns where it got to. A stack
 * that has overflowed begins in such a page, so those at the start are passed over. */
static uint64_t add_piece(struct draft *draft, uint64_t low, uint64_t end)
{
    for (low &= ~UINT64_C(7); low < end; low = (low | (MEMORY_PAGE - 1)) + 1) {
        void *bytes = draft_reserve(draft, end - low);
        if (!bytes || low > INT64_MAX)
            break;
        size_t got = memory_read_thread((int32_t)draft->record->tid, low, bytes, end - low);
        if (got) {
            draft_commit(draft, low, got);
            return low + got;
        }
    }
    return low;
}

void draft_add_stack(struct draft *draft, uint64_t main_top)
{
    const struct sym_record *record = draft->record;
    uint64_t low = draft->stack_pointer - RED_ZONE, limit = draft->capacity / 2;
    uint64_t top = stack_top_above(low, main_top, record->thread_pointer);
    /* A fiber's stack often lies below the main thread's control block, which ends no stack. */
    if (record->pid == record->tid && top != main_top && top - low > limit)
        top = 0;
    uint64_t end = low + (top ? SYM_MIN(top - low, limit) : SYM_MIN(OTHER_STACK_COPY, limit / 2));
    if ((!top || end < top) && draft->hole_start - low < limit)
        end = draft->hole_start;
    draft->stack_end = add_piece(draft, low, end);
    if (top && draft->stack_end == end) {
        draft->stack_top = end < top ? top : 0;
        return;
    }
    /* A signal stack or a coroutine's. Its frames may lead back to the thread's own stack. */
    top = record->pid == record->tid ? main_top : record->thread_pointer;
    add_piece(draft, top - SYM_MIN(top, SYM_MIN(OTHER_STACK_COPY / 2, limit / 4)), top);
}

/* A stack may be so large because of one huge frame, over which the unwinder then steps. */
void draft_add_outer_stack(struct draft *draft)
{
    uint64_t top = draft->stack_top, room = (draft->capacity - draft->record->length) / 2;
    uint64_t low = SYM_MAX(top - SYM_MIN(top, room), draft->stack_end);
    if (draft->hole_start <= low && low < draft->hole_end && draft->hole_end < top)
        low = draft->hole_end;
    if (top)
        add_piece(draft, low, top);
}

const struct sym_window *sample_own_window(const struct sym_sample *sample, uint64_t address)
{
    for (size_t i = 1; i <= OWN_WINDOWS && i <= sample->window_count; i++)
        if (sample->windows[sample->window_count - i].address == address)
            return &sample->windows[sample->window_count - i];
    return NULL;
}
