/* A record (record.h) that is being written in plain C. All of this is async-signal-safe. */
#ifndef CAPTURE_DRAFT_H
#define CAPTURE_DRAFT_H

#include <libsym/record.h>
#include <libsym/sym.h>
#include <stdbool.h>

#define DRAFT_CAPACITY_MIN 4096U

/* The library's own windows. No process has these addresses, and no plan's note either. */
#define WINDOW_TO_REMEMBER (UINT64_C(0xc0) << 56)
#define WINDOW_OF_MODULES (UINT64_C(0xc1) << 56)

struct draft {
    struct sym_record *record;
    uint32_t capacity;
    uint64_t stack_pointer, stack_end; /* of the stack in use, as far as it was copied */
    uint64_t hole_start, hole_end;     /* what the stack's copy leaves out, or 0 */
    uint64_t stack_top;                /* of a stack that goes on past that; else 0 */
};

/* Takes the ID, the time, the thread pointer and the registers of `thread`. */
void draft_begin(struct draft *draft, void *buffer, size_t capacity, int32_t pid,
                 const struct sym_sample *thread);

/* Where the next window's bytes would go, or NULL if there is no room for so many. */
static inline void *draft_reserve(const struct draft *draft, uint64_t length)
{
    const struct sym_record *record = draft->record;
    uint64_t start = record->length + sizeof(struct sym_record_window);
    bool fits = length <= draft->capacity && start + length <= draft->capacity &&
                record->window_count < UINT16_MAX;
    return fits ? (char *)draft->record + start : NULL;
}

/* Makes a window of the bytes that were written there. */
static inline void draft_commit(struct draft *draft, uint64_t address, uint64_t length)
{
    struct sym_record *record = draft->record;
    struct sym_record_window *window = (void *)((char *)record + record->length);
    *window = (struct sym_record_window){.address = address, .length = (uint32_t)length};
    record->length += (uint32_t)(sizeof *window + ((length + 7) & ~UINT64_C(7)));
    record->window_count++;
}

/* Where the stack ends that holds `low`, or 0 if that is a signal stack or a coroutine's.
 * `main_top` lies just above the main thread's frames, or is 0 if that isn't known. */
uint64_t stack_top_above(uint64_t low, uint64_t main_top, uint64_t thread_pointer);

/* These copy what capture.bpf.h does. The first leaves half of the record for the plan, and the
 * second comes after the plan, and adds the outer end of a stack that was too large. */
void draft_add_stack(struct draft *draft, uint64_t main_top);
void draft_add_outer_stack(struct draft *draft);

/* The library's own window of that address, or NULL. */
const struct sym_window *sample_own_window(const struct sym_sample *sample, uint64_t address);

#endif
