#include "process/memory.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Past this, a capture's further pages are left out, and its stack ends in a gap. */
#define MAX_RECORDED_PAGES 16384U
#define MAX_REMOTE_RANGES 4096U

struct recorded_page {
    uint8_t bytes[MEMORY_PAGE];
    uint64_t epoch; /* the recording's, when it was fetched */
};

void memory_forget(struct memory *memory)
{
    memory->recording.epoch++;
    if (memory->pages)
        memset(memory->page_tags, 0, sizeof memory->page_tags);
}

void memory_begin(struct memory *memory, const struct sym_sample *sample)
{
    memory->sample = sample;
    memory->window_hint = 0;
    memory->read_late = false;
    memory_forget(memory);
}

void memory_end(struct memory *memory)
{
    memory->sample = NULL;
}

void memory_release_pages(struct memory *memory)
{
    if (!memory->pages || !memory->spare_pages)
        return;
    memory_forget(memory);
    free(atomic_exchange(memory->spare_pages, memory->pages));
    memory->pages = NULL;
}

static void clear_recording(struct recording *recording)
{
    recording->windows.count = 0;
    sym_map_free(&recording->pages);
    sym_arena_free(&recording->bytes);
}

void memory_deinit(struct memory *memory)
{
    if (memory->fd >= 0)
        close(memory->fd);
    free(memory->pages);
    sym_vector_free(&memory->remote);
    clear_recording(&memory->recording);
    sym_vector_free(&memory->recording.windows);
}

bool memory_add_remote(struct memory *memory, struct remote_range range)
{
    for (size_t i = 0; i < memory->remote.count; i++)
        if (!memcmp(&memory->remote.items[i], &range, sizeof range))
            return true;
    return memory->remote.count == MAX_REMOTE_RANGES || sym_vector_push(&memory->remote, range);
}

static uint64_t remote_device(const struct memory *memory, uint64_t address, size_t length)
{
    for (size_t i = memory->remote.count; i--;) {
        const struct remote_range *range = &memory->remote.items[i];
        if (address < range->end && range->start < address + length)
            return range->device;
    }
    return 0;
}

size_t memory_read_thread(int32_t tid, uint64_t address, void *buffer, size_t length)
{
    const struct iovec to = {buffer, length}, from = {(void *)address, length};
    long got = syscall(SYS_process_vm_readv, tid, &to, 1L, &from, 1L, 0L);
    return got > 0 ? (size_t)got : 0;
}

size_t memory_read_now(const struct memory *memory, uint64_t address, void *buffer, size_t length)
{
    if (memory->is_own) /* the main thread may have exited */
        return memory_read_thread((int32_t)syscall(SYS_gettid), address, buffer, length);
    if (memory->read) {
        size_t got = memory->read(memory->user, address, buffer, length);
        return got <= length ? got : 0;
    }
    if (memory->fd < 0 || address > INT64_MAX)
        return 0;
    uint64_t device = remote_device(memory, address, length);
    ssize_t got = device
                      ? guard_read_some(memory->guard, device, memory->fd, address, buffer, length)
                      : pread(memory->fd, buffer, length, (off_t)address);
    return got > 0 ? (size_t)got : 0;
}

bool memory_is_there(const struct memory *memory)
{
    /* An unmapped address is an error, but an address space that has gone reads as empty. */
    char byte;
    return memory->read || memory->is_own ||
           (memory->fd >= 0 && pread(memory->fd, &byte, 1, 0) != 0);
}

/* Prefers a window that holds the whole range, to one that holds its beginning. */
static const struct sym_window *find_window(struct memory *memory, uint64_t address, size_t length)
{
    const struct sym_sample *sample = memory->sample;
    const struct sym_window *partial = NULL;
    size_t index = memory->window_hint;
    for (size_t left = sample ? sample->window_count : 0; left; left--, index++) {
        if (index >= sample->window_count)
            index = 0;
        const struct sym_window *window = &sample->windows[index];
        uint64_t offset = address - window->address;
        if (offset >= window->length)
            continue;
        if (length <= window->length - offset) {
            memory->window_hint = index;
            return window;
        }
        partial = window;
    }
    return partial;
}

static const uint8_t *recorded_page(struct memory *memory, uint64_t page)
{
    struct recording *recording = &memory->recording;
    struct recorded_page *kept = sym_map_get_pointer(&recording->pages, page);
    if (kept ? kept->epoch == recording->epoch : recording->pages.count >= MAX_RECORDED_PAGES)
        return kept ? kept->bytes : NULL;
    uint8_t fetched[MEMORY_PAGE];
    if (memory_read_now(memory, page, fetched, MEMORY_PAGE) != MEMORY_PAGE)
        return NULL;
    if (!kept && (!(kept = sym_arena_alloc(&recording->bytes, sizeof *kept)) ||
                  !sym_map_put_pointer(&recording->pages, page, kept))) {
        recording->starved = true;
        return NULL;
    }
    kept->epoch = recording->epoch;
    return memcpy(kept->bytes, fetched, MEMORY_PAGE);
}

