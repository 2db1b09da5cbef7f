#include "process/record.h"

#include <libsym/kit/cursor.h>

_Static_assert(SYM_RECORD_PLAN_RAN == SYM_SAMPLE_PLAN_RAN &&
                   SYM_RECORD_PLAN_TRUNCATED == SYM_SAMPLE_PLAN_TRUNCATED,
               "a record's flags are a sample's");

int record_check(const void *bytes, size_t length)
{
    const struct sym_record *record = bytes;
    if (!record || (uintptr_t)record % 8)
        return SYM_EINVAL;
    if (length < sizeof *record || record->length < sizeof *record || record->length > length)
        return SYM_ETRUNCATED;
    return record->format == SYM_RECORD_FORMAT ? 0 : SYM_EUNSUPPORTED;
}

int record_decode(const struct sym_record *record, window_vector *windows,
                  struct sym_sample *sample)
{
    *sample = (struct sym_sample){
        .size = sizeof *sample,
        .tid = (int32_t)record->tid,
        .flags = SYM_SAMPLE_NO_LATE_READS | (record->flags & RECORD_FLAGS),
        .time_ns = record->time_ns,
        .thread_pointer = record->thread_pointer,
        .registers.known = record->known,
        .kernel_count = record->kernel_count,
        .window_count = record->window_count,
    };
    memcpy(sample->registers.value, record->registers, sizeof sample->registers.value);
    struct sym_cursor cursor = sym_cursor_of(record + 1, record->length - sizeof *record);
    sample->kernel_chain = (const void *)sym_cursor_take(&cursor, sample->kernel_count * 8);

    if (!windows) {
        sample->window_count = 0;
        return cursor.failed ? SYM_ETRUNCATED : 0;
    }
    windows->count = 0;
    if (!sym_vector_reserve(windows, sample->window_count))
        return SYM_ENOMEM;
    sample->windows = windows->items;
    for (size_t i = 0; i < sample->window_count; i++) {
        struct sym_window *window = &windows->items[i];
        window->address = sym_cursor_u64(&cursor);
        window->length = sym_cursor_u32(&cursor);
        sym_cursor_u32(&cursor);
        window->bytes = sym_cursor_take(&cursor, (window->length + 7) & ~UINT64_C(7));
    }
    return cursor.failed ? SYM_ETRUNCATED : 0;
}