static bool has_cache(struct memory *memory)
{
    if (!memory->pages && memory->spare_pages)
        memory->pages = atomic_exchange(memory->spare_pages, NULL);
    return memory->pages || (memory->pages = malloc((size_t)CACHED_PAGES * MEMORY_PAGE));
}

static const uint8_t *cached_page(struct memory *memory, uint64_t page)
{
    size_t slot = (page / MEMORY_PAGE ^ page >> 20) % CACHED_PAGES;
    uint8_t *bytes = memory->pages + slot * MEMORY_PAGE;
    if (memory->page_tags[slot] != page + 1) {
        bool whole = memory_read_now(memory, page, bytes, MEMORY_PAGE) == MEMORY_PAGE;
        memory->page_tags[slot] = whole ? page + 1 : 0;
        if (!whole)
            return NULL;
    }
    return bytes;
}

static bool read_past_windows(struct memory *memory, uint64_t address, uint8_t *buffer,
                              size_t length, int mode)
{
    /* The caller's reader may hold only parts of pages, and has no system call to save. */
    bool record = memory->recording.on && (mode != SYM_READ_STABLE || length <= MEMORY_PAGE);
    bool by_kernel = memory->fd >= 0 || memory->is_own;
    if (!by_kernel || (!record && (length > MEMORY_PAGE || !has_cache(memory))))
        return memory_read_now(memory, address, buffer, length) == length;
    while (length) {
        uint64_t offset = address % MEMORY_PAGE;
        size_t part = SYM_MIN(length, MEMORY_PAGE - offset);
        const uint8_t *page = record ? recorded_page(memory, address - offset)
                                     : cached_page(memory, address - offset);
        if (!page) /* a plugin must not take the shortage for a fact about its runtime */
            return record && memory->recording.starved &&
                   memory_read_now(memory, address, buffer, length) == length;
        memcpy(buffer, page + offset, part);
        address += part;
        buffer += part;
        length -= part;
    }
    return true;
}

int memory_read(struct memory *memory, uint64_t address, void *buffer, size_t length, int mode)
{
    if (length > UINT64_MAX - address)
        return SYM_EFAULT;
    uint8_t *out = buffer;
    const struct sym_window *window;
    while (length && mode != SYM_READ_CURRENT && (window = find_window(memory, address, length))) {
        uint64_t offset = address - window->address;
        size_t part = SYM_MIN(length, window->length - offset);
        memcpy(out, (const uint8_t *)window->bytes + offset, part);
        address += part;
        out += part;
        length -= part;
    }
    if (!length)
        return 0;

    const struct sym_sample *sample = memory->sample;
    bool late = sample && mode != SYM_READ_STABLE && !(sample->flags & SYM_SAMPLE_STOPPED);
    if (late && (mode == SYM_READ_CAPTURED || (sample->flags & SYM_SAMPLE_NO_LATE_READS)))
        return SYM_EFAULT;
    if (!read_past_windows(memory, address, out, length, mode))
        return SYM_EFAULT;
    memory->read_late |= late;
    return late ? SYM_READ_WAS_LATE : 0;
}

void memory_start_recording(struct memory *memory)
{
    clear_recording(&memory->recording);
    memory->recording.on = true;
    memory->recording.starved = false;
}

int memory_finish_recording(struct memory *memory, uint64_t sp)
{
    struct recording *recording = &memory->recording;
    recording->on = false;
    size_t count = 0;
    uint8_t *joined = sym_arena_alloc(&recording->bytes, recording->pages.count * MEMORY_PAGE);
    if (!joined || recording->starved ||
        !sym_vector_reserve(&recording->windows, recording->pages.count + 1))
        return SYM_ENOMEM;
    struct sym_window *windows = recording->windows.items;
    for (size_t i = 0; i < recording->pages.capacity; i++)
        if (recording->pages.slots[i].value)
            windows[count++] = (struct sym_window){recording->pages.slots[i].key, MEMORY_PAGE,
                                                   sym_map_pointer_at(&recording->pages, i)};
    qsort(windows, count, sizeof *windows, sym_compare_keys);

    size_t kept = 0, stack = 0;
    for (size_t i = 0; i < count; i++, joined += MEMORY_PAGE) {
        uint64_t page = windows[i].address;
        memcpy(joined, windows[i].bytes, MEMORY_PAGE);
        if (kept && windows[kept - 1].address + windows[kept - 1].length == page)
            windows[kept - 1].length += MEMORY_PAGE;
        else
            windows[kept++] = (struct sym_window){page, MEMORY_PAGE, joined};
        if (sp - page < MEMORY_PAGE)
            stack = kept - 1;
    }
    if (stack) {
        struct sym_window first = windows[0];
        windows[0] = windows[stack];
        windows[stack] = first;
    }
    recording->windows.count = kept;
    return 0;
}
